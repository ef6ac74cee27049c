"""NumPy's elementwise functions that are short formulas of others."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, creation, numbers
from mlirops.numpy.arithmetic import where
from mlirops.ops import arranging
from mlirops.trace import options
from mlirops.trace.tracers import Traced


def _scaled(above: float, below: float, x: object, /) -> Traced:
    """The factor is rounded as in NumPy, which divides in the dtype that it computes in."""
    given = arguments.array(x)
    options.require_order("an angle", given.dtype)
    dtype = np.radians.resolve_dtypes((given.dtype, None))[-1]
    carried = dtypes.accumulator(dtype)
    factor = carried.type(above) / carried.type(below)
    return arithmetic.astype(given.astype(carried) * factor, dtype)


def _operand(value: Any) -> Any:
    """A Python number stays one, and so takes the dtype of the array beside it."""
    return value if numbers.is_python_number(value) else arguments.array(value)


def isclose(
    a: object, b: object, rtol: object = 1e-05, atol: object = 1e-08, equal_nan: bool = False
) -> Traced:
    x, y = _operand(a), _operand(b)
    if numbers.is_python_number(y):
        y = y * 1.0
    elif y.dtype.kind != "m":
        y = y.astype(arithmetic.result_type(y, 1.0))
    is_near = (abs(x - y) <= _operand(atol) + _operand(rtol) * abs(y)) & (abs(y) < math.inf)
    if options.flag("np.isclose", "equal_nan", equal_nan):
        is_near |= (x != x) & (y != y)
    return arguments.array(is_near | (x == y))


@functools.wraps(isclose)
def _allclose(*given: Any, **named: Any) -> object:
    return arithmetic.as_python(isclose(*given, **named).all())


def array_equal(a1: object, a2: object, equal_nan: bool = False) -> object:
    """Whether the shapes are equal is a condition."""
    a, b = arguments.array(a1), arguments.array(a2)
    if a.shape != b.shape:
        return False
    are_equal = (a == b) | (
        (a != a) & (b != b) & options.flag("np.array_equal", "equal_nan", equal_nan)
    )
    return arithmetic.as_python(are_equal.all())


def select(condlist: object, choicelist: object, default: object = 0) -> Traced:
    op = "np.select"
    masks = list(map(arguments.array, arguments.items(op, "condlist", condlist)))
    choices = list(map(_operand, arguments.items(op, "choicelist", choicelist)))
    if len(masks) != len(choices) or not masks:
        raise ArgumentError(f"{op}: there are {len(masks)} conditions and {len(choices)} choices")
    if any(mask.dtype.kind != "b" for mask in masks):
        raise ArgumentTypeError(f"{op}: a condition is not of bools")
    dtype = arithmetic.result_type(*choices, _operand(default))
    result = arithmetic.assigned(op, default, dtype)
    for mask, choice in zip(masks[::-1], choices[::-1]):
        result = where(mask, arithmetic.assigned(op, choice, dtype), result)
    return result


def polyval(p: object, x: object) -> Traced:
    """Horner's rule. The number of coefficients is compiled in."""
    at = arguments.array(x)
    result = creation.zeros_like(at)
    given = p if isinstance(p, Traced) else arguments.array(p)
    for coefficient in arguments.items("np.polyval", "p", given):
        result = result * at + coefficient
    return result


def heaviside(x1: object, x2: object, /) -> Traced:
    dtype = np.heaviside.resolve_dtypes((*map(arithmetic.kind_of, (x1, x2)), None))[-1]
    x, at_zero = (arithmetic.assigned("np.heaviside", each, dtype) for each in (x1, x2))
    return arguments.array(where(x == 0, at_zero, where(x != x, x, x > 0)))


def outer(ufunc: np.ufunc, a: object, b: object, /) -> Traced:
    left, right = arguments.array(a), arguments.array(b)
    return arguments.array(ufunc(arranging.expand_dims(left, [*range(-right.ndim, 0)]), right))


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (isclose, array_equal, select, polyval, heaviside)},
    **dict.fromkeys(["radians", "deg2rad"], functools.partial(_scaled, math.pi, 180)),
    **dict.fromkeys(["degrees", "rad2deg"], functools.partial(_scaled, 180, math.pi)),
    "ufunc.outer": outer,
    "allclose": _allclose,
    "outer": lambda a, b: outer(np.multiply, *(arguments.array(x).ravel() for x in (a, b))),
    "isposinf": lambda x: np.isinf(x) & (x > 0),
    "isneginf": lambda x: np.isinf(x) & (x < 0),
    "iscomplexobj": lambda x: x.dtype.kind == "c",
}
