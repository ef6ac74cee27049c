"""The reductions and scans that skip NaN, and nan_to_num."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirops.numpy import arguments, arithmetic, reductions, writing
from mlirops.ops import arranging, elementwise
from mlirops.trace import element
from mlirops.trace.element import Element
from mlirops.trace.tracers import Traced

_Reduction = Callable[..., Traced]


def can_be_nan(a: Traced) -> bool:
    """NumPy's nan functions take bfloat16 for a dtype that has none."""
    return issubclass(a.dtype.type, np.inexact)


def _replaced(a: Traced, value: float) -> Traced:
    return arguments.array(arithmetic.where(a != a, value, a) if can_be_nan(a) else a)


def _skipping(reduce: _Reduction) -> _Reduction:
    """A reduction with the same parameters, whose `where` also leaves out each NaN."""

    @functools.wraps(reduce)
    def function(a: Traced, *given: object, where: object = True, **named: object) -> Traced:
        return reduce(a, *given, where=(a == a) & where if can_be_nan(a) else where, **named)

    return function


def _spread(finish: Callable[[Traced], object]) -> _Reduction:
    @functools.wraps(reductions.var)
    def function(a: Traced, axis: object = None, *given: object, **named: Any) -> Traced:
        result = reductions.var(_replaced(a, 0), axis, *given, **named)  # no NaN in a gradient
        if can_be_nan(a):  # np.var gives infinity where there are no degrees of freedom
            keepdims = named.get("keepdims", False)
            count = reductions.count("np.nanvar", a, axis, keepdims, named["where"])
            result = arithmetic.where(count > named.get("ddof", 0), result, math.nan)
        return arguments.array(finish(result))

    return _skipping(function)


def _arg_extreme(op: str, reduce: _Reduction, worst: float) -> _Reduction:
    def function(a: Traced, axis: object = None, *, keepdims: bool = False) -> Traced:
        if can_be_nan(a):
            arguments.require_all(reductions.any_of(a == a, axis), f"{op}: a slice holds only NaN")
        return reduce(_replaced(a, worst), axis, keepdims=keepdims)

    return function


def nancumsum(a: Traced, axis: int | None = None, dtype: object = None) -> Traced:
    return arguments.array(_replaced(a, 0).cumsum(axis, dtype))


def nancumprod(a: Traced, axis: int | None = None, dtype: object = None) -> Traced:
    return arguments.array(_replaced(a, 1).cumprod(axis, dtype))


def nan_to_num(
    x: Traced, copy: bool = True, nan: object = 0.0, posinf: object = None, neginf: object = None
) -> Traced:
    op, result = "np.nan_to_num", arguments.array(x)
    if can_be_nan(x):
        dtype = result.real.dtype
        largest = float(np.finfo(dtype).max)
        given = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf

        def replace(value: Element, *fills: Element) -> Element:
            def finite(part: Element) -> Element:
                infinite = element.where(part > 0, *fills[1:])
                number = element.where(abs(part) == math.inf, infinite, part)
                return element.where(part != part, fills[0], number)

            return element.join(list(map(finite, value.parts)))

        fills = [arithmetic.assigned(op, each, dtype) for each in given]
        result = arranging.broadcast(elementwise.apply(op, replace, result, *fills), x.shape, op)
    if copy or x.is_scalar:
        return arranging.copy(result)
    return writing.store(op, x, result)


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (nancumsum, nancumprod, nan_to_num)},
    **{
        f"nan{each.__name__}": _skipping(each)
        for each in (reductions.sum, reductions.prod, reductions.mean)
    },
    "nanvar": _spread(np.positive),
    "nanstd": _spread(lambda x: np.sqrt(arithmetic.flat_at_zero(x))),
    "nanmax": reductions.nanmax,
    "nanmin": reductions.nanmin,
    "nanargmax": _arg_extreme("np.nanargmax", reductions.argmax, -math.inf),
    "nanargmin": _arg_extreme("np.nanargmin", reductions.argmin, math.inf),
}
