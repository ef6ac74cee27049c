"""mlirops, called eagerly through its public functions."""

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


def argsort(x: Array) -> Spellings:
    return {"argsort": lambda: mo.argsort(x)}


def unique(x: Array) -> Spellings:
    return {"unique": lambda: mo.unique(x, return_inverse=True)}


def math(x: Array, function: str) -> Spellings:
    return {"jit": partial(mo.jit(lambda x: getattr(np, function)(x)), x)}


def workload(name: str, **saved: Array) -> Spellings:
    return {"jit": partial(workloads.ours(name), **workloads.with_numbers(saved))}
