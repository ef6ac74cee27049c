"""Sums by collapse_sum, and the other reductions as the totals of scans."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, dates, windows
from mlirops.ops import arranging, combiners, sums
from mlirops.ops.arranging import LARGEST
from mlirops.ops.reductions import SKIP_NAN, first_best, reduce
from mlirops.trace import operands, options
from mlirops.trace.tracers import Dim, Shape, Traced


def summed_as(op: str, a: Traced, dtype: object) -> DType:
    """NumPy's dtype for a sum or a product."""
    options.number_dtype(op, "the array's dtype", a.dtype)
    if dtype is not None:
        return options.number_dtype(op, "`dtype`", dtype)
    return np.dtype({"b": "int64", "i": "int64", "u": "uint64"}.get(a.dtype.kind, a.dtype))


def axes_of(op: str, a: Traced, axis: object) -> list[int]:
    return list(range(a.ndim)) if axis is None else sorted(arranging.axes_of(op, axis, a.ndim))


def reduced_shape(a: Traced, axes: list[int], keepdims: object) -> Shape:
    keeps = options.flag("a reduction", "keepdims", keepdims)
    shape = [1 if each in axes else size for each, size in enumerate(a.shape)]
    return tuple(size for each, size in enumerate(shape) if keeps or each not in axes)


def shaped(result: Traced, a: Traced, axes: list[int], keepdims: object) -> Traced:
    """`result` in the shape of `a` reduced over `axes`."""
    return arranging.copy(arranging.reshaped(result, reduced_shape(a, axes, keepdims)))


def _mask(op: str, a: Traced, where: object) -> Traced:
    if (mask := arguments.array(where)).dtype.kind != "b":
        raise ArgumentTypeError(f"{op}: the dtype of `where` is {mask.dtype}; expected bool")
    return arranging.broadcast(mask, a.shape, op)


def _masked(op: str, a: Traced, where: object, neutral: object) -> Traced:
    """`a` with `neutral` in place of the elements that `where` leaves out."""
    return a if where is True else arithmetic.where(_mask(op, a, where), a, neutral)


def _starting(op: str, ufunc: np.ufunc, initial: object, result: Traced) -> Traced:
    return (
        result if initial is None else ufunc(arithmetic.assigned(op, initial, result.dtype), result)
    )


def count(
    op: str, a: Traced, axis: object, keepdims: bool = False, where: object = True
) -> int | Dim | Traced:
    """How many elements go into each result."""
    if where is True:
        return math.prod(a.shape[each] for each in axes_of(op, a, axis))
    return sum(_mask(op, a, where), axis, keepdims=keepdims)


def _with_initial(name: str, ufunc: np.ufunc, fold: Callable[..., Traced]) -> Callable[..., Traced]:
    def function(
        a: Traced,
        axis: object = None,
        dtype: object = None,
        *,
        keepdims: bool = False,
        initial: object = None,
        where: object = True,
    ) -> Traced:
        op = f"np.{name}"
        return _starting(op, ufunc, initial, fold(op, a, axis, dtype, keepdims, where))

    function.__name__ = name
    return function


def _sum(op: str, a: Traced, axis: object, dtype: object, keepdims: bool, where: object) -> Traced:
    if a.dtype.kind == "m" and (dtype is None or dtype == a.dtype):
        return dates.summed(functools.partial(sum, axis=axis, keepdims=keepdims, where=where), a)
    axes, dtype = axes_of(op, a, axis), summed_as(op, a, dtype)
    a = _masked(op, a, where, False)
    if dtype.kind == "b":
        total = any_of(a, axis, keepdims=keepdims)
    elif (view := windows.covered_by(a, axes)) is not None:
        total = view.reduced("add", dtype)
    else:
        total = sums.SumPlan(dtype, is_seeded=True).collapse(a, reduced_shape(a, axes, True))
    return shaped(total, a, axes, keepdims)


def _prod(op: str, a: Traced, axis: object, dtype: object, keepdims: bool, where: object) -> Traced:
    factors = _masked(op, a, where, True).astype(summed_as(op, a, dtype))
    return by_scan(op, "mul", factors, axes_of(op, a, axis), keepdims)


sum, prod = _with_initial("sum", np.add, _sum), _with_initial("prod", np.multiply, _prod)


def mean(
    a: Traced,
    axis: object = None,
    dtype: object = None,
    *,
    keepdims: bool = False,
    where: object = True,
) -> Traced:
    if dtype is None:
        dtype = "float64" if a.dtype.kind in "biu" else a.dtype
    dtype = dtypes.resolve(dtype, "np.mean: `dtype`")
    total = sum(a, axis, dtypes.accumulator(dtype), keepdims=keepdims, where=where)
    return arithmetic.astype(total / count("np.mean", a, axis, keepdims, where), dtype)


