"""The forms of a sort: by merges for short rows, and bucket by bucket for long ones."""

from __future__ import annotations

from mlirops.dialect.sort import Sort
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean, constant, index
from mlirops.emit.types import Value
from mlirops.passes.cpu.sort import merge, radix
from mlirops.passes.cpu.sort.radix import Digit, Radix
from mlirops.passes.cpu.tuning import Tuning, host


def _top_digit(sort: Radix) -> Digit:
    return Digit(sort.bits - radix.DIGIT_BITS, index(1 << radix.DIGIT_BITS))


def _spreads_evenly(sort: Radix, tuning: Tuning) -> Scalar:
    """Whether, by a sample, no value of the top digit takes a large share of the elements."""
    counters = tensors.buffer([1 << radix.DIGIT_BITS], types.index())
    structured.fill(index(0), counters)
    gap = tensors.dim(sort.flat, 0) // tuning.sort_samples

    def sample(number: Scalar, max_count: Scalar) -> list[Scalar]:
        element = tensors.load(sort.flat, number * gap)
        return [max_count.max(sort.take_slot(counters, element, _top_digit(sort)))]

    max_count: Scalar = control.fold(0, tuning.sort_samples, [0], sample)[0]
    return max_count < tuning.sort_samples // tuning.fewest_buckets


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
            with control.loop(start, end) as position:
                sort.take_slot(counters, tensors.load(sources[0], position), digit)
            control.fold(0, digit.values, [constant(0, counter)], begin_run)
            with control.loop(start, end) as position:
                moved = [tensors.load(source, position) for source in sources]
                slot = start + index(sort.take_slot(counters, moved[0], digit))
                for value, target in zip(moved, targets):
                    tensors.store(value, target, slot)

    tensors.forall([sort.rows, top.values], [], sort_bucket, variant="tiles")


class TiledSort(Sort):
    def _emit(self, rows: Value) -> list[Value]:
        element, flat, tuning = tensors.element_type(rows), tensors.flatten(rows), host()
        key = rewrite.body(control.function("key", [element], self._key))
        held = [element, types.integer(64)][: len(self.operation.results)]
        results = [tensors.buffer(tensors.shape(flat), each) for each in held]
        count, length = map(index, tensors.shape(rows))

        def by_merges() -> None:
            merge.sort_rows(key, flat, count, length, *results, tuning=tuning)

        def by_digits() -> None:
            sort = Radix(key, flat, count, length, *results)
            is_long = (length > tuning.buckets_from_length) & (length < 1 << 31)
            is_large = is_long & (sort.bits > radix.DIGIT_BITS)
            is_profitable = control.both(is_large, lambda: _spreads_evenly(sort, tuning))
            control.branch(
                is_profitable, lambda: _by_buckets(sort, tuning), sort.from_the_lowest_digit
            )

        with control.when(tensors.dim(flat, 0) > 0):
            control.branch(length <= merge.longest_row(key, tuning), by_merges, by_digits)
        return list(map(tensors.as_tensor, results))
