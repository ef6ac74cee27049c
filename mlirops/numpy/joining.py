"""New arrays from the slices of others, as by insert and tile, and the splits."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np

from mlirops.errors import ArgumentError, BoundsError
from mlirops.numpy import arguments, arithmetic, creation, subscripts
from mlirops.ops import arranging, indexing, scans, selections, sorts
from mlirops.trace import options
from mlirops.trace.tracers import Dim, Traced


def _at_least(x: Traced, rank: int) -> Traced:
    return arranging.expand_dims(x, list(range(rank - x.ndim)))


def _indices(op: str, obj: object, length: int | Dim) -> Traced:
    """Reads a slice, a mask or integers."""
    if isinstance(obj, slice):
        return creation.positions(length)[obj]
    given = arguments.array(subscripts.typed(obj))
    if given.dtype.kind not in "biu":
        raise BoundsError(f"{op}: `obj` is {obj!r}; expected integers, a mask or a slice")
    if given.dtype.kind == "b" and given.ndim != 1:
        raise ArgumentError(f"{op}: `obj` is a mask of shape {given.shape}; expected one dim")
    return given


def _spliced(op: str, x: Traced, axis: int, index: object, removed: int, *added: Traced) -> Traced:
    """`x` with `removed` slices at `index` replaced by those of `added`."""
    length = x.shape[axis]
    at = options.size(op, "obj", index[()] if isinstance(index, np.ndarray) else index)
    problem = f"{op}: the index ", at, f" is out of bounds for dim {axis}, of size ", length
    arranging.require_between(at, -length, length - removed, *problem, error="index")
    at = subscripts.from_start(at, length)
    after = arguments.sliced(x, axis, at + removed, length - at - removed)
    return arranging.concatenate([arguments.sliced(x, axis, 0, at), *added, after], axis)


def insert(arr: object, obj: object, values: object, axis: int | None = None) -> Traced:
    op = "np.insert"
    x, axis = arguments.axis_or_flat(op, arr, axis)
    length = x.shape[axis]
    indices = _indices(op, obj, length)
    if indices.ndim > 1:
        raise ArgumentError(f"{op}: `obj` has shape {indices.shape}; expected at most one dim")
    if indices.dtype.kind == "b":
        [indices] = selections.nonzero(indices)
    new = _at_least(arithmetic.assigned(op, values, x.dtype), x.ndim)

    def fitted(slices: Traced, count: int | Dim) -> Traced:
        return arranging.broadcast(slices, (*x.shape[:axis], count, *x.shape[axis + 1 :]), op)

    if not indices.ndim:
        new = arranging.moveaxis(new, 0, axis)
        return _spliced(op, x, axis, obj, 0, fitted(new, new.shape[axis]))

    [count] = arranging.broadcast_shapes(op, [indices.shape, (new.shape[axis],)])
    indices = arranging.broadcast(arguments.integers(op, "obj", indices), (count,), op)
    problem = f"{op}: an index is out of bounds for dim {axis}, of size ", length
    arguments.require_all((indices >= -length) & (indices <= length), *problem, error="index")
    indices = arithmetic.where(indices < 0, indices + length, indices)
    # Each new slice moves up by the number of those that go before it, and so does each old one.
    order = sorts.argsort(indices)
    targets = indices[order] + creation.positions(count)
    marks = indexing.scatter_nd(creation.full(length + count, -1), targets[None], order + length)
    old = scans.cumsum(marks < 0, exclusive=True)
    sources = arithmetic.where(marks < 0, old, marks)
    return subscripts.take(arranging.concatenate([x, fitted(new, count)], axis), sources, axis)


def delete(arr: object, obj: object, axis: int | None = None) -> Traced:
    op = "np.delete"
    x, axis = arguments.axis_or_flat(op, arr, axis)
    length = x.shape[axis]
    indices = _indices(op, obj, length)
    if indices.dtype.kind == "b":
        arranging.require_same_shape(op, "obj", indices.shape, (length,))
        kept = ~indices
    elif not indices.ndim:
        return _spliced(op, x, axis, obj, 1)
    else:
        kept = indexing.scatter_nd(creation.full(length, True), indices.ravel()[None], False)
    return arguments.array(selections.compress(kept, x, axis))


def tile(A: object, reps: object) -> Traced:
    """A broadcast, with the copies as a dim before each dim of `A`."""
    op = "np.tile"
    counts = [arguments.count(op, "reps", each) for each in arguments.items(op, "reps", reps)]
    x = _at_least(arguments.array(A), len(counts))
    pairs = list(zip([1] * (x.ndim - len(counts)) + counts, x.shape))
    shape = arranging.checked_shape(op, [size for pair in pairs for size in pair])
    copies = arranging.view(x, list(range(1, 2 * x.ndim, 2)), shape, op)
    return arranging.copy(arranging.reshaped(copies, tuple(map(math.prod, pairs))))


def _as_columns(parts: Iterable[object]) -> list[Traced]:
    return [x if x.ndim > 1 else _at_least(x, 2).T for x in map(arguments.array, parts)]


def column_stack(tup: object) -> Traced:
    return arranging.concatenate(_as_columns(arguments.items("np.column_stack", "tup", tup)), 1)


def columns(key: object) -> Traced:
    """`np.c_[key]`."""
    return arranging.concatenate(_as_columns(creation.parts_of("np.c_", key)), -1)


def dstack(tup: Iterable[object]) -> Traced:
    parts = (_at_least(x, 2) for x in map(arguments.array, tup))
    return arranging.concatenate([x if x.ndim > 2 else x[..., None] for x in parts], 2)


def _split(is_even: bool, ary: Traced, indices_or_sections: object, axis: int = 0) -> list[Traced]:
    """Views. Their number is compiled in."""
    op = "np.split"
    axis = options.axis_of(op, axis, ary.ndim)
    length = ary.shape[axis]
    if arguments.is_sequence(indices_or_sections):
        cuts = arguments.items(op, "indices_or_sections", indices_or_sections)
    else:
        if (count := options.integer(op, "indices_or_sections", indices_or_sections)) < 1:
            raise ArgumentError(f"{op}: the number of sections is {count}; expected 1 or more")
        size, rest = length // count, length % count
        if is_even:
            arranging.require_between(rest, 0, 0, f"{op}: ", length, f" is no multiple of {count}")
        cuts = [n * size + arranging.min_size(n, rest) for n in range(1, count)]
    before = (slice(None),) * axis
    return [ary[(*before, slice(*ends))] for ends in itertools.pairwise([None, *cuts, None])]


split = functools.partial(_split, True)


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (insert, delete, tile, column_stack, dstack)},
    "c_": columns,
    "split": split,
    "array_split": functools.partial(_split, False),
    "hsplit": lambda ary, indices_or_sections: split(ary, indices_or_sections, int(ary.ndim > 1)),
    "vsplit": lambda ary, indices_or_sections: split(ary, indices_or_sections, 0),
}
