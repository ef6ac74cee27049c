"""Numba: the loop that a user would write, as it is and with `prange`. None checks its indices."""

import math
import types
from collections.abc import Callable
from functools import cache, partial

import numba
import numpy as np
from numba import prange

from benchmarks.contestants import Spellings
from benchmarks.problem import Array

Loop = Callable[..., Array]

_BLOCK = 256  # columns for each task of a scan down the rows


def describe() -> str:
    return f"{numba.__version__}, threads: {numba.get_num_threads()}"


@cache
def _compiled(loop: Loop, parallel: bool) -> Loop:
    """Numba's disk cache goes by name alone, so each form of a loop gets its own."""
    twin = types.FunctionType(loop.__code__, loop.__globals__)
    twin.__qualname__ += "_parallel" * parallel
    return numba.njit(twin, parallel=parallel, cache=True)


def _spellings(loop: Loop, *arguments: object, shape: tuple[int, ...] | None = None) -> Spellings:
    def call(compiled: Loop) -> Array:
        return compiled(*arguments) if shape is None else compiled(*arguments).reshape(shape)

    forms = (
        {"loop": False, "prange": True} if "prange" in loop.__code__.co_names else {"loop": False}
    )
    return {name: partial(call, _compiled(loop, parallel)) for name, parallel in forms.items()}


def _around(x: Array, axis: int) -> Array:
    """As (outer, axis) or (outer, axis, inner)."""
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    return x.reshape((outer, x.shape[axis], inner)[: 2 + (inner > 1)])


def _cumprod(x: Array) -> Array:
    out = np.empty_like(x)
    for row in prange(x.shape[0]):
        product = x.dtype.type(1)
        for n in range(x.shape[1]):
            out[row, n] = product = product * x[row, n]
    return out


def scan(x: Array, op: str, axis: int, dtype: str, reverse: bool, exclusive: bool) -> Spellings:
    if op != "cumprod" or reverse or (rows := _around(x, axis)).ndim > 2:
        return {}
    return _spellings(_cumprod, rows, shape=x.shape)


def _segmented(x: Array, ids: Array) -> Array:
    out, total = np.empty_like(x), x.dtype.type(0)
    for n in range(len(x)):
        out[n] = total = total + x[n] if n and ids[n] == ids[n - 1] else x[n]
    return out


def segmented(x: Array, ids: Array) -> Spellings:
    return _spellings(_segmented, x, ids)


def _along_rows(a: Array, b: Array) -> Array:
    out = np.empty_like(b)
    for row in prange(b.shape[0]):
        state = b.dtype.type(0)
        for t in range(b.shape[1]):
            out[row, t] = state = a[row, t] * state + b[row, t]
    return out


def _down_columns(a: Array, b: Array) -> Array:
    out, blocks = np.empty_like(b), -(-b.shape[2] // _BLOCK)
    for task in prange(b.shape[0] * blocks):
        outer, first = np.int64(task) // blocks, np.int64(task) % blocks * _BLOCK
        part = slice(first, first + _BLOCK)
        state = np.zeros_like(b[outer, 0, part])
        for t in range(b.shape[1]):
            gains, terms, results = a[outer, t, part], b[outer, t, part], out[outer, t, part]
            for n in range(len(state)):
                results[n] = state[n] = gains[n] * state[n] + terms[n]
    return out


def recurrence(a: Array, b: Array, axis: int) -> Spellings:
    gains, terms = _around(a, axis), _around(b, axis)
    return _spellings(
        _along_rows if terms.ndim == 2 else _down_columns, gains, terms, shape=b.shape
    )


def _max(x: Array) -> Array:
    best = x[0]
    for n in prange(len(x)):
        best = max(best, x[n])
    return np.asarray(best)


def _sum(x: Array) -> Array:
    total = x.dtype.type(0)
    for n in prange(len(x)):
        total += x[n]
    return np.asarray(total)


def _any(x: Array) -> Array:
    count = 0
    for n in prange(len(x)):
        count += x[n]
    return np.asarray(count > 0)


def _argmax(x: Array) -> Array:
    at, best = 0, x[0]
    for n in range(len(x)):
        if x[n] > best:
            at, best = n, x[n]
    return np.asarray(at)


def reduce(x: Array, op: str, axis: int) -> Spellings:
    loop = {"max": _max, "sum": _sum, "any": _any, "argmax": _argmax}.get(op)
    return _spellings(loop, x) if loop and x.ndim == 1 else {}


def _repeat(x: Array, counts: Array) -> Array:
    ends = np.cumsum(counts)
    out = np.empty(ends[-1], x.dtype)
    for n in prange(len(x)):
        out[ends[n] - counts[n] : ends[n]] = x[n]
    return out


def repeat(x: Array, counts: Array) -> Spellings:
    return _spellings(_repeat, x, counts)


def _bincount(x: Array, weights: Array | None, dtype: np.dtype[np.generic]) -> Array:
    out = np.zeros(x.max() + 1, dtype)
    for n in range(len(x)):
        out[x[n]] += 1 if weights is None else weights[n]
    return out


def _bincount_in_copies(
    x: Array, weights: Array | None, dtype: np.dtype[np.generic], copies: int
) -> Array:
    out = np.zeros((copies, x.max() + 1), dtype)
    for copy in prange(copies):
        for n in range(copy * len(x) // copies, (copy + 1) * len(x) // copies):
            out[copy, x[n]] += 1 if weights is None else weights[n]
    return out.sum(0)


def bincount(x: Array, weights: Array | None = None) -> Spellings:
    given = x, weights, np.dtype(np.int64 if weights is None else np.float64)
    shared_out = _spellings(_bincount_in_copies, *given, numba.get_num_threads())
    return shared_out | _spellings(_bincount, *given)


def _interp(x: Array, xp: Array, fp: Array) -> Array:
    out = np.empty_like(x)
    for n in prange(len(x)):
        after = np.searchsorted(xp, x[n], side="right")
        if after == 0 or after == len(xp):
            out[n] = fp[max(after - 1, 0)]
        else:
            slope = (fp[after] - fp[after - 1]) / (xp[after] - xp[after - 1])
            out[n] = slope * (x[n] - xp[after - 1]) + fp[after - 1]
    return out


def interp(x: Array, xp: Array, fp: Array) -> Spellings:
    return _spellings(_interp, x, xp, fp)


def _gather(data: Array, rows: Array) -> Array:
    out = np.empty((len(rows), data.shape[1]), data.dtype)
    for n in prange(len(rows)):
        for column in range(data.shape[1]):
            out[n, column] = data[rows[n], column]
    return out


def gather(data: Array, indices: Array) -> Spellings:
    return _spellings(_gather, data, indices[0]) if (data.ndim, len(indices)) == (2, 1) else {}


def _scatter_add(data: Array, rows: Array, updates: Array) -> Array:
    out = data.copy()
    for n in range(len(rows)):
        for column in range(data.shape[1]):
            out[rows[n], column] += updates[n, column]
    return out


def scatter_add(data: Array, indices: Array, updates: Array) -> Spellings:
    is_of_rows = (data.ndim, len(indices)) == (2, 1)
    return _spellings(_scatter_add, data, indices[0], updates) if is_of_rows else {}
