"""exp and its relatives. Each is 2^n e^r, with |r| at most half of ln 2."""

from __future__ import annotations

import math
from fractions import Fraction

from mlirops.emit.functions.constants import LN2
from mlirops.emit.functions.floats import (
    clamp,
    fma,
    format_of,
    from_raw,
    nearest_whole,
    polynomial,
    with_sign_of,
)
from mlirops.emit.functions.pairs import Pair
from mlirops.emit.scalar import Scalar, select

_TERMS = {32: 8, 64: 14}


def _taylor(terms: int) -> list[Fraction]:
    return [Fraction(1, math.factorial(k)) for k in range(terms)]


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
    """In two steps, to reach subnormals and infinity."""
    half = exponent >> 1
    return x * _two_to(half) * _two_to(exponent - half)


def _exp_near_zero(r: Scalar) -> Scalar:
    return polynomial(r, _taylor(_TERMS[r.bits]))


def exp(x: Scalar) -> Scalar:
    exponent, r, rest = _reduce(_within_limits(x))
    return _scale(_exp_near_zero(r + rest), exponent)


def exp2(x: Scalar) -> Scalar:
    x = clamp(x, -_exponent_limit(x), _exponent_limit(x))
    n, exponent = nearest_whole(x, 1)
    return _scale(_exp_near_zero((x - n) * math.log(2)), exponent)


def exp_of_pair(x: Pair) -> Scalar:
    """So close before it is rounded that a result which a float can hold comes out exactly."""
    high = _within_limits(x.high)
    exponent, r, rest = _reduce(high)
    reduced = Pair.sum_of(r, rest + select(high.eq(x.high), x.low, 0))
    return _scale(reduced.series(_taylor(_TERMS[r.bits] + 2)).rounded(), exponent)


def expm1(x: Scalar) -> Scalar:
    """2^n (e^r - 1) + (2^n - 1), halved on the way since 2^n alone may overflow."""
    form = format_of(x)
    lowest, highest = -form.fraction_bits - 4, form.bias + 1.25
    exponent, r, rest = _reduce(clamp(x, lowest * math.log(2), highest * math.log(2)))
    whole = r + rest
    higher_terms = fma(whole * whole, polynomial(whole, _taylor(_TERMS[x.bits] + 1)[2:]), rest)
    half_power = _two_to(exponent - 1)
    half = fma(half_power, higher_terms, fma(half_power, r, half_power - 0.5))
    return select(abs(x) < 2.0 ** (-form.fraction_bits - 2), x, half + half)


def _half_exp(x: Scalar) -> Scalar:
    """Finite for a little longer than exp."""
    exponent, r, rest = _reduce(_within_limits(x))
    return _scale(_exp_near_zero(r + rest), exponent - 1)


def cosh(x: Scalar) -> Scalar:
    half = _half_exp(abs(x))
    return half + x.like(0.25) / half


def sinh(x: Scalar) -> Scalar:
    size = abs(x)
    half, grown = _half_exp(size), expm1(size)
    near_zero = (grown + grown / (grown + 1)) * 0.5
    return with_sign_of(x, select(size < 2, near_zero, half - x.like(0.25) / half))


def tanh(x: Scalar) -> Scalar:
    size, flat = abs(x), format_of(x).fraction_bits / 2  # from there on, it rounds to 1
    grown = expm1(select(size > flat, flat, size) * 2)
    return with_sign_of(x, grown / (grown + 2))
