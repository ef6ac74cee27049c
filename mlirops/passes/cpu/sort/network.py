"""A bitonic sorting network for a few hundred integers, as loops over whole vectors.

The integers are padded to a matrix with a power of two of rows, each one vector, and are sorted in
column-major order. So most stages compare whole rows, and only the last merges cross the lanes.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from mlir.dialects import arith

from mlirops.emit import control, structured, tensors, types, vectors
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning

_HELD_BITS = 3
_HELD = 1 << _HELD_BITS  # rows in registers at a time
# Batcher's odd-even merge sort of eight.
_SORT_OF_EIGHT = (
    *((0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (1, 3), (4, 6), (5, 7), (1, 2), (5, 6)),
    *((0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5), (1, 2), (3, 4), (5, 6)),
)


def _compare(rows: Iterable[Scalar], pairs: Iterable[tuple[int, int]]) -> list[Scalar]:
    held = list(rows)
    for a, b in pairs:
        held[a], held[b] = held[a].min(held[b]), held[a].max(held[b])
    return held


def _pairs(count: int, bit: int) -> list[tuple[int, int]]:
    """Those of `count` numbers that differ only in `bit`."""
    return [(n, n | 1 << bit) for n in range(count) if not n >> bit & 1]


class _Matrix:
    """Positions count elements. Passes that mirror rows go from one buffer to the other."""

    def __init__(self, size: Scalar, lanes: int) -> None:
        self.lanes, self.lane_bits = lanes, lanes.bit_length() - 1
        self.bits = (size - 1).bit_length().max(self.lane_bits + _HELD_BITS)
        self.size, self.row_bits = 1 << self.bits, self.bits - self.lane_bits

    def _load(self, buffer: Value, starts: Iterable[Scalar]) -> list[Scalar]:
        return [vectors.load(buffer, [start], self.lanes) for start in starts]

    @staticmethod
    def _store(rows: Sequence[Scalar], buffer: Value, starts: Iterable[Scalar]) -> None:
        for row, start in zip(rows, starts, strict=True):
            vectors.store(row, buffer, [start])

    def sort_groups(self, buffer: Value) -> None:
        with control.loop(0, self.size, _HELD * self.lanes) as first:
            starts = [first + n * self.lanes for n in range(_HELD)]
            self._store(_compare(self._load(buffer, starts), _SORT_OF_EIGHT), buffer, starts)

    def merge_rows(
        self, stages: int, source: Value, target: Value, left: Scalar, mirrors: Scalar
    ) -> None:
        """The first `stages` of the `left` that merge blocks of 2^`left` rows.

        If it `mirrors` their upper halves, those are sorted runs and not yet a bitonic sequence.
        """
        count, block = 1 << stages, self.lanes << left
        stride, mirror = block >> stages, select(mirrors, (block >> 1) - self.lanes, 0)
        pairs = [pair for bit in reversed(range(stages)) for pair in _pairs(count, bit)]
        with control.loop(0, self.size >> stages, self.lanes) as group:
            first = group + (group & -stride) * (count - 1)
            starts = [first + n * stride for n in range(count)]
            read = [*starts[: count // 2], *(each ^ mirror for each in starts[count // 2 :])]
            self._store(_compare(self._load(source, read), pairs), target, starts)

    def merge_lanes(self, stages: int, buffer: Value) -> None:
        """The stages that cross lanes, of the merges that each sort 2^`stages` columns."""

        def swapped(row: Scalar, bits: int) -> Scalar:
            return vectors.shuffle(row, [lane ^ bits for lane in range(self.lanes)])

        def blend(low: Scalar, high: Scalar, bit: int) -> Scalar:
            picks = [lane + self.lanes * (lane >> bit & 1) for lane in range(self.lanes)]
            return vectors.shuffle(low, picks, high)

        with control.loop(0, self.size >> 1, self.lanes) as first:
            starts, mirror = [first, self.size - self.lanes - first], (1 << stages) - 1
            top, bottom = self._load(buffer, starts)
            low, high = _compare([top, swapped(bottom, mirror)], [(0, 1)])
            rows = [blend(low, high, stages - 1), swapped(blend(high, low, stages - 1), mirror)]
            for bit in reversed(range(stages - 1)):
                ordered = (_compare([row, swapped(row, 1 << bit)], [(0, 1)]) for row in rows)
                rows = [blend(low, high, bit) for low, high in ordered]
            self._store(rows, buffer, starts)

    def transpose(self, source: Value, target: Value) -> None:
        """Square by square, in registers, where each step swaps a bit of the row and the lane."""
        lanes, side = self.lanes, min(self.lanes, _HELD)
        with control.loop(0, 1 << self.row_bits, side) as first:
            rows = self._load(source, ((first + n) * lanes for n in range(side)))
            for bit in range(side.bit_length() - 1):
                picks = [lane + (lane >> bit & 1) * (lanes - (1 << bit)) for lane in range(lanes)]
                for a, b in _pairs(side, bit):
                    rows[a], rows[b] = (
                        vectors.shuffle(rows[a], [pick + (n << bit) for pick in picks], rows[b])
                        for n in (0, 1)
                    )
            for column in range(lanes):
                lane = column - column % side
                run = vectors.shuffle(rows[column % side], range(lane, lane + side))
                vectors.store(run, target, [(column << self.row_bits) + first])


def longest(array: Value, tuning: Tuning) -> int:
    """How many elements of `array`'s type the network takes."""
    return tuning.network_rows * tuning.lanes([tensors.element_type(array)])


def sort(source: Value, target: Value, tuning: Tuning) -> None:
    element, size = tensors.element_type(source), tensors.dim(source, 0)
    matrix, given = _Matrix(size, tuning.lanes([element])), Window([index(0)], [size])
    buffers = [tensors.buffer([longest(source, tuning)], element) for _ in range(2)]
    padding = constant((1 << types.bits(element) - 1) - 1, element)
    with control.loop(size & -matrix.lanes, matrix.size, matrix.lanes) as start:
        vectors.store(padding.broadcast(matrix.lanes), buffers[0], [start])
    structured.copy(source, given.of(buffers[0]))
    matrix.sort_groups(buffers[0])

    def after(passes: Scalar) -> Value:
        buffer: Value = arith.select((passes & 1).eq(0).value, *buffers)
        return buffer

    def merge(level: Scalar, passes: Scalar) -> list[Scalar]:
        """Makes sorted runs of 2^`level` elements."""
        across = level - matrix.row_bits
        for stages in range(1, matrix.lane_bits + 1):
            with control.when(across.eq(stages)):
                matrix.merge_lanes(stages, after(passes))

        def one_pass(left: Scalar, passes: Scalar) -> list[Scalar]:
            given = after(passes), after(passes + 1), left, left.eq(level)
            takes_two = left.eq(2) | left.eq(4)  # so that a single stage is never left
            control.branch(
                takes_two, *(functools.partial(matrix.merge_rows, n, *given) for n in (2, 3))
            )
            return [left - 3 + index(takes_two), passes + 1]

        start = [level.min(matrix.row_bits), passes]
        return [control.repeat(start, lambda left, _: left > 0, one_pass)[1]]

    [passes] = control.fold(_HELD_BITS + 1, matrix.bits + 1, [0], merge)
    matrix.transpose(after(passes), after(passes + 1))
    structured.copy(given.of(after(passes + 1)), target)
