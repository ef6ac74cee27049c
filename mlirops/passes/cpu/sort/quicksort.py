"""A vectorized quicksort of signed integers, whose partitions are stable.

An entry is a key above a payload of `payload_bits`, which must ascend. Pivots are whole keys, so
a range with a single key is already sorted.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from mlir.dialects import arith

from mlirops.emit import control, lanes, structured, tensors, types, vectors
from mlirops.emit.scalar import Index, Scalar, boolean, call_math, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu import routines
from mlirops.passes.cpu.sort import network
from mlirops.passes.cpu.tuning import Tuning

# Deeper ranges are split in the middle of their keys' bounds, so no input takes quadratic time.
_SAMPLED_DEPTH = 48
_MAX_DEPTH = _SAMPLED_DEPTH + 64


class Range(NamedTuple):
    """Entries that are in `source` and belong in `target`, which may be the same memory."""

    source: Value
    target: Value
    end: Scalar
    low: Scalar  # the least key that it may hold
    high: Scalar
    depth: Scalar


def first_pair(
    entries: Value, start: Index, holds: Callable[[Scalar, Scalar], Scalar], tuning: Tuning
) -> Scalar:
    """The first position from `start` on at which `holds(entry, next)`, or else the last one."""
    width, last = tuning.lanes([tensors.element_type(entries)]), tensors.dim(entries, 0) - 1

    def step(at: Scalar, _: Scalar) -> list[Scalar]:
        exists = vectors.first_lanes(last - at, width)
        found = holds(*(vectors.load(entries, [at + n], width, exists) for n in (0, 1)))
        return [at + width, vectors.to_bits(found & exists)]

    nothing = constant(0, types.integer(64))
    past, bits = control.repeat([start, nothing], lambda at, bits: (at < last) & bits.eq(0), step)
    return select(bits.eq(0), last, past - width + index(call_math("cttz", bits)))


def _partition(
    source: Value, lows: Value, highs: Value, pivot: Scalar, tuning: Tuning
) -> list[Scalar]:
    """Gives the number of lows. Either may be `source`, since no write gets ahead of the reads."""
    size, width = tensors.dim(source, 0), tuning.lanes([pivot.type])

    def by_vector(at: Scalar, count: Scalar) -> list[Scalar]:
        entries = vectors.load(source, [at], width)
        is_low = entries < pivot
        low, high = lanes.compress_both(entries, is_low)
        vectors.store(low, lows, [count])
        vectors.store(high, highs, [at - count])
        return [count + vectors.count(is_low)]

    def by_entry(at: Scalar, count: Scalar) -> list[Scalar]:
        tensors.store(entry := tensors.load(source, at), lows, count)
        tensors.store(entry, highs, at - count)
        return [count + index(entry < pivot)]

    whole, counts = index(0), [index(0)]
    if lanes.can_compress():
        counts = control.fold(0, whole := size & -width, counts, by_vector, step=width)
    return list(control.fold(whole, size, counts, by_entry))


def descend(
    entries: Value,
    scratch: Value,
    bounds: tuple[Scalar, Scalar],
    settle: Callable[[Range], Scalar],
    split: Callable[[Range], tuple[Scalar, Scalar]],
    tuning: Tuning,
) -> None:
    """Partitions `entries` again and again, from left to right. The upper parts wait in `scratch`.

    `settle` gives whether it has put a range in its place. If not, `split` gives the lower bound
    of the upper part, and the pivot.
    """
    total, word = tensors.dim(entries, 0), types.integer(64)
    waiting = tensors.buffer([_MAX_DEPTH, 3], word)

    def step(
        top: Scalar, start: Scalar, low: Scalar, has_waited: Scalar, *own: Scalar
    ) -> list[Scalar]:
        end, high, depth = own
        target = Window([start], [end - start]).of(entries)
        spare = Window([total - end], [end - start]).of(scratch)
        part = Range(arith.select(has_waited.value, spare, target), target, end, low, high, depth)

        def pop() -> list[Scalar]:
            held = (
                tensors.load(waiting, (top - 1).max(0), n).to(x.type) for n, x in enumerate(own)
            )
            return [top - 1, end, high + 1, boolean(True), *held]

        def push() -> list[Scalar]:
            bound, pivot = split(part)
            body = functools.partial(_partition, tuning=tuning)
            [count] = routines.call("partition", body, part.source, target, spare, pivot)
            for n, value in enumerate([end, high, depth + 1]):
                tensors.store(value.to(word), waiting, top, n)
            return [top + 1, start, low, boolean(False), start + count, bound - 1, depth + 1]

        return list(control.branch(settle(part), pop, push))

    low, high = bounds
    control.repeat([0, 0, low, boolean(False), total, high, 0], lambda top, *_: top >= 0, step)


def _median(a: Scalar, b: Scalar, c: Scalar) -> Scalar:
    return a.min(b).max(a.max(b).min(c))


def _ninther(entries: Value) -> Scalar:
    """The median of the medians of three times three samples."""
    gap = tensors.dim(entries, 0).as_unsigned() // 9
    samples = [tensors.load(entries, (gap >> 1) + gap * n) for n in range(9)]
    return _median(*(_median(*samples[n::3]) for n in range(3)))


def _quicksort(entries: Value, scratch: Value, payload_bits: Scalar, tuning: Tuning) -> None:
    def settle(part: Range) -> Scalar:
        size = tensors.dim(part.source, 0)
        in_order = first_pair(part.source, 0, Scalar.__gt__, tuning).eq(size - 1)
        with control.when(in_order):
            structured.copy(part.source, part.target)
        with control.when(is_small := ~in_order & (size <= network.longest(entries, tuning))):
            body = functools.partial(network.sort, tuning=tuning)
            routines.call("bitonic_sort", body, part.source, part.target)
        return in_order | is_small

    def split(part: Range) -> tuple[Scalar, Scalar]:
        middle = part.low + ((part.high - part.low).as_unsigned() >> 1)
        key = select(part.depth < _SAMPLED_DEPTH, _ninther(part.source) >> payload_bits, middle + 1)
        bound = key.max(part.low + 1)  # the least key, if it is common, gets a range of its own
        return bound, bound << payload_bits

    highest = payload_bits.like((1 << payload_bits.bits - 1) - 1) >> payload_bits
    descend(entries, scratch, (~highest, highest), settle, split, tuning)


def sort(entries: Value, scratch: Value, payload_bits: Scalar, tuning: Tuning) -> None:
    """Sorts in place, with `scratch` of the same size."""
    body = functools.partial(_quicksort, tuning=tuning)
    routines.call("quicksort", body, entries, scratch, payload_bits)
