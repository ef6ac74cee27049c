"""exp and log as arithmetic, since upstream calls libm once for each lane.

Vectors and scalar remainders get the same code, so they give the same bits.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from mlirops.emit import rewrite, types
from mlirops.emit.scalar import Scalar, call_math, select


class _Format(NamedTuple):
    fraction_bits: int
    bias: int
    exp_terms: int
    log_terms: int


_FORMATS = {32: _Format(23, 127, 8, 4), 64: _Format(52, 1023, 14, 10)}
# ln 2 in two parts. The first has few enough bits to be multiplied by any exponent exactly.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469058e-4


def _fma(a: Scalar, b: Scalar | float, c: Scalar | float) -> Scalar:
    return call_math("fma", a, *(x if isinstance(x, Scalar) else a.like(x) for x in (b, c)))


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    *lower, highest = coefficients
    return functools.reduce(lambda sum_, c: _fma(sum_, x, c), reversed(lower), x.like(highest))


def _exp(x: Scalar) -> Scalar:
    """2^n e^r, with |r| at most half of ln 2."""
    form, real, integer = _FORMATS[x.bits], types.element_of(x.type), types.integer(x.bits)
    limit = (form.bias + form.fraction_bits + 2) * math.log(2)
    x = select(x < -limit, -limit, select(x > limit, limit, x))
    # Adding this rounds to a whole number, and leaves that number in the low bits.
    rounder = x.like(1.5 * 2**form.fraction_bits)
    shifted = _fma(x, 1 / math.log(2), rounder)
    n = shifted - rounder
    r = _fma(n, -_LN2_LOW, _fma(n, -_LN2_HIGH, x))
    power = _polynomial(r, [1 / math.factorial(k) for k in range(form.exp_terms)])
    exponent = shifted.bitcast(integer) - rounder.bitcast(integer)
    half = exponent >> 1
    for part in (half, exponent - half):  # in two steps, to reach subnormals and infinity
        power = power * (part + form.bias << form.fraction_bits).bitcast(real)
    return power


def _log(x: Scalar, correction: Scalar | float = 0.0) -> Scalar:
    """n ln 2 + log(1 + f), with 1 + f within a factor of sqrt 2 of 1."""
    form, real, integer = _FORMATS[x.bits], types.element_of(x.type), types.integer(x.bits)
    subnormal = x < 2.0 ** (1 - form.bias)
    raw = select(subnormal, x * 2.0**form.fraction_bits, x).bitcast(integer)
    exponent = raw - x.like(math.sqrt(0.5)).bitcast(integer) >> form.fraction_bits
    f = (raw - (exponent << form.fraction_bits)).bitcast(real) - 1
    n = exponent.to(types.integer(32)).to(real) - select(subnormal, form.fraction_bits, x.like(0))
    # log(1 + f) = 2 atanh(s), arranged so that the largest terms are added last.
    s, half_square = f / (f + 2), f * f * 0.5
    series = s * s * _polynomial(s * s, [2 / (2 * k + 3) for k in range(form.log_terms)])
    small = _fma(s, half_square + series, _fma(n, _LN2_LOW, correction)) - half_square
    special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), _fma(n, _LN2_HIGH, f + small), special)


def _log1p(x: Scalar) -> Scalar:
    rounded = x + 1
    return select(rounded.eq(1), x, _log(rounded, correction=(x - (rounded - 1)) / rounded))


def _expm1(x: Scalar) -> Scalar:
    """Near 0, dividing by the log of the rounded power cancels its rounding error."""
    power = _exp(x)
    near_zero = select(power.eq(1), x, (power - 1) * (x / _log(power)))
    return select(abs(x) < 1, near_zero, power - 1)


_EXPANSIONS: dict[str, Callable[[Scalar], Scalar]] = {
    "math.exp": _exp,
    "math.expm1": _expm1,
    "math.log": _log,
    "math.log1p": _log1p,
}


def expand_math(module: ir.Module) -> None:
    """Expands exp, expm1, log and log1p into arithmetic, on scalars or vectors."""
    for op in rewrite.find(module, *_EXPANSIONS):
        x = Scalar(op.operands[0])
        if x.bits in (16, 32, 64):
            with rewrite.before(op):
                result = _EXPANSIONS[op.name](x.to(types.real(max(x.bits, 32))))
                rewrite.replace(op, [result.to(types.element_of(x.type))])
