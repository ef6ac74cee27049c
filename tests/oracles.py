"""The gathers, scatters, sums, selections and sorts in plain NumPy, under the same names."""

import math

import numpy as np

argwhere, nonzero, compress = np.argwhere, np.nonzero, np.compress

_UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def _tuples(indices, sizes, index_axis):
    """An array for each indexed dim, clipped into it, and which tuples needed no clipping."""
    given = np.moveaxis(np.asarray(indices), index_axis, 0)
    columns, inside = [], np.ones(given.shape[1:], bool)
    for at, size in zip(given.astype(float), sizes):
        inside &= (-size <= at) & (at < size)
        columns.append(np.clip(np.where(at < 0, at + size, at), 0, size - 1).astype(int))
    return columns, inside


def gather_nd(data, indices, batch_dims=0, _=None, *, index_axis=0, bounds="raise", fill_value=0):
    columns, inside = _tuples(indices, data.shape[batch_dims:], index_axis)
    assert bounds != "raise" or inside.all()
    result = np.full(inside.shape + data.shape[batch_dims + len(columns) :], fill_value, data.dtype)
    if (used := inside | (bounds == "clip")).any():
        at = [*np.indices(inside.shape)[:batch_dims], *columns]
        result[used] = data[tuple(each[used] for each in at)]
    return result


def scatter_nd(data, indices, updates, mode="update", *, index_axis=0, bounds="raise"):
    columns, inside = _tuples(indices, data.shape, index_axis)
    assert bounds != "raise" or inside.all()
    used, indexed, rest = inside | (bounds == "clip"), *np.split(data.shape, [len(columns)])
    rows = np.zeros(inside.shape, int)
    for at, size in zip(columns, indexed):
        rows = rows * size + at
    rest, rows = tuple(map(int, rest)), np.asarray(rows)[used]
    table = data.copy().reshape(math.prod(indexed), *rest)
    changes = np.empty(inside.shape + rest, data.dtype)
    with np.errstate(all="ignore"):
        changes[...] = updates
        if mode == "update":
            rows, last = np.unique(rows[::-1], return_index=True)
            table[rows] = changes[used][::-1][last]
        else:
            _UFUNCS[mode].at(table, rows, changes[used])
    return table.reshape(data.shape)


def collapse_sum(x, shape):
    """For terms whose sums need no rounding. The sign of a zero is not NumPy's to judge."""
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    if x.dtype.kind in "biu":
        return x.sum(axes, x.dtype if x.itemsize > 2 else None).reshape(shape)
    return x.astype(np.promote_types(x.dtype, float)).sum(axes).astype(x.dtype).reshape(shape)


def collapse_sum_like(x, like):
    return collapse_sum(x, like.shape)


def _comparable(x):
    return x.astype("float32") if x.dtype.name == "bfloat16" else x


def argsort(x, axis=-1, *, descending=False):
    if axis is None:
        x, axis = x.ravel(), 0
    if not descending:
        return np.argsort(_comparable(x), axis, stable=True)
    return x.shape[axis] - 1 - np.flip(argsort(np.flip(x, axis), axis), axis)


def sort(x, axis=-1, *, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending=descending), axis)


def unique(x, index=False, inverse=False, counts=False, axis=None, *, equal_nan=True, sorted=True):
    axis = None if np.ndim(x) == 1 else axis  # with an axis, older NumPy ignores `equal_nan`
    _, first, kinds, sizes = np.unique(_comparable(x), True, True, True, axis, equal_nan=equal_nan)
    kinds = kinds if axis is None else kinds.ravel()  # only NumPy 2.0.0 gives it more dims
    if not sorted:
        seen = np.argsort(first)
        first, kinds, sizes = first[seen], np.argsort(seen)[kinds], sizes[seen]
    extras = [
        each for each, wanted in zip((first, kinds, sizes), (index, inverse, counts)) if wanted
    ]
    values = np.take(x, first, axis)
    return (values, *extras) if extras else values


def get_valid_counts(boxes, score_threshold=0.0, id_index=0, score_index=1):
    valid = boxes[..., score_index] > score_threshold
    if id_index >= 0:
        valid &= boxes[..., id_index] >= 0
    moved, indices = np.full_like(boxes, -1), np.full(valid.shape, -1, "int32")
    for batch, places in enumerate(map(np.flatnonzero, valid)):
        moved[batch, : len(places)], indices[batch, : len(places)] = boxes[batch, places], places
    return valid.sum(1, "int32"), moved, indices
