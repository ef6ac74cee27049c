"""The forms of a scatter. Each row of the result takes its updates in order, where that matters."""

from __future__ import annotations

from functools import partial
from typing import Any

from mlir import ir

from mlirops.dialect.scatter_nd import EXACT_IN_ANY_ORDER, only_step
from mlirops.emit import control, machine, native, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.passes.cpu.indexing import scatter_padded, scatter_relay, scatter_runs
from mlirops.passes.cpu.indexing.scatter_loop import ExpandedScatter
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.gather import tile_of_rows

_UNUSED, _TAKEN, _FREE = range(3)  # what a private table is


def _in_order(scatter: ExpandedScatter, tuning: Tuning) -> Any:
    """The data is copied on all threads, and one thread applies the updates."""

    def apply_all(_: Scalar) -> None:
        everything = index(0), scatter.count
        scatter.apply_all(everything, scatter.result, scatter.check.unless_missing, tuning)

    scatter.copy_all_data(tuning)
    tasks = scatter.check.tasks(scatter.count.min(1), scatter.size)
    tensors.forall([tasks], [], apply_all, variant="in_order")


def _privatized(scatter: ExpandedScatter, tasks: Scalar, identity: int, tuning: Tuning) -> Any:
    """Each task applies its share of the updates to a table that is free, and the tables merge.

    It takes the first free one, so no more are filled than there are threads at work.
    """
    element, size = tensors.element_type(scatter.result), scatter.size
    stride = size + 2 * machine.CACHE_LINE  # so that no two tasks write to one line
    tables = tensors.buffer([tasks * stride], element)
    states = structured.fill(native.word(_UNUSED), tensors.buffer([tasks], native.word_type()))

    def state(copy: Scalar) -> native.Cell:
        return native.Cell(native.buffer_address(states))[copy]

    def take(copy: Scalar) -> list[Scalar]:
        return [copy, state(copy).update("xchg", _TAKEN)]

    def gather_share(number: Scalar) -> None:
        copy, was = control.repeat(
            take(index(0)), lambda _, was: was.eq(_TAKEN), lambda copy, _: take(copy + 1)
        )
        table = Window([copy * stride], [size]).of(tables)
        with control.when(was.eq(_UNUSED)):
            structured.fill(constant(identity, element), table)
        share = tensors.tile_of(number, scatter.count.ceil_div(tasks), scatter.count)
        scatter.apply_all(share, table, scatter.check.unless_missing, tuning)
        state(copy).update("xchg", _FREE)

    def merge(task: Scalar) -> None:
        start, length = tensors.tile_of(task, tuning.elements_per_task, size)
        scatter.copy_data(start, length)
        with control.loop(0, tasks) as copy, control.when(tensors.load(states, copy).eq(_FREE)):
            ins = [(Window([copy * stride + start], [length]).of(tables), "s")]
            outs = [(Window([start], [length]).of(scatter.result), "s")]
            combine = lambda *pair: rewrite.inline(scatter.combine, pair)  # noqa: E731
            structured.generic("s", ins, outs, combine, variant="row.merge")

    tensors.forall([tasks], [], gather_share, variant="in_order.copies")
    tensors.forall([size.ceil_div(tuning.elements_per_task)], [], merge, variant="tiles")


