"""Turns the sum of a row into sums in the lanes of a vector, which a tree then adds up."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, constant, select


def sum_in_lanes(module: ir.Module) -> None:
    """Vectorizes the sums that the schedule marked `mlirops.lanes`."""
    for op in rewrite.marked(module, "lanes"):
        with rewrite.before(op):
            _vectorize(op, rewrite.attribute(op, "mlirops.lanes"))


def _vectorize(op: ir.Operation, lanes: int) -> None:
    sources, [total] = structured.operands(op)
    block = rewrite.body(op)
    restart = rewrite.produced_by(rewrite.terminator(block).operands[0], "arith.select")
    on_rows = all(tensors.rank(array) == 1 for array in op.operands)
    if op.results or restart is None or not on_rows or lanes < 2 or lanes.bit_count() != 1:
        raise error_at(op, "cannot be summed in lanes: expected a row's buffer and a power of two")
    length, element = tensors.dim(sources[0], 0), tensors.element_type(total)
    nothing = constant(-0.0 if types.is_float(element) else 0, element).spread(lanes)

    def terms(at: Scalar, mask: Scalar | None = None) -> Scalar:
        loaded = [vectors.load(source, [at], lanes, mask) for source in sources]
        return rewrite.evaluate(block, [restart.operands[1]], dict(zip(block.arguments, loaded)))[0]

    whole = length & -lanes
    [sums] = control.fold(0, whole, [nothing], lambda at, sums: [sums + terms(at)], step=lanes)
    mask = vectors.first_lanes(length - whole, lanes)
    sums = select(mask, sums + terms(whole, mask), sums)
    for half in (lanes >> level for level in range(1, lanes.bit_length())):
        sums = vectors.shuffle(sums, range(half)) + vectors.shuffle(sums, range(half, 2 * half))
    tensors.store(vectors.lane(sums, 0), total, 0)
    op.erase()
