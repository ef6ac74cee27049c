"""Choosing polynomials, and evaluating them. Coefficients start with the constant one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from fractions import Fraction

from mlirops.emit.functions.floats import fma
from mlirops.emit.scalar import Scalar


def polynomial(x: Scalar, coefficients: Sequence[float | Fraction]) -> Scalar:
    *lower, highest = map(float, coefficients)
    return functools.reduce(lambda sum_, c: fma(sum_, x, c), reversed(lower), x.like(highest))


def shortened(series: Sequence[Fraction], terms: int, low: float, high: float) -> list[Fraction]:
    """Nearly the best polynomial of so many terms for `series` between `low` and `high`.

    Each term too many is cancelled with a Chebyshev polynomial, which changes the values least.
    """
    middle, radius, zero = Fraction(high + low) / 2, Fraction(high - low) / 2, Fraction(0)
    chebyshev = [[Fraction(1)], [-middle, Fraction(1)]]  # scaled to a leading coefficient of 1
    while len(chebyshev) < len(series):
        *_, older, last = chebyshev
        weight = radius**2 / (2 if len(older) == 1 else 4)
        columns = zip([zero, *last], [*last, zero], [*older, zero, zero])
        chebyshev.append([raised - middle * a - weight * b for raised, a, b in columns])
    while len(series) > terms:
        *lower, highest = series
        series = [a - highest * b for a, b in zip(lower, chebyshev[len(lower)])]
    return list(series)
