"""Sums by collapse_sum, and the other reductions as the last values of scans."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.numpy import arithmetic, creation
from mlirops.ops import arranging, scans, sums
from mlirops.ops.arranging import LARGEST
from mlirops.trace import element, operands, options
from mlirops.trace.element import Element
from mlirops.trace.tracers import Traced


def summed_as(op: str, a: Traced, dtype: object) -> DType:
    """NumPy's dtype for a sum or a product."""
    options.number_dtype(op, "the array's dtype", a.dtype)
    if dtype is not None:
        return options.number_dtype(op, "`dtype`", dtype)
    return np.dtype({"b": "int64", "i": "int64", "u": "uint64"}.get(a.dtype.kind, a.dtype))


def _axes(op: str, a: Traced, axis: object) -> list[int]:
    return list(range(a.ndim)) if axis is None else sorted(arranging.axes_of(op, axis, a.ndim))


def _shaped(result: Traced, a: Traced, axes: list[int], keepdims: object) -> Traced:
    """`result` in the shape of `a` reduced over `axes`."""
    keeps = options.flag("a reduction", "keepdims", keepdims)
    shape = [1 if each in axes else size for each, size in enumerate(a.shape)]
    shape = shape if keeps else [size for each, size in enumerate(shape) if each not in axes]
    return arranging.copy(arranging.reshaped(result, tuple(shape)))


def sum(a: Traced, axis: object = None, dtype: object = None, *, keepdims: bool = False) -> Traced:
    axes, dtype = _axes("np.sum", a, axis), summed_as("np.sum", a, dtype)
    if dtype.kind == "b":
        return any_of(a, axis, keepdims=keepdims)
    shape = tuple(1 if each in axes else size for each, size in enumerate(a.shape))
    collapsed = sums.SumPlan(dtype, is_seeded=True).collapse(a, shape)
    return _shaped(collapsed, a, axes, keepdims)


def mean(a: Traced, axis: object = None, dtype: object = None, *, keepdims: bool = False) -> Traced:
    if dtype is None:
        dtype = "float64" if a.dtype.kind in "biu" else a.dtype
    dtype = dtypes.resolve(dtype, "np.mean: `dtype`")
    count = math.prod(a.shape[each] for each in _axes("np.mean", a, axis))
    return arithmetic.astype(
        sum(a, axis, dtypes.accumulator(dtype), keepdims=keepdims) / count, dtype
    )


def var(
    a: Traced, axis: object = None, *, ddof: float | Traced = 0, keepdims: bool = False
) -> Traced:
    squares = np.square(abs(a - mean(a, axis, keepdims=True)))
    count = math.prod(a.shape[each] for each in _axes("np.var", a, axis))
    sums_of = sum(squares, axis, dtypes.accumulator(squares.dtype), keepdims=keepdims)
    return arithmetic.astype(sums_of / np.maximum(count - ddof, 0), squares.dtype)


def std(
    a: Traced, axis: object = None, *, ddof: float | Traced = 0, keepdims: bool = False
) -> Traced:
    root: Traced = arithmetic.call(np.sqrt, var(a, axis, ddof=ddof, keepdims=keepdims))
    return root


def count_nonzero(a: Traced, axis: object = None, *, keepdims: bool = False) -> Traced:
    return sum(a.astype(bool), axis, keepdims=keepdims)


def _require_elements(op: str, a: Traced, axes: list[int]) -> None:
    for each in axes:
        problem = f"{op}: dim {each} is empty, so there is no such element"
        arranging.require_between(a.shape[each], 1, LARGEST, problem)


def _by_scan(op: str, combine: str, a: Traced, axis: object, keepdims: object) -> Traced:
    """Reduces with the scan's `return_reduction`. A run of neighbouring axes is one scan."""
    axes, result = _axes(op, a, axis), a
    if combine in ("max", "min"):
        _require_elements(op, a, axes)
    for first in reversed([each for each in axes if each - 1 not in axes]):
        end = next(each for each in range(first, a.ndim + 1) if each not in axes)
        if end > first + 1:
            sizes = result.shape
            merged = *sizes[:first], math.prod(sizes[first:end]), *sizes[end:]
            result = arranging.reshaped(result, merged)
        with operands.blamed_on(op):
            _, result = scans.scan(combine, result, first, return_reduction=True, dtype=a.dtype)
    return _shaped(result, a, axes, keepdims)


def _reduction(op: str, combine: str, dtype: object = None) -> Callable[..., Traced]:
    def function(a: Traced, axis: object = None, *, keepdims: bool = False) -> Traced:
        return _by_scan(op, combine, a if dtype is None else a.astype(dtype), axis, keepdims)

    return function


maximum, minimum = _reduction("np.max", "max"), _reduction("np.min", "min")
any_of, all_of = _reduction("np.any", "or", bool), _reduction("np.all", "and", bool)


def prod(a: Traced, axis: object = None, dtype: object = None, *, keepdims: bool = False) -> Traced:
    return _by_scan("np.prod", "mul", a.astype(summed_as("np.prod", a, dtype)), axis, keepdims)


def _arg_reduce(
    op: str, beats: np.ufunc, a: Traced, axis: object = None, *, keepdims: bool = False
) -> Traced:
    """The index of the first element that no other `beats`, or of the first NaN."""

    def better(best: tuple[Element, ...], other: tuple[Element, ...]) -> tuple[Element, ...]:
        wins = beats(other[0], best[0]) | ((other[0] != other[0]) & (best[0] == best[0]))
        return tuple(element.where(wins, new, old) for old, new in zip(best, other))

    axes = _axes(op, a, None if axis is None else options.integer(op, "axis", axis))
    _require_elements(op, a, axes)
    values, along = (arranging.ravel(a), 0) if axis is None else (a, axes[0])
    indices = arranging.view(creation.positions(values.shape[along]), [along], values.shape)
    with operands.blamed_on(op):
        _, (_, found) = scans.scan(better, (values, indices), along, return_reduction=True)
    return _shaped(found, a, axes, keepdims)


argmax = functools.partial(_arg_reduce, "np.argmax", np.greater)
argmin = functools.partial(_arg_reduce, "np.argmin", np.less)