def var(
    a: Traced,
    axis: object = None,
    dtype: object = None,
    *,
    ddof: float | Traced = 0,
    keepdims: bool = False,
    where: object = True,
) -> Traced:
    options.number_dtype("np.var", "the array's dtype", a.dtype)
    squares = np.square(abs(a - mean(a, axis, dtype, keepdims=True, where=where)))
    dtype = squares.dtype if dtype is None else dtypes.resolve(dtype, "np.var: `dtype`")
    total = sum(squares, axis, dtypes.accumulator(dtype), keepdims=keepdims, where=where)
    freedom = np.maximum(count("np.var", a, axis, keepdims, where) - ddof, 0)
    return arithmetic.astype(total / freedom, dtype)


@functools.wraps(var)
def std(*given: Any, **named: Any) -> Traced:
    root: Traced = arithmetic.call(np.sqrt, arithmetic.flat_at_zero(var(*given, **named)))
    return root


def count_nonzero(a: Traced, axis: object = None, *, keepdims: bool = False) -> Traced:
    return sum(a.astype(bool), axis, keepdims=keepdims)


def _require_elements(op: str, a: Traced, axes: list[int]) -> None:
    for each in axes:
        problem = f"{op}: dim {each} is empty, so there is no such element"
        arranging.require_between(a.shape[each], 1, LARGEST, problem)


def by_scan(op: str, combine: str, a: Traced, axes: list[int], keepdims: object) -> Traced:
    """Reduces with the scan's `return_reduction`, so no elements give the combiner's identity.

    A run of neighbouring axes is one scan.
    """
    if dtypes.is_time(a.dtype):  # NaT gets the key that wins
        keys = dates.sort_key(a, nat_last := combine in ("max", "fmin"))
        return dates.from_key(by_scan(op, combine, keys, axes, keepdims), a.dtype, nat_last)
    if combine in SKIP_NAN and not dtypes.is_float(a.dtype):
        combine = combine.removeprefix("f")
    if combine not in ("mul", *SKIP_NAN) and (view := windows.covered_by(a, axes)) is not None:
        return shaped(view.reduced(combine, a.dtype), a, axes, keepdims)
    result = a
    for first in reversed([each for each in axes if each - 1 not in axes]):
        end = next(each for each in range(first, a.ndim + 1) if each not in axes)
        if end > first + 1:
            sizes = result.shape
            merged = *sizes[:first], math.prod(sizes[first:end]), *sizes[end:]
            result = arranging.reshaped(result, merged)
        with operands.blamed_on(op):
            result = reduce(combine, result, first)
    return shaped(result, a, axes, keepdims)


def _extreme(op: str, combine: str) -> Callable[..., Traced]:
    def function(
        a: Traced,
        axis: object = None,
        *,
        keepdims: bool = False,
        initial: object = None,
        where: object = True,
    ) -> Traced:
        axes = axes_of(op, a, axis)
        if initial is not None:
            a = _masked(op, a, where, arithmetic.assigned(op, initial, a.dtype))
        elif where is not True:
            raise ArgumentError(f"{op}: `where` may leave no element, so it needs `initial`")
        else:
            _require_elements(op, a, axes)
        return _starting(
            op,
            (combiners.UFUNCS | SKIP_NAN)[combine],
            initial,
            by_scan(op, combine, a, axes, keepdims),
        )

    return function


def _logical(op: str, combine: str) -> Callable[..., Traced]:
    def function(
        a: Traced, axis: object = None, *, keepdims: bool = False, where: object = True
    ) -> Traced:
        truths = _masked(op, a.astype(bool, copy=False), where, combine == "and")
        return by_scan(op, combine, truths, axes_of(op, a, axis), keepdims)

    return function


maximum, minimum = _extreme("np.max", "max"), _extreme("np.min", "min")
nanmax, nanmin = _extreme("np.nanmax", "fmax"), _extreme("np.nanmin", "fmin")
any_of, all_of = _logical("np.any", "or"), _logical("np.all", "and")


def ptp(a: Traced, axis: object = None, *, keepdims: bool = False) -> Traced:
    return arguments.array(
        maximum(a, axis, keepdims=keepdims) - minimum(a, axis, keepdims=keepdims)
    )


def _arg_reduce(
    op: str, beats: np.ufunc, a: Traced, axis: object = None, *, keepdims: bool = False
) -> Traced:
    """The index of the first element that no other `beats`, or of the first NaN."""
    a = dates.sort_key(a, beats is np.greater)
    axes = axes_of(op, a, None if axis is None else options.integer(op, "axis", axis))
    _require_elements(op, a, axes)
    values, along = (arranging.ravel(a), 0) if axis is None else (a, axes[0])
    with operands.blamed_on(op):
        found = first_best(beats, values, along)
    return shaped(found, a, axes, keepdims)


argmax = functools.partial(_arg_reduce, "np.argmax", np.greater)
argmin = functools.partial(_arg_reduce, "np.argmin", np.less)
