"""The forms of a gather: single elements, or whole rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from mlir import ir

from mlirops.dialect.indexing import NO_ROW
from mlirops.emit import control, machine, native, rewrite, structured, tensors
from mlirops.emit.scalar import Scalar, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.common import ranges
from mlirops.passes.cpu.indexing.rows import LateCheck, for_each_point, row_prefetcher
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.gather import Cut, ExpandedGather, tile_of_rows


def _exactly(piece: int, size: Scalar, copy: control.Body) -> None:
    copy(0, piece)


def _both_ends(piece: int, size: Scalar, copy: control.Body) -> None:
    copy(0, piece)
    copy(size - piece, piece)


def _overlapping(piece: int, size: Scalar, copy: control.Body) -> None:
    with control.loop(0, size - piece, piece) as start:
        copy(start, piece)
    copy(size - piece, piece)


def _at_most_one(size: Scalar, copy: control.Body) -> None:
    with control.when(size.ne(0)):
        copy(0, 1)


def _short_cuts(width: Scalar, lanes: int) -> Iterator[tuple[Scalar, Cut]]:
    """For rows of 2 to `2 * lanes` elements, the widest first, each with when it fits."""
    for piece in (lanes >> level for level in range(lanes.bit_length() - 1)):
        yield width > piece, partial(_both_ends, piece)
        yield width.eq(piece), partial(_exactly, piece)


class Gather(ExpandedGather):
    def points(self, start: Scalar, size: Scalar, on_miss: control.Body, tuning: Tuning) -> None:
        """Fused work waits until the tile is loaded, and can then be done in vectors."""
        target, element = Window([start], [size]).of(self._flat), tensors.element_type(self.table)
        picked = target if self._is_plain else tensors.buffer([size], element)

        def put(number: Scalar, row: Scalar) -> None:
            def take(array: Value, *at: Scalar) -> None:
                tensors.store(tensors.load(array, *at), picked, number)

            pad = (lambda: take(*self._fill)) if self._fill else on_miss
            control.branch(machine.likely(row.ne(NO_ROW)), lambda: take(self.table, row), pad)

        for_each_point(self.rows, self.table, (start, size), put, tuning)
        if not self._is_plain:
            structured.elementwise([picked], [target], self._written, variant="row")


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    """A slice for each row is three times faster than a vectorized tensor.extract."""
    gather, check = Gather(op), LateCheck(op)
    count, width, on_points = gather.count, gather.width, tensors.rank(op.result) == 1
    first_lines = row_prefetcher(gather.table, width, tuning)
    misses_cache = tensors.byte_count(gather.table) > tuning.l2_bytes
    lanes = tuning.lanes(map(tensors.element_type, (gather.table, op.result)))

    def first_line(row: Scalar) -> None:
        machine.prefetch(native.element_address(gather.table, [(row * width).value]))

    def gather_batch(start: Scalar, size: Scalar) -> None:
        if on_points:
            gather.points(start, size, check.record_miss, tuning)
            return
        tile = tile_of_rows(gather.rows, start, size)

        def copy_row(number: Scalar, cut: Cut) -> None:
            row = tensors.load(tile, number)
            gather.part_of_row(start + number, row, (0, width), check.record_miss, cut)

        def long_rows() -> None:
            """If a tile ends just past its first row, they are likely sorted and need no hints."""
            rise = tensors.load(tile, size - 1) - tensors.load(tile, 0)
            has_poor_locality = misses_cache & (rise.as_unsigned() >= size)
            with control.loop(0, size) as number:
                with control.when(has_poor_locality):
                    first_lines(tensors.load(tile, (number + tuning.rows_ahead).min(size - 1)))
                copy_row(number, partial(_overlapping, lanes))

        def copy_rows(first: Scalar, end: Scalar, cut: Cut) -> None:
            with control.loop(first, end) as number:
                copy_row(number, cut)

        def short_rows() -> None:
            """Prefetches go a group ahead. In the rows' own loop they would cost registers."""
            group = select(misses_cache, tuning.short_rows_ahead, tuning.rows_per_tile)
            with control.loop(0, size, group) as first:
                end = (first + group).min(size)
                with control.loop(end, (end + group).min(size)) as later:
                    first_line(tensors.load(tile, later))
                rows = partial(copy_rows, first, end)
                forms = [(fits, partial(rows, cut)) for fits, cut in _short_cuts(width, lanes)]
                control.first_of(forms, partial(rows, _at_most_one))

        is_short = width <= select(misses_cache, lanes - 1, 2 * lanes)
        control.branch(is_short, short_rows, long_rows)

    def gather_tile(start: Scalar, size: Scalar) -> None:
        """Copies the rows that begin within a range of the result's elements, a batch at a time."""
        first, end = (n if on_points else n.ceil_div(width.max(1)) for n in (start, start + size))
        with control.loop(first, end, tuning.rows_per_tile) as batch:
            gather_batch(batch, (end - batch).min(tuning.rows_per_tile))

    elements = check.tasks(count * width.max(1), width)
    ranges.run(elements, gather_tile, "gather_elements" if on_points else "gather_rows")
    check.finish()
    rewrite.replace(op, [tensors.as_tensor(gather.result)])
