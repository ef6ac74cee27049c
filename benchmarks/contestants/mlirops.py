"""mlirops, called eagerly through its public functions."""

from collections.abc import Callable
from functools import partial

import numpy as np

import mlirops as mo
from benchmarks import workloads
from benchmarks.contestants import Spellings
from benchmarks.problem import Array, Shape


def describe() -> str:
    return f"{getattr(mo, '__version__', 'unversioned')}, threads: {mo.get_num_threads()}"


def scan(x: Array, op: str, axis: int, dtype: str, reverse: bool, exclusive: bool) -> Spellings:
    function = getattr(mo, op)
    if reverse or exclusive:
        return {op: lambda: function(x, axis=axis, reverse=reverse, exclusive=exclusive)}
    return {op: lambda: function(x, axis=axis)}


def search(table: Array, keys: Array, sorter: Array | None = None) -> Spellings:
    if sorter is not None:
        return {"searchsorted": lambda: mo.searchsorted(table, keys, sorter=sorter)}
    return {"searchsorted": lambda: mo.searchsorted(table, keys)}


def gather(data: Array, indices: Array) -> Spellings:
    return {"gather_nd": lambda: mo.gather_nd(data, indices)}


def scatter_add(data: Array, indices: Array, updates: Array) -> Spellings:
    return {"scatter_nd": lambda: mo.scatter_nd(data, indices, updates, "add")}


def collapse(x: Array, target: Shape, axes: Shape) -> Spellings:
    return {"collapse_sum": lambda: mo.collapse_sum(x, target)}


def argwhere(x: Array) -> Spellings:
    return {"argwhere": lambda: mo.argwhere(x)}


def compress(mask: Array, x: Array) -> Spellings:
    return {"compress": lambda: mo.compress(mask, x)}


def argsort(x: Array, has_ties: bool) -> Spellings:
    return {"argsort": lambda: mo.argsort(x)}


def unique_values(x: Array) -> Spellings:
    return {"unique": lambda: mo.unique(x)}


def unique(x: Array) -> Spellings:
    return {"unique": lambda: mo.unique(x, return_inverse=True)}


def sort(x: Array) -> Spellings:
    return {"sort": lambda: mo.sort(x)}


def reduce(x: Array, op: str, axis: int) -> Spellings:
    function = getattr(np, op)
    return {"jit": partial(mo.jit(lambda x: function(x, axis)), x)}


def pooled(x: Array, ids: Array, op: str) -> Spellings:
    function = getattr(np, op)
    return {"jit": partial(mo.jit(lambda x, ids: function(x[ids], ids.ndim - 1)), x, ids)}


def top_k(x: Array, k: int) -> Spellings:
    return {"top_k": lambda: mo.top_k(x, k)[0]}


def repeat(x: Array, counts: Array) -> Spellings:
    return {"repeat": lambda: mo.repeat(x, counts)}


def bincount(x: Array, weights: Array | None = None) -> Spellings:
    return {"bincount": lambda: mo.bincount(x, weights)}


def interp(x: Array, xp: Array, fp: Array) -> Spellings:
    return {"interp": lambda: mo.interp(x, xp, fp)}


def recurrence(a: Array, b: Array, axis: int) -> Spellings:
    return {"linear_recurrence": lambda: mo.linear_recurrence(a, b, axis)}


def recurrence_gradient(a: Array, b: Array, g: Array) -> Spellings:
    from benchmarks.contestants.torch import with_gradients

    return {"in PyTorch": with_gradients(partial(mo.linear_recurrence, axis=1), a, b, g)}


def _in_jax(function: Callable[..., object], *inputs: Array) -> Spellings:
    import jax

    jax.config.update("jax_enable_x64", True)  # for the int64 results of the eager call
    compiled, arrays = jax.jit(function), [jax.numpy.array(x) for x in inputs]
    return {"jax.jit": lambda: compiled(*arrays).block_until_ready()}


def scan_in_jax(x: Array, op: str, axis: int, **_: object) -> Spellings:
    return _in_jax(lambda x: getattr(mo, op)(x, axis), x)


def search_in_jax(table: Array, keys: Array) -> Spellings:
    return _in_jax(lambda table, keys: mo.searchsorted(table, keys), table, keys)


def segmented(x: Array, ids: Array) -> Spellings:
    return {"cumsum": lambda: mo.cumsum(x, segments=ids)}


def math(x: Array, function: str) -> Spellings:
    return {"jit": partial(mo.jit(lambda x: getattr(np, function)(x)), x)}


def workload(name: str, **saved: Array) -> Spellings:
    return {"jit": partial(workloads.ours(name), **workloads.with_numbers(saved))}
