"""median, quantile and percentile: the order statistics that are needed, and interpolation."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError
from mlirops.numpy import (
    arguments,
    arithmetic,
    creation,
    ordering,
    reductions,
    subscripts,
    weighted_sums,
)
from mlirops.numpy.arithmetic import where
from mlirops.ops import arranging, searches
from mlirops.trace import options
from mlirops.trace.operands import is_one
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Traced

# Hyndman and Fan's alpha and beta, for the methods that interpolate between plotting positions.
_CONTINUOUS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDED = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
_OTHERS = "linear", "midpoint", "inverted_cdf", "averaged_inverted_cdf", "closest_observation"


def _rows(a: Traced, axes: list[int]) -> Traced:
    """A matrix with a row for each result."""
    kept = [each for each in range(a.ndim) if each not in axes]
    shape = tuple(math.prod(a.shape[each] for each in part) for part in (kept, axes))
    return arranging.reshaped(arranging.transpose(a, kept + axes), shape)


class _Sample:
    """Rows of values. With `skips_nan`, each has its own `count`, since NaN sorts last."""

    def __init__(self, rows: Traced, skips_nan: bool, is_sorted: bool = False) -> None:
        has_nan = rows.dtype.kind not in "biu"
        self.rows, self._is_sorted = rows, is_sorted
        self.skips_nan, self._spreads_nan = has_nan and skips_nan, has_nan and not skips_nan
        self.count = arguments.array(rows.shape[1])
        if self.skips_nan:
            self.count = reductions.count_nonzero(rows == rows, 1, keepdims=True)

    def at(self, *ranks: Traced) -> list[Traced]:
        """Each row's order statistics at each of `ranks`, which are clamped and of one shape.

        They are NaN in a row that is empty, or that holds a NaN which is not skipped.
        """
        rows, width = self.rows.shape[0], ranks[0].shape[-1] if ranks[0].ndim else 1
        parts = [arranging.broadcast(x.astype(INDEX), (rows, width), "") for x in ranks]
        joined = arranging.concatenate([*parts, creation.full((rows, 1), arranging.LARGEST)], 1)
        clamped = np.maximum(np.minimum(joined, self.count - 1), 0)
        if is_one(rows) and not self._is_sorted:
            found = ordering.select(self.rows[0], clamped[0])[None]
        else:
            found = ordering.take_or_nan(
                self.rows if self._is_sorted else ordering.sort(self.rows), clamped
            )
        if self._spreads_nan:
            last = arguments.sliced(found, 1, len(ranks) * width, 1)
            found = where(last != last, last, found)
        return [arguments.sliced(found, 1, number * width, width) for number in range(len(ranks))]


def _median(op: str, skips_nan: bool) -> Callable[..., Traced]:
    def function(
        a: Traced, axis: object = None, *, overwrite_input: bool = False, keepdims: bool = False
    ) -> Traced:
        options.require_order(f"{op}: `a`", a.dtype)
        axes = reductions.axes_of(op, a, axis)
        sample = _Sample(_rows(a, axes), skips_nan)
        dtype = np.dtype(np.float64) if a.dtype.kind in "biu" else a.dtype
        middles = sample.at((sample.count - 1) // 2, sample.count // 2)
        low, high = (each.astype(dtypes.accumulator(dtype)) for each in middles)
        middle = where(sample.count % 2 == 1, low, (low + high) / 2).astype(dtype)
        if a.dtype.kind in "biu":
            middle = where(sample.count > 0, middle, math.nan)
        return reductions.shaped(middle, a, axes, keepdims)

    return function


def _ranks(method: str, n: Traced, q: Traced) -> tuple[Traced, Traced | None]:
    """The rank at or below each quantile, and the weight of the next if the method interpolates.

    The arithmetic is in NumPy's order, since a rounding can decide the rank.
    """
    if method in _ROUNDED or (method == "linear" and q.dtype.kind in "biu"):
        return _ROUNDED.get(method, np.positive)((n - 1) * q), None
    if method in _CONTINUOUS:
        alpha, beta = _CONTINUOUS[method]
        position = n * q + (alpha + q * (1 - alpha - beta)) - 1
    else:
        position = (n - 1) * q if method in ("linear", "midpoint") else n * q - 1
    if method == "closest_observation":  # a tie goes to the even order statistic, counted from 1
        position = position - 0.5
        below = np.floor(position)
        return below + ((position != below) | (below % 2 == 0)), None
    if method == "inverted_cdf":
        return np.ceil(position), None
    below = np.floor(position)
    weight = position - below
    steps = {"midpoint": (0, 0.5), "averaged_inverted_cdf": (0.5, 1)}
    if method in steps:
        dtype = np.float64 if weight.dtype.kind in "iu" else weight.dtype
        weight = where(weight == 0, *steps[method]).astype(dtype)
    return below, weight


def _unweighted(sample: _Sample, q: Traced, method: str, is_weak: bool) -> Traced:
    count = sample.count.astype(q.dtype) if dtypes.is_float(q.dtype) else sample.count
    ranks, weight = _ranks(method, count, q)
    if weight is None:
        return sample.at(ranks)[0]
    low, high = sample.at(ranks, ranks.astype(INDEX) + 1)
    shares = weight, 1 - weight
    if is_weak and dtypes.is_float(low.dtype):  # a Python number does not widen the result
        shares = shares[0].astype(low.dtype), shares[1].astype(low.dtype)
    span = high - low  # from the nearer end, so that the result is exact at both
    return arguments.array(where(weight < 0.5, low + span * shares[0], high - span * shares[1]))


def _weighted(op: str, rows: Traced, weights: Traced, q: Traced, skips_nan: bool) -> Traced:
    """Searches each row's cumulative weights."""
    arguments.require_all(~(weights < 0), f"{op}: `weights` holds a negative number")
    order = ordering.argsort(rows)
    sample = _Sample(subscripts.take_along_axis(rows, order), skips_nan, is_sorted=True)
    mass = subscripts.take_along_axis(weights, order).astype(np.float64)
    if sample.skips_nan:
        mass = where(sample.rows == sample.rows, mass, 0)
    cdf = mass.cumsum(1)
    total = subscripts.take(cdf, [-1], 1)
    is_usable = (total > 0) & (total < math.inf) | (sample.count == 0)
    arguments.require_all(is_usable, f"{op}: `weights` add up to 0, or are not finite")
    cdf = (cdf / total).astype(q.dtype if dtypes.is_float(q.dtype) else np.float64)
    cdf = where(cdf == 0, -1, cdf)  # so that even q = 0 passes elements without weight
    keys = arranging.broadcast(q, (rows.shape[0], q.shape[0]), op)
    return sample.at(searches.searchsorted(cdf, keys))[0]


