"""Elements that are dates and durations: their units, conversions and ufuncs, on int64 ticks."""

from __future__ import annotations

import functools
import math

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import NOT_A_TIME, DType
from mlirops.errors import ArgumentTypeError
from mlirops.trace import element
from mlirops.trace.element import Element, where
from mlirops.trace.scalar_expr import ScalarExpr

_TICKS = np.dtype(np.int64)
_DAYS = np.dtype("datetime64[D]")

_MONTHS = {"Y": 12, "M": 1}
_ATTOSECONDS = {unit: 1000**n for n, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])}
_ATTOSECONDS |= {u: s * 10**18 for u, s in {"m": 60, "h": 3600, "D": 86400, "W": 604800}.items()}
_MAX_MONTHS = 1 << 58  # their days still fit in 64 bits
_EPOCH = 719468  # the days from March of the year 0 to 1970

# The answers for NaT and for any other value.
_TESTS = {
    "isnat": (True, False),
    "isnan": (True, False),
    "isfinite": (False, True),
    "isinf": (False, False),
}
_UFUNCS = {
    *_TESTS,
    *(each.__name__ for each in element.COMPARISONS),
    *"add subtract multiply divide floor_divide remainder negative positive absolute".split(),
    *"sign maximum minimum fmax fmin".split(),
}


def _unit(dtype: DType) -> str:
    return np.datetime_data(dtype)[0]


def _length(dtype: DType) -> int:
    unit, count = np.datetime_data(dtype)
    return (_MONTHS | _ATTOSECONDS)[unit] * count


def comparable(a: DType, b: DType) -> tuple[DType, DType]:
    """Months differ in length, so beside a fixed unit they become days."""
    if a.kind != b.kind:
        raise ArgumentTypeError(f"{a} cannot be compared with {b}")
    units = {_unit(a), _unit(b)}
    if units.isdisjoint(_MONTHS) or units.isdisjoint(_ATTOSECONDS):
        return a, b
    if a.kind == "m":
        raise ArgumentTypeError(f"{a} cannot be compared with {b}: a month has no fixed length")
    return (_DAYS, b) if _unit(a) in _MONTHS else (a, _DAYS)


