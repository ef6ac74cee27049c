"""Elementwise operations, with NumPy's broadcasting and promotion."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentTypeError
from mlirops.ops import arranging
from mlirops.trace import element, graph, operands, options, times
from mlirops.trace.element import Element
from mlirops.trace.scalar_expr import ScalarExpr
from mlirops.trace.tracers import Dim, Traced, value_of

PYTHON_NUMBERS = {"b": bool, "i": int, "f": float, "c": complex}


def each_element(op: str, function: element.Rule, *given: object) -> Traced:
    """Records what `function` does with one element of each of `given`."""
    trace = arranging.trace_of(op, given)
    given = tuple(
        arranging.lifted(x) if isinstance(x, np.datetime64 | np.timedelta64) else x for x in given
    )
    is_literal = [isinstance(each, int | float | complex | np.generic) for each in given]
    inputs = [arranging.lifted(each) for each, literal in zip(given, is_literal) if not literal]
    if any(dtypes.is_time(each.dtype) for each in inputs):
        function = times.rule_for(function)
    arguments = [element.argument(each.dtype, each.weak) for each in inputs]
    tracers = iter(arguments)
    with operands.blamed_on(op):
        result = function(*(x if is_it else next(tracers) for x, is_it in zip(given, is_literal)))
    shape = arranging.broadcast_shapes(op, [each.shape for each in inputs])
    inputs = [arranging.stretched(each, shape) for each in inputs]
    how = op, ScalarExpr.between(arguments, [result]), shape
    return trace.record("elements.broadcast", inputs, how, (result.dtype, shape))[0]


def _require_fit(op: str, given: Sequence[object], dtype: DType) -> None:
    """As in NumPy, a Python int must fit in the integers that it is to become."""
    for each in given if dtype.kind in "iu" and dtype != np.int64 else ():
        if isinstance(each, Dim | Traced) and each.weak is int:
            size = options.size(op, "", each)
            limits = np.iinfo(dtype).min, min(np.iinfo(dtype).max, np.iinfo(np.int64).max)
            message = f"{op}: the number ", size, f" does not fit in {dtype}"
            arranging.require_between(size, *limits, *message, error="overflow")


def on_sizes(ufunc: np.ufunc, given: Sequence[Any]) -> Dim | None:
    """The ufunc as arithmetic on sizes, if `given` are dims and signed integers. Else None."""
    name, given = ("subtract", [0, *given]) if ufunc is np.negative else (ufunc.__name__, given)
    trace = operands.trace_among(name, given)
    if trace is None or name not in graph.ARITHMETIC or not all(map(_is_size, given)):
        return None
    return cast(Dim, trace.calculate(name, *(options.size(name, "", each) for each in given)))


def _is_size(value: object) -> bool:
    if isinstance(value, Traced):
        return value.is_scalar and value.dtype.kind == "i"
    return isinstance(value, Dim) or (type(value) is int and -(1 << 63) <= value < 1 << 63)


def _cast_for(ufunc: np.ufunc, given: Sequence[object], dtype: object) -> list[Traced]:
    """The operands of the loop whose result has `dtype`."""
    op = f"np.{ufunc.__name__}"
    kinds = list(map(kind_of, given))
    signature = *[None] * ufunc.nin, dtypes.resolve(dtype, f"{op}: `dtype`")
    try:
        loop = ufunc.resolve_dtypes((*kinds, None), signature=signature)
    except TypeError:
        shown = " and ".join(np.dtype(kind).name for kind in kinds)
        raise ArgumentTypeError(f"{op} cannot give {signature[-1]} for {shown}") from None
    return [assigned(op, *pair) for pair in zip(given, loop)]


def kind_of(value: object) -> element.Kind:
    if type(value) in (int, float, complex):
        return type(value)
    array = arranging.lifted(value)
    return element.kind_of(element.argument(array.dtype, array.weak))


def _exponent(base: object, exponent: object) -> object:
    """Checks that an integer's exponent is not negative.

    A number is specialized on, so that the power becomes a short chain of products.
    """
    if not all(np.dtype(kind_of(each)).kind in "biu" for each in (base, exponent)):
        return exponent
    if operands.is_number(exponent):
        return value_of(exponent)
    if (array := arranging.lifted(exponent)).dtype.kind == "i":
        negatives = options.size("np.power", "", np.any(array < 0).astype(np.int64))
        problem = "np.power: an integer's exponent is negative; expected 0 or more, or a float"
        arranging.require_between(negatives, 0, 0, problem)
    return exponent


def _has_scalar_exponent(ufunc: np.ufunc, *given: Any) -> bool:
    """Whether an array is raised to one float that is known only when the program runs."""
    if ufunc is not np.power or not isinstance(exponent := given[1], Traced):
        return False
    return bool(np.ndim(given[0])) and not exponent.ndim and exponent.dtype.kind == "f"


def _power(base: Element, exponent: Element) -> Element:
    """`pow`, with NumPy's results for the exponent 0.5: it takes a root.

    The two differ only at -inf and -0.0.
    """
    power = np.power(base, exponent)
    root = np.where(base == 0, base.astype(power.dtype), np.nan)
    return element.where((exponent == 0.5) & ((base == 0) | (base == -np.inf)), root, power)


def flat_at_zero(total: Traced) -> Traced:
    """`total`, but with no gradient where it is 0. That of its root would be NaN there."""
    return each_element("np.sqrt", lambda x: element.where(x == 0, 0, x), total)


def under_mask(ufunc: np.ufunc, given: Sequence[Any], mask: object, dtype: DType) -> list[Any]:
    """The operands, with 1 where `mask` leaves one out, so that no gradient is NaN there."""

    def masked(x: object) -> object:
        if not isinstance(x, Traced) or not (dtypes.is_float(x.dtype) or x.dtype.kind == "c"):
            return x
        typed = x.astype(dtype) if x.weak else x
        return each_element("`where`", lambda m, x: element.where(m, x, 1), mask, typed)

    if _has_scalar_exponent(ufunc, *given):
        return [masked(given[0]), given[1]]
    return list(map(masked, given))


def call(ufunc: np.ufunc, *given: Any, dtype: object = None) -> Any:
    """Records a ufunc. The result is a dim if the operands are sizes, and else a traced array."""
    op = f"np.{ufunc.__name__}"
    if dtype is not None:
        return call(ufunc, *_cast_for(ufunc, given, dtype))
    compares = ufunc in element.COMPARISONS
    are_dims = not compares and not any(isinstance(each, Traced) for each in given)
    if are_dims and (size := on_sizes(ufunc, given)) is not None:
        return size.as_int64()
    if ufunc is np.power:
        given = given[0], _exponent(*given)
    if operands.trace_among(op, given) is None and all(map(operands.is_number, given)):
        result = arranging.copy(arranging.lifted(ufunc(*given)))  # as for 2**n, once n is known
    else:
        result = each_element(op, _power if _has_scalar_exponent(ufunc, *given) else ufunc, *given)
    _require_fit(op, given, result.dtype)
    result.as_size = on_sizes(ufunc, given) if compares else None
    if all(map(operands.is_number, given)):
        result.specialize = lambda: ufunc(*map(value_of, given))
    return result


def as_python(number: Traced | Dim) -> Traced | Dim:
    """Marks `number` as a Python number, which is weakly typed, and returns it."""
    if isinstance(number, Dim):
        return number.as_int
    number.weak = kind = PYTHON_NUMBERS.get(number.dtype.kind, int)
    if (specialize := number.specialize) is not None:
        number.specialize = lambda: kind(specialize())
    return number


def astype(x: object, dtype: object, *, copy: bool = True) -> Traced:
    target = dtypes.resolve(dtype, "astype: `dtype`")
    if isinstance(x, Traced) and x.dtype == target and not x.weak:
        return arranging.copy(x) if copy else x
    return each_element("astype", lambda each: times.convert(each, target), x)


def assigned(op: str, value: object, dtype: DType) -> Traced:
    """Converts `value` as an assignment to an array of `dtype` would: Python's ints must fit."""
    _require_fit(op, [value], dtype)
    if type(value) in (int, float, complex, bool):
        operands.refuse_overflow(op, "the number", value, np.asarray(value), dtype)
    return astype(arranging.lifted(value), dtype)


