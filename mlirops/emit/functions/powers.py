"""x^y as exp(y log x), with the special cases of C's pow."""

from __future__ import annotations

import math

from mlirops.emit import types
from mlirops.emit.functions.exponentials import exp, exp_of_pair
from mlirops.emit.functions.floats import clamp, to_raw
from mlirops.emit.functions.logarithms import log, log_as_pair
from mlirops.emit.functions.pairs import Pair
from mlirops.emit.scalar import Scalar, call_math, select

# With such an exponent every base but 1 gives 0 or infinity, yet y log x is finite.
_SATURATING = 2.0**70


def _unsigned_power(x: Scalar, y: Scalar) -> Scalar:
    """|x|^y for an f64 `y`. exp magnifies the error of y log x, so that needs more bits than x."""
    base, y = abs(x), clamp(y, -_SATURATING, _SATURATING)
    if x.bits == 32:
        power = exp(y * log(base.to(types.real(64)))).to(types.real(32))
    else:
        power = exp_of_pair(Pair.of(y) * log_as_pair(base))
        at_the_ends = select(base.eq(0) ^ (y < 0), x.like(0), math.inf)
        power = select(base.eq(0) | base.eq(math.inf), at_the_ends, power)
        power = select(x.is_nan() | y.is_nan(), math.nan, power)
    return select(y.eq(0), 1, power)


def _signed(power: Scalar, x: Scalar, is_odd: Scalar) -> Scalar:
    return select(is_odd & (to_raw(x) < 0), -power, power)


def _is_whole(x: Scalar) -> Scalar:
    return call_math("trunc", x).eq(x)


def power(x: Scalar, y: Scalar) -> Scalar:
    is_whole = _is_whole(y)
    result = _signed(_unsigned_power(x, y.to(types.real(64))), x, is_whole & ~_is_whole(y * 0.5))
    is_complex = (x < 0) & (x > -math.inf) & ~is_whole
    return select(x.eq(1), 1, select(is_complex, math.nan, result))


def integer_power(x: Scalar, n: Scalar) -> Scalar:
    return _signed(_unsigned_power(x, n.to(types.real(64))), x, (n & 1).ne(0))


def rsqrt(x: Scalar) -> Scalar:
    return x.like(1) / call_math("sqrt", x)
