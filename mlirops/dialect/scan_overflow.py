"""The `overflow` of mlirops.scan: sums and products of narrow integers that must fit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from mlirops.dialect.op import Op
from mlirops.dialect.require import require
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, select
from mlirops.emit.types import Value
from mlirops.errors import overflow_message

_CHOICES = "signed", "unsigned", "wrap"
_STEPS = "arith.addi", "arith.muli"


class Check(NamedTuple):
    """Of one number of the state."""

    part: int
    bits: int
    unsigned: bool
    multiplies: bool
    op: str  # for the message

    def widened(self, value: Scalar) -> Scalar:
        return value.as_unsigned(self.unsigned).to(types.integer(64))

    def exact(self, so_far: Scalar, term: Scalar) -> Scalar:
        """One step, in 64 bits."""
        a, b = self.widened(so_far), self.widened(term)
        return a * b if self.multiplies else a + b

    def fits(self, wide: Scalar) -> Scalar:
        return self.widened(wide.to(types.integer(self.bits))).eq(wide)

    def require(self, holds: Scalar) -> None:
        what = "product" if self.multiplies else "sum"
        dtype = f"{'u' * self.unsigned}int{self.bits}"
        require(holds, overflow_message(self.op, what, dtype), error="overflow")


def verify(op: Op, combiner: ir.Block) -> None:
    given, results = op.get("overflow"), rewrite.terminator(combiner).operands
    op.check(
        len(given) == len(results) and all(isinstance(n, str) and n in _CHOICES for n in given),
        """'overflow' must hold "signed", "unsigned" or "wrap" for each input""",
    )
    for part, (choice, result) in enumerate(zip(given, results)):
        step, own = (
            rewrite.produced_by(result, *_STEPS),
            list(combiner.arguments)[part :: len(given)],
        )
        is_plain = step and set(step.operands) == set(own) and types.bits(result.type) < 64
        op.check(
            choice == "wrap" or is_plain,
            f"cannot check result {part} of the combiner for overflow; expected the arith.addi or "
            "arith.muli of its own two arguments, of fewer than 64 bits",
        )


def checks_of(overflow: Sequence[str], combiner: ir.Block, op: str) -> list[Check]:
    results = rewrite.terminator(combiner).operands
    return [
        Check(part, types.bits(x.type), choice == "unsigned", _is_product(x), op)
        for part, (choice, x) in enumerate(zip(overflow, results))
        if choice != "wrap"
    ]


def _is_product(result: Value) -> bool:
    return rewrite.produced_by(result, "arith.muli") is not None


def require_fit(
    checks: Sequence[Check],
    sources: Sequence[Value],
    read: Callable[[Sequence[Scalar]], Sequence[Scalar]],
    seeds: Sequence[Scalar] | None,
    steps: Scalar,
) -> None:
    """Takes the first `steps` of each line again in 64 bits, and keeps a result that does not fit.

    It stands in a branch, for the variants to skip when they have seen that all is well.
    """
    outer, _, *inner = tensors.shape(sources[0])
    loops, word = "oai" if inner else "oa", types.integer(64)

    def step(*at: Scalar) -> list[Scalar]:
        terms, counts = read(at[: len(sources)]), structured.position(1) < steps
        return [
            select(counts & check.fits(so_far), check.exact(so_far, terms[check.part]), so_far)
            for check, so_far in zip(checks, at[len(sources) :])
        ]

    def start(check: Check) -> Value:
        seed = check.widened(seeds[check.part]) if seeds else constant(check.multiplies, word)
        return structured.fill(seed, tensors.allocate([outer, *inner], word))

    with control.when(tensors.dim(sources[0], 1) > 0):  # a constant would be folded away
        rewrite.mark(control.enclosing_op(), "overflow_check")
        carries = [(start(check), loops.replace("a", "")) for check in checks]
        lasts = structured.generic(loops, [(x, loops) for x in sources], carries, step, "a")
        for check, last in zip(checks, lasts):
            check.require(
                ~structured.any_of([tensors.flatten(last)], functools.partial(_misses, check))
            )


def _misses(check: Check, wide: Scalar) -> Scalar:
    return ~check.fits(wide)


def check_only_if(scan: ir.Operation, condition: Scalar) -> None:
    """Sets the condition of the `require_fit` that goes with an expanded scan."""
    [branch] = rewrite.marked(scan.parent, "overflow_check")
    branch.operands[0] = condition.value
