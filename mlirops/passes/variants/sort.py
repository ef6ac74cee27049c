"""The forms of a sort: by rank for short rows, and bucket by bucket for long ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from mlirops.dialect import radix
from mlirops.dialect.radix import Digit, Radix
from mlirops.dialect.scan import Scan
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean, constant, index, select
from mlirops.emit.types import Value
from mlirops.passes.tuning import Tuning


def _by_rank(
    key: ir.Block, flat: Value, rows: Scalar, length: Scalar, results: Sequence[Value]
) -> None:
    """An element's place is the number of those that go before it."""
    counter = types.integer(32)

    def step(own: Scalar, own_place: Scalar, other: Scalar, place: Scalar, rank: Scalar) -> Any:
        goes_before = (other.as_unsigned() < own) | (other.eq(own) & (place < own_place))
        return [select(goes_before, rank + 1, rank)]

    def sort_row(row: Scalar) -> None:
        def element(place: Scalar) -> Scalar:
            return tensors.load(flat, row * length + place)

        key_type = rewrite.terminator(key).operands[0].type
        keys = tensors.generate(length, key_type, lambda at: rewrite.inline(key, [element(at)])[0])
        ins = [(array, loop) for loop in "ij" for array in (keys, places)]
        start = structured.fill(constant(0, counter), tensors.allocate([length], counter))
        [ranks] = structured.generic("ij", ins, [(start, "i")], step, "j", variant="ranks")
        with control.loop(0, length) as place:
            slot = row * length + index(tensors.load(ranks, place))
            for value, result in zip([element(place), place.to(types.integer(64))], results):
                tensors.store(value, result, slot)

    places = tensors.generate(length, counter, lambda place: place.to(counter))
    tensors.forall([rows], [], sort_row, variant="short_rows")


def _top_digit(sort: Radix) -> Digit:
    return Digit(sort.bits - radix.DIGIT_BITS, index(1 << radix.DIGIT_BITS))


def _spreads_evenly(sort: Radix, tuning: Tuning) -> Scalar:
    """Whether, by a sample, no value of the top digit takes a large share of the elements."""
    counters = tensors.buffer([1 << radix.DIGIT_BITS], types.index())
    structured.fill(index(0), counters)
    gap = tensors.dim(sort.flat, 0) // tuning.sort_samples

    def sample(number: Scalar, most: Scalar) -> list[Scalar]:
        element = tensors.load(sort.flat, number * gap)
        return [most.max(sort.take_slot(counters, element, _top_digit(sort)))]

    most: Scalar = control.fold(0, tuning.sort_samples, [0], sample)[0]
    return most < tuning.sort_samples // tuning.fewest_buckets


def _by_buckets(sort: Radix, tuning: Tuning) -> None:
    """After one pass over memory for the top digit, a task sorts each bucket in cache."""
    top, counter = _top_digit(sort), types.integer(32)
    passes = top.shift.ceil_div(tuning.bucket_digit_bits)
    width, buckets = top.shift.ceil_div(passes), sort.buffers(passes)
    offsets = sort.one_pass(
        top, [tensors.as_buffer(sort.flat), *buckets[1:]], buckets, boolean(True)
    )

    def sort_bucket(row: Scalar, bucket: Scalar) -> None:
        edges = (tensors.load(offsets, row, (bucket + n) * sort.tiles) for n in (0, 1))
        start, end = (row * sort.length + index(edge) for edge in edges)
        counters = tensors.buffer([(1 << width).min(1 << tuning.bucket_digit_bits)], counter)

        def begin_run(value: Scalar, slot: Scalar) -> list[Scalar]:
            following = slot + tensors.load(counters, value)
            tensors.store(slot, counters, value)
            return [following]

        with control.loop(0, passes) as number:
            digit = Digit(number * width, 1 << width)
            sources, targets = (sort.buffers(passes - number - done) for done in (0, 1))
            structured.fill(constant(0, counter), counters)
            with control.loop(start, end) as place:
                sort.take_slot(counters, tensors.load(sources[0], place), digit)
            control.fold(0, digit.values, [constant(0, counter)], begin_run)
            with control.loop(start, end) as place:
                moved = [tensors.load(source, place) for source in sources]
                slot = start + index(sort.take_slot(counters, moved[0], digit))
                for value, target in zip(moved, targets):
                    tensors.store(value, target, slot)

    tensors.forall([sort.rows, top.values], [], sort_bucket, variant="tiles")


def specialize(guard: ir.Operation, tuning: Tuning) -> None:
    [call] = rewrite.find(guard, "func.call")
    flat, rows, length, *results = control.wrap(call.operands)
    key = rewrite.body(rewrite.callee(guard, "mlirops.sort"))
    del guard.attributes["mlirops.sort"]

    def by_digits() -> None:
        sort = Radix(key, flat, rows, length, *results)
        is_large = (length > radix.TILE) & (length < 1 << 31) & (sort.bits > radix.DIGIT_BITS)
        pays = control.both(is_large, lambda: _spreads_evenly(sort, tuning))
        control.branch(pays, lambda: _by_buckets(sort, tuning), sort.from_the_lowest_digit)

    with rewrite.before(call):
        bounded = length.min(tuning.rank_sort_up_to)  # so that its scratch fits on the stack
        by_rank = lambda: _by_rank(key, flat, rows, bounded, results)  # noqa: E731
        control.branch(length.eq(bounded), by_rank, by_digits)
    reference = rewrite.callee(call)
    for unused in [*map(rewrite.callee, rewrite.find(reference, "func.call")), reference, call]:
        unused.erase()
    for scan in rewrite.find(guard, Scan.name):
        with rewrite.before(scan):
            Scan(scan).expand()