def scales(a: DType, b: DType) -> list[int]:
    """The lengths of two `comparable` units, in lowest terms."""
    if "generic" in (_unit(a), _unit(b)):
        return [1, 1]
    lengths = [_length(dtype) // math.gcd(_length(a), _length(b)) for dtype in (a, b)]
    if max(lengths) >= 1 << 63:
        raise ArgumentTypeError(f"{a} cannot be compared with {b}: the units are too far apart")
    return lengths


def _first_day(months: Element) -> Element:
    """Both count from 1970. Years that begin in March have their leap day last."""
    since_march = months + (1970 * 12 - 2)
    year, month = since_march // 12, since_march % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - _EPOCH


def _month_of(days: Element) -> Element:
    """The inverse of `_first_day`. The calendar repeats after 400 years, or 146097 days."""
    era, day = (days + _EPOCH) // 146097, (days + _EPOCH) % 146097
    year = (day - day // 1460 + day // 36524 - day // 146096) // 365
    month = (5 * (day - 365 * year - year // 4 + year // 100) + 2) // 153
    return (400 * era + year) * 12 + month - (1970 * 12 - 2)


def to_days(dtype: DType) -> ScalarExpr:
    """From the ticks of a date in months or years to those of its first day."""
    ticks, limit = element.argument(_TICKS), _MAX_MONTHS // _length(dtype)
    clipped = element.convert(np.clip(ticks, -limit, limit), _TICKS)
    days = _first_day(clipped * _length(dtype))
    return ScalarExpr.between([ticks], [where(ticks == NOT_A_TIME, ticks, days)])


def _rescaled(ticks: Element, source: DType, target: DType) -> Element:
    """Rounds down to a coarser unit, and wraps if a finer one overflows, as NumPy does."""
    if comparable(source, target) == (source, target):
        up, down = scales(source, target)
        return ticks * up // down if down > 1 else ticks * up
    if _unit(source) in _MONTHS:
        return _rescaled(_first_day(ticks * _length(source)), _DAYS, target)
    return _month_of(_rescaled(ticks, source, _DAYS)) // _length(target)


def _ticks(x: Element) -> Element:
    return Element("bitcast", _TICKS, x) if dtypes.is_time(x.dtype) else x


def convert(value: object, dtype: DType) -> Element:
    """`astype`, where either side may be a date or a duration."""
    if not (isinstance(value, Element) and dtypes.is_time(value.dtype)):
        if not dtypes.is_time(dtype):
            return element.convert(value, dtype)
        ticks = element.convert(value, _TICKS)  # NaN gives the least int64, which is NaT
    elif value.dtype == dtype:
        return value
    elif not dtypes.is_time(dtype):
        return _ticks(value).astype(dtype)
    elif _unit(dtype) == "generic" and dtype.kind == value.dtype.kind:
        return value
    elif dtype.kind != value.dtype.kind:
        raise ArgumentTypeError(
            f"{value.dtype} cannot be converted to {dtype}; add or subtract np.datetime64(0, 's')"
        )
    else:
        ticks = _ticks(value)
        ticks = where(ticks == NOT_A_TIME, ticks, _rescaled(ticks, value.dtype, dtype))
    return Element("bitcast", dtype, ticks)


def _scaled(ufunc: np.ufunc, a: Element, b: Element) -> Element:
    """A duration times or over a number. It rounds towards 0, and is NaT where it is undefined."""
    if dtypes.is_float(a.dtype) or dtypes.is_float(b.dtype):
        return (a * b if ufunc is np.multiply else a / b).astype(_TICKS)
    return (
        a * b
        if ufunc is np.multiply
        else where(b == 0, NOT_A_TIME, Element("div", _TICKS, a, where(b == 0, 1, b)))
    )


def _call(ufunc: np.ufunc, *given: object) -> Element:
    """NumPy picks the loop, and so the common unit. A NaT then acts as a NaN does."""
    kinds = [element.kind_of(np.bool(x) if type(x) is bool else x) for x in given]
    try:
        *loop, result = ufunc.resolve_dtypes((*kinds, None))
    except TypeError:
        loop = []
    name = ufunc.__name__
    if name not in _UFUNCS or not any(map(dtypes.is_time, loop)):
        shown = " and ".join(np.dtype(kind).name for kind in kinds)
        raise ArgumentTypeError(
            f"it is not supported for {shown}; x.astype(np.int64) gives numbers"
        )
    operands = [convert(*pair) for pair in zip(given, loop)]
    values = list(map(_ticks, operands))
    nats = [n == NOT_A_TIME for n, x in zip(values, operands) if dtypes.is_time(x.dtype)]
    has_nat = functools.reduce(np.logical_or, nats)
    if name in _TESTS:
        return where(has_nat, *_TESTS[name])
    if name == "sign":  # NumPy takes NaT for a negative number here
        ticks = ufunc(*values)
    elif name in ("fmax", "fmin"):
        ticks = where(nats[0], values[1], where(nats[1], values[0], ufunc(*values)))
    elif not dtypes.is_time(result):  # a comparison, or a ratio of durations
        undefined = {"b": ufunc is np.not_equal, "i": 0, "f": math.nan}[result.kind]
        return where(has_nat, undefined, ufunc(*values))
    elif name in ("multiply", "divide", "floor_divide"):
        ticks = where(has_nat, NOT_A_TIME, _scaled(ufunc, *values))
    else:
        is_undefined = has_nat | (values[1] == 0) if ufunc is np.remainder else has_nat
        ticks = where(is_undefined, NOT_A_TIME, ufunc(*values))
    return Element("bitcast", result, ticks)


def _where(condition: object, then: object, otherwise: object) -> Element:
    kinds = [x.dtype if isinstance(x, Element) else x for x in (then, otherwise)]
    dtype, truth = element.promoted("", kinds), convert(condition, element.BOOL)
    return Element("select", dtype, truth, convert(then, dtype), convert(otherwise, dtype))


def rule_for(function: element.Rule) -> element.Rule:
    """The form of a ufunc or of `where` that takes dates and durations."""
    if isinstance(function, np.ufunc):
        return functools.partial(_call, function)
    return _where if function is where else function
