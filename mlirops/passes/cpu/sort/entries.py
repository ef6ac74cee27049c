"""A row as the signed integers that a quicksort takes, and the way back from those.

Encoding may be lossy. What it has dropped is then read from the row again.
"""

from __future__ import annotations

import abc
import math
from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from mlirops.emit import control, tensors, types, vectors
from mlirops.emit.scalar import Index, Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.sort import quicksort
from mlirops.passes.cpu.tuning import Tuning

ORDER_BITS = 63  # of an entry that holds a position


@dataclass
class Keys:
    """Maps elements to unsigned integers in the order of the sort, and those to elements."""

    of: Callable[[Scalar], Scalar]
    element_for: Callable[[Scalar], Scalar]


def _fold_vectors(
    size: Scalar, lanes: int, initial: list[Scalar], step: Callable[..., list[Scalar]]
) -> list[Scalar]:
    """Folds `step(start, *state)` over a vector or more. The last overlaps the one before."""
    state = [each.broadcast(lanes) for each in initial]
    at_most = size - lanes
    return list(control.fold(0, size, state, lambda at, *held: step(at.min(at_most), *held), lanes))


def extremes(elements: Value, keys: Keys, tuning: Tuning) -> list[Scalar]:
    """Bounds of the keys, as 64-bit numbers. Those of a narrower type are close enough."""
    word, bits = types.integer(64), types.bits(tensors.element_type(elements))
    if bits < 64:
        return [constant(bound, word) for bound in (0, (1 << bits) - 1)]
    lanes, sign = 2 * tuning.lanes([word]), 1 << 63  # two registers hide the latency

    def step(at: Scalar, lowest: Scalar, highest: Scalar) -> list[Scalar]:
        key = keys.of(vectors.load(elements, [at], lanes)) ^ sign
        return [lowest.min(key), highest.max(key)]

    start = [constant(sign - 1, word), constant(sign, word)]
    found = _fold_vectors(tensors.dim(elements, 0), lanes, start, step)
    return [vectors.reduce(each, how) ^ sign for each, how in zip(found, ("minsi", "maxsi"))]


class Entries(abc.ABC):
    """Of one `row`. `values` is that row of the sorted result, if that is wanted."""

    payload_bits: Scalar

    def __init__(
        self, row: Value, values: Value | None, keys: Keys, type_: ir.Type, tuning: Tuning
    ) -> None:
        self.row, self.values, self.keys, self.type, self.tuning = row, values, keys, type_, tuning
        self.lanes = tuning.lanes([type_])

    @abc.abstractmethod
    def entry(self, element: Scalar, position: Scalar) -> Scalar: ...

    @abc.abstractmethod
    def _loses(self, element: Scalar) -> Scalar:
        """Not 0 if its entry does not tell all."""

    @abc.abstractmethod
    def decode(self, entries: Value, start: Index, is_lossy: Scalar, scratch: Value) -> None:
        """Turns sorted `entries` into the results from `start` on."""

    @abc.abstractmethod
    def finish(self, is_lossy: Scalar) -> None:
        """The step after the whole row is decoded."""

    def encode(self, start: Index, entries: Value) -> Scalar:
        """Fills `entries` from the elements at `start`, and gives whether that was lossy."""
        steps = vectors.from_lanes([constant(n, self.type) for n in range(self.lanes)])

        def step(at: Scalar, lost: Scalar) -> list[Scalar]:
            elements = vectors.load(self.row, [start + at], self.lanes)
            vectors.store(self.entry(elements, steps + (start + at).to(self.type)), entries, [at])
            return [lost | self._loses(elements)]

        [lost] = _fold_vectors(tensors.dim(entries, 0), self.lanes, [constant(0, self.type)], step)
        return vectors.to_bits(lost.ne(0)).ne(0)

    def _map(
        self, entries: Value, target: Value, start: Index, to: Callable[[Scalar], Scalar]
    ) -> None:
        """`target` may be the memory of `entries`, so no two steps overlap."""
        size = tensors.dim(entries, 0)
        with control.loop(0, whole := size & -self.lanes, self.lanes) as at:
            vectors.store(to(vectors.load(entries, [at], self.lanes)), target, [start + at])
        with control.loop(whole, size) as at:
            tensors.store(to(tensors.load(entries, at)), target, start + at)


