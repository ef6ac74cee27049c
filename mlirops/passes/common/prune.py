"""Drops the variants, and the other branches, that a program's calls do not reach.

Without examples, those are the ones that ranks and static dims rule out. With the module's mark
`mlirops.examples`, they are all that no example reaches. A guard then stands in the place of each,
and ends a call that needs it with `abi.MISSING`. So pruning never changes a result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from mlir import ir

from mlirops import abi
from mlirops.dialect import signature
from mlirops.dialect.require import require
from mlirops.emit import rewrite
from mlirops.emit.scalar import Scalar, boolean
from mlirops.emit.types import Value
from mlirops.passes.common import shapes
from mlirops.passes.common.shapes import Known

_FOLLOWED = "scf.if", "scf.for", "scf.while"


class _Coverage(shapes.Interpreter):
    """Records the blocks that may run."""

    def __init__(self, skips_rare: bool) -> None:
        super().__init__()
        self._skips_rare = skips_rare
        self.entered: dict[ir.Operation, set[bool]] = defaultdict(set)
        self.rare: dict[ir.Operation, None] = {}
        self.blocks: set[ir.Block] = set()

    def run(self, block: ir.Block, arguments: Sequence[Known], is_sure: bool) -> list[Known]:
        self.blocks.add(block)
        return super().run(block, arguments, False)

    def run_blind(self, block: ir.Block) -> None:
        self.run(block, list(map(shapes.unknown, block.arguments)), False)

    def results(
        self, op: ir.Operation, name: str, given: list[Known], is_sure: bool
    ) -> Sequence[Known]:
        if name == "scf.if":
            self.entered[op] |= {True, False} if given[0] is None else {bool(given[0])}
        elif name == "scf.while":
            self.entered[op] |= set()
        elif name == "scf.forall" or "mlirops.range" in op.attributes:
            self.run_blind(rewrite.body(op))
        elif name == "func.call" and _calls_routine(op):
            return list(map(shapes.unknown, op.results))
        elif self._skips_rare and "mlirops.rare" in op.attributes:
            self.rare[op] = None
            return [0]
        return super().results(op, name, given, is_sure)


def prune(module: ir.Module) -> None:
    examples = rewrite.attribute(module.operation, "mlirops.examples")
    if any(len(function.regions[0].blocks) != 1 for function in signature.functions(module)):
        return
    coverage = _Coverage(bool(examples) and "mlirops.with_rare" not in module.operation.attributes)
    for function in signature.public_functions(module):
        for example in examples or []:
            coverage.run(rewrite.body(function), list(map(_known, example)), False)
        if not examples:
            coverage.run_blind(rewrite.body(function))
    for call in filter(_kernel_around, rewrite.find(module, "func.call")):
        if not _calls_routine(call):  # it may not have followed these
            coverage.run_blind(rewrite.body(rewrite.callee(call)))
    for op in coverage.rare:
        with ir.InsertionPoint.after(op), op.location:
            op.result.replace_all_uses_with(boolean(False).value)
            require(~Scalar(op.result), error=abi.MISSING_RARE)
    one_way = {
        op: taken.pop()
        for op, taken in coverage.entered.items()
        if op.name == "scf.if" and len(taken) == 1
    }
    if examples:
        one_way = {op: taken for op, taken in one_way.items() if _guard(op, taken)}
    idle = [
        op
        for op in coverage.entered
        if op.name == "scf.while" and op.regions[1].blocks[0] not in coverage.blocks
    ]
    for op, taken in one_way.items():
        with rewrite.before(op):
            op.operands[0] = boolean(taken).value
    for op in (op for op in idle if _kernel_around(op) is None):
        with rewrite.before(test := rewrite.terminator(rewrite.body(op))):
            if examples:
                require(~Scalar(test.operands[0]), error=abi.MISSING)
            test.operands[0] = boolean(False).value


def _calls_routine(call: ir.Operation) -> bool:
    """A routine stays whole, so that it is the same in every program."""
    return "mlirops.routine" in rewrite.callee(call).attributes


def _known(argument: int | list[int]) -> Known:
    return shapes.Holding(argument) if isinstance(argument, int) else tuple(argument)


def _kernel_around(op: ir.Operation) -> ir.Operation | None:
    """The outermost op around it that may become a kernel, which cannot hold a guard."""
    outer = [each for each in rewrite.ancestors(op) if each.name not in _FOLLOWED]
    return next(iter(reversed(outer[: [each.name for each in outer].index("func.func")])), None)


def _guard(branch: ir.Operation, taken: bool) -> bool:
    """Checks that `branch` goes that way, if that can be checked. Returns whether it can."""
    kernel = _kernel_around(branch)
    with rewrite.before(kernel or branch):
        copies: dict[Value, Value | None] = {}

        def goes(op: ir.Operation, way: bool) -> Scalar | None:
            test = _hoisted(op.operands[0], kernel, copies) if kernel else op.operands[0]
            return None if test is None else Scalar(test) if way else ~Scalar(test)

        if (holds := goes(branch, taken)) is None:
            return False
        inner = branch
        while kernel and (outer := inner.parent) is not None and outer != kernel:
            is_else = outer.name == "scf.if" and inner.block != rewrite.body(outer)
            if outer.name == "scf.if" and (is_skipped := goes(outer, is_else)) is not None:
                holds |= is_skipped  # a branch that is not reached may go either way
            inner = outer
        require(holds, error=abi.MISSING)
    return True


def _hoisted(value: Value, kernel: ir.Operation, copies: dict[Value, Value | None]) -> Value | None:
    """`value`, computed before `kernel`. None if it differs between iterations."""
    op = rewrite.producer(value)
    home = value.owner.owner if isinstance(value.owner, ir.Block) else value.owner
    if kernel not in (home.operation, *rewrite.ancestors(home.operation)):
        return value
    if value not in copies:
        copies[value] = None
        if op and rewrite.is_speculatable(op):
            operands = {each: _hoisted(each, kernel, copies) for each in op.operands}
            known = {old: new for old, new in operands.items() if new is not None}
            if len(known) == len(operands):
                copies.update(zip(op.results, rewrite.clone(op, known).results))
    return copies[value]
