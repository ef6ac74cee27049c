"""Sorts and running extremes, which also say where each element came from."""

from __future__ import annotations

import functools

import numpy as np

import mlirops as mo
from mlirops.frontends.torch.rules.context import (
    Context,
    Role,
    decline_if,
    rule,
)
from mlirops.numpy import creation
from mlirops.ops import arranging
from mlirops.ops.sorts import SortPlan
from mlirops.trace import element
from mlirops.trace.element import Element
from mlirops.trace.tracers import Dim, Traced

_central = functools.partial(rule, Role.CENTRAL)


@_central("sort sort.stable")
def _sort(
    context: Context, x: Traced, dim: int = -1, descending: bool = False, stable: object = None
) -> list[Traced]:
    """`argsort` comes here too. Ours is stable whether asked to be or not."""
    decline_if(not x.ndim or x.dtype.kind == "c")
    return SortPlan(dim % x.ndim, descending, context.is_used(1)).results(x)


@_central("topk")
def _topk(
    _: Context, x: Traced, k: int | Dim, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Traced, Traced]:
    decline_if(not x.ndim or x.dtype.kind == "b")
    return mo.top_k(x, k, dim, largest=largest)


def _running_extreme(holds: np.ufunc, _: Context, x: Traced, dim: int) -> object:
    """Unlike our own, PyTorch's keep the last of equal elements, and the last NaN."""
    decline_if(not x.ndim or x.dtype.kind == "c")

    def later(so_far: tuple[Element, ...], new: tuple[Element, ...]) -> tuple[Element, ...]:
        wins = holds(new[0], so_far[0]) | (new[0] != new[0])
        return tuple(element.where(wins, b, a) for a, b in zip(so_far, new))

    positions = arranging.view(creation.positions(x.shape[dim]), [dim % x.ndim], x.shape)
    return mo.scan(later, (x, positions), dim)


_central("cummax")(functools.partial(_running_extreme, np.greater_equal))
_central("cummin")(functools.partial(_running_extreme, np.less_equal))
