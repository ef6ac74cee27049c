"""Sorts and reductions of dates and durations, as those of their int64 ticks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import NOT_A_TIME, DType
from mlirops.errors import ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, creation
from mlirops.ops import arranging, elementwise, scans, sorts
from mlirops.runtime import meanings
from mlirops.trace import element, options
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Traced


def view(x: Traced, dtype: object = None) -> Traced:
    """`x.view`, between dtypes of one width. It is the usual way to a date's ticks."""
    target = x.dtype if dtype is None else dtypes.resolve(dtype, "x.view: `dtype`")
    if target != x.dtype and (
        target.itemsize != x.dtype.itemsize or "c" in (target.kind, x.dtype.kind)
    ):
        raise ArgumentTypeError(
            f"x.view: {x.dtype} cannot be viewed as {target} on traced arrays; "
            "expected real dtypes of one width. Write x.astype to convert the values"
        )
    if target == x.dtype:
        return arranging.copy(x).as_view_of(x)
    bits = elementwise.apply("x.view", elementwise.bits_of, x)
    return elementwise.apply("x.view", lambda n: elementwise.from_bits(n, target), bits).as_view_of(
        x
    )


def with_numpys_nat(ufunc: np.ufunc, given: Sequence[Any]) -> Sequence[Any]:
    """An operator's operands, with pandas' NaT as the date or duration that pandas takes it for."""
    are_nats = list(map(meanings.is_pandas_nat, given))
    if not any(are_nats) or not dtypes.is_time(dtype := arranging.lifted(given[are_nats[0]]).dtype):
        return given
    if ufunc in element.COMPARISONS:
        nat = np.array("NaT", dtype)
    elif ufunc is np.add:
        nat = np.array("NaT", "m8[ns]" if dtype.kind == "M" else "M8[ns]")
    else:
        nat = np.array("NaT", "M8[ns]" if are_nats[0] else f"{dtype.kind}8[ns]")
    return [nat if is_nat else each for each, is_nat in zip(given, are_nats)]


def sort_key(x: Traced, nat_last: bool = True) -> Traced:
    """Numbers in the order of `x`. NaT is the least int64, so 1 less wraps to the greatest."""
    return arguments.array(x.astype(INDEX) - int(nat_last)) if dtypes.is_time(x.dtype) else x


def from_key(key: Traced, dtype: DType, nat_last: bool = True) -> Traced:
    """The inverse of `sort_key`, for an array of `dtype`."""
    return arithmetic.astype(key + int(nat_last), dtype) if dtypes.is_time(dtype) else key


def summed(add: Callable[[Traced], Traced], x: Traced) -> Traced:
    """Applies a sum or a running sum to durations. A NaT among the terms gives NaT."""
    ticks = x.astype(INDEX)
    total = arithmetic.where(add(ticks == NOT_A_TIME) > 0, NOT_A_TIME, add(ticks))
    return arithmetic.astype(total, x.dtype)


def accumulated(ufunc: np.ufunc, x: Traced, axis: int) -> Traced:
    """`ufunc.accumulate`. NaT gets the key that wins, or in fmax and fmin the one that loses."""
    if ufunc is np.add and x.dtype.kind == "m":
        return summed(lambda terms: scans.cumsum(terms, axis), x)
    if ufunc not in (np.maximum, np.minimum, np.fmax, np.fmin):
        raise ArgumentTypeError(
            f"np.{ufunc.__name__}.accumulate is not supported for {x.dtype}; "
            "x.astype(np.int64) gives numbers"
        )
    nat_last = ufunc in (np.maximum, np.fmin)
    return from_key(
        scans.scan(ufunc.__name__.lstrip("f")[:3], sort_key(x, nat_last), axis), x.dtype, nat_last
    )


def unique(
    x: Traced,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Traced | tuple[Traced, ...]:
    """np.unique of dates or durations, where NaT is as NaN."""
    flags, keys = (return_index, return_inverse, return_counts), sort_key(x)
    at = options.axis_or_none("np.unique", axis, x.ndim)
    at = at if x.ndim > 1 else None
    if at is None and options.flag("np.unique", "equal_nan", equal_nan):
        found = sorts.unique(keys, *flags)
        values, *others = found if isinstance(found, tuple) else [found]
    else:
        # Slices with a NaT all differ, so those get their position as one more column.
        slices = arranging.ravel(keys) if at is None else arranging.moveaxis(keys, at, 0)
        length, *inner = slices.shape
        rows = arranging.reshaped(slices, (length, math.prod(inner)))
        tags = creation.positions(length) * (rows == arranging.LARGEST).any(1)
        found = sorts.unique(arranging.concatenate([rows, tags[:, None]], 1), *flags, axis=0)
        values, *others = found if isinstance(found, tuple) else [found]
        values = arguments.sliced(values, 1, 0, rows.shape[1])
        values = arranging.moveaxis(
            arranging.reshaped(values, (values.shape[0], *inner)), 0, at or 0
        )
        if return_inverse and at is None:
            others[bool(return_index)] = arranging.reshaped(others[bool(return_index)], x.shape)
    values = from_key(values, x.dtype)
    return (values, *others) if others else values
