"""log and its relatives. Each is n ln 2 + log(1 + f), with 1 + f within a factor of sqrt 2 of 1.

With s = f / (f + 2), log(1 + f) is 2 atanh(s), whose series has odd powers only.
"""

from __future__ import annotations

import functools
import math
from fractions import Fraction

from mlirops.emit import types
from mlirops.emit.functions.constants import LN2, LN10
from mlirops.emit.functions.floats import fma, format_of, from_raw, to_raw, unless_rare
from mlirops.emit.functions.pairs import Pair
from mlirops.emit.functions.polynomials import polynomial, shortened
from mlirops.emit.scalar import Scalar, select

_TAYLOR_TERMS = {32: 8, 64: 13}
_SHORTENED_TERMS = {32: 3, 64: 7}


def _taylor(bits: int) -> list[Fraction]:
    """Of 2 atanh(s) / s, in powers of s^2."""
    return [Fraction(2, 2 * k + 1) for k in range(_TAYLOR_TERMS[bits])]


@functools.cache
def _beyond_linear(bits: int) -> list[Fraction]:
    """The coefficients of (2 atanh(s) - 2 s) / s^3, in powers of s^2."""
    largest_s = (math.sqrt(2) - 1) / (math.sqrt(2) + 1)
    return shortened(_taylor(bits)[1:], _SHORTENED_TERMS[bits], 0, largest_s**2)


def _reduce_normal(x: Scalar) -> list[Scalar]:
    fraction_bits, raw = format_of(x).fraction_bits, to_raw(x)
    exponent = raw - to_raw(x.like(math.sqrt(0.5))) >> fraction_bits
    n = exponent.to(types.integer(32)).to(types.element_of(x.type))
    return [n, from_raw(raw - (exponent << fraction_bits)) - 1]


def _reduce(x: Scalar) -> list[Scalar]:
    """n and f. Where the logarithm is not finite, n is that logarithm and f is finite."""
    form = format_of(x)
    min_normal = x.like(2.0 ** (1 - form.bias))

    def reduce_any() -> list[Scalar]:
        subnormal = x < min_normal
        n, f = _reduce_normal(select(subnormal, x * 2.0**form.fraction_bits, x))
        n = select(subnormal, n - form.fraction_bits, n)
        special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
        return [select((x > 0) & (x < math.inf), n, special), f]

    above_min = (to_raw(x) - to_raw(min_normal)).as_unsigned()
    is_rare = above_min >= 2 * form.bias << form.fraction_bits  # not positive and normal
    reduced: list[Scalar] = unless_rare(is_rare, _reduce_normal(x), reduce_any)
    return reduced


def _shortfall(f: Scalar) -> tuple[Scalar, Scalar]:
    """Two factors of f - log(1 + f), which is small enough to hide their rounding errors."""
    s = f / (f + 2)
    return s, fma(-(s * s), polynomial(s * s, _beyond_linear(f.bits)), f)


def log(x: Scalar) -> Scalar:
    n, f = _reduce(x)
    s, factor = _shortfall(f)
    return fma(n, math.log(2), fma(-s, factor, f))


def log1p(x: Scalar) -> Scalar:
    rounded = x + 1
    n, f = _reduce(rounded)
    s, factor = _shortfall(f)
    correction = select(abs(n) < math.inf, (x - (rounded - 1)) / rounded, 0)
    return select(rounded.eq(1), x, fma(n, math.log(2), f + fma(-s, factor, correction)))


def log_as_pair(x: Scalar) -> Pair:
    """Of a positive, finite number."""
    return _as_pair(*_reduce(x))


def _as_pair(n: Scalar, f: Scalar) -> Pair:
    divisor = Pair.sum_of(f.like(2), f)
    quotient = f / divisor.high
    remainder = fma(-quotient, divisor.low, fma(-quotient, divisor.high, f))
    s = Pair(quotient, remainder / divisor.high)
    near_one = s * (s * s).series(_taylor(f.bits))
    return (Pair.of(n) * s.like(LN2)).plus_smaller(near_one)


def _log_in_base(x: Scalar, log_of_base: Fraction) -> Scalar:
    """Rounded only once, so a power of the base gives a whole number."""
    n, f = _reduce(x)
    natural = _as_pair(n, f)
    return select(abs(n) < math.inf, (natural * natural.like(1 / log_of_base)).rounded(), n)


def log2(x: Scalar) -> Scalar:
    return _log_in_base(x, LN2)


def log10(x: Scalar) -> Scalar:
    return _log_in_base(x, LN10)
