"""Views, copies and new tensors."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from mlirops.frontends.torch.rules.context import (
    RULES,
    Context,
    Role,
    Rule,
    Value,
    cast,
    decline_if,
    rule,
    value_of,
)
from mlirops.numpy import creation, subscripts
from mlirops.ops import arranging
from mlirops.trace.operands import is_one
from mlirops.trace.tracers import Dim, Traced


def along(x: Traced, dim: int, item: object) -> Traced:
    """`x` subscripted by `item` in `dim`."""
    return x[(*[slice(None)] * (dim % x.ndim), item)]


@rule(Role.VIEW, "alias detach")
def _same(_: Context, x: Traced) -> Traced:
    return x


@rule(Role.VIEW, "_conj")
def _conjugate(_: Context, x: Traced) -> object:
    return np.conjugate(x)


@rule(Role.VIEW, "view _unsafe_view")
def _view(context: Context, x: Traced, size: object) -> Traced:
    return arranging.reshape(x, context.shape)


@rule(Role.VIEW, "expand")
def _expand(context: Context, x: Traced, size: object, implicit: bool = False) -> Traced:
    source = context.unexpanded.get(context.node.args[0], x)
    context.unexpanded[context.node] = source[(None,) * (len(context.shape) - x.ndim)]
    return arranging.broadcast_to(x, context.shape)


@rule(Role.VIEW, "unsqueeze")
def _unsqueeze(_: Context, x: Traced, dim: int) -> Traced:
    return arranging.expand_dims(x, dim)


@rule(Role.VIEW, "squeeze squeeze.dim squeeze.dims")
def _squeeze(context: Context, x: Traced, dim: object = None) -> Traced:
    own = (size for size in x.shape if not is_one(size))
    shape = (1 if str(size) == "1" else next(own) for size in value_of(context.node).shape)
    return arranging.reshaped(x, tuple(shape))


@rule(Role.VIEW, "permute")
def _permute(_: Context, x: Traced, dims: list[int]) -> Traced:
    return arranging.transpose(x, tuple(dims))


@rule(Role.VIEW, "t transpose.int")
def _transpose(_: Context, x: Traced, dim0: int = 0, dim1: int = -1) -> Traced:
    return arranging.swapaxes(x, dim0, dim1) if x.ndim else x


@rule(Role.VIEW, "select.int")
def _select(_: Context, x: Traced, dim: int, index: int | Dim) -> Traced:
    return along(x, dim, index)


@rule(Role.VIEW, "slice.Tensor")
def _slice(
    context: Context,
    x: Traced,
    dim: int = 0,
    start: int | Dim | None = None,
    end: int | Dim | None = None,
    step: int | Dim = 1,
) -> Traced:
    before, after = context.example(0).shape[dim], value_of(context.node).shape[dim]
    if str(before) == str(after):
        return x
    decline_if(not isinstance(before, int) and before.node.hint is None)  # it may be empty
    is_open = isinstance(end, int) and end == arranging.LARGEST
    return along(x, dim, slice(start, None if is_open else end, step))


def _pick(_: Context, results: Sequence[Traced], number: int) -> Traced:
    return results[number]


RULES[operator.getitem] = Rule(Role.AROUND, _pick)


@rule(Role.AROUND, "flip")
def _flip(_: Context, x: Traced, dims: list[int]) -> Traced:
    return subscripts.flip(x, tuple(dims)) if x.ndim else x


@rule(Role.AROUND, "repeat")
def _tile(context: Context, x: Traced, repeats: Sequence[int | Dim]) -> Traced:
    x = x[(None,) * (len(repeats) - x.ndim)]
    pairs = list(zip(repeats, x.shape))
    tiles = arranging.view(x, range(1, 2 * x.ndim, 2), tuple(n for pair in pairs for n in pair))
    return arranging.reshaped(tiles, tuple(count * size for count, size in pairs))


@rule(Role.AROUND, "cat")
def _concatenate(context: Context, tensors: list[Traced], dim: int = 0) -> Traced:
    return arranging.concatenate([cast(x, context.dtype) for x in tensors], dim)


@rule(Role.AROUND, "stack")
def _stack(context: Context, tensors: list[Traced], dim: int = 0) -> Traced:
    return arranging.stack([cast(x, context.dtype) for x in tensors], dim)


# The result's dtype and strides are PyTorch's whatever a rule gives, so options need no reading.


@rule(Role.AROUND, "clone _to_copy lift_fresh_copy")
def _copy(_: Context, x: Traced, **options: object) -> Traced:
    return x


def _filled(context: Context, value: Value) -> Traced:
    return arranging.broadcast_to(cast(value, context.dtype), context.shape)


@rule(Role.AROUND, "copy")
def _copy_into(context: Context, x: Traced, src: Traced, non_blocking: bool = False) -> Traced:
    return _filled(context, src)


@rule(Role.AROUND, "zeros zeros_like new_zeros")
def _zeros(context: Context, *_: object, **options: object) -> Traced:
    return _filled(context, 0)


@rule(Role.AROUND, "ones ones_like new_ones")
def _ones(context: Context, *_: object, **options: object) -> Traced:
    return _filled(context, 1)


@rule(Role.AROUND, "full full_like new_full scalar_tensor")
def _full(context: Context, *given: Value, **options: object) -> Traced:
    return _filled(context, given[-1])


@rule(Role.AROUND, "arange arange.start arange.start_step")
def _arange(context: Context, *limits: object, **options: object) -> object:
    decline_if(not all(isinstance(each, int | Dim) for each in limits))
    return creation.arange(*limits)
