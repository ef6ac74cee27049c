"""Whether a user's combiner may be regrouped, found by trying (ab)c against a(bc) on seeded values.

Running in order is always right, so doubt goes that way.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from mlirops import dtypes, limits
from mlirops.dtypes import Array, DType
from mlirops.ops import error_bounds
from mlirops.ops.error_bounds import Bounded
from mlirops.passes.match import gains
from mlirops.trace.scalar_expr import ScalarExpr

_TRIALS = 4096
_MIN_CONCLUSIVE = _TRIALS // 64
_MARGIN = 8  # over the error bounds, which are of first order
_SCALING = {"mul", "div", "exp", "powf"}
_CACHED_EXPRS = 512


def _scales(expr: ScalarExpr) -> bool:
    """Whether it multiplies, divides or exponentiates floats."""
    return any(step.name in _SCALING and dtypes.is_float(step.dtype) for step in expr.steps)


@functools.lru_cache(_CACHED_EXPRS)
def gains_of(expr: ScalarExpr) -> gains.Gains:
    steps = [gains.Step(s.name if dtypes.is_float(s.dtype) else "", s.operands) for s in expr.steps]
    return gains.find(steps, expr.results)


@functools.lru_cache(_CACHED_EXPRS)
def of(expr: ScalarExpr) -> str:
    """The `regroup` of mlirops.scan for this combiner."""
    on_floats = [step.name for step in expr.steps if dtypes.is_float(step.dtype)]
    is_product = on_floats == ["mul"] and len(expr.steps) == 1
    if is_product or len(expr.steps) > limits.MAX_COMBINER_OPS:
        return "never"
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        drawn = _draw(rng, expr)
        finite = special = _try(expr, drawn)
        if finite.differ or finite.agree < _MIN_CONCLUSIVE:
            return "never"
        if any(map(dtypes.is_float, expr.arguments)):
            special = _try(expr, [_with_specials(rng, x) for x in drawn])
    if len(finite.outcomes | special.outcomes) < 2 * len(_conditions(expr)):
        return "never"  # a branch that no trial took could do anything
    if special.differ:
        return "if_finite_input"
    return "if_finite" if _scales(expr) or {"add", "sub"}.intersection(on_floats) else "always"


class _Trials(NamedTuple):
    agree: int
    differ: int  # by more than rounding can explain
    outcomes: set[tuple[int, bool]]  # of the conditions, by their numbers in the expression


def _try(expr: ScalarExpr, drawn: list[Array]) -> _Trials:
    conditions, outcomes = _conditions(expr), set[tuple[int, bool]]()

    def combine(so_far: list[Bounded], following: list[Bounded]) -> list[Bounded]:
        known = error_bounds.evaluate(expr, so_far + following)
        outcomes.update((n, True) for n in conditions if known[n].value.any())
        outcomes.update((n, False) for n in conditions if not known[n].value.all())
        return [known[number] for number in expr.results]

    a, b, c = ([Bounded.exactly(x[number]) for x in drawn] for number in range(3))
    agree, differ = np.ones(len(drawn[0][0]), bool), np.zeros(len(drawn[0][0]), bool)
    for left, right in zip(combine(combine(a, b), c), combine(a, combine(b, c))):
        bound = _MARGIN * (left.error + right.error)
        is_apart = error_bounds.distance(left.value, right.value) > bound
        if _scales(expr):  # such a scan is done again in order if a result is not finite
            is_apart &= np.isfinite(left.value) | np.isfinite(right.value)
        agree &= np.isfinite(bound)
        differ |= is_apart
    return _Trials(int((agree & ~differ).sum()), int(differ.sum()), outcomes)


def _conditions(expr: ScalarExpr) -> list[int]:
    """The bools that it computes from its arguments, but for tests of whether an integer is NaN."""
    held = [*expr.arguments, *(step.dtype for step in expr.steps)]
    varies = [True] * len(expr.arguments)
    for name, _, operands, _ in expr.steps:
        tests_for_nan = name in ("eq", "ne") and operands[0] == operands[1]
        is_fixed = tests_for_nan and not dtypes.is_float(held[operands[0]])
        varies.append(not is_fixed and any(varies[each] for each in operands))
    return [number for number, dtype in enumerate(held) if dtype.kind == "b" and varies[number]]


def _landmarks(expr: ScalarExpr) -> Array:
    """Where a combiner may branch: its constants, as shifts too, and its dtypes' limits."""
    steps = (step for step in expr.steps if step.name == "constant")
    constants = np.array([float(error_bounds.constant(step)[0]) for step in steps])
    integers = {each.dtype for each in expr.steps if each.dtype.kind in "iu"}
    ends = sorted(float(np.iinfo(dtype).max) for dtype in integers)
    powers = 2 ** constants[(constants > 1) & (constants < 64)]
    return np.concatenate([[1.0], constants[np.isfinite(constants)], powers, ends])


