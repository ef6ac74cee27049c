"""For scale: our eager op on the same input, without segments or a framework around it."""

import mlirops as mo
from benchmarks.contestants import Spellings
from benchmarks.problem import Array


def describe() -> str:
    return "the same op, eager and without `segments`"


def scan_in_jax(x: Array, op: str, axis: int, **_: object) -> Spellings:
    return {op: lambda: getattr(mo, op)(x, axis)}


def search_in_jax(table: Array, keys: Array) -> Spellings:
    return {"searchsorted": lambda: mo.searchsorted(table, keys)}


def segmented(x: Array, ids: Array) -> Spellings:
    return {"cumsum": lambda: mo.cumsum(x)}
