"""Numbers of about twice a float's precision, each the sum of two floats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from mlirops.emit.functions.floats import fma, format_of
from mlirops.emit.functions.polynomials import polynomial
from mlirops.emit.scalar import Scalar


@dataclass(frozen=True)
class Pair:
    """`low` is no more than a few units in the last place of `high`."""

    high: Scalar
    low: Scalar

    @staticmethod
    def of(x: Scalar) -> Pair:
        return Pair(x, x.like(0))

    @staticmethod
    def sum_of(larger: Scalar, smaller: Scalar) -> Pair:
        """Exact, if `larger` is 0 or has no lower an exponent than `smaller`."""
        high = larger + smaller
        return Pair(high, smaller - (high - larger))

    def like(self, number: Fraction) -> Pair:
        return Pair(*map(self.high.like, format_of(self.high).split(number, 2)))

    def plus_smaller(self, other: Pair) -> Pair:
        leading = Pair.sum_of(self.high, other.high)
        return Pair(leading.high, leading.low + (self.low + other.low))

    def __mul__(self, other: Pair) -> Pair:
        high = self.high * other.high
        lost = fma(self.high, other.high, -high)
        return Pair(high, fma(self.high, other.low, fma(self.low, other.high, lost)))

    def rounded(self) -> Scalar:
        return self.high + self.low

    def series(self, coefficients: Sequence[Fraction], precise_terms: int = 3) -> Pair:
        """A polynomial whose terms shrink, so that plain floats do for all but the first."""
        sum_ = Pair.of(polynomial(self.high, coefficients[precise_terms:]))
        for coefficient in reversed(coefficients[:precise_terms]):
            sum_ = self.like(coefficient).plus_smaller(sum_ * self)
        return sum_
