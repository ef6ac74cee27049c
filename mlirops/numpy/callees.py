"""Traced forms of `int`, `range`, `math.sqrt`, `np.float32`, and NumPy's functions of a list."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirops.numpy import arguments, arithmetic, creation, forwarding, numbers
from mlirops.numpy.swaps import is_traced
from mlirops.ops import arranging
from mlirops.trace import operands, options
from mlirops.trace.bytecode import Use
from mlirops.trace.tracers import Dim, ItemTypes, Traced

_Function = Callable[..., object]

_TAKE_ARRAYS = "concatenate stack hstack vstack dstack select choose block".split()
_NUMBER_TYPES: list[type] = [int, float, *(np.dtype(code).type for code in "?bhilBHILefdFD")]
_IN_MATH = {
    **{name: name for name in "sqrt exp expm1 log log2 log10 log1p fabs hypot copysign".split()},
    **{name: name for name in "sin cos tan sinh cosh tanh degrees radians".split()},
    **{name: name for name in "isnan isinf isfinite".split()},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2")},
    "pow": "power",
}


def _has_no_value(given: Sequence[object]) -> bool:
    """Whether Python could not get all of these numbers, even by specializing."""
    return any(isinstance(x, Traced | Dim) and not operands.is_number(x) for x in given)


def _conversion(kind: type) -> _Function:
    def convert(*given: Any, **named: object) -> object:
        if len(given) != 1 or named or not is_traced(given, None):
            return kind(*given, **named)
        [value], op = given, f"np.{kind.__name__}"
        if kind in (int, float):
            return (
                numbers.converted(value, kind) if isinstance(value, Traced | Dim) else kind(value)
            )
        convert = creation.element_of if numbers.is_python_number(value) else creation.converted
        return arranging.copy(convert(op, value, np.dtype(kind)))

    return convert


def _range(*given: Any) -> object:
    """A range of a dim is an array that stands for one. Only a loop over it raises."""
    if len(given) > 3 or not _has_no_value(given):
        return range(*given)
    limits = [options.size("range", "a limit", each) for each in given]
    if len(limits) == 3:
        arguments.require_all(arranging.lifted(limits[2]) != 0, "range: the step is 0")
    made: Traced = creation.arange(*limits)
    made.given_as, made.item_types = range, ItemTypes((int,))
    return made


def _of_math(real: _Function, ufunc: np.ufunc) -> _Function:
    """Where NumPy's function gives NaN or infinity for finite numbers, Python's raises."""
    op = f"math.{real.__name__}"

    def function(*given: Any) -> object:
        if real is math.log and len(given) == 2 and _has_no_value(given):
            return function(given[0]) / function(given[1])  # type: ignore[operator]
        if len(given) != ufunc.nin or not _has_no_value(given):
            return real(*given)
        floats = [numbers.converted(x, float) if hasattr(x, "trace") else float(x) for x in given]
        with np.errstate(all="ignore"):
            result = ufunc(*floats)
            if result.dtype.kind == "f":
                has_nan = functools.reduce(np.logical_or, [x != x for x in floats])
                are_finite = functools.reduce(np.logical_and, map(np.isfinite, floats))
                is_infinite = np.isinf(result) & are_finite
                is_pole = "log" in op or (real is math.pow and floats[0] == 0)
                is_outside = (np.isnan(result) & np.logical_not(has_nan)) | (is_infinite & is_pole)
                arguments.require_all(~is_outside, f"{op}: math domain error")
                arguments.require_all(~is_infinite, f"{op}: math range error", error="overflow")
        return arithmetic.as_python(result)

    return function


def _stacked(count: int, given: Sequence[object]) -> Sequence[object]:
    """NumPy does not look for tracers in a list, as in `np.mean([a, b], 0)`."""
    return [
        arranging.lifted(x)
        if n < count and type(x) in (list, tuple) and is_traced([x], None)
        else x
        for n, x in enumerate(given)
    ]


class _Methods:
    """A ufunc that is read for an attribute."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self._ufunc = ufunc

    def __getattribute__(self, name: str) -> object:
        found = getattr(object.__getattribute__(self, "_ufunc"), name)
        is_fold = name in ("reduce", "accumulate")
        return forwarding.prepared(found, functools.partial(_stacked, 1)) if is_fold else found


_BY_ID: dict[int, _Function] = {
    id(range): _range,
    **{id(kind): _conversion(kind) for kind in _NUMBER_TYPES},
    **{
        id(getattr(math, name)): _of_math(getattr(math, name), getattr(np, ufunc))
        for name, ufunc in _IN_MATH.items()
    },
}


def find(value: Any, use: Use) -> object:
    """What a function gets when it reads `value` for `use`."""
    if type(value) is np.ufunc and use != "value":
        prepare = functools.partial(_stacked, value.nin)
        return forwarding.prepared(value, prepare) if use == "call" else _Methods(value)
    if use != "call":
        return value
    if type(value) is type(np.sum) and value.__name__ not in _TAKE_ARRAYS:
        return forwarding.prepared(value, functools.partial(_stacked, 1))
    return _BY_ID.get(id(value), value)