def where(condition: Any, x: object = None, y: object = None) -> Any:
    if x is None and y is None:
        return np.nonzero(condition)
    result = each_element("np.where", element.where, condition, x, y)
    _require_fit("np.where", [x, y], result.dtype)
    return result


def clip(
    a: object, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None
) -> Traced:
    limits = (a_min if min is None else min), (a_max if max is None else max)
    array = arranging.copy(arranging.lifted(a))
    array = astype(array, result_type(array, *(each for each in limits if each is not None)))
    for ufunc, limit in zip((np.maximum, np.minimum), limits):
        array = array if limit is None else _limited(ufunc, array, limit)
    return array


def result_type(*given: object) -> DType:
    """`np.result_type` for arrays, numbers and dtypes, traced or not."""

    def example(value: object) -> object:
        kind = kind_of(value)
        return kind() if isinstance(kind, type) else kind

    held = Traced, Dim, list, tuple
    return element.promoted("", [example(x) if isinstance(x, held) else x for x in given])


def _limited(ufunc: np.ufunc, a: Traced, limit: Any) -> Traced:
    """One side of `clip`. A Python int too far out to clip any integer need not fit `a.dtype`."""
    if a.dtype.kind in "iu" and (type(limit) is int or getattr(limit, "weak", None) is int):
        held, word = np.iinfo(a.dtype), np.iinfo(np.int64)
        if type(limit) is int:
            limit = max(limit, held.min) if ufunc is np.maximum else min(limit, held.max)
        elif a.dtype != np.int64:
            edge = held.min if ufunc is np.maximum else min(held.max, word.max)
            limit = as_python(call(ufunc, limit, edge))
    limited: Traced = ufunc(a, limit)
    return limited


def rounded(a: Traced, decimals: int = 0) -> Any:
    """As NumPy does it: scaled, rounded to even, and scaled back."""
    decimals = options.integer("np.round", "decimals", decimals)
    if a.dtype.kind in "iu":
        return arranging.copy(a) if decimals >= 0 else astype(rounded(a / 1, decimals), a.dtype)
    if not decimals and a.dtype.kind == "b":
        return np.rint(a)
    scale = float(f"1e{abs(decimals)}")
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


def real(val: Traced) -> Traced:
    return each_element("np.real", lambda each: each.real, val).as_view_of(val)


def imag(val: Traced) -> Traced:
    return each_element("np.imag", lambda each: each.imag, val).as_view_of(val)
