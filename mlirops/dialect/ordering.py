"""Exact comparison of a key with a table of another type.

A key is turned, once, into the greatest value of the table's type that goes before it. Every
search then counts the elements that are `<=` that bound, whatever its side and its dtypes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from mlir import ir

from mlirops.dtypes import NOT_A_TIME
from mlirops.emit import types
from mlirops.emit.scalar import Scalar, boolean, call_math, select


class Bound(NamedTuple):
    """`value` means nothing where the key is before or after all that a table can hold."""

    value: Scalar
    before_all: Scalar
    after_all: Scalar


def _widened(element: ir.Type) -> ir.Type:
    return types.real(32) if types.is_float(element) and types.bits(element) == 16 else element


def _limits(bits: int, unsigned: bool) -> tuple[int, int]:
    return (0, (1 << bits) - 1) if unsigned else (-(1 << bits - 1), (1 << bits - 1) - 1)


def _next_down(x: Scalar) -> Scalar:
    """The float before `x`. Before -inf comes a NaN, which nothing is `<=`."""
    raw = x.bitcast(types.integer(x.bits))
    return select(x > 0, raw - 1, (raw | 1 << x.bits - 1) + 1).bitcast(types.element_of(x.type))


class Order(NamedTuple):
    """How a table is sorted. NaN goes last, and so does NaT in a table of times.

    `time_scales` holds the lengths of the table's and the keys' units.
    """

    element: ir.Type
    unsigned: bool
    time_scales: tuple[int, int] | None

    @property
    def compared_as(self) -> ir.Type:
        return _widened(self.element)

    def comparable(self, element: Scalar) -> Scalar:
        element = element.as_unsigned(self.unsigned).to(self.compared_as, self.unsigned)
        return element - 1 if self.time_scales else element  # NaT wraps round to the top

    def less(self, a: Scalar, b: Scalar) -> Scalar:
        a, b = self.comparable(a), self.comparable(b)
        return (a < b) | (b.is_nan() & ~a.is_nan()) if a.is_float else a < b

    def bound(self, key: Scalar, strict: bool) -> Bound:
        """For counting the elements less than `key`, or not greater if not `strict`."""
        key = key.to(_widened(key.type), key.unsigned)
        if self.time_scales:
            return self._time_bound(key, strict, *self.time_scales)
        if types.is_float(self.element):
            return self._float_bound(key, strict)
        if key.is_float:
            return self._integer_bound_of_float(key.to(types.real(64)), strict)
        return self._integer_bound(key, strict)

    def _float_bound(self, key: Scalar, strict: bool) -> Bound:
        no = boolean(False)
        if not key.is_float and key.bits < 64:
            key = key.to(types.real(32 if key.bits < 32 else 64))
        nearest = key.to(self.compared_as)
        if not key.is_float:
            beyond = nearest >= float(_limits(64, key.unsigned)[1] + 1)
            back = select(beyond, 0, nearest).to(key.type, key.unsigned)
            too_high = beyond | (back >= key if strict else back > key)
            return Bound(select(too_high, _next_down(nearest), nearest), no, no)
        if key.bits > nearest.bits:
            back = nearest.to(key.type)
            value = select(back >= key if strict else back > key, _next_down(nearest), nearest)
        else:
            value = _next_down(nearest) if strict else nearest
        if strict:
            return Bound(select(key.is_nan(), math.inf, value), no, no)
        return Bound(value, no, key.is_nan())

    def _integer_bound_of_float(self, key: Scalar, strict: bool) -> Bound:
        lowest, highest = _limits(types.bits(self.element), self.unsigned)
        before_all = key <= float(lowest) if strict else key < float(lowest)
        after_all = ~(key < float(highest + 1))
        whole = select(before_all | after_all, 0, call_math("ceil" if strict else "floor", key))
        value = whole.to(types.integer(64), unsigned=highest >= 1 << 63) - int(strict)
        return Bound(value.to(self.element, self.unsigned), before_all, after_all)

    def _integer_bound(self, key: Scalar, strict: bool) -> Bound:
        bits = types.bits(self.element)
        lowest, highest = _limits(bits, self.unsigned)
        if key.unsigned == self.unsigned:
            key = key.to(types.integer(max(bits, key.bits)), key.unsigned)
        else:
            both = max(bits << self.unsigned, key.bits << key.unsigned)
            key = key.to(types.integer(both))
        value = (key - int(strict)).min(highest).to(self.element, self.unsigned)
        return Bound(value, key <= lowest if strict else key < lowest, boolean(False))

    def _time_bound(self, key: Scalar, strict: bool, table_scale: int, key_scale: int) -> Bound:
        missing, latest = key.eq(NOT_A_TIME), -NOT_A_TIME - 1
        ticks = key.to(types.integer(128)) * key_scale if key_scale > 1 else key
        ticks = select(missing, latest, (ticks - int(strict)).floor_div(table_scale).min(latest))
        value = ticks.to(self.element) - 1
        return Bound(value, ticks <= NOT_A_TIME, boolean(False) if strict else missing)
