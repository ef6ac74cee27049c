"""Logic on sizes, which are ints or `Dim`s. A flag is a size that is 0 or 1.

On ints it all folds, so one converter handles a constant axis and one that is a graph input.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias
from weakref import WeakKeyDictionary

from mlirops.ops.arranging import max_size, min_size
from mlirops.trace import graph
from mlirops.trace.tracers import Dim, Recorder

Size: TypeAlias = int | Dim

# For each size of a trace, by its number: whether it is known not to be negative.
_NATURALS: WeakKeyDictionary[Recorder, list[bool]] = WeakKeyDictionary()


def are_static(*sizes: object) -> bool:
    return not any(isinstance(size, Dim) for size in sizes)


def same(a: object, b: object) -> bool:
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


def mark_natural(shape: Sequence[Size]) -> None:
    """Records that the sizes are not negative, as they are once an array has them."""
    for size in shape:
        if isinstance(size, Dim):
            _naturals_up_to(size)[size.size.number] = True


def clamp(size: Size, lowest: Size, highest: Size) -> Size:
    return min_size(max_size(size, lowest), highest)


def is_negative(size: Size) -> Size:
    return 0 if is_natural(size) else -clamp(size, -1, 0)


def is_equal(a: Size, b: Size) -> Size:
    """A flag for `a == b`."""
    sign = 0 if a is b else clamp(a - b, -1, 1)
    return 1 - sign * sign


def choose(flag: Size, then: Size, otherwise: Size) -> Size:
    """`then if flag else otherwise`, as arithmetic."""
    if are_static(flag) or same(then, otherwise):
        return otherwise if same(flag, 0) else then
    return flag * then + (1 - flag) * otherwise


def from_start(index: Size, length: Size) -> Size:
    """`index` counted from the start, where a negative one counts from the end."""
    return choose(is_negative(index), index + length, index)


def pick(items: Sequence[Size], indices: Sequence[Size], wanted: Size, default: Size) -> Size:
    """The item whose entry in `indices` is `wanted`, or else `default`."""
    for item, index in zip(items, indices, strict=True):
        default = choose(is_equal(index, wanted), item, default)
    return default


def around(shape: Sequence[Size], axis: Size) -> tuple[Size, Size, Size]:
    """`shape` as the count before `axis`, the size of that, and the count after it."""
    outer = math.prod(choose(is_negative(each - axis), n, 1) for each, n in enumerate(shape))
    inner = math.prod(choose(is_negative(axis - each), n, 1) for each, n in enumerate(shape))
    return outer, pick(shape, range(len(shape)), axis, 1), inner


def unmarked_indices(marks: Sequence[Size]) -> list[Size]:
    """The index of each dim once the marked ones are gone, and -1 for those."""
    return [choose(mark, -1, each - sum(marks[:each])) for each, mark in enumerate(marks)]


def without(shape: Sequence[Size], marks: Sequence[Size], count: Size) -> tuple[Size, ...]:
    """`shape` without its `count` marked dims."""
    indices = unmarked_indices(marks)
    return tuple(pick(shape, indices, each, 1) for each in range(len(shape) - int(count)))
