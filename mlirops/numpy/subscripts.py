"""Slices of a traced array, and its elements at indices."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from mlirops.errors import ArgumentError, BoundsError
from mlirops.numpy import arithmetic, creation
from mlirops.ops import arranging, index_tuples, indexing, selections
from mlirops.ops.arranging import LARGEST, copy, max_size, min_size
from mlirops.trace import options
from mlirops.trace.operands import is_one
from mlirops.trace.tracers import Dim, Shape, Traced

_Window: TypeAlias = tuple[int | Dim, int | Dim, int]  # the start, the count and the step
_Item: TypeAlias = EllipsisType | slice | int | Dim | Traced | None

_OP = "an index"


def from_start(index: int | Dim, length: int | Dim) -> int | Dim:
    """Turns a negative index, which counts from the end, into one from the start."""
    if isinstance(index, Dim):
        shifted: Dim = index + length * min_size(max_size(-index, 0), 1)
        return shifted
    return index + length if index < 0 else index


def _limit(value: object) -> int | Dim:
    """A slice's bound as a size. An int is clamped, so that arithmetic on it cannot overflow."""
    size = options.size(_OP, "slice", value)
    return size if isinstance(size, Dim) else _clamped(size)


def _clamped(size: int) -> int:
    return max(min(size, LARGEST // 2), -LARGEST // 2)


def _sliced(part: slice, length: int | Dim) -> _Window:
    """The window that a slice takes from a dim of `length`, by Python's rules."""
    step = 1 if part.step is None else _clamped(options.integer(_OP, "step", part.step))
    if not step:
        raise ArgumentError(f"{_OP}: the step of a slice is 0; expected any other")
    limits = [None if each is None else _limit(each) for each in (part.start, part.stop)]
    if limits[0] is limits[1] is None and abs(step) == 1:
        return (0 if step > 0 else max_size(length - 1, 0)), length, step
    lowest, highest = (0, length) if step > 0 else (-1, length - 1)
    start, stop = (
        default if each is None else min_size(max_size(from_start(each, length), lowest), highest)
        for each, default in zip(limits, (lowest, highest)[:: 1 if step > 0 else -1])
    )
    count = max_size(-((start - stop) // step), 0)
    starts_at_end = isinstance(start, int) and isinstance(length, int) and start >= length
    if starts_at_end or (isinstance(count, int) and not count):
        return 0, 0, 1
    if isinstance(count, Dim) and _takes_at_most_one(limits[0], limits[1], step):
        # So that it broadcasts, as `x[:, -1:]` is meant to.
        if count.trace.assume_positive(count) is False:
            return 0, 0, 1
        problem = "a slice of one element is empty, as its dim has size ", length
        arranging.require_between(count, 1, 1, *problem, error="index")
        count = 1
    return max_size(start, 0) if step < 0 else start, count, step


def _takes_at_most_one(start: int | Dim | None, stop: int | Dim | None, step: int) -> bool:
    if isinstance(start, Dim) or isinstance(stop, Dim):
        return False
    starts_at_end = step < 0 if start is None else start < 0
    stops_at_end = step > 0 if stop is None else stop < 0
    return starts_at_end == stops_at_end and len(range(LARGEST)[start:stop:step]) == 1


def _single(index: int | Dim, axis: int, length: int | Dim) -> _Window:
    problem = "the index ", index, f" is out of bounds for dim {axis}, of size ", length
    arranging.require_between(index, -length, length - 1, *problem, error="index")
    return from_start(index, length), 1, 1


def typed(indices: object) -> object:
    """Makes an empty list an array of integers, since it has no dtype of its own."""
    return np.zeros(0, int) if type(indices) in (list, tuple) and not indices else indices


def _read(item: object) -> _Item:
    """Checks one item of a key. A traced array in the result holds integers or bools."""
    if item is None or item is Ellipsis or isinstance(item, slice | Dim):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return _limit(item)
    array = arranging.lifted(typed(item))
    if array.dtype.kind not in "iu" and (array.dtype.kind != "b" or not array.ndim):
        raise BoundsError(f"{_OP} is {item!r}; expected integers, a mask, a slice, None or ...")
    return _limit(array) if array.weak else array


def _dims_taken(item: _Item) -> int:
    if isinstance(item, Traced) and item.dtype.kind == "b":
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1


def items_of(x: Traced, key: object) -> tuple[list[_Item], bool]:
    """The items of a key, with slices for `...`, and whether its arrays stand side by side."""
    items = [_read(item) for item in (key if isinstance(key, tuple) else [key])]
    ellipses = [number for number, item in enumerate(items) if item is Ellipsis]
    spare = x.ndim - sum(map(_dims_taken, items))
    if spare < 0 or len(ellipses) > 1:
        raise BoundsError(f"{_OP} is {key!r}; expected at most {x.ndim} indices and one ...")
    # Beside an array, an integer counts as one too, in deciding where their dims go.
    advanced = [n for n, item in enumerate(items) if isinstance(item, Traced | Dim | int)]
    are_adjacent = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * spare
    return items, are_adjacent


class Selection:
    """What a key selects from arrays of the shape of `x`: a box, and then places in that part."""

    def __init__(self, x: Traced, key: object) -> None:
        items, self.are_adjacent = items_of(x, key)
        arrays = [item for item in items if isinstance(item, Traced)]
        self.windows: list[_Window] = []
        self.kept: list[int | Dim] = []  # the box's sizes, but for those that an integer drops
        self.added: list[int] = []  # the part's axes that come from `None`
        self.indices: dict[int, Traced] = {}  # by the part's axes
        for item in items:
            self._take(item, x.shape, bool(arrays))
        self.sizes = tuple(size for _, size, _ in self.windows)
        pairs = zip(self.windows, x.shape)
        self.is_whole = all(size is full and step == 1 for (_, size, step), full in pairs)
        # An integer that the program computes gives a view too, as in `x[x[:, 0].argmax()]`.
        self._is_view = all(each.is_scalar for each in arrays)
        self._has_ellipsis = any(x is ... for x in (key if isinstance(key, tuple) else [key]))

    def _take(self, item: _Item, shape: Shape, has_arrays: bool) -> None:
        axis, own = len(self.windows), len(self.kept) + len(self.added)
        if item is None or item is Ellipsis:
            self.added.append(own)
        elif isinstance(item, slice):
            self.windows.append(_sliced(item, shape[axis]))
            self.kept.append(self.windows[-1][1])
        elif not isinstance(item, Traced) and not has_arrays:
            self.windows.append(_single(item, axis, shape[axis]))
        else:
            for number, array in enumerate(_index_arrays(item, shape[axis:], axis)):
                self.indices[own + number] = copy(array)
                self.windows.append((0, shape[axis + number], 1))
                self.kept.append(shape[axis + number])

    def part_of(self, x: Traced) -> Traced:
        """Applies the slices, the integers and `None`."""
        if not self.is_whole:
            [box] = x.trace.record("shapes.sliced", [x], [self.windows], (x.dtype, self.sizes))
            x = box.as_view_of(x)
        if len(self.kept) < len(self.windows):
            x = arranging.reshaped(x, tuple(self.kept))
        return arranging.expand_dims(x, self.added)

    def read(self, x: Traced) -> Traced:
        result, axes = self.part_of(x), list(self.indices)
        if axes:
            if not self.are_adjacent:
                result = arranging.moveaxis(result, axes, range(len(axes)))
            at = axes[0] if self.are_adjacent else 0
            result = gather_along(result, list(self.indices.values()), at)
        is_view = self._is_view and (result.ndim or self._has_ellipsis)
        return result.as_view_of(x) if is_view else copy(result)


def require_mask(mask: Traced, sizes: Shape, axis: int) -> None:
    for number, (size, full) in enumerate(zip(mask.shape, sizes)):
        problem = "a mask has ", size, f" places for dim {axis + number}, of size ", full
        arranging.require_between(size, full, full, *problem, error="index")


def _index_arrays(item: object, sizes: Shape, axis: int) -> Sequence[Traced]:
    """The integer arrays that `item` stands for: itself, or the coordinates of a mask."""
    if not isinstance(item, Traced) or item.dtype.kind != "b":
        return [arranging.lifted(item)]
    require_mask(item, sizes, axis)
    if item.places is None or item.places[0] != item.number:
        item.places = item.number, selections.nonzero(item)
    return item.places[1]


def tuples_of(indices: Sequence[Traced]) -> Traced:
    try:
        tuples: Traced = index_tuples.stack(*indices)
    except ArgumentError:
        shapes = [each.shape for each in indices]
        raise BoundsError(f"index arrays have shapes {shapes}, which do not broadcast") from None
    return tuples


def gather_along(
    data: Traced, indices: Sequence[Traced], axis: int, bounds: str = "raise"
) -> Traced:
    """Gathers at the dims from `axis` on. Those before are a batch, which saves a transpose."""
    tuples = tuples_of(indices)
    shape = tuples.shape[0], *data.shape[:axis], *tuples.shape[1:]
    repeated = arranging.view(tuples, [0, *range(1 + axis, len(shape))], shape)
    gathered: Traced = indexing.gather_nd(data, repeated, axis, bounds=bounds)
    return gathered


def _integers(op: str, indices: object) -> Traced:
    picks = arranging.lifted(indices)
    options.require_integers(op, "indices", picks.dtype)
    return copy(picks)


def take(a: object, indices: object, axis: int | None = None, *, mode: str = "raise") -> Traced:
    op, table, picks = "take", arranging.lifted(a), _integers("take", typed(indices))
    options.choice(op, "mode", mode, ("raise", "clip", "wrap"))
    if (axis := options.axis_or_none(op, axis, table.ndim)) is None:
        table, axis = arranging.ravel(table), 0
    if mode == "wrap":
        picks = picks.astype(np.dtype(f"{picks.dtype.kind}8")) % table.shape[axis]
    elif mode == "clip":
        picks = arithmetic.call(np.maximum, picks, 0)
    return gather_along(table, [picks], axis, "raise" if mode == "raise" else "clip")


def take_along_axis(arr: object, indices: object, axis: int | None = -1) -> Traced:
    op = "np.take_along_axis"
    table, picks = arranging.lifted(arr), _integers(op, indices)
    if axis is None:
        table, axis = arranging.ravel(table), 0
    if table.ndim != picks.ndim:
        shapes = f"{table.shape} and {picks.shape}"
        raise ArgumentError(f"{op}: the shapes are {shapes}; expected one rank")
    axis = options.axis_of(op, axis, table.ndim)
    lined_up = (*table.shape[:axis], 1, *table.shape[axis + 1 :])
    shape = arranging.broadcast_shapes(op, [lined_up, picks.shape])
    table = arranging.stretched(table, (*shape[:axis], table.shape[axis], *shape[axis + 1 :]))
    lined_up = (*table.shape[:axis], 1, *table.shape[axis + 1 :])
    columns = [
        arranging.broadcast(picks, shape, op)
        if each == axis
        else arranging.view(creation.positions(size), [each], shape, op)
        for each, size in enumerate(table.shape)
    ]
    is_stretched = [is_one(n) and not is_one(full) for n, full in zip(lined_up, shape)]
    batch = [*is_stretched[:axis], True].index(True)
    gathered: Traced = indexing.gather_nd(table, tuples_of(columns[batch:]), batch)
    return gathered


def flip(m: Traced, axis: object = None) -> Traced:
    axes = range(m.ndim) if axis is None else arranging.axes_of("np.flip", axis, m.ndim)
    return m[tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim))]


def rot90(m: Traced, k: int = 1, axes: object = (0, 1)) -> Traced:
    first, second = arranging.axes_of("np.rot90", axes, m.ndim)
    turns = options.integer("np.rot90", "k", k) % 4
    flipped = flip(m, [[], [second], [first, second], [first]][turns])
    return arranging.swapaxes(flipped, first, second) if turns % 2 else flipped


def roll(a: Traced, shift: object, axis: object = None) -> Traced:
    if isinstance(shift, tuple | list) or isinstance(axis, tuple | list):
        shifts, axes = ([*x] if isinstance(x, tuple | list) else [x] for x in (shift, axis))
        if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
            raise ArgumentError(f"np.roll: there are {len(shifts)} shifts for {len(axes)} axes")
        for number in range(max(len(shifts), len(axes)) if shifts and axes else 0):
            a = roll(a, shifts[number % len(shifts)], axes[number % len(axes)])
        return copy(a)
    if axis is None:
        return arranging.reshaped(roll(arranging.ravel(a), shift, 0), a.shape)
    axis = options.axis_of("np.roll", axis, a.ndim)
    length, before = a.shape[axis], (slice(None),) * axis
    period = max_size(length, 1)
    if isinstance(shift, Traced) and shift.dtype == np.uint64:
        shift = shift % period  # as a size, it would be capped
    elif isinstance(shift, int | np.integer) and abs(whole := int(shift)) > LARGEST:
        rest: int | Dim = 0
        for bit in f"{abs(whole):b}":  # long division, since no size can hold the shift
            rest = (rest * 2 + int(bit)) % period
        shift = rest if whole > 0 else -rest
    cut = -(options.size("np.roll", "shift", shift) % period) % period
    rolled = arranging.concatenate([a[(*before, slice(cut, None))], a[(*before, slice(cut))]], axis)
    return copy(arranging.broadcast(rolled, a.shape, "np.roll"))


def diff(
    a: object, n: int = 1, axis: int = -1, prepend: object = None, append: object = None
) -> Traced:
    a = arranging.lifted(a)
    axis = options.axis_of("np.diff", axis, a.ndim)
    if (n := options.integer("np.diff", "n", n)) < 0:
        raise ArgumentError(f"np.diff: `n` is {n}; expected 0 or more")
    before, edge = (slice(None),) * axis, (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    parts = [arranging.lifted(each) for each in (prepend, a, append) if each is not None]
    if n and len(parts) > 1:
        parts = [x if x.ndim else arranging.broadcast(x, edge, "np.diff") for x in parts]
        a = arranging.concatenate(parts, axis)
    for _ in range(n):
        later, earlier = a[(*before, slice(1, None))], a[(*before, slice(-1))]
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a
