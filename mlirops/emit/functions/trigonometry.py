"""sin, cos and tan, from the sine and the cosine of what is left after whole quarter turns."""

from __future__ import annotations

import math

from mlirops.emit.functions import angles
from mlirops.emit.functions.floats import fma, from_raw, to_raw
from mlirops.emit.functions.polynomials import polynomial
from mlirops.emit.scalar import Scalar, select

_HIGHEST_POWER = {32: 10, 64: 17}


def _reduced(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """The quarter turns in |x|, and the sine and the cosine of the rest."""
    turns, rest = angles.reduce(abs(x))
    taylor = [(-1) ** (k // 2) / math.factorial(k) for k in range(_HIGHEST_POWER[x.bits] + 1)]
    square = rest * rest
    sine = fma(rest * square, polynomial(square, taylor[3::2]), rest)
    return turns, sine, polynomial(square, taylor[::2])


def _negated_if(top_bit: Scalar, x: Scalar) -> Scalar:
    return from_raw(to_raw(x) ^ top_bit & 1 << x.bits - 1)


def sin(x: Scalar) -> Scalar:
    turns, sine, cosine = _reduced(x)
    return _negated_if(turns << x.bits - 2 ^ to_raw(x), select((turns & 1).eq(0), sine, cosine))


def cos(x: Scalar) -> Scalar:
    turns, sine, cosine = _reduced(x)
    return _negated_if(turns + 1 << x.bits - 2, select((turns & 1).eq(0), cosine, sine))


def tan(x: Scalar) -> Scalar:
    turns, sine, cosine = _reduced(x)
    even = (turns & 1).eq(0)
    return _negated_if(to_raw(x), select(even, sine, -cosine) / select(even, cosine, sine))