def _copies(scatter: ExpandedScatter, tuning: Tuning) -> Scalar:
    """How many private tables are worth their merging. A power of two is shared out evenly."""
    table_bytes = scatter.table_rows * scatter.row_bytes
    per_row = (
        tuning.updates_per_copied_point if scatter.on_points else tuning.updates_per_copied_row
    )
    per_copy = (scatter.table_rows * per_row).max(tuning.updates_per_copy)
    most = (tuning.all_copies_up_to_bytes // table_bytes.max(1)).min(tuning.max_copies)
    copies = (1 << (scatter.count // per_copy).min(most).bit_length()) >> 1
    return select((table_bytes <= tuning.copy_up_to_bytes) & (scatter.size > 0), copies, 0)


def _partitioned(scatter: ExpandedScatter, tuning: Tuning) -> Any:
    """Each chunk of updates is sorted stably by part. Each part then walks the chunks in order."""
    parts, per_chunk, small = tuning.parts, tuning.updates_per_chunk, types.integer(32)
    shift = ((scatter.table_rows - 1) // parts).bit_length()
    chunks = scatter.count.ceil_div(per_chunk)
    payloads = (
        tensors.buffer([scatter.count], scatter.payload_type) if scatter.has_payload else None
    )
    rows_in_part = tensors.buffer([scatter.count], small)
    starts = tensors.buffer([chunks, parts + 1], small)

    def sort_chunk(chunk: Scalar) -> None:
        first, size = tensors.tile_of(chunk, per_chunk, scatter.count)
        rows = tile_of_rows(scatter.rows, first, size)
        counters = structured.fill(constant(0, small), tensors.buffer([parts + 1], small))

        def take_ticket(row: Scalar) -> Scalar:
            part = (row.as_unsigned() >> shift).min(parts)  # dropped updates go last
            tensors.store((ticket := tensors.load(counters, part)) + 1, counters, part)
            return ticket

        def begin_part(part: Scalar, start: Scalar) -> list[Scalar]:
            end = start + tensors.load(counters, part)
            tensors.store(start, counters, part)
            tensors.store(start, starts, chunk, part)
            return [end]

        with control.loop(0, size) as number:
            take_ticket(tensors.load(rows, number))
        with control.when(tensors.load(counters, parts).ne(0)):
            scatter.check.record_miss()
        control.fold(0, parts + 1, [constant(0, small)], begin_part)
        with control.loop(0, size) as number:
            slot = first + index(take_ticket(row := tensors.load(rows, number)))
            tensors.store((row & (1 << shift) - 1).to(small), rows_in_part, slot)
            if payloads is not None:
                tensors.store(scatter.payload(first + number), payloads, slot)

    def update_part(part: Scalar) -> None:
        first, size = tensors.tile_of(part, 1 << shift, scatter.table_rows)
        scatter.copy_data(first * scatter.width, size * scatter.width)
        with control.loop(0, chunks) as chunk:
            begin, end = (
                chunk * per_chunk + index(tensors.load(starts, chunk, part + n)) for n in (0, 1)
            )
            with control.loop(begin, end) as slot:
                if payloads is not None and not scatter.on_points:
                    ahead = (slot + tuning.updates_ahead).min(end - 1)
                    scatter.prefetch_update(tensors.load(payloads, ahead), tuning)
                row = first + index(tensors.load(rows_in_part, slot))
                stored = scatter.payload(slot) if payloads is None else tensors.load(payloads, slot)
                scatter.apply(row, stored, scatter.result)

    tensors.forall([chunks], [], sort_chunk, variant="partition")
    tensors.forall([scatter.table_rows.ceil_div(1 << shift)], [], update_part, variant="tiles")


def _has_poor_locality(scatter: ExpandedScatter, tuning: Tuning) -> Scalar:
    """By a sample of neighbouring updates. Sorted ones find their place in cache as it is."""
    gap = (scatter.count - 1) // tuning.scatter_samples

    def sample(number: Scalar, jumps: Scalar) -> list[Scalar]:
        step = scatter.row_at(number * gap + 1) - scatter.row_at(number * gap)
        return [jumps + index(step.max(-step) * scatter.row_bytes > machine.CACHE_LINE)]

    jumps: Scalar = control.fold(0, tuning.scatter_samples, [0], sample)[0]
    return jumps > tuning.scatter_samples // 4


def _by_size(scatter: ExpandedScatter, tuning: Tuning) -> None:
    table_rows, row_bytes = scatter.table_rows, scatter.row_bytes
    misses_cache = table_rows * row_bytes >= tuning.partition_from_bytes
    work = scatter.count * (row_bytes + tuning.miss_cost)
    is_profitable = (work >= tuning.partition_from_bytes) & (
        misses_cache | (row_bytes >= tuning.partition_from_row_bytes)
    )
    if not scatter.on_points:
        # The parts read the updates out of order, which is cheap while those stay in cache.
        is_cached = (work >= 2 * tuning.l2_bytes) & (work <= tuning.llc_bytes)
        is_profitable |= is_cached & (table_rows * row_bytes > tuning.l2_bytes)
    if tuning.caches.cores < tuning.partition_short_rows_from_cores:
        # No prefetch hides the misses of single elements, as it does those of short rows.
        least = 0 if scatter.on_points else tuning.partition_uncached_from_row_bytes
        is_uncached = table_rows * row_bytes > tuning.llc_bytes
        is_profitable &= row_bytes >= select(is_uncached, least, tuning.partition_from_row_bytes)
    is_profitable &= (table_rows > 1) & (table_rows < tuning.parts << 31)
    if scatter.on_points:
        is_profitable = control.both(is_profitable, lambda: _has_poor_locality(scatter, tuning))
    cases = [(is_profitable, lambda: _partitioned(scatter, tuning))]
    if identity_for := EXACT_IN_ANY_ORDER.get(only_step(scatter.combine)):
        identity = identity_for(types.bits(tensors.element_type(scatter.result)))
        copies = _copies(scatter, tuning)
        cases.insert(0, (copies > 1, lambda: _privatized(scatter, copies, identity, tuning)))
    for form in (scatter_padded, scatter_relay):
        if form.may_be_profitable(scatter):
            cases.append((form.is_profitable(scatter, tuning), partial(form.emit, scatter, tuning)))
    control.first_of(cases, lambda: _in_order(scatter, tuning))


def specialize(loop: ir.Operation, tuning: Tuning) -> None:
    scatter = ExpandedScatter(loop)
    scatter.allow_in_place()
    # Private copies of a tiny table serve every thread, where its few lines make few runs.
    is_tiny = scatter.table_rows * scatter.row_bytes < tuning.parts * machine.CACHE_LINE
    prefers_copies = is_tiny & (only_step(scatter.combine) in EXACT_IN_ANY_ORDER)
    with control.when(
        ~control.both(~prefers_copies, lambda: scatter_runs.attempt(scatter, tuning))
    ):
        _by_size(scatter, tuning)
    scatter.check.finish()
    scatter.copy.erase()
    loop.erase()
