"""NumPy."""

from functools import partial

import numpy as np

from benchmarks import workloads
from benchmarks.contestants import Spellings
from benchmarks.problem import Array, Shape
from benchmarks.workloads import in_numpy

_UFUNCS: dict[str, np.ufunc] = {
    "cumsum": np.add,
    "cumprod": np.multiply,
    "cummax": np.maximum,
    "logcumsumexp": np.logaddexp,
}


def describe() -> str:
    return f"{np.__version__}, threads: 1"


def scan(x: Array, op: str, axis: int, dtype: str, reverse: bool, exclusive: bool) -> Spellings:
    accumulate = _UFUNCS[op].accumulate

    def through_views() -> Array:
        out = np.empty(x.shape, dtype)
        source, target = x.swapaxes(0, axis), out.swapaxes(0, axis)
        if reverse:
            source, target = source[::-1], target[::-1]
        if exclusive:
            target[0] = 0
            source, target = source[:-1], target[1:]
        accumulate(source, 0, dtype, target)
        return out

    if reverse or exclusive:
        return {"accumulate through views": through_views}
    if dtype == "float16":  # a float16 accumulator is far too coarse
        return {"accumulate in float32": lambda: accumulate(x, axis, "float32").astype(dtype)}
    named = np.dtype(dtype) if x.dtype.kind != "f" else None  # only integers get promoted
    spellings: Spellings = {"accumulate": lambda: accumulate(x, axis, named)}
    if op in ("cumsum", "cumprod"):
        method = getattr(x, op)
        spellings[f"x.{op}"] = lambda: method(axis, named)
    return spellings


def search(table: Array, keys: Array, sorter: Array | None = None) -> Spellings:
    if table.ndim == 1:
        return {"searchsorted": lambda: table.searchsorted(keys, sorter=sorter)}
    return {"row by row": lambda: np.array(list(map(np.ndarray.searchsorted, table, keys)))}


def _flat(data: Array, indices: Array) -> Array:
    """Positions in `data.ravel()`. Unlike `ravel_multi_index`, it checks no bounds."""
    return indices[0] if len(indices) == 1 else indices[0] * data.shape[1] + indices[1]


def gather(data: Array, indices: Array) -> Spellings:
    table = data.reshape(-1, *data.shape[len(indices) :])
    return {
        "indexing": lambda: data[tuple(indices)],
        "take": lambda: table.take(_flat(data, indices), 0),
    }


def scatter_add(data: Array, indices: Array, updates: Array) -> Spellings:
    def add_at() -> Array:
        result = data.copy()
        np.add.at(result.reshape(-1, *updates.shape[1:]), _flat(data, indices), updates)
        return result

    return {"add.at": add_at}


def collapse(x: Array, target: Shape, axes: Shape) -> Spellings:
    dims = list(range(x.ndim))
    kept = [dim for dim in dims if dim not in axes]
    return {
        "sum": lambda: x.sum(axes, x.dtype).reshape(target),
        "einsum": lambda: np.einsum(x, dims, kept).reshape(target),
    }


def argwhere(x: Array) -> Spellings:
    return {"argwhere": lambda: np.argwhere(x)}


def compress(mask: Array, x: Array) -> Spellings:
    return {"compress": lambda: x.compress(mask), "indexing": lambda: x[mask]}


def argsort(x: Array, has_ties: bool) -> Spellings:
    stable: Spellings = {"stable argsort": lambda: x.argsort(kind="stable")}
    return stable if has_ties else stable | {"argsort": x.argsort}


def unique_values(x: Array) -> Spellings:
    return {"unique": lambda: np.unique(x)}


def unique(x: Array) -> Spellings:
    return {"unique": lambda: np.unique(x, return_inverse=True)}


def sort(x: Array) -> Spellings:
    return {"sort": lambda: np.sort(x)}


def reduce(x: Array, op: str, axis: int) -> Spellings:
    return {op: partial(getattr(np, op), x, axis)}


def pooled(x: Array, ids: Array, op: str) -> Spellings:
    return {op: lambda: getattr(x[ids], op)(ids.ndim - 1)}


def top_k(x: Array, k: int) -> Spellings:
    def partitioned() -> Array:
        best = np.take_along_axis(x, np.argpartition(x, -k)[..., -k:], -1)
        return np.take_along_axis(best, np.argsort(-best), -1)

    return {"argpartition": partitioned}


def repeat(x: Array, counts: Array) -> Spellings:
    return {"repeat": lambda: x.repeat(counts)}


def bincount(x: Array, weights: Array | None = None) -> Spellings:
    return {"bincount": lambda: np.bincount(x, weights)}


def interp(x: Array, xp: Array, fp: Array) -> Spellings:
    return {"interp": lambda: np.interp(x, xp, fp)}


def math(x: Array, function: str) -> Spellings:
    return {function: partial(getattr(np, function), x)}


def workload(name: str, **saved: Array) -> Spellings:
    return {"numpy": partial(getattr(in_numpy, name), **workloads.with_numbers(saved))}
