"""An expanded gather, and the rows that the tuples of a gather or a scatter name."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from mlirops.dialect.indexing import NO_ROW
from mlirops.emit import control, machine, rewrite, structured, tensors
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

# Covers a size with calls of `copy(start, length)`. Whole vectors that overlap beat a masked one.
Cut = Callable[[Scalar, control.Body], None]


def tile_of_rows(rows: Value, start: Scalar, size: Index) -> Value:
    """Marked, so that the schedule can compute just these rows, in place of all.

    It must stand directly in a loop, or upstream's fusion aborts.
    """
    tile = Window([start], [size]).of(rows)
    rewrite.mark(tile.owner.operation, "tile_of_rows")
    return tile


class ExpandedGather:
    """An expanded gather, on flat buffers: a row or the fill value, and then fused work."""

    def __init__(self, op: ir.Operation) -> None:
        self.rows, init = op.operands
        *fill, pick = rewrite.find(op, "tensor.extract")
        self._fill, self._block = [each.operands[0] for each in fill], rewrite.body(op)
        self._picked = pick.parent.result if pick.parent and fill else pick.result
        self._is_plain = rewrite.terminator(self._block).operands[0] == self._picked
        sizes = tensors.shape(init)
        self.count, self.width = index(sizes[0]), tensors.product(sizes[1:])
        self.table = tensors.as_buffer(tensors.flatten(pick.operands[0]))
        self.result = tensors.buffer(list(map(index, sizes)), tensors.element_type(init))
        self._flat = tensors.flat_buffer(self.result) if sizes[1:] else self.result

    def _written(self, element: Scalar) -> list[Scalar]:
        yielded = list(rewrite.terminator(self._block).operands)
        return rewrite.evaluate(self._block, yielded, {self._picked: element})

    def part_of_row(
        self,
        number: Scalar,
        row: Scalar,
        span: tuple[Index, Scalar],
        on_miss: control.Body,
        cut: Cut | None = None,
    ) -> None:
        """Emits part of the result's row `number`, whole or as `cut`."""
        column, size = span

        def part(array: Value, at: Scalar, skip: Index = 0, length: Index = size) -> Value:
            return Window([at * self.width + column + skip], [length]).of(array)

        def copy(*piece: Index) -> None:
            taken, target = part(self.table, row, *piece), part(self._flat, number, *piece)
            variant = f"piece.{piece[1]}" if piece else "row"
            structured.elementwise([taken], [target], self._written, variant=variant)

        def take() -> None:
            return cut(size, copy) if cut else copy()

        def pad() -> None:
            structured.fill(self._written(tensors.load(*self._fill))[0], part(self._flat, number))

        control.branch(machine.likely(row.ne(NO_ROW)), take, pad if self._fill else on_miss)
