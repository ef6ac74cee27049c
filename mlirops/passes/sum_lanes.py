"""Turns the sum of a row into sums in the lanes of a vector, which a tree then adds up."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, constant, select
from mlirops.emit.types import Value


def sum_in_lanes(module: ir.Module) -> None:
    """Vectorizes the sums that the schedule marked `mlirops.lanes`."""
    for op in rewrite.marked(module, "lanes"):
        with rewrite.before(op):
            _vectorize(op, rewrite.attribute(op, "mlirops.lanes"))


class RowSum:
    """Reads the expanded sum of a row back into its parts."""

    def __init__(self, op: ir.Operation, lanes: int) -> None:
        self.sources, [self.total] = structured.operands(op)
        self._block = rewrite.body(op)
        restart = rewrite.produced_by(rewrite.terminator(self._block).operands[0], "arith.select")
        on_rows = all(tensors.rank(array) == 1 for array in op.operands)
        if op.results or restart is None or not on_rows or lanes < 2 or lanes.bit_count() != 1:
            problem = "cannot be summed in lanes: expected a row's buffer and a power of two"
            raise error_at(op, problem)
        self._term, element = restart.operands[1], tensors.element_type(self.total)
        self.length = tensors.dim(self.sources[0], 0)
        self.nothing = constant(-0.0 if types.is_float(element) else 0, element)

    def term(self, load: Callable[[Value], Scalar]) -> Scalar:
        loaded = dict(zip(self._block.arguments, map(load, self.sources)))
        return rewrite.evaluate(self._block, [self._term], loaded)[0]


def _vectorize(op: ir.Operation, lanes: int) -> None:
    row = RowSum(op, lanes)
    length, nothing = row.length, row.nothing.spread(lanes)

    def terms(at: Scalar, mask: Scalar | None = None) -> Scalar:
        return row.term(lambda source: vectors.load(source, [at], lanes, mask))

    whole = length & -lanes
    [sums] = control.fold(0, whole, [nothing], lambda at, sums: [sums + terms(at)], step=lanes)
    mask = vectors.first_lanes(length - whole, lanes)
    sums = select(mask, sums + terms(whole, mask), sums)
    for half in (lanes >> level for level in range(1, lanes.bit_length())):
        sums = vectors.shuffle(sums, range(half)) + vectors.shuffle(sums, range(half, 2 * half))
    tensors.store(vectors.lane(sums, 0), row.total, 0)
    op.erase()
