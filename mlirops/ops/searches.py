"""The searches that users call."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frozen import Frozen
from mlirops.limits import ELEMENTS_PER_KEY_IN_PLACE
from mlirops.ops import eager
from mlirops.ops.entry import entry
from mlirops.runtime import arrays
from mlirops.trace import operands, options, times
from mlirops.trace.operands import Operand
from mlirops.trace.options import flag
from mlirops.trace.tracers import Traced

_POSITIONS = np.dtype(np.int32), np.dtype(np.int64)
_NAMES = {
    "searchsorted": ("searchsorted: `seq`", "searchsorted: `values`"),
    "bucketize": ("bucketize: `boundaries`", "bucketize: `values`"),
    "digitize": ("digitize: `bins`", "digitize: `x`"),
}


@entry(2, any_length=True)
def searchsorted(
    seq: object,
    values: object,
    side: str = "left",
    *,
    right: bool | None = None,
    sorter: object = None,
    dtype: object = "int64",
    out: object = None,
) -> Any:
    """Where each of `values` would go in the sorted `seq`: before its equals, or after for "right".

    `seq` is 1-D, or has a row for each row of `values`. With `sorter`, it is `seq[sorter]` that is
    sorted. No key is rounded, whatever the two dtypes, and NaN sorts last.
    """
    op = "searchsorted"
    options.choice(op, "side", side, ("left", "right"))
    if right is not None and flag(op, "right", right):
        side = "right"
    elif right is not None and side == "right":
        raise ArgumentError(f"{op}: `side` is 'right' but `right` is False; expected them to agree")
    return _search(seq, values, op, side, dtype, sorter, out)


@entry(2, inputs=(1, 0), any_length=True)
def bucketize(
    values: object, boundaries: object, *, right: bool = False, dtype: object = "int64"
) -> Any:
    """The bucket of each value, as in PyTorch: `right` puts a value on a boundary to its right."""
    side = "right" if flag("bucketize", "right", right) else "left"
    return _search(boundaries, values, "bucketize", side, dtype)


@entry(2, inputs=(1, 0), any_length=True)
def digitize(x: object, bins: object, right: bool = False) -> Any:
    """The bin of each value, as in NumPy: `right` closes a bin's right edge. Bins may decrease."""
    side = "left" if flag("digitize", "right", right) else "right"
    return _search(bins, x, "digitize", side, "int64")


class SearchPlan(Frozen, eq=False):
    side: str
    dtype: DType
    monotonic: bool

    def search(self, *inputs: Traced) -> Traced:
        result = self.dtype, inputs[1].shape
        return inputs[0].trace.record("searches.emit", inputs, [self], result)[0]


@functools.lru_cache(eager.CACHED_PROGRAMS)
def _plan_for(op: str, side: str, dtype: DType, table: DType, keys: DType) -> SearchPlan:
    for what, given in zip(_NAMES[op], (table, keys)):
        options.require_order(what, given)
    if dtypes.is_time(table) or dtypes.is_time(keys):
        with operands.blamed_on(op):
            times.scales(*times.comparable(table, keys))
    return _equal_plan(side, dtype, op == "digitize")


_equal_plan = functools.cache(SearchPlan)


def _check_shapes(op: str, table: Operand, keys: Operand, sorter: Operand | None) -> None:
    what_table, what_keys = _NAMES[op]
    if table.ndim != 1 and (op != "searchsorted" or not table.ndim):
        expected = "at least one dim" if op == "searchsorted" else "one dim"
        raise ArgumentError(f"{what_table} has shape {table.shape}; expected {expected}")
    if table.ndim > 1 and not operands.may_agree(keys.shape[:-1], table.shape[:-1]):
        raise ArgumentError(
            f"{what_keys} has shape {keys.shape}; expected {table.shape[:-1]} and one more dim, "
            f"as `seq` has shape {table.shape}"
        )
    if sorter is not None:
        options.require_integers(op, "sorter", sorter.dtype)
    if sorter is not None and not operands.may_agree(sorter.shape, table.shape):
        raise ArgumentError(f"{op}: `sorter` has shape {sorter.shape}; expected {table.shape}")


def _positions(op: str, what: str, spelling: object) -> DType:
    dtype = dtypes.resolve(spelling, f"{op}: {what}")
    if dtype not in _POSITIONS:
        raise ArgumentTypeError(f"{op}: {what} is {dtype}; expected int32 or int64")
    return dtype


def _search(
    seq: object,
    values: object,
    op: str,
    side: str,
    dtype: object,
    sorter: object = None,
    out: object = None,
) -> Any:
    what_table, what_keys = _NAMES[op]
    table, keys = operands.read(seq, what_table), operands.read(values, what_keys)
    order = None if sorter is None else operands.read(sorter, f"{op}: `sorter`")
    _check_shapes(op, table, keys, order)
    inputs = [table, keys] if order is None else [table, keys, order]
    given = values, seq, sorter
    positions = operands.library_among(given).narrowed(_positions(op, "`dtype`", dtype))
    if out is not None and operands.trace_among(op, inputs, out) is None:
        positions = _positions(op, "the dtype of `out`", arrays.writable(out, f"{op}: `out`").dtype)
    plan = _plan_for(op, side, positions, table.dtype, keys.dtype)

    def prepare() -> eager.PreparedCall:
        first, *others = map(operands.concrete, inputs)
        shape, view = others[0].shape, None
        if order is None and not plan.monotonic:  # else all of the table is checked
            probed = others[0].size * ELEMENTS_PER_KEY_IN_PLACE
            view = eager.view_for_part(first, probed, others[0], out)
        flat = [first if view else packing.contiguous(first), *map(packing.contiguous, others)]
        if table.ndim == 1:
            flat[1] = flat[1].reshape(-1)
        elif not view:
            flat = [array.reshape(math.prod(shape[:-1]), array.shape[-1]) for array in flat]
        call = eager.PreparedCall(plan.search, flat, shape, made_as=flat[1].shape)
        return call.reading_in_place(view) if view else call

    return eager.apply(op, plan.search, inputs, given, prepare, out)
