"""collapse_sum: each chunk is summed, and then those sums in pairs."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from mlirops import dtypes
from mlirops.api import sums
from mlirops.dtypes import Array, DType
from mlirops.frontends.dask import chunks
from mlirops.frontends.dask.calls import Call
from mlirops.frontends.dask.tasks import Place, Task, Tasks, elementwise, places, run, task


class _Sum(NamedTuple):
    """The sum of no terms is 0.0, which must not be added to a sum of -0.0."""

    value: Array
    has_terms: bool


def _astype(dtype: DType, x: Any) -> Any:
    return x.astype(dtype)


def _converted(x: Array, dtype: DType) -> Array:
    return x if x.dtype == dtype else run(_astype, [x.reshape(-1)], dtype)[0].reshape(x.shape)


def _collapse(summed: list[bool], added: int, x: Array) -> _Sum:
    shape = [1 if is_summed else size for is_summed, size in zip(summed, x.shape)][added:]
    wide = _converted(x, dtypes.accumulator(x.dtype))
    return _Sum(np.asarray(sums.collapse_sum(wide, shape)), bool(x.size))


def _add(a: _Sum, b: _Sum) -> _Sum:
    if a.has_terms and b.has_terms:
        return _Sum(elementwise(np.add, a.value, b.value), True)
    return a if a.has_terms else b


def _rounded(dtype: DType, total: _Sum) -> Array:
    return _converted(total.value, dtype)


def collapse(call: Call) -> list[da.Array]:
    x, (target, dtype), tasks = call.inputs[0], call.step.options, Tasks(call.op, call.token)
    added = x.ndim - len(target)
    padded = (1,) * added + target
    summed = [size == 1 for size in padded]
    for size, full in zip(padded, x.shape):
        if size != 1 and not (isinstance(size, int) and chunks.is_known(full)):
            chunks.refuse_unknown(call.op, "in the dims that are not summed")

    groups: dict[Place, list[Task]] = {}
    for place in places(x.chunks):
        kept = tuple(0 if is_summed else n for is_summed, n in zip(summed, place))[added:]
        part = task(partial(_collapse, summed, added), tasks.chunk(x, place))
        groups.setdefault(kept, []).append(part)
    blocks = {
        place: task(partial(_rounded, dtype), tasks.merged(_add, place, parts))
        for place, parts in groups.items()
    }
    cuts = [(1,) if is_summed else each for is_summed, each in zip(summed, x.chunks)]
    return [tasks.array("sum", blocks, cuts[added:], dtype)]
