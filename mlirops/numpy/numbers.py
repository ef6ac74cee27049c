"""Python's operators on its own numbers, which a program holds as int64, float64 and complex128."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentTypeError
from mlirops.numpy import arithmetic
from mlirops.ops import arranging
from mlirops.trace import element, operands, options
from mlirops.trace.element import Element
from mlirops.trace.graph import TAKEN_OUT
from mlirops.trace.tracers import Dim, Traced, value_of

_KEEP_BOOLS = np.bitwise_and, np.bitwise_or, np.bitwise_xor
_INT64_MIN = -(1 << 63)


def is_python_number(value: object) -> bool:
    if isinstance(value, Traced | Dim):
        return value.weak is not None
    return type(value) in arithmetic.PYTHON_NUMBERS.values()


def _bool_as_int(number: object) -> object:
    if isinstance(number, Traced) and number.weak is bool:
        return arithmetic.as_python(arithmetic.call(np.add, number, 0))
    return int(number) if type(number) is bool else number


def _operands(ufunc: np.ufunc, given: Sequence[object]) -> Sequence[Any]:
    """Adapts operands to Python's rules: bools count as ints, and a negative power is a float."""
    if ufunc not in _KEEP_BOOLS:
        given = list(map(_bool_as_int, given))
    if ufunc is np.power and arithmetic.kind_of(given[1]) is int and operands.is_number(given[1]):
        given = given[0], (n if (n := value_of(given[1])) >= 0 else float(n))
    return given


def unchecked(ufunc: np.ufunc, given: Sequence[object]) -> Traced | Dim:
    """Applies an operator without Python's errors, for our own sizes. Division by 0 gives 0."""
    return arithmetic.as_python(arithmetic.call(ufunc, *_operands(ufunc, given)))


def _refuse(
    op: str, given: Sequence[object], is_wrong: element.Rule, error: str, problem: str
) -> None:
    """Makes the program raise if `is_wrong` holds for these numbers."""
    flag = arithmetic.each_element(op, lambda *x: is_wrong(*x).astype(np.int64), *given)
    arranging.require_between(options.size(op, "", flag), 0, 0, problem, error=error)


def checked(ufunc: np.ufunc, given: Sequence[Any]) -> Traced | Dim:
    """Applies an operator. The program raises where Python would, or if the result overflows."""
    given = _operands(ufunc, given)
    result = arithmetic.as_python(arithmetic.call(ufunc, *given))
    op, last, kinds = f"np.{ufunc.__name__}", given[-1], set(map(arithmetic.kind_of, given))
    dtype = np.dtype(float if result.weak is bool else result.weak)

    def refuse(is_wrong: element.Rule, error: str, problem: str) -> None:
        def test(*numbers: object) -> Element:
            return is_wrong(*(element.convert(each, dtype) for each in numbers))

        _refuse(op, given, test, error, problem)

    varies = isinstance(last, Traced | Dim)
    if ufunc in (np.divide, np.floor_divide, np.remainder) and (varies or not last):
        refuse(lambda a, b: b == 0, "division", "division by zero")
    if ufunc in (np.left_shift, np.right_shift) and (varies or last < 0):
        refuse(lambda a, b: b < 0, "value", "negative shift count")
    if ufunc in element.COMPARISONS and kinds == {int, float} and not any(map(_is_small, given)):
        problem = "an int beyond 2**53 cannot be compared exactly with a float"
        refuse(lambda a, b: (a == b) & (abs(a) >= 2.0**53), "overflow", problem)
    if ufunc is np.power and result.weak is float:
        for rule in _OF_FLOAT_POWERS:
            refuse(*rule)
    if result.weak is int and ufunc in _WRAPS and _may_wrap(ufunc, given):
        problem = "the result for Python's ints does not fit in int64; make one a float"
        refuse(_WRAPS[ufunc], "overflow", f"{op}: {problem}")
    if result.weak is int and isinstance(result, Traced):
        result.as_size = arithmetic.on_sizes(ufunc, given)
    return result


def _is_small(number: Any) -> bool:
    return isinstance(number, Dim) or (type(number) in (int, float) and abs(number) < 1 << 16)


def _may_wrap(ufunc: np.ufunc, given: Sequence[object]) -> bool:
    """Whether an int result needs an overflow check. A product of dims gets one when lifted."""
    if ufunc is np.floor_divide and type(given[1]) is int:
        return given[1] == -1
    return ufunc in (np.power, np.left_shift) or not all(map(_is_small, given))


def _too_large(estimate: Callable[[Element, Element], Any]) -> element.Rule:
    return lambda a, b: abs(estimate(a.astype(float), b.astype(float))) >= 2.0**63


