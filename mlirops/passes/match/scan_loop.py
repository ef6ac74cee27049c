"""Reads an expanded scan, or a tile of one, back into its parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from mlirops.dialect import scan_overflow
from mlirops.emit import rewrite, structured, types
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, boolean, index, select
from mlirops.emit.types import Value

Route = Callable[[list[Scalar]], list[Scalar]]

# An integer maximum is one instruction, so a test for it would save little.
_PICKS = "arith.select", "arith.maximumf", "arith.minimumf"
_SKIP_ZERO = "arith.addi", "arith.addf", "arith.ori", "arith.xori"
_WIDENS = "arith.extui", "arith.uitofp"


class ScanLoop:
    """The call in the body shows where reading ends, and where writing begins.

    The methods emit those parts again, on scalars or on vectors.
    """

    def __init__(self, op: ir.Operation) -> None:
        calls = rewrite.find(op, "func.call")
        if op.name != "linalg.generic" or len(calls) != 1:
            raise error_at(op, "is marked as a scan, but is not a generic that calls a combiner")
        self.op, self._body, self._call = op, rewrite.body(op), calls[0]
        self.combiner = rewrite.callee(self._call)
        self.state = [result.type for result in self._call.results]
        self.exclusive = rewrite.attribute(op, "mlirops.scan") == "exclusive"
        self.regroup = rewrite.attribute(op, "mlirops.regroup")
        overflow = rewrite.attribute(op, "mlirops.overflow", [])
        called = rewrite.attribute(op, "mlirops.called", "scan")
        self.checks = scan_overflow.checks_of(overflow, rewrite.body(self.combiner), called)
        count = len(self.state)
        self.sources, outs = structured.operands(op)
        self.targets, self.carries = outs[:-count], outs[-count:]
        yielded = list(rewrite.terminator(self._body).operands)
        self._written, self._carried = yielded[:-count], yielded[-count:]
        self._restart = rewrite.produced_by(self._carried[0], "arith.select")
        self.is_seeded = self._restart is None

    def read(self, loaded: Sequence[Scalar]) -> list[Scalar]:
        elements = list(self._call.operands)[len(self.state) :]
        found = rewrite.evaluate(self._body, elements, dict(zip(self._body.arguments, loaded)))
        return [element.broadcast(loaded[0].lanes) for element in found]

    def reroute_terms(self, through: Route) -> None:
        """In the op's own body, the combiner gets `through(terms)` in place of the terms."""
        count = len(self.state)
        with rewrite.before(self._call):
            terms = list(map(Scalar, self._call.operands))[count:]
            rerouted = through(terms)
        for number, (old, new) in enumerate(zip(terms, rerouted)):
            self._call.operands[count + number] = new.value
            if not self.is_seeded:
                restart = self._carried[number].owner
                rewrite.substitute([restart.operation], {old.value: new.value})

    def reroute_prefixes(self, through: Route) -> None:
        """Likewise for the states that it writes. This object is outdated then."""
        exit_ = rewrite.terminator(self._body)
        with rewrite.before(exit_):
            for number, value in enumerate(self.write(through(list(map(Scalar, self._held()))))):
                exit_.operands[number] = value.value

    def used_steps(self, length: Scalar, has_totals: bool) -> Scalar:
        """The last step of an exclusive scan gives only its total."""
        return length - int(self.exclusive and not has_totals)

    def step_fits(
        self, so_far: Sequence[Scalar], term: Sequence[Scalar], position: Scalar, steps: Scalar
    ) -> list[Scalar]:
        """For each check, whether the step at `position` fits, or is not among the `steps` used."""
        is_unused = (position >= steps) | (position < int(not self.is_seeded))
        return [
            check.fits(check.exact(so_far[check.part], term[check.part])) | is_unused
            for check in self.checks
        ]

    def check_each_step(self, steps: Scalar) -> None:
        """In the op's own body, requires that each of the first `steps` results fits."""
        given, count = list(map(Scalar, self._call.operands)), len(self.state)
        with rewrite.before(self._call):
            fit = self.step_fits(given[:count], given[count:], structured.position(1), steps)
            for check, fits in zip(self.checks, fit):
                check.require(fits)

    def combine(self, so_far: Sequence[Scalar], following: Sequence[Scalar]) -> list[Scalar]:
        return rewrite.inline(rewrite.body(self.combiner), [*so_far, *following])

    def only_picks(self) -> bool:
        """Whether each of the combiner's results is one of its arguments, as in a float maximum."""
        block = rewrite.body(self.combiner)
        last = (rewrite.produced_by(each, *_PICKS) for each in rewrite.terminator(block).operands)
        return all(op and set(list(op.operands)[-2:]) <= set(block.arguments) for op in last)

    def only_adds(self) -> bool:
        """Whether the combiner is the sum of its two arguments, so that -0.0 or 0 is neutral."""
        block = rewrite.body(self.combiner)
        [result, *others] = rewrite.terminator(block).operands
        add = rewrite.produced_by(result, "arith.addi", "arith.addf")
        return bool(add and not others and set(add.operands) == set(block.arguments))

    def has_neutral_zeros(self) -> bool:
        """Whether a state of -0.0 and 0 leaves any state that follows it as it is."""
        block, count = rewrite.body(self.combiner), len(self.state)
        arguments: list[Value] = list(block.arguments)
        zeros = set(arguments[:count])
        same: dict[Value, Value] = {}
        for op in rewrite.ops_of(block):
            if op.name == "arith.select":
                kept = list(op.operands)[1:]
            elif op.name in _SKIP_ZERO and zeros.intersection(op.operands):
                kept = [each for each in op.operands if each not in zeros]
            else:
                continue
            if len(found := {same.get(each, each) for each in kept}) == 1:
                same[op.result] = found.pop()
        return [same.get(x, x) for x in rewrite.terminator(block).operands] == arguments[count:]

    def counts_truths(self) -> bool:
        """Whether it is a sum of terms that are each 0 or 1."""
        widen = rewrite.produced_by(self._call.operands[len(self.state)], *_WIDENS)
        return self.only_adds() and widen is not None and types.bits(widen.operands[0].type) == 1

    def extend(
        self, prefix: Sequence[Scalar], local: Sequence[Scalar], at_start: Scalar
    ) -> list[Scalar]:
        """`prefix` then `local`. At the start of the axis, only a seed is a real prefix."""
        combined = self.combine(prefix, local)
        if self.is_seeded:
            return combined
        return [select(at_start, alone, both) for alone, both in zip(local, combined)]

    def _held(self) -> list[Value]:
        return list(self._body.arguments)[-len(self.state) :] if self.exclusive else self._carried

    def write(self, prefix: Sequence[Scalar]) -> list[Scalar]:
        found = rewrite.evaluate(self._body, self._written, dict(zip(self._held(), prefix)))
        return [element.broadcast(prefix[0].lanes) for element in found]

    def begins_the_axis(self) -> Scalar:
        if self._restart is None:
            return boolean(False)
        origin = {op.result: index(0) for op in rewrite.find(self.op, "linalg.index")}
        return rewrite.evaluate(self._body, [self._restart.operands[0]], origin)[0]
