"""The forms of a gather: single elements, or whole rows."""

from __future__ import annotations

from typing import Any

from mlir import ir

from mlirops.dialect.indexing import NO_ROW
from mlirops.emit import control, machine, rewrite, structured, tensors
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.tuning import Tuning


def tile_of_rows(rows: Value, start: Scalar, size: Index) -> Value:
    """Marked, so that the schedule can compute just these rows, in place of all."""
    tile = Window([start], [size]).of(rows)
    tile.owner.attributes["mlirops.tile_of_rows"] = ir.UnitAttr.get()
    return tile


def prefetch_row(flat: Value, row: Scalar, width: Scalar, tuning: Tuning) -> None:
    machine.prefetch_range(flat, row * width, width.min(tuning.elements_ahead))


class Gather:
    """An expanded gather of rows, on flat buffers: a row or the fill value, and then fused work."""

    def __init__(self, op: ir.Operation) -> None:
        self.rows, blank = op.operands
        *fill, pick = rewrite.find(op, "tensor.extract")
        self._fill, self._block = [each.operands[0] for each in fill], rewrite.body(op)
        self._picked = pick.parent.result if pick.parent and fill else pick.result
        self.count, self.width = map(index, tensors.shape(blank))
        self.table = tensors.as_buffer(tensors.flatten(pick.operands[0]))
        self.result = tensors.buffer([self.count, self.width], tensors.element_type(blank))
        self._flat = tensors.flat_buffer(self.result)

    def _written(self, element: Scalar) -> list[Scalar]:
        yielded = list(rewrite.terminator(self._block).operands)
        return rewrite.evaluate(self._block, yielded, {self._picked: element})

    def emit(self, number: Scalar, row: Scalar, column: Index, size: Scalar, copies: bool) -> None:
        """Part of the result's row `number`. It is a linalg.copy if it `copies` and can be one."""
        target = Window([number * self.width + column], [size]).of(self._flat)

        def take() -> Any:
            taken = Window([row * self.width + column], [size]).of(self.table)
            if copies and rewrite.terminator(self._block).operands[0] == self._picked:
                structured.copy(taken, target)
            else:
                structured.elementwise([taken], [target], self._written, variant="row")

        def pad() -> Any:
            structured.fill(self._written(tensors.load(*self._fill))[0], target)

        control.first_of([(row.eq(NO_ROW), pad)] * len(self._fill), take)


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    if tensors.rank(op.result) == 1:
        op.attributes["mlirops.variant"] = rewrite.to_attribute("gather_points")
        return
    # A slice for each row is three times faster than a vectorized tensor.extract.
    gather = Gather(op)
    count, width = gather.count, gather.width
    per_task = (tuning.elements_per_task // width.max(1)).max(1).min(tuning.rows_per_tile)

    def copy_rows(task: Scalar) -> None:
        start, size = tensors.tile_of(task, per_task, count)
        tile = tile_of_rows(gather.rows, start, size)
        with control.loop(0, size) as number:
            ahead = tensors.load(tile, (number + tuning.rows_ahead).min(size - 1))
            prefetch_row(gather.table, ahead, width, tuning)
            gather.emit(start + number, tensors.load(tile, number), 0, width, copies=True)

    tasks = count.ceil_div(per_task) * width.min(1)
    tensors.forall([tasks], [], copy_rows, variant="with_rows")
    rewrite.replace(op, [tensors.as_tensor(gather.result)])
