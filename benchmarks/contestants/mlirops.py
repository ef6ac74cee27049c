"""mlirops, called eagerly through its public functions."""

import mlirops as mo
from benchmarks.cases import Array
from benchmarks.contestants import Spellings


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
