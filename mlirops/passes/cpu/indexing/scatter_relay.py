"""A scatter of points in order, as a pipeline: many threads find rows, and one applies updates.

In each round, the first task applies the chunk whose rows the others found in the round before.
Being first, it stays on the calling thread, whose cache holds the table.
"""

from __future__ import annotations

from functools import partial

from mlirops.emit import control, rewrite, tensors, types
from mlirops.emit.scalar import Scalar, index
from mlirops.passes.cpu.indexing.rows import plain_rank
from mlirops.passes.cpu.indexing.scatter_loop import ExpandedScatter
from mlirops.passes.cpu.tuning import Tuning


def may_be_profitable(scatter: ExpandedScatter) -> bool:
    """A single index is its own row, unless it is clipped or has fused work."""
    return scatter.on_points and plain_rank(scatter.rows) != 1


def is_profitable(scatter: ExpandedScatter, tuning: Tuning) -> Scalar:
    """Pairs into the nearest cache are applied as fast as their rows could be handed over."""
    is_long = scatter.count >= tuning.relay_rounds * tuning.relay_chunk_from
    if plain_rank(scatter.rows) == 2:
        is_long &= scatter.table_rows * scatter.row_bytes > tuning.relay_pairs_from_bytes
    return is_long & (scatter.size > 0) & (scatter.size < 1 << 31)


def emit(scatter: ExpandedScatter, tuning: Tuning) -> None:
    per_chunk = scatter.count.ceil_div(tuning.relay_rounds).min(tuning.relay_chunk_up_to)
    chunks = scatter.count.ceil_div(per_chunk)
    found = tensors.buffer([2, per_chunk], types.integer(32))

    finders = (per_chunk // tuning.relay_points_per_task).min(tuning.caches.cores - 1).max(1)
    per_finder = per_chunk.ceil_div(finders)

    def find(chunk: Scalar, part: Scalar) -> None:
        first, count = tensors.tile_of(chunk, per_chunk, scatter.count)
        skipped, own = tensors.tile_of(part, per_finder, count)

        def keep(number: Scalar, row: Scalar) -> None:
            tensors.store(row.to(types.integer(32)), found, chunk & 1, number - first)

        scatter.for_each_update((first + skipped, own.max(0)), found, keep, tuning)

    def apply(chunk: Scalar) -> None:
        first, count = tensors.tile_of(chunk, per_chunk, scatter.count)
        with control.loop(0, count) as number:
            rewrite.mark(control.enclosing_op(), "unrolled")
            row = index(tensors.load(found, chunk & 1, number))
            scatter.check.unless_missing(
                row, lambda: scatter.apply(row, scatter.payload(first + number), scatter.result)
            )

    def run_task(chunk: Scalar, task: Scalar) -> None:
        with control.when(task.eq(0) & (chunk > 0)):
            apply(chunk - 1)
        with control.when((task > 0) & (chunk < chunks)):
            find(chunk, task - 1)

    scatter.copy_all_data(tuning)
    with control.loop(0, chunks + 1) as chunk:
        tensors.forall([1 + finders], [], partial(run_task, chunk), variant="relay")