def _draw(rng: np.random.Generator, expr: ScalarExpr) -> list[Array]:
    """For each array of the scan, three values in each trial."""
    landmarks = _landmarks(expr)
    # In half the trials, all values are of one kind, and so of one scale.
    shared = np.where(rng.random(_TRIALS) < 0.5, rng.integers(0, 1 << 30, _TRIALS), -1)
    state = expr.arguments[: len(expr.results)]
    drawn = [_values(rng, dtype, landmarks, shared) for dtype in state]
    return [np.hstack([x, _clustered(rng, x, dtype)]) for x, dtype in zip(drawn, state)]


def _clustered(rng: np.random.Generator, values: Array, dtype: DType) -> Array:
    """Triples that lie close together, at every ratio, for a test such as `b > 1.01 * a`."""
    if dtype.kind == "b":
        return values
    bits = min(8 * dtype.itemsize, 44) if dtype.itemsize != 4 else 22
    steps = values[0] * 2 ** rng.uniform(-bits, 0, _TRIALS) * rng.uniform(-1, 1, values.shape)
    near: Array = np.nan_to_num((values[0] + steps.astype(values.dtype)).astype(dtype))
    return near.astype(values.dtype)


def _values(rng: np.random.Generator, dtype: DType, landmarks: Array, shared: Array) -> Array:
    shape = 3, _TRIALS
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    is_float = dtypes.is_float(dtype)
    own = rng.integers(0, 1 << 30, shape)
    dice = np.where(shared < 0, own, shared)
    landmark, fraction = landmarks[(dice >> 3) % len(landmarks)], (dice >> 14) / (1 << 16)
    digits = 38 if dtype.itemsize < 8 else 150
    scale = (
        10 ** (digits * (2 * fraction - 1)) if is_float else 2 ** (8 * dtype.itemsize * fraction)
    )
    normal, small = rng.standard_normal(shape), rng.integers(-2, 4, shape)
    kinds = [
        small,
        np.where(small > 0, normal, 0),
        normal * 2 ** (16 * fraction - 6),
        normal * scale,
        abs(normal) * scale,
        landmark * rng.uniform(-1, 1.5, shape),
        landmark * rng.choice([-1, -0.5, 0, 0.5, 1, 1, 2], shape),
        np.where(own & 8, landmark, 0) + small,
    ]
    values = np.choose(dice & 7, kinds)
    if is_float:
        values = np.nan_to_num(values.astype(dtype)).astype(np.float64)
    else:  # a float64 lacks the low bits of a large integer
        low_bits = np.where(abs(values) > 2**53, small, 0)
        values = (np.fmod(values, 2.0**63).astype(np.int64) + low_bits).astype(dtype)
    return np.where(rng.random(shape) < 0.1, np.roll(values, 1, axis=0), values)


def _with_specials(rng: np.random.Generator, values: Array) -> Array:
    if values.dtype.kind != "f":
        return values
    specials = rng.choice([np.nan, np.inf, -np.inf], values.shape)
    return np.where(rng.random(values.shape) < 0.2, specials, values)
