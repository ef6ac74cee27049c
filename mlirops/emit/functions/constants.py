"""Irrational numbers, as fractions that are far more precise than any float."""

from __future__ import annotations

import decimal
from fractions import Fraction

_PI_BITS = 1400  # reducing the largest double takes some 1200


def _arctan_of_inverse(n: int) -> Fraction:
    one = 1 << _PI_BITS
    terms = ((-1) ** k * (one // (2 * k + 1) // n ** (2 * k + 1)) for k in range(_PI_BITS // 4))
    return Fraction(sum(terms), one)


HALF_PI = 8 * _arctan_of_inverse(5) - 2 * _arctan_of_inverse(239)  # Machin's formula
LN2, LN10 = (Fraction(decimal.Context(prec=50).ln(n)) for n in (2, 10))
