"""What the forms of a gather and a scatter share: the rows that their tuples name, tile by tile."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlir import ir

from mlirops.dialect.indexing import NO_ROW
from mlirops.emit import control, machine, rewrite, tensors, types
from mlirops.emit.scalar import Index, Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.tuning import Tuning


def tile_of_rows(rows: Value, start: Scalar, size: Index) -> Value:
    """Marked, so that the schedule can compute just these rows, in place of all."""
    tile = Window([start], [size]).of(rows)
    rewrite.mark(tile.owner.operation, "tile_of_rows")
    return tile


def row_prefetcher(flat: Value, width: Scalar, tuning: Tuning) -> Callable[[Scalar], None]:
    """What asks for the start of a row of `flat`, unless all of that stays in cache."""
    size = (width * types.byte_size(tensors.element_type(flat))).min(tuning.row_bytes_ahead)
    size = select(tensors.byte_count(flat) > tuning.cached_bytes, size, 0)
    return lambda row: machine.prefetch_range(flat, row * width, size)


class LateCheck:
    """Takes the place of the pass that checks all tuples first, where the op allows.

    The kernels, which read the tuples anyway, raise a flag when they meet NO_ROW.
    """

    def __init__(self, op: ir.Operation) -> None:
        self._report = next(iter(rewrite.marked(op.parent, "may_wait")), None)
        if self._report is not None:
            self._flag = tensors.buffer([], types.integer(32))
            tensors.store(constant(0, types.integer(32)), self._flag)

    def tasks(self, count: Scalar, work: Scalar) -> Scalar:
        """Tuples that name nothing may be countless, but those to check are all in memory."""
        return count * (work.min(1) if self._report is None else index(1))

    def note_miss(self) -> None:
        if self._report is not None:
            tensors.store(constant(1, types.integer(32)), self._flag)

    def unless_missing(self, row: Scalar, work: Callable[[], Any]) -> None:
        control.branch(machine.likely(row.ne(NO_ROW)), work, self.note_miss)

    def finish(self) -> None:
        if self._report is None:
            return
        flagged = tensors.load(self._flag).ne(0)
        self._report.operands[0] = flagged.value
        self._report.move_after(flagged.value.owner)
        [early] = rewrite.marked(self._report.parent, "reduce")
        del early.attributes["mlirops.reduce"]  # it is dead now, and needs no variants
