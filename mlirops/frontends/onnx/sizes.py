"""Logic on sizes, which are ints or `Dim`s. A flag is a size that is 0 or 1.

On ints it all folds, so one converter serves a constant axis and one that is a graph input.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from mlirops.ops.arranging import max_size, min_size
from mlirops.trace import graph
from mlirops.trace.tracers import Dim, Recorder

Size: TypeAlias = Any

# For each size of a trace, by its number: whether it is known not to be negative.
_NATURALS: WeakKeyDictionary[Recorder, list[bool]] = WeakKeyDictionary()


def are_static(*sizes: Size) -> bool:
    return not any(isinstance(size, Dim) for size in sizes)


def same(a: Size, b: Size) -> bool:
    """Whether they are known to be equal before the program runs."""
    return a is b or (are_static(a, b) and bool(a == b))


def _naturals_up_to(size: Dim) -> list[bool]:
    known = _NATURALS.setdefault(size.trace, [])
    for name, *operands in size.trace.rules[len(known) : size.size.number + 1]:
        signs = [known[n.number] if isinstance(n, graph.Size) else n >= 0 for n in operands]
        keeps_sign = name not in ("value", "subtract")
        known.append(keeps_sign and (any if name == "maximum" else all)(signs))
    return known


def is_natural(size: Size) -> bool:
    """Whether it is known not to be negative."""
    return _naturals_up_to(size)[size.size.number] if isinstance(size, Dim) else bool(size >= 0)


def note_shape(shape: Sequence[Size]) -> None:
    """Once an array has them, sizes are not negative, however they were worked out."""
    for size in shape:
        if isinstance(size, Dim):
            _naturals_up_to(size)[size.size.number] = True


def clamp(size: Size, lowest: Size, highest: Size) -> Size:
    return min_size(max_size(size, lowest), highest)


def is_negative(size: Size) -> Size:
    return 0 if is_natural(size) else -clamp(size, -1, 0)


def is_equal(a: Size, b: Size) -> Size:
    sign = 0 if a is b else clamp(a - b, -1, 1)
    return 1 - sign * sign


def choose(flag: Size, then: Size, otherwise: Size) -> Size:
    if are_static(flag) or same(then, otherwise):
        return otherwise if same(flag, 0) else then
    return flag * then + (1 - flag) * otherwise


def from_start(place: Size, length: Size) -> Size:
    """A negative place counts from the end."""
    return choose(is_negative(place), place + length, place)


def pick(items: Sequence[Size], places: Sequence[Size], wanted: Size, default: Size) -> Size:
    """The item whose place is `wanted`."""
    for item, place in zip(items, places, strict=True):
        default = choose(is_equal(place, wanted), item, default)
    return default


def around(shape: Sequence[Size], axis: Size) -> tuple[Size, Size, Size]:
    """`shape` as the count before `axis`, the size of that, and the count after it."""
    outer = math.prod(choose(is_negative(each - axis), n, 1) for each, n in enumerate(shape))
    inner = math.prod(choose(is_negative(axis - each), n, 1) for each, n in enumerate(shape))
    return outer, pick(shape, range(len(shape)), axis, 1), inner


def unmarked_places(marks: Sequence[Size]) -> list[Size]:
    """The place of each dim once the marked ones are gone, and -1 for those."""
    return [choose(mark, -1, each - sum(marks[:each])) for each, mark in enumerate(marks)]


def without(shape: Sequence[Size], marks: Sequence[Size], count: int) -> tuple[Size, ...]:
    """`shape` without its `count` marked dims."""
    places = unmarked_places(marks)
    return tuple(pick(shape, places, each, 1) for each in range(len(shape) - count))
