"""How dates and durations in different units are compared without rounding."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirops.dtypes import NOT_A_TIME, DType
from mlirops.errors import ArgumentTypeError
from mlirops.trace import element
from mlirops.trace.scalar_expr import ScalarExpr

_TICKS = np.dtype(np.int64)
_DAYS = np.dtype("datetime64[D]")

_MONTHS = {"Y": 12, "M": 1}
_ATTOSECONDS = {unit: 1000**n for n, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])}
_ATTOSECONDS |= {u: s * 10**18 for u, s in {"m": 60, "h": 3600, "D": 86400, "W": 604800}.items()}
_MAX_MONTHS = 1 << 58  # their days still fit in 64 bits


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


def to_days(dtype: DType) -> ScalarExpr:
    """From the ticks of a date in months or years to those of its first day."""
    ticks = element.argument(_TICKS)
    limit = _MAX_MONTHS // _length(dtype)
    # Years that begin in March have their leap day last.
    months: Any = np.clip(ticks, -limit, limit) * _length(dtype) + (1970 * 12 - 2)
    year, month = months // 12, months % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719468
    return ScalarExpr.between([ticks], [element.where(ticks == NOT_A_TIME, ticks, days)])
