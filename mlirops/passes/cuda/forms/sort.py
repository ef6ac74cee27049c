"""A stable sort: by rank for short rows, and by 8-bit digits with a warp for each tile."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mlir.dialects import arith

from mlirops.dialect.scan import offsets_of
from mlirops.dialect.sort import Sort
from mlirops.emit import control, gpu, tensors, types
from mlirops.emit.gpu import WARP
from mlirops.emit.scalar import Index, Scalar, call_math, constant, index, select
from mlirops.emit.types import Value
from mlirops.passes.cuda.tuning import TUNING

DIGIT_BITS = 8
_DIGITS = 1 << DIGIT_BITS

Key = Callable[[Scalar], Scalar]


class WarpSort(Sort):
    def _emit(self, rows: Value) -> list[Value]:
        element = tensors.element_type(rows)
        held = [element, types.integer(64)][: len(self.operation.results)]
        results = [tensors.buffer(tensors.shape(rows), each) for each in held]
        sort_rows(rows, lambda x: self._key(x)[0].as_unsigned(), types.bits(element), results)
        return [tensors.flatten(tensors.as_tensor(result)) for result in results]


def sort_rows(rows: Value, key: Key, key_bits: Index, results: Sequence[Value]) -> None:
    """Fills `results`: the elements in the order of their keys, then perhaps where they were."""
    source = tensors.as_buffer(rows)
    control.branch(
        tensors.dim(rows, 1) <= TUNING.rank_sort_up_to,
        lambda: _by_rank(source, key, results),
        lambda: _by_digits(source, key, index(key_bits), results),
    )


def _by_rank(source: Value, key: Key, results: Sequence[Value]) -> None:
    """An element's position is the number of those that go before it."""
    rows, length = tensors.shape(source)
    with gpu.each("thread", "sort_by_rank", rows, length) as (row, position):
        element = tensors.load(source, row, position)
        own = key(element)

        def count(at: Scalar, rank: Scalar) -> list[Scalar]:
            other = key(tensors.load(source, row, at))
            return [rank + index((other < own) | (other.eq(own) & (at < position)))]

        [rank] = control.fold(0, length, [0], count)
        for value, result in zip([element, position.to(types.integer(64))], results):
            tensors.store(value, result, row, rank)


def _by_digits(source: Value, key: Key, key_bits: Scalar, results: Sequence[Value]) -> None:
    """The elements go back and forth between the results and scratch, and end in the results."""
    passes = key_bits.ceil_div(DIGIT_BITS).max(1)
    scratch = [tensors.buffer(tensors.shape(each), tensors.element_type(each)) for each in results]
    with control.loop(0, passes) as number:
        ends_in_scratch = (passes - number & 1).eq(0).value
        pairs = list(zip(scratch, results))
        targets = [arith.select(ends_in_scratch, other, result) for other, result in pairs]
        sources = [arith.select(ends_in_scratch, result, other) for other, result in pairs]
        sources[0] = arith.select(number.eq(0).value, source, sources[0])
        _Pass(sources, key, number).emit(targets)


class _Pass:
    """Count, scan and scatter, for one digit."""

    def __init__(self, sources: Sequence[Value], key: Key, number: Scalar) -> None:
        self._sources, self._key, self._number = sources, key, number
        self._rows, self._length = map(index, tensors.shape(sources[0]))
        self._tiles = self._length.ceil_div(TUNING.sort_tile)

    def emit(self, targets: Sequence[Value]) -> None:
        word, tiles = types.integer(64), self._tiles
        counts = tensors.buffer([self._rows, tiles * _DIGITS], word)
        with gpu.each("warp", "count_digits", self._rows, tiles) as (row, tile):
            counters = self._counters(lambda _: constant(0, word))
            with self._each_element(row, tile, counters):
                pass
            with control.loop(gpu.lane(), _DIGITS, WARP) as digit:
                count = tensors.load(counters, gpu.warp(), digit)
                tensors.store(count, counts, row, digit * tiles + tile)
        offsets = offsets_of(tensors.as_tensor(counts), are_few=False)
        with gpu.each("warp", "scatter_by_digit", self._rows, tiles) as (row, tile):
            counters = self._counters(lambda at: tensors.load(offsets, row, at * tiles + tile))
            with self._each_element(row, tile, counters) as (position, element, slot):
                tensors.store(element, targets[0], row, slot)
                if len(targets) > 1:
                    [origin] = control.branch(
                        self._number.eq(0),
                        lambda: [position.to(word)],
                        lambda: [tensors.load(self._sources[1], row, position)],
                    )
                    tensors.store(origin, targets[1], row, slot)

    @staticmethod
    def _counters(start: Callable[[Scalar], Scalar]) -> Value:
        counters = gpu.shared([gpu.WARPS, _DIGITS], types.integer(64))
        with control.loop(gpu.lane(), _DIGITS, WARP) as digit:
            tensors.store(start(digit), counters, gpu.warp(), digit)
        gpu.warp_barrier()
        return counters

    @contextmanager
    def _each_element(self, row: Scalar, tile: Scalar, counters: Value) -> Iterator[list[Scalar]]:
        """Counts a tile in order, and gives each position, its element, and the count before."""
        start, size = tensors.tile_of(tile, TUNING.sort_tile, self._length)
        last = self._length - 1
        with control.loop(start, start + size, WARP) as first:
            position = first + gpu.lane()
            element = tensors.load(self._sources[0], row, position.min(last))
            exists = position <= last
            key = self._key(element)
            digit = index(key >> (self._number * DIGIT_BITS).to(key.type)) & _DIGITS - 1
            peers = gpu.ballot(exists)
            for bit in range(DIGIT_BITS):
                voted = gpu.ballot(is_set := (digit & 1 << bit).ne(0))
                peers &= select(is_set, voted, ~voted)
            seen = tensors.load(counters, gpu.warp(), digit)
            ahead = gpu.count_below(peers, gpu.lane())
            gpu.warp_barrier()
            with control.when(exists & ahead.eq(0)):
                total = seen + call_math("ctpop", peers).to(seen.type)
                tensors.store(total, counters, gpu.warp(), digit)
            gpu.warp_barrier()
            with control.when(exists):
                # The limit matters only if the input changes between the count and the scatter.
                yield [position, element, (index(seen) + ahead).min(last)]
