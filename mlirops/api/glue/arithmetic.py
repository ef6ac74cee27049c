"""Work on each element, with NumPy's broadcasting and promotion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.api import element, graph, operands
from mlirops.api.glue import arranging
from mlirops.api.symbolic import Dim, Traced
from mlirops.api.tape import Tape
from mlirops.dtypes import DType
from mlirops.errors import ArgumentTypeError

_PYTHON_NUMBERS = {"i": int, "f": float, "c": complex}


def each_element(op: str, function: Callable[..., Any], *given: Any) -> Traced:
    """Records what `function` does with one element of each of `given`."""
    trace = arranging.trace_of(op, given)
    is_literal = [isinstance(each, int | float | complex | np.generic) for each in given]
    inputs = [trace.lift(each) for each, literal in zip(given, is_literal) if not literal]
    if any(dtypes.is_time(each.dtype) for each in inputs):
        raise ArgumentTypeError(f"{op}: dates and durations have no arithmetic; expected numbers")
    arguments = [element.argument(each.dtype, each.weak) for each in inputs]
    stand_ins = iter(arguments)
    with operands.blamed_on(op):
        result = function(*(x if is_it else next(stand_ins) for x, is_it in zip(given, is_literal)))
    shape = arranging.broadcast_shapes(op, [each.shape for each in inputs])
    options = op, Tape.between(arguments, [result]), shape
    return trace.record("elements.broadcast", inputs, options, (result.dtype, shape))[0]


def _require_fit(op: str, given: Sequence[Any], dtype: DType) -> None:
    """As in NumPy, a Python int must fit in the integers that it is to become."""
    for each in given if dtype.kind in "iu" and dtype != np.int64 else ():
        if isinstance(each, Dim) or (isinstance(each, Traced) and each.weak is int):
            size = each if isinstance(each, Dim) else each.trace.dim_from(each)
            limits = np.iinfo(dtype).min, min(np.iinfo(dtype).max, np.iinfo(np.int64).max)
            message = f"{op}: the number ", size, f" does not fit in {dtype}"
            arranging.require_between(size, *limits, *message)


def _on_sizes(ufunc: np.ufunc, given: Sequence[Any]) -> Any:
    """Arithmetic on dims gives a dim. None for anything else."""
    name, given = ("subtract", [0, *given]) if ufunc is np.negative else (ufunc.__name__, given)
    are_sizes = (isinstance(x, Dim) or (type(x) is int and abs(x) < 1 << 63) for x in given)
    if name in graph.ARITHMETIC and all(are_sizes):
        return arranging.trace_of(name, given).calculate(name, *given)
    return None


def call(ufunc: np.ufunc, *given: Any, dtype: Any = None) -> Any:
    op = f"np.{ufunc.__name__}"
    if dtype is not None:
        return call(ufunc, *(astype(arranging.trace_of(op, given).lift(x), dtype) for x in given))
    if (size := _on_sizes(ufunc, given)) is not None:
        return size
    if ufunc is np.power and _is_pinnable(given[1]) and set(map(_kind, given)) <= set("biu"):
        given = given[0], given[1].concrete()  # an integer's power is a chain of products
    result = each_element(op, ufunc, *given)
    _require_fit(op, given, result.dtype)
    if all(isinstance(x, Dim) or type(x) in (int, float, complex) or _is_weak(x) for x in given):
        result.weak = _PYTHON_NUMBERS.get(result.dtype.kind)
    if all(_is_pinnable(x) or isinstance(x, int | float | complex | np.generic) for x in given):
        result.pin = lambda: _as_python(ufunc(*map(_pinned, given)), result.weak)
    return result


def _kind(value: Any) -> str:
    return "i" if isinstance(value, Dim) else operands.read(value, "an operand").dtype.kind


def _is_weak(value: Any) -> bool:
    return isinstance(value, Traced) and value.weak is not None


def _is_pinnable(value: Any) -> bool:
    return isinstance(value, Traced) and value.pin is not None


def _pinned(value: Any) -> Any:
    return value.concrete() if isinstance(value, Traced) else value


def _as_python(number: Any, weak: type | None) -> Any:
    return number if weak is None else weak(number)


def astype(x: Any, dtype: Any, *, copy: bool = True) -> Traced:
    target = dtypes.resolve(dtype, "astype: `dtype`")
    if isinstance(x, Traced) and x.dtype == target and not x.weak:
        return arranging.copy(x) if copy else x
    return each_element("astype", lambda each: each.astype(target), x)


def assigned(op: str, value: Any, dtype: DType) -> Any:
    """`value` as an array of `dtype` takes it."""
    _require_fit(op, [value], dtype)
    if type(value) in (int, float, complex, bool):
        operands.refuse_overflow(op, "the number", value, np.asarray(value), dtype)
    return astype(value if isinstance(value, Traced | Dim) else arranging.lifted(value), dtype)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return np.nonzero(condition)
    result = each_element("np.where", element.where, condition, x, y)
    _require_fit("np.where", [x, y], result.dtype)
    return result


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    limits = (a_min if min is None else min), (a_max if max is None else max)
    for ufunc, limit in zip((np.maximum, np.minimum), limits):
        if limit is not None:
            a = _limited(ufunc, a, limit)
    return arranging.copy(a) if isinstance(a, Traced) and a.is_shared else a


def _limited(ufunc: np.ufunc, a: Any, limit: Any) -> Any:
    """A Python int that is too far out to clip any integer of `a` need not fit beside them."""
    is_int = type(limit) is int or isinstance(limit, Dim) or getattr(limit, "weak", None) is int
    if is_int and isinstance(a, Traced) and a.dtype.kind in "iu":
        held, word = np.iinfo(a.dtype), np.iinfo(np.int64)
        if type(limit) is int:
            limit = max(limit, held.min) if ufunc is np.maximum else min(limit, held.max)
        elif a.dtype != np.int64:
            limit = ufunc(limit, held.min if ufunc is np.maximum else min(held.max, word.max))
    return ufunc(a, limit)


def rounded(a: Traced, decimals: int = 0) -> Any:
    """As NumPy does it: scaled, rounded to even, and scaled back."""
    decimals = int(decimals)
    if a.dtype.kind in "biu":
        return arranging.copy(a) if decimals >= 0 else astype(rounded(a / 1, decimals), a.dtype)
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


def real(val: Traced) -> Traced:
    return each_element("np.real", lambda each: each.real, val)


def imag(val: Traced) -> Traced:
    return each_element("np.imag", lambda each: each.imag, val)