class Values(Entries):
    """An entry is a key, since equal elements have equal bits. Only zeros and NaNs may not."""

    def __init__(self, row: Value, values: Value, keys: Keys, tuning: Tuning) -> None:
        self._element, self._sorted = tensors.element_type(row), values
        self._sign = 1 << types.bits(self._element) - 1
        super().__init__(row, values, keys, self.type_for(self._element), tuning)
        self.payload_bits = constant(0, self.type)

    @staticmethod
    def type_for(element: ir.Type) -> ir.Type:
        return types.integer(max(32, types.bits(element)))

    def entry(self, element: Scalar, position: Scalar) -> Scalar:
        return (self.keys.of(element) ^ self._sign).as_unsigned(False).to(self.type)

    def _loses(self, element: Scalar) -> Scalar:
        if not element.is_float:
            return constant(0, self.type)
        raw, usual = (x.bitcast(types.integer(x.bits)) for x in (element, element.like(math.nan)))
        is_odd = raw.eq(self._sign) | (element.is_nan() & raw.ne(usual))
        return is_odd.as_unsigned(False).to(self.type)

    def decode(self, entries: Value, start: Index, is_lossy: Scalar, scratch: Value) -> None:
        def element_for(entry: Scalar) -> Scalar:
            key = entry.to(types.integer(types.bits(self._element))) ^ self._sign
            return self.keys.element_for(key)

        self._map(entries, self._sorted, start, element_for)

    def finish(self, is_lossy: Scalar) -> None:
        """Copies the row's zeros, in their order, over the run of zeros. The same for NaNs."""
        if not types.is_float(self._element):
            return
        length = tensors.dim(self.row, 0)
        with control.when(is_lossy), control.loop(0, 2) as kind:
            key = self.keys.of(select(kind.eq(0), constant(0, self._element), math.nan))
            first, end = (self._count(goes_before) for goes_before in (key.__gt__, key.__ge__))

            def copy(at: Scalar, slot: Scalar) -> list[Scalar]:
                tensors.store(element := tensors.load(self.row, at), self._sorted, slot)
                return [at + 1, slot + index(self.keys.of(element).eq(key))]

            control.repeat([0, first], lambda at, slot: (at < length) & (slot < end), copy)

    def _count(self, goes_before: Callable[[Scalar], Scalar]) -> Scalar:
        """A binary search in the sorted row."""

        def halve(low: Scalar, high: Scalar) -> list[Scalar]:
            middle = low + high >> 1
            is_later = goes_before(self.keys.of(tensors.load(self._sorted, middle)))
            return [select(is_later, middle + 1, low), select(is_later, high, middle)]

        found: Scalar = control.repeat([0, tensors.dim(self.row, 0)], Scalar.__lt__, halve)[0]
        return found


class Order(Entries):
    """An entry is as many top bits of a key as fit above its position.

    Entries that tie in those bits are encoded again with the next ones, and sorted again.
    """

    def __init__(
        self, row: Value, values: Value | None, keys: Keys, bounds: list[Scalar], tuning: Tuning
    ) -> None:
        super().__init__(row, values, keys, types.integer(64), tuning)
        self._lowest, highest = bounds
        self.payload_bits = (tensors.dim(row, 0) - 1).to(self.type).bit_length()
        self._key_bits = ORDER_BITS - self.payload_bits
        self._dropped = ((highest - self._lowest).bit_length() - self._key_bits).max(0)

    def _offset(self, element: Scalar) -> Scalar:
        return self.keys.of(element).to(self.type, unsigned=True) - self._lowest

    def entry(self, element: Scalar, position: Scalar, dropped: Scalar | None = None) -> Scalar:
        top = self._offset(element) >> (self._dropped if dropped is None else dropped)
        return (top << self.payload_bits & (1 << ORDER_BITS) - 1 | position).as_unsigned(False)

    def _loses(self, element: Scalar) -> Scalar:
        return self._offset(element) & (1 << self._dropped) - 1

    def _position(self, entry: Scalar) -> Scalar:
        return entry & (1 << self.payload_bits) - 1

    def decode(self, entries: Value, start: Index, is_lossy: Scalar, scratch: Value) -> None:
        with control.when(self._dropped > 0), control.when(is_lossy):
            self._break_ties(entries, scratch)
        self._map(entries, entries, 0, self._position)
        if self.values is not None:
            with control.loop(0, tensors.dim(entries, 0)) as at:
                element = tensors.load(self.row, index(tensors.load(entries, at)))
                tensors.store(element, self.values, start + at)

    def finish(self, is_lossy: Scalar) -> None:
        """Nothing is left, since ties never reach across the ranges that are decoded."""

    def _break_ties(self, entries: Value, scratch: Value) -> None:
        """Depth first, as a row of more than 2^31 elements can need more than one further round."""
        ends = tensors.buffer([64], types.index())
        tensors.store(tensors.dim(entries, 0), ends, 0)

        def tie(a: Scalar, b: Scalar) -> Scalar:
            return (a ^ b) < 1 << self.payload_bits

        def step(start: Scalar, depth: Scalar) -> list[Scalar]:
            scope = Window([0], [end := tensors.load(ends, depth)]).of(entries)
            first = quicksort.first_pair(scope, start, tie, self.tuning)

            def sort_run() -> list[Scalar]:
                past = quicksort.first_pair(scope, first, lambda *two: ~tie(*two), self.tuning) + 1
                dropped = (self._dropped - (depth + 1).to(self.type) * self._key_bits).max(0)
                with control.loop(first, past) as at:
                    position = self._position(tensors.load(entries, at))
                    element = tensors.load(self.row, index(position))
                    tensors.store(self.entry(element, position, dropped), entries, at)
                run, spare = (Window([at], [past - first]) for at in (first, index(0)))
                quicksort.sort(run.of(entries), spare.of(scratch), self.payload_bits, self.tuning)
                tensors.store(past, ends, depth + 1)
                return [select(dropped > 0, first, past), depth + index(dropped > 0)]

            return list(control.branch(first < end - 1, sort_run, lambda: [end, depth - 1]))

        control.repeat([0, 0], lambda _, depth: depth >= 0, step)
