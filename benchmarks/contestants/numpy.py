"""NumPy."""

import numpy as np

from benchmarks.cases import Array
from benchmarks.contestants import Spellings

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