_WRAPS: dict[np.ufunc, element.Rule] = {
    np.add: lambda a, b: ((a + b) ^ a) & ((a + b) ^ b) < 0,
    np.subtract: lambda a, b: (a ^ b) & ((a - b) ^ a) < 0,
    np.negative: lambda a: a == _INT64_MIN,
    np.absolute: lambda a: a == _INT64_MIN,
    np.floor_divide: lambda a, b: (a == _INT64_MIN) & (b == -1),
    np.multiply: _too_large(np.multiply),
    np.power: _too_large(np.power),
    np.left_shift: _too_large(lambda a, b: a * np.exp2(np.minimum(b, 64))),
}

_OF_FLOAT_POWERS: list[tuple[element.Rule, str, str]] = [
    (
        lambda a, b: (a == 0) & (b < 0) & np.isfinite(b),
        "division",
        "zero cannot be raised to a negative power",
    ),
    (
        lambda a, b: (a < 0) & np.isfinite(a) & (np.floor(b) < b),
        "value",
        "a negative number to a fractional power is complex; make the number complex",
    ),
    (
        lambda a, b: np.isinf(a**b) & np.isfinite(a) & np.isfinite(b),
        "overflow",
        "a power of Python's floats is out of range",
    ),
]


def _taken_out(x: Traced) -> Traced:
    """Marks where PyTorch's gradient ends."""
    if x.dtype.kind in "biu":
        return x
    return x.trace.record("shapes.view", [x], [TAKEN_OUT, [], ()], (x.dtype, ()))[0]


def converted(number: Traced | Dim, kind: type) -> Traced | Dim:
    """`int(number)` or `float(number)`."""
    if number.weak is kind or (isinstance(number, Dim) and kind is int):
        return number.as_int if isinstance(number, Dim) else number
    x, op = arranging.lifted(number), f"{kind.__name__}()"
    if x.ndim or x.dtype.kind in "cmM":
        raise ArgumentTypeError(f"{op} takes one real number, not {x}; write x.astype")
    if kind is int:
        require_int64(op, x)
    result = arithmetic.astype(_taken_out(x) if kind is float else x, kind)
    result.specialize = x.specialize
    if kind is int and x.dtype.kind == "i":
        result.as_size = x.trace.dim_from(x)
    return arithmetic.as_python(result)


def to_int(rounding: np.ufunc, x: Traced) -> Traced | Dim:
    """`round(x)`, `math.floor(x)` or `math.ceil(x)`."""
    return converted(rounding(x) if dtypes.is_float(x.dtype) else x, int)


def item(x: Traced) -> object:
    if x.specialize is not None:
        return x.specialize().item()
    x = x.reshape(()).copy()
    if x.dtype.kind in "bc":
        return arithmetic.as_python(x if x.dtype.kind == "b" else _taken_out(x).astype(complex))
    return converted(x, float if dtypes.is_float(x.dtype) else int)


def require_int64(op: str, x: Traced) -> None:
    """Raises as Python does for a float that is no integer, and for a number beyond int64."""
    problem = f"{op}: the number does not fit in int64"
    if x.dtype == np.uint64:
        _refuse(op, [x], lambda a: a >= 1 << 63, "overflow", problem)
    elif dtypes.is_float(x.dtype):
        _refuse(op, [x], lambda a: a != a, "value", "cannot convert float NaN to integer")
        _refuse(op, [x], lambda a: abs(a.astype(float)) >= 2.0**63, "overflow", problem)


def total(items: Traced) -> Traced | Dim:
    """The sum of a vector of Python's numbers."""
    if items.dtype.kind == "i":
        problem = "sum: the result for Python's ints does not fit in int64; make one a float"
        _refuse("sum", [items.sum(dtype=float)], lambda a: abs(a) >= 2.0**63, "overflow", problem)
    return arithmetic.as_python(items.sum())


def _type_of(number: object) -> type:
    return number.stands_for if isinstance(number, Traced | Dim) else type(number)


def extreme(ufunc: np.ufunc, a: Any, b: Any) -> object:
    """Python's `min` or `max`: `a`, unless `b` beats it. So a NaN stays only if it is first."""
    if all(type(x) is int or (isinstance(x, Dim) and x.weak) for x in (a, b)):
        return (arranging.min_size if ufunc is np.minimum else arranging.max_size)(a, b)
    beats, kind = (b < a if ufunc is np.minimum else b > a), _type_of(a)
    if not isinstance(beats, Traced) or kind is not _type_of(b) or beats.ndim:
        return b if beats else a  # the outcome decides the type
    result: Traced = arithmetic.where(beats, b, a)
    result.as_size = arithmetic.on_sizes(ufunc, [a, b])
    if beats.specialize is not None:
        result.specialize = lambda: value_of(b if value_of(beats) else a)
    return arithmetic.as_python(result) if is_python_number(a) else result
