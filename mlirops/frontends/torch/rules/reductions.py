"""Sums, extremes and softmax."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from mlirops import dtypes
from mlirops.frontends.torch.rules.context import (
    Context,
    Role,
    cast,
    decline_if,
    rule,
    widened,
)
from mlirops.numpy import arithmetic, reductions, subscripts
from mlirops.ops import arranging
from mlirops.trace.tracers import Traced

_central = functools.partial(rule, Role.CENTRAL)


@_central("sum sum.dim_IntList")
def _sum(
    context: Context,
    x: Traced,
    dim: list[int] | None = None,
    keepdim: bool = False,
    dtype: object = None,
) -> Traced:
    axes = tuple(dim) if dim and x.ndim else None
    return reductions.sum(cast(x, context.dtype), axes, context.dtype, keepdims=keepdim)


def _extreme(
    reduce: Callable[..., Traced],
    _: Context,
    x: Traced,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
) -> Traced:
    decline_if(not x.ndim)
    axes = tuple(dim) or None if isinstance(dim, Sequence) else dim
    return reduce(x, axes, keepdims=keepdim)


def _extreme_and_position(
    find: Callable[..., Traced], _: Context, x: Traced, dim: int, keepdim: bool = False
) -> list[Traced]:
    """The value is the one at that position, which decides between 0.0 and -0.0."""
    decline_if(not x.ndim)
    positions = find(x, dim, keepdims=True)
    results = [subscripts.take_along_axis(x, positions, dim), positions]
    return results if keepdim else [arranging.squeeze(each, dim) for each in results]


for _name, _reduce, _find in (
    ("max", reductions.maximum, reductions.argmax),
    ("min", reductions.minimum, reductions.argmin),
):
    _central(f"{_name} a{_name}")(functools.partial(_extreme, _reduce))
    _central(f"arg{_name}")(functools.partial(_extreme, _find))
    _central(f"{_name}.dim")(functools.partial(_extreme_and_position, _find))


def _less_the_largest(x: Traced, dim: int, half_to_float: bool) -> Traced:
    decline_if(not x.ndim or half_to_float or not dtypes.is_float(x.dtype))
    shifted: Traced = widened(x) - widened(reductions.maximum(x, dim, keepdims=True))
    return shifted


def _row_sums(x: Traced, dim: int) -> Traced:
    return reductions.sum(x, dim, keepdims=True)


@_central("_softmax")
def _softmax(_: Context, x: Traced, dim: int, half_to_float: bool) -> object:
    odds = arithmetic.call(np.exp, _less_the_largest(x, dim, half_to_float))
    return odds / _row_sums(odds, dim)


@_central("_log_softmax")
def _log_softmax(_: Context, x: Traced, dim: int, half_to_float: bool) -> object:
    shifted = _less_the_largest(x, dim, half_to_float)
    return shifted - np.log(_row_sums(arithmetic.call(np.exp, shifted), dim))


@_central("_softmax_backward_data")
def _softmax_backward(_: Context, gradient: Traced, y: Traced, dim: int, dtype: object) -> object:
    decline_if(not y.ndim)
    gradient, y = widened(gradient), widened(y)
    return y * (gradient - _row_sums(gradient * y, dim))


@_central("_log_softmax_backward_data")
def _log_softmax_backward(
    _: Context, gradient: Traced, y: Traced, dim: int, dtype: object
) -> object:
    decline_if(not y.ndim)
    gradient, y = widened(gradient), widened(y)
    return gradient - np.exp(y) * _row_sums(gradient, dim)
