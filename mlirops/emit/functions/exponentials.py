"""exp and its relatives. Each is 2^n e^r, with |r| at most half of ln 2."""

from __future__ import annotations

import functools
import math
from fractions import Fraction

from mlirops.emit.functions.constants import LN2
from mlirops.emit.functions.floats import (
    clamp,
    fma,
    format_of,
    from_raw,
    nearest_whole,
    with_sign_of,
)
from mlirops.emit.functions.pairs import Pair
from mlirops.emit.functions.polynomials import polynomial, shortened
from mlirops.emit.scalar import Scalar, select

_TAYLOR_TERMS = {32: 10, 64: 16}
_SHORTENED_TERMS = {32: 5, 64: 10}


def _taylor(bits: int) -> list[Fraction]:
    return [Fraction(1, math.factorial(k)) for k in range(_TAYLOR_TERMS[bits])]


@functools.cache
def _beyond_linear(bits: int, more_terms: int = 0) -> list[Fraction]:
    """The coefficients of (e^r - 1 - r) / r^2."""
    reach = math.log(2) / 2
    return shortened(_taylor(bits)[2:], _SHORTENED_TERMS[bits] + more_terms, -reach, reach)


def _exponent_limit(x: Scalar) -> int:
    """Beyond this, a power of two rounds to 0 or to infinity."""
    form = format_of(x)
    return form.bias + form.fraction_bits + 2


def _within_limits(x: Scalar) -> Scalar:
    limit = _exponent_limit(x) * math.log(2)
    return clamp(x, -limit, limit)


def _reduce(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """n, and r as an exact term and a small one."""
    n, exponent = nearest_whole(x, 1 / math.log(2))
    high, low = format_of(x).split(LN2, 2)
    return exponent, fma(n, -high, x), n * -low


def _two_to(exponent: Scalar) -> Scalar:
    form = format_of(exponent)
    return from_raw(exponent + form.bias << form.fraction_bits)


def _scale(x: Scalar, exponent: Scalar) -> Scalar:
    """x * 2^exponent, in two steps so as to reach subnormals and infinity."""
    half = exponent >> 1
    return x * _two_to(half) * _two_to(exponent - half)


def _exp_near_zero(r: Scalar) -> Scalar:
    return polynomial(r, [1, 1, *_beyond_linear(r.bits)])


def exp(x: Scalar, halved: bool = False) -> Scalar:
    """e^x, or e^x / 2 if `halved`, which is finite for slightly larger x."""
    r = _within_limits(x)
    n, exponent = nearest_whole(r, 1 / math.log(2))
    for part in format_of(x).split(LN2, 2):
        r = fma(n, -part, r)
    return _scale(_exp_near_zero(r), exponent - 1 if halved else exponent)


def exp2(x: Scalar) -> Scalar:
    x = clamp(x, -_exponent_limit(x), _exponent_limit(x))
    n, exponent = nearest_whole(x, 1)
    return _scale(_exp_near_zero((x - n) * math.log(2)), exponent)


def exp_of_pair(x: Pair) -> Scalar:
    """So close before it is rounded that a result which a float can hold comes out exactly."""
    high = _within_limits(x.high)
    exponent, r, rest = _reduce(high)
    reduced = Pair.sum_of(r, rest + select(high.eq(x.high), x.low, 0))
    return _scale(reduced.series(_taylor(r.bits)).rounded(), exponent)


def expm1(x: Scalar) -> Scalar:
    """2^n (e^r - 1) + (2^n - 1), halved on the way since 2^n alone may overflow."""
    form = format_of(x)
    lowest, highest = -form.fraction_bits - 4, form.bias + 1.25
    exponent, r, rest = _reduce(clamp(x, lowest * math.log(2), highest * math.log(2)))
    whole, series = r + rest, _beyond_linear(x.bits, more_terms=1)
    higher_terms = fma(whole * whole, polynomial(whole, series), rest)
    half_power = _two_to(exponent - 1)
    half = fma(half_power, higher_terms, fma(half_power, r, half_power - 0.5))
    return select(abs(x) < 2.0 ** (-form.fraction_bits - 2), x, half + half)


def cosh(x: Scalar) -> Scalar:
    half = exp(abs(x), halved=True)
    return half + x.like(0.25) / half


def sinh(x: Scalar) -> Scalar:
    size = abs(x)
    half, grown = exp(size, halved=True), expm1(size)
    near_zero = (grown + grown / (grown + 1)) * 0.5
    return with_sign_of(x, select(size < 2, near_zero, half - x.like(0.25) / half))


def tanh(x: Scalar) -> Scalar:
    size, flat = abs(x), format_of(x).fraction_bits / 2  # from there on, it rounds to 1
    grown = expm1(select(size > flat, flat, size) * 2)
    return with_sign_of(x, grown / (grown + 2))
