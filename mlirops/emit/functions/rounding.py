"""C's round and fmod, both exact."""

from __future__ import annotations

import math

from mlirops.emit import control
from mlirops.emit.functions.floats import any_lane, fma, format_of, with_sign_of
from mlirops.emit.scalar import Scalar, call_math, select


def round_half_away(x: Scalar) -> Scalar:
    size = abs(x)
    whole = call_math("trunc", size)
    return with_sign_of(x, select(size - whole >= 0.5, whole + 1, whole))


def fmod(x: Scalar, y: Scalar) -> Scalar:
    """Long division, with a float's worth of the quotient in each step.

    However a step's quotient is rounded, what it leaves fits in a float, so fma gives it exactly.
    """
    divisor = abs(y)

    def is_unfinished(rest: Scalar) -> Scalar:
        return abs(rest) >= divisor

    def step(rest: Scalar) -> list[Scalar]:
        multiple = divisor
        for _ in range(2):  # enough to keep any quotient finite
            larger = multiple * 2.0 ** format_of(x).bias
            multiple = select(abs(rest) > larger, larger, multiple)
        quotient = call_math("trunc", rest / multiple)
        return [select(is_unfinished(rest), fma(-quotient, multiple, rest), rest)]

    dividend = select((abs(x) < math.inf) & (divisor > 0), abs(x), math.nan)
    [rest] = control.repeat([dividend], lambda rest: any_lane(is_unfinished(rest)), step)
    return with_sign_of(x, select(rest < 0, rest + divisor, rest))
