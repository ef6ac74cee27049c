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


def operands_of(op: ir.Operation) -> tuple[Value, list[Value]]:
    """The table of an expanded gather, and its fill value if it has one."""
    *fill, table = (read.operands[0] for read in rewrite.find(op, "tensor.extract"))
    return table, fill


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    rows, blank = op.operands
    if tensors.rank(blank) == 1:
        op.attributes["mlirops.variant"] = rewrite.to_attribute("gather_points")
        return
    # A slice for each row is three times faster than a vectorized tensor.extract.
    source, fill = operands_of(op)
    count, width = map(index, tensors.shape(blank))
    table = tensors.as_buffer(tensors.flatten(source))
    result = tensors.buffer([count, width], tensors.element_type(blank))
    flat = tensors.flat_buffer(result)
    per_task = (tuning.elements_per_task // width.max(1)).max(1).min(tuning.rows_per_tile)

    def copy_rows(task: Scalar) -> None:
        start, size = tensors.tile_of(task, per_task, count)
        tile = tile_of_rows(rows, start, size)
        with control.loop(0, size) as number:
            prefetch_row(
                table, tensors.load(tile, (number + tuning.rows_ahead).min(size - 1)), width, tuning
            )
            row, target = (
                tensors.load(tile, number),
                Window([(start + number) * width], [width]).of(flat),
            )

            def copy() -> Any:
                structured.copy(Window([row * width], [width]).of(table), target)

            def pad() -> Any:
                structured.fill(tensors.load(*fill), target)

            control.first_of([(row.eq(NO_ROW), pad)] * len(fill), copy)

    tasks = count.ceil_div(per_task) * width.min(1)
    tensors.forall([tasks], [], copy_rows, variant="with_rows")
    rewrite.replace(op, [tensors.as_tensor(result)])
