"""log and its relatives. Each is n ln 2 + log(1 + f), with 1 + f within a factor of sqrt 2 of 1.

With s = f / (f + 2), log(1 + f) is 2 atanh(s), whose series has odd powers only.
"""

from __future__ import annotations

import math
from fractions import Fraction

from mlirops.emit import types
from mlirops.emit.functions.constants import LN2, LN10
from mlirops.emit.functions.floats import fma, format_of, from_raw, polynomial, to_raw
from mlirops.emit.functions.pairs import Pair
from mlirops.emit.scalar import Operand, Scalar, select

_TERMS = {32: 5, 64: 10}


def _taylor(terms: int) -> list[Fraction]:
    """Of 2 atanh(s) / s, in powers of s squared."""
    return [Fraction(2, 2 * k + 1) for k in range(terms)]


def _reduce(x: Scalar) -> tuple[Scalar, Scalar]:
    """n and f."""
    form, real = format_of(x), types.element_of(x.type)
    subnormal = x < 2.0 ** (1 - form.bias)
    raw = to_raw(select(subnormal, x * 2.0**form.fraction_bits, x))
    exponent = raw - to_raw(x.like(math.sqrt(0.5))) >> form.fraction_bits
    n = exponent.to(types.integer(32)).to(real)
    f = from_raw(raw - (exponent << form.fraction_bits)) - 1
    return select(subnormal, n - form.fraction_bits, n), f


def _with_special_values(x: Scalar, result: Scalar) -> Scalar:
    special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), result, special)


def log(x: Scalar, correction: Operand = -0.0) -> Scalar:
    n, f = _reduce(x)
    ln2_high, ln2_low = format_of(x).split(LN2, 2)
    # Arranged so that the largest terms are added last.
    s, half_square = f / (f + 2), f * f * 0.5
    series = fma(s * s, polynomial(s * s, _taylor(_TERMS[x.bits])[1:]), half_square)
    small = fma(s, series, fma(n, ln2_low, correction) - half_square)
    return _with_special_values(x, fma(n, ln2_high, f + small))


def log1p(x: Scalar) -> Scalar:
    rounded = x + 1
    return select(rounded.eq(1), x, log(rounded, correction=(x - (rounded - 1)) / rounded))


def log_as_pair(x: Scalar) -> Pair:
    """Of a positive, finite number."""
    n, f = _reduce(x)
    divisor = Pair.sum_of(x.like(2), f)
    quotient = f / divisor.high
    remainder = fma(-quotient, divisor.low, fma(-quotient, divisor.high, f))
    s = Pair(quotient, remainder / divisor.high)
    near_one = s * (s * s).series(_taylor(_TERMS[x.bits] + 3))
    return (Pair.of(n) * s.like(LN2)).plus_smaller(near_one)


def _log_in_base(x: Scalar, log_of_base: Fraction) -> Scalar:
    """Rounded only once, so a power of the base gives a whole number."""
    natural = log_as_pair(x)
    return _with_special_values(x, (natural * natural.like(1 / log_of_base)).rounded())


def log2(x: Scalar) -> Scalar:
    return _log_in_base(x, LN2)


def log10(x: Scalar) -> Scalar:
    return _log_in_base(x, LN10)