def _quantile(op: str, skips_nan: bool, whole: int) -> Callable[..., Traced]:
    def function(
        a: object,
        q: object,
        axis: object = None,
        *,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        weights: object = None,
    ) -> Traced:
        values, asked = arguments.array(a), arguments.array(q)
        for name, each in (("a", values), ("q", asked)):
            options.require_order(f"{op}: `{name}`", each.dtype)
        options.choice(op, "method", method, (*_OTHERS, *_ROUNDED, *_CONTINUOUS))
        if asked.ndim > 2:
            raise ArgumentError(f"{op}: `q` has shape {asked.shape}; expected at most two dims")
        if weights is not None and method != "inverted_cdf":
            raise ArgumentError(f"{op}: `method` is {method!r}; `weights` needs 'inverted_cdf'")
        shares = arranging.ravel(asked if whole == 1 else asked / whole)
        arguments.require_all((shares >= 0) & (shares <= 1), f"{op}: `q` is not from 0 to {whole}")
        axes = reductions.axes_of(op, values, axis)
        rows = _rows(values, axes)
        if not (skips_nan and dtypes.is_float(values.dtype)):
            problem = f"{op}: `a` is empty, so it has no quantiles"
            arranging.require_between(rows.shape[1], 1, arranging.LARGEST, problem, error="index")
        elif asked.ndim:  # NumPy would leave out the dims of `q`
            problem = f"{op}: `a` is empty; pass one `q` at a time to get NaN"
            arranging.require_between(values.size, 1, arranging.LARGEST, problem)
        if weights is None:
            sample = _Sample(rows, skips_nan)
            result = _unweighted(sample, shares, method, isinstance(arithmetic.kind_of(q), type))
        else:
            lined_up = weighted_sums.weights_for(op, values, weights, axis)
            mass = _rows(arranging.broadcast(lined_up, values.shape, op), axes)
            result = _weighted(op, rows, mass, shares, skips_nan)
        shape = (*asked.shape, *reductions.reduced_shape(values, axes, keepdims))
        return arranging.copy(arranging.reshaped(result.T, shape))

    return function


FUNCTIONS: dict[str, Callable[..., object]] = {}
for _nan in ("", "nan"):
    FUNCTIONS[f"{_nan}median"] = _median(f"np.{_nan}median", bool(_nan))
    for _name, _whole in ((f"{_nan}quantile", 1), (f"{_nan}percentile", 100)):
        FUNCTIONS[_name] = _quantile(f"np.{_name}", bool(_nan), _whole)
