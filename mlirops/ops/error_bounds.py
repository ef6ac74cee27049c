"""Evaluates an expression with NumPy, with a running bound on the rounding error of each value.

Floats of every width are computed in float64, so that a difference which float32 would round away
in one step, and would pile up over many, still stands out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import Array, DType
from mlirops.trace.scalar_expr import ScalarExpr, Step

_EPS, _TINY = 2.0**-52, 2.0**-1022


class Bounded(NamedTuple):
    """`error` is 0 where `value` is exact, and inf where nothing is known of it."""

    value: Array
    error: Array
    has_wrapped: Array | bool = False  # of a sum of integers

    @classmethod
    def exactly(cls, value: Array) -> Bounded:
        return cls(value, np.zeros(value.shape))


def held_as(dtype: DType) -> DType:
    return np.dtype(np.float64) if dtypes.is_float(dtype) else dtype


def _divide(a: Array, b: Array) -> Array:
    """Integers round towards zero, and take a divisor of 0 for 1."""
    return a / b if a.dtype.kind == "f" else (a - _remainder(a, b)) // (b + (b == 0))


def _remainder(a: Array, b: Array) -> Array:
    return np.fmod(a, b if a.dtype.kind == "f" else b + (b == 0))


_NUMPY_NAMES = {
    "sub": "subtract",
    "mul": "multiply",
    "neg": "negative",
    "not": "invert",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
    "min": "minimum",
    "max": "maximum",
    "shl": "left_shift",
    "shr": "right_shift",
    "select": "where",
    "powf": "power",
    "roundeven": "rint",
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
}
_EXACT = {"neg", "abs", "select", "copysign", "floor", "ceil", "trunc", "roundeven", "rem", "cast"}


def _function(step: Step) -> Callable[..., Array]:
    if step.name == "cast":
        return lambda x: x.astype(held_as(step.dtype))
    own = {"div": _divide, "rem": _remainder}
    return own.get(step.name) or getattr(np, _NUMPY_NAMES.get(step.name, step.name))


def constant(step: Step) -> Array:
    """The value of a constant step. A rounded log(2), which logaddexp adds, counts as exact."""
    number = np.frombuffer(step.literal, step.dtype)
    is_log_2 = step.dtype.kind == "f" and number[0] == step.dtype.type(math.log(2))
    return np.array([math.log(2)]) if is_log_2 else number.astype(held_as(step.dtype))


def distance(a: Array, b: Array) -> Array:
    """`abs(a - b)`, but 0 between two NaNs, and inf for a single NaN or unequal integers."""
    gap = np.fmin(abs(a - b), np.inf) if a.dtype.kind == "f" else np.inf
    return np.where((a == b) | ((a != a) & (b != b)), 0.0, gap)


def _rounding(step: Step, operands: Sequence[Array], result: Array) -> Array | float:
    """A bound on the error that this step adds. Exact sums and products add none, so ties stay."""
    if result.dtype.kind != "f" or step.name in _EXACT:
        return 0.0
    is_exact = ~np.isfinite(operands[0]) | ~np.isfinite(operands[-1])
    if step.name in ("add", "sub"):
        a, b = operands[0], operands[1] if step.name == "add" else -operands[1]
        is_exact |= (result - a == b) & (result - b == a)
    elif step.name == "mul":
        a, b = operands
        is_exact |= (a.astype(np.float32) == a) & (b.astype(np.float32) == b)
    bound = np.where(np.isfinite(result), 2 * _EPS * abs(result) + _TINY, np.inf)
    return np.where(is_exact, 0.0, bound)


def _step(step: Step, operands: Sequence[Bounded]) -> Bounded:
    """Evaluates one step. It propagates an operand's error by moving it that far, up and down."""
    function, values = _function(step), [each.value for each in operands]
    result = function(*values)
    error = np.zeros(result.shape) + _rounding(step, values, result)
    for number, (value, slack, _) in enumerate(operands):
        if not slack.any():
            continue
        if value.dtype.kind == "f":
            ends = (np.where(slack > 0, value + sign * slack, value) for sign in (-1, 1))
            moved = (function(*values[:number], end, *values[number + 1 :]) for end in ends)
            error = error + np.maximum(*(distance(result, each) for each in moved))
        error = np.where(np.isinf(slack) & _is_used(step, values, number), np.inf, error)
    if step.name == "mul":  # the error of second order is all there is if both are 0
        error = error + np.fmax(operands[0].error * operands[1].error, 0)
    if step.name == "cast" and result.dtype.kind == "f":  # no count that weighs a float wraps
        error = np.where(operands[0].has_wrapped, np.inf, error)
    if step.name == "add" and result.dtype.kind in "iu" and result.itemsize >= 4:
        wraps = (result < values[0]) != (values[1] < 0)
        return Bounded(result, error, wraps | operands[0].has_wrapped | operands[1].has_wrapped)
    return Bounded(result, error)


def _is_used(step: Step, values: Sequence[Array], number: int) -> Array | bool:
    return values[0] == (number == 1) if step.name == "select" and number else True


def evaluate(expr: ScalarExpr, arguments: Sequence[Bounded]) -> list[Bounded]:
    """All its values. The arguments are 1-D and of one length, and `held_as` has their dtypes."""
    known, shape = list(arguments), arguments[0].value.shape
    for step in expr.steps:
        if step.name == "constant":
            known.append(Bounded.exactly(np.broadcast_to(constant(step), shape)))
        else:
            known.append(_step(step, [known[number] for number in step.operands]))
    return known
