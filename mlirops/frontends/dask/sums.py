"""collapse_sum: each chunk is summed, and then those sums in pairs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from mlirops.dtypes import SHRINK, Array, DType
from mlirops.errors import RangeError, overflow_message
from mlirops.frontends.dask import chunks
from mlirops.frontends.dask.calls import Call
from mlirops.frontends.dask.tasks import BlockId, Task, Tasks, block_ids, elementwise, run, task
from mlirops.ops import sums
from mlirops.trace.tracers import Traced


class _Sum(NamedTuple):
    """A partial sum.

    Without terms it is 0.0, which must not be added to a sum of -0.0. If it is not all finite,
    `shrunk` is the sum of the terms times SHRINK, since later terms may cancel what overflowed.
    """

    value: Array
    has_terms: bool
    shrunk: Array | None = None


def _astype(dtype: DType, x: Traced) -> object:
    return x.astype(dtype)


def _converted(x: Array, dtype: DType) -> Array:
    return x if x.dtype == dtype else run(_astype, [x.reshape(-1)], dtype)[0].reshape(x.shape)


def _reals(x: Array) -> Array:
    return np.ascontiguousarray(x).reshape(-1).view(x.real.dtype)


def _on_reals(function: Callable[..., object], *arrays: Array) -> Array:
    [result] = run(function, list(map(_reals, arrays)))
    return result.view(arrays[0].dtype).reshape(arrays[0].shape)


def _shrink(x: Traced) -> object:
    return x * SHRINK


def _unshrink_overflows(value: Traced, shrunk: Traced) -> object:
    return np.where(np.isfinite(value), value, shrunk / SHRINK)


def _all_finite(x: Traced) -> object:
    return np.isfinite(x).all()


def _is_finite(x: Array) -> bool:
    return x.dtype.kind in "iu" or bool(run(_all_finite, [_reals(x)])[0])


def _all_fit(dtype: DType, x: Traced) -> object:
    return (x.astype(dtype) == x).all()


def _collapse(summed: list[bool], added: int, plan: sums.SumPlan, x: Array) -> _Sum:
    """Sums one chunk. Checked integers are summed in int64: only the whole sum must fit."""
    shape = [1 if is_summed else size for is_summed, size in zip(summed, x.shape)][added:]
    wide = np.dtype(np.int64) if plan.is_checked else sums.accumulator(plan.dtype)
    terms = x if plan.is_checked or wide == plan.dtype else _converted(x, plan.dtype)
    total = np.asarray(sums.collapse_sum(terms, shape, wide))
    if _is_finite(total):
        return _Sum(total, bool(x.size))
    shrunk = sums.collapse_sum(_on_reals(_shrink, _converted(terms, wide)), shape)
    return _Sum(total, True, np.asarray(shrunk))


def _add(a: _Sum, b: _Sum) -> _Sum:
    if not (a.has_terms and b.has_terms):
        return a if a.has_terms else b
    if _is_finite(total := elementwise(np.add, a.value, b.value)):
        return _Sum(total, True)
    shrunk = (_on_reals(_shrink, x.value) if x.shrunk is None else x.shrunk for x in (a, b))
    return _Sum(total, True, elementwise(np.add, *shrunk))


def _finished(plan: sums.SumPlan, total: _Sum) -> Array:
    value, dtype = total.value, plan.dtype
    if plan.is_checked and not run(_all_fit, [value.reshape(-1)], dtype)[0]:
        raise RangeError(overflow_message("collapse_sum", "sum", dtype))
    return _converted(
        value if total.shrunk is None else _on_reals(_unshrink_overflows, value, total.shrunk),
        dtype,
    )


def collapse(call: Call) -> list[da.Array]:
    x, (target, plan), tasks = call.inputs[0], call.steps[-1].options, Tasks(call.op, call.token)
    added = x.ndim - len(target)
    padded = (1,) * added + target
    summed = [size == 1 for size in padded]
    for size, full in zip(padded, x.shape):
        if size != 1 and not (isinstance(size, int) and chunks.is_known(full)):
            chunks.refuse_unknown(call.op, "in the dims that are not summed")

    groups: dict[BlockId, list[Task]] = {}
    for block_id in block_ids(x.chunks):
        kept = tuple(0 if is_summed else n for is_summed, n in zip(summed, block_id))[added:]
        part = task(partial(_collapse, summed, added, plan), tasks.chunk(x, block_id))
        groups.setdefault(kept, []).append(part)
    blocks = {
        block_id: task(partial(_finished, plan), tasks.merged(_add, block_id, parts))
        for block_id, parts in groups.items()
    }
    cuts = [(1,) if is_summed else each for is_summed, each in zip(summed, x.chunks)]
    return [tasks.array("sum", blocks, cuts[added:], plan.dtype)]
