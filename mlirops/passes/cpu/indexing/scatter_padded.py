"""A scatter of many rows into a small table, through a copy whose rows are whole, aligned vectors.

A row's last vector overlaps the one before. Each has its own copy of the shared columns, and both
take the same updates, so they come out equal.
"""

from __future__ import annotations

from functools import partial

from mlirops.emit import control, tensors, vectors
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.indexing.scatter_loop import ExpandedScatter
from mlirops.passes.cpu.tuning import Tuning


def may_be_profitable(scatter: ExpandedScatter) -> bool:
    return not scatter.on_points and not tensors.any_complex(scatter.arrays)


def _lanes(scatter: ExpandedScatter, tuning: Tuning) -> int:
    return tuning.lanes(map(tensors.element_type, scatter.arrays))


def is_profitable(scatter: ExpandedScatter, tuning: Tuning) -> Scalar:
    """Memory holds back updates that are beyond the cache, whatever the table is like."""
    lanes, rows = _lanes(scatter, tuning), scatter.table_rows
    is_ragged = (scatter.width > lanes) & (scatter.width % lanes).ne(0)
    is_busy = (rows > 0) & (scatter.count // tuning.updates_per_padded_row >= rows)
    return is_ragged & is_busy & (scatter.count * scatter.row_bytes <= tuning.llc_bytes)


def emit(scatter: ExpandedScatter, tuning: Tuning) -> None:
    lanes, width = _lanes(scatter, tuning), scatter.width
    whole = width & -lanes
    stride = whole + lanes
    padded = tensors.buffer([scatter.table_rows * stride], tensors.element_type(scatter.result))

    def each_vector(row: Scalar, visit: control.Body) -> None:
        """Emits `visit(column, its vector in the copy)`."""
        start = row * stride
        with control.loop(0, whole, lanes) as column:
            visit(column, Window([start + column], [lanes]).of(padded))
        visit(width - lanes, Window([start + whole], [lanes]).of(padded))

    def take(row: Scalar, column: Scalar, part: Value) -> None:
        vectors.store(vectors.load(scatter.result, [row * width + column], lanes), part, [0])

    def put_back(row: Scalar, column: Scalar, part: Value) -> None:
        vectors.store(vectors.load(part, [0], lanes), scatter.result, [row * width + column])

    def update(number: Scalar, row: Scalar) -> None:
        apply = partial(scatter.apply_part, number)
        scatter.check.unless_missing(row, lambda: each_vector(row, apply))

    def apply_all(_: Scalar) -> None:
        with control.loop(0, scatter.table_rows) as row:
            each_vector(row, partial(take, row))
        scatter.for_each_update((index(0), scatter.count), padded, update, tuning)
        with control.loop(0, scatter.table_rows) as row:
            each_vector(row, partial(put_back, row))

    scatter.copy_all_data(tuning)
    tensors.forall([scatter.count.min(1)], [], apply_all, variant="with_rows.padded")
