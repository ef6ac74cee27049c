"""The inverse trigonometric functions, each as the angle of a point."""

from __future__ import annotations

import functools
import math
from fractions import Fraction

from mlirops.emit.functions.floats import fma, with_sign_of
from mlirops.emit.functions.polynomials import polynomial, shortened
from mlirops.emit.scalar import Scalar, call_math, select

_REACH = math.tan(math.pi / 8)
_TAYLOR_TERMS = 24
_SHORTENED_TERMS = {32: 5, 64: 12}


@functools.cache
def _beyond_linear(bits: int) -> list[Fraction]:
    """The coefficients of (atan(t) - t) / t^3, in powers of t^2."""
    taylor = [Fraction((-1) ** k, 2 * k + 1) for k in range(1, _TAYLOR_TERMS)]
    return shortened(taylor, _SHORTENED_TERMS[bits], 0, _REACH**2)


def _atan_up_to_one(slope: Scalar) -> Scalar:
    """A steep line is first turned back by an eighth of a circle."""
    is_steep = slope > _REACH
    t = select(is_steep, (slope - 1) / (slope + 1), slope)
    angle = fma(t * t * t, polynomial(t * t, _beyond_linear(t.bits)), t)
    return select(is_steep, angle + math.pi / 4, angle)


def atan2(y: Scalar, x: Scalar) -> Scalar:
    rise, run = abs(y), abs(x)
    slope = select(rise > run, run, rise) / select(rise > run, rise, run)
    slope = select(rise.eq(run), select(run.eq(0), run, 1), slope)  # also for 0 / 0 and inf / inf
    angle = _atan_up_to_one(slope)
    angle = select(rise > run, x.like(math.pi / 2) - angle, angle)
    angle = select(with_sign_of(x, x.like(1)) < 0, x.like(math.pi) - angle, angle)
    return with_sign_of(y, angle)


def atan(x: Scalar) -> Scalar:
    return atan2(x, x.like(1))


def _other_leg(x: Scalar) -> Scalar:
    return call_math("sqrt", fma(-x, x, x.like(1)))


def asin(x: Scalar) -> Scalar:
    return atan2(x, _other_leg(x))


def acos(x: Scalar) -> Scalar:
    return atan2(_other_leg(x), x)
