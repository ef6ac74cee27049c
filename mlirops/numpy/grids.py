"""Coordinate grids, and the diagonals and triangles of matrices."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from mlirops.errors import ArgumentError
from mlirops.numpy import arguments, arithmetic, creation, subscripts
from mlirops.ops import arranging
from mlirops.ops.arranging import max_size, min_size
from mlirops.trace import options
from mlirops.trace.tracers import Traced


def _spread(vectors: list[Traced], axes: list[int], is_sparse: bool) -> tuple[Traced, ...]:
    """Each vector along its own axis of one grid."""
    lines = [arguments.along(x, axis, len(axes)) for x, axis in zip(vectors, axes)]
    return tuple(map(arranging.copy, lines if is_sparse else arranging.broadcast_arrays(*lines)))


def meshgrid(*xi: object, sparse: bool = False, indexing: str = "xy") -> tuple[Traced, ...]:
    axes = list(range(len(xi)))
    if options.choice("np.meshgrid", "indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = axes[1::-1]
    return _spread([arguments.array(x).ravel() for x in xi], axes, sparse)


def indices(dimensions: object, dtype: object = int, sparse: bool = False) -> object:
    sizes = arranging.checked_shape("np.indices", dimensions)
    lines = [creation.positions(size).astype(dtype) for size in sizes]
    grids = _spread(lines, list(range(len(sizes))), sparse)
    return grids if sparse else arranging.stack(grids)


def _of_slices(key: object, is_sparse: bool) -> object:
    """`np.mgrid[key]` or `np.ogrid[key]`."""
    lines = creation.parts_of("np.mgrid", key)
    if type(key) is not tuple:
        return lines[0]
    grids = _spread(lines, list(range(len(lines))), is_sparse)
    return grids if is_sparse else arranging.stack(grids)


def ix_(*args: object) -> tuple[Traced, ...]:
    vectors = [arguments.array(subscripts.typed(each)) for each in args]
    if any(x.ndim != 1 for x in vectors):
        raise ArgumentError(
            f"np.ix_: the shapes are {[x.shape for x in vectors]}; expected vectors"
        )
    lines = [x.nonzero()[0] if x.dtype.kind == "b" else x for x in vectors]
    return _spread(lines, list(range(len(args))), True)


def _band(
    compare: np.ufunc, N: object, M: object = None, k: object = 0, dtype: object = float
) -> Traced:
    """Compares each element's diagonal with the `k`th."""
    rows, columns = map(
        creation.positions, arranging.checked_shape("a matrix", (N, N if M is None else M))
    )
    made = compare(columns, rows[:, None] + options.size("a matrix", "k", k))
    return arranging.copy(made.astype(dtype), "C")


eye = functools.partial(_band, np.equal)


def identity(n: object, dtype: object = None) -> Traced:
    return eye(n, dtype=float if dtype is None else dtype)


def _triangle(compare: np.ufunc, m: object, k: object = 0) -> Traced:
    if not (given := arguments.array(m)).ndim:
        raise ArgumentError("a triangle of a 0-d array is asked for; expected a matrix")
    rows, columns = (given.shape * 2)[-2:]
    mask = _band(compare, rows, columns, k, bool)
    return arguments.array(arithmetic.where(mask, given, np.zeros((), given.dtype)))


def _triangle_indices(compare: np.ufunc, n: object, k: object = 0, m: object = None) -> object:
    return _band(compare, n, m, k, bool).nonzero()


def diagonal(a: Traced, offset: object = 0, axis1: int = 0, axis2: int = 1) -> Traced:
    if a.ndim < 2:
        raise ArgumentError(f"np.diagonal: `a` has shape {a.shape}; expected at least two dims")
    last, k = (
        arranging.moveaxis(a, (axis1, axis2), (-2, -1)),
        options.size("np.diagonal", "offset", offset),
    )
    row, column = max_size(-k, 0), max_size(k, 0)
    steps = creation.positions(max_size(min_size(last.shape[-2] - row, last.shape[-1] - column), 0))
    view = subscripts.gather_along(last, [steps + row, steps + column], a.ndim - 2).as_view_of(a)
    view.is_read_only = True
    return view


def trace(
    a: Traced, offset: object = 0, axis1: int = 0, axis2: int = 1, dtype: object = None
) -> object:
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype)


def diag(v: Traced, k: object = 0) -> Traced:
    if v.ndim != 1:
        if v.ndim != 2:
            raise ArgumentError(f"np.diag: `v` has shape {v.shape}; expected one or two dims")
        return diagonal(v, k)
    offset, steps = options.size("np.diag", "k", k), creation.positions(v.shape[0])
    made = creation.zeros((v.shape[0] + max_size(offset, -offset),) * 2, v.dtype)
    made[steps + max_size(-offset, 0), steps + max_size(offset, 0)] = v
    return made


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (meshgrid, ix_, diagonal, trace, diag, identity, indices)},
    "eye": eye,
    "tri": functools.partial(_band, np.less_equal),
    "mgrid": functools.partial(_of_slices, is_sparse=False),
    "ogrid": functools.partial(_of_slices, is_sparse=True),
    "tril_indices": functools.partial(_triangle_indices, np.less_equal),
    "triu_indices": functools.partial(_triangle_indices, np.greater_equal),
    "tril": functools.partial(_triangle, np.less_equal),
    "triu": functools.partial(_triangle, np.greater_equal),
}
