"""A guide table, which lets a search skip the upper levels of its index.

The range of a table's values is cut into equal buckets, and the guide counts the samples before
each: every element, or every 16th and so on, as in a level of the index. Rounding never swaps
two values, so a key belongs among the samples of its own bucket. The fullest bucket says how many
levels are still needed, which for a very skewed table is all of them.
"""

from __future__ import annotations

from typing import Protocol

from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, constant, index, select
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning

# Under a larger scale, a thread that flushes subnormals to zero could find another bucket.
_LARGEST_SCALE = 2.0**100
_COUNT_BITS = 16  # with more, the guide would crowd the table out of the cache


class OrderedTable(Protocol):
    table: Value
    descending: Scalar

    def comparable(self, element: Scalar) -> Scalar: ...

    def precedes(self, element: Scalar, bound: Scalar) -> Scalar: ...


class _Buckets:
    """`count` equal parts, a power of two, of the range from a table's first value to its last."""

    def __init__(self, search: OrderedTable, count: Scalar) -> None:
        self._search, self._first = search, tensors.load(search.table, 0)
        self._lowest = search.comparable(self._first)
        last = tensors.load(search.table, tensors.dim(search.table, 0) - 1)
        whole = self._above_lowest(search.comparable(last))
        self.are_usable = ~search.descending.as_unsigned()
        count = count.to(types.integer(32)).to(whole.type, unsigned=True)
        self._top = count - 1
        if whole.is_float:
            scale = count / whole
            self.are_usable &= (scale > 0) & (scale < _LARGEST_SCALE)
            self._scale = select(self.are_usable, scale, 0)
        else:
            self._shift = whole.bit_length() - self._top.bit_length().min(whole.bit_length())

    def _above_lowest(self, value: Scalar) -> Scalar:
        above = value - self._lowest
        if above.is_float:
            return above
        return above.as_unsigned().to(types.integer(max(32, above.bits)), unsigned=True)

    def of(self, value: Scalar) -> Scalar:
        above = self._above_lowest(value)
        bucket = above * self._scale if above.is_float else above >> self._shift
        bucket = select(bucket < self._top, bucket, self._top)
        bucket = select(self._search.precedes(self._first, value), bucket, 0)
        return bucket.to(types.integer(32))


class Guide:
    """`steps` is how many levels of the index, from the lowest up, a key has yet to visit.

    The guide `is_profitable` if that is less than `usual_steps`, and is not built unless it might.
    """

    def __init__(
        self, search: OrderedTable, keys: Scalar, usual_steps: Scalar, skew: Index, tuning: Tuning
    ) -> None:
        self._search, self._level_bits = search, tuning.fanout.bit_length() - 1
        length = tensors.dim(search.table, 0)
        affordable = (keys // tuning.keys_per_guide_sample).min(1 << _COUNT_BITS).max(1)
        fewest_steps = self._steps_within(length.ceil_div(affordable) * tuning.fanout)
        log_gap = fewest_steps * self._level_bits
        samples = length - 1 >> log_gap  # fewer than `affordable`, so a count can hold them
        self.buckets = _Buckets(search, count := 1 << samples.max(1).bit_length())
        may_be_profitable = self.buckets.are_usable & (fewest_steps < usual_steps)
        fullest = self._build(
            select(may_be_profitable, samples, 0), log_gap, select(may_be_profitable, count, 0)
        )
        self._log_gap, self.stretch = log_gap, fullest + 1 << log_gap
        needed = self._steps_within(self.stretch + skew)
        self.is_profitable = may_be_profitable & (needed < usual_steps)
        self.steps = select(self.is_profitable, needed, usual_steps)
        self._coarsening = (needed - fewest_steps).max(0) * self._level_bits

    def _steps_within(self, stretch: Scalar) -> Scalar:
        """The levels above the table that a search of so many elements takes."""
        return ((stretch - 1).bit_length() - 1).max(0) // self._level_bits

    def _build(self, samples: Scalar, log_gap: Scalar, buckets: Scalar) -> Scalar:
        """Returns how many samples the fullest bucket holds."""
        search, narrow = self._search, types.integer(_COUNT_BITS)
        counts = structured.fill(constant(0, narrow), tensors.buffer([buckets], narrow))
        with control.loop(1, samples + 1) as seen:
            sample = search.comparable(tensors.load(search.table, (seen << log_gap) - 1))
            tensors.store(seen.to(narrow), counts, index(self.buckets.of(sample)))

        def count_before(bucket: Scalar, before: Scalar, fullest: Scalar) -> list[Scalar]:
            through = before.max(_count_in(counts, bucket))
            tensors.store(before.to(narrow), counts, bucket)
            return [through, fullest.max(through - before)]

        fullest: Scalar = control.fold(0, buckets, [0, 0], count_before)[1]
        self._samples_before = tensors.as_tensor(counts)
        return fullest

    def lowest(self, bucket: Scalar) -> Scalar:
        """The keys of a bucket pass this many elements of the table, and up to `stretch` more."""
        return _count_in(self._samples_before, bucket) << self._log_gap

    def start(self, bucket: Scalar) -> Scalar:
        """Where the keys of a bucket begin, in the first level that they visit.

        Rounding down loses none, since a key that passes a whole node goes on just after it.
        """
        return _count_in(self._samples_before, bucket) >> self._coarsening


def _count_in(counts: Value, bucket: Scalar) -> Scalar:
    return index(tensors.load(counts, bucket).as_unsigned())
