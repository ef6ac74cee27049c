"""Views, copies and new tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirops.frontends.torch.rules.context import Context, Role, cast, decline_if, rule, value_of
from mlirops.numpy import creation
from mlirops.ops import arranging
from mlirops.trace.operands import is_one
from mlirops.trace.tracers import Dim


def along(x: Any, dim: int, item: Any) -> Any:
    return x[(*[slice(None)] * (dim % x.ndim), item)]


@rule(Role.VIEW, "alias detach")
def _same(_: Context, x: Any) -> Any:
    return x


@rule(Role.VIEW, "_conj")
def _conjugate(_: Context, x: Any) -> Any:
    return np.conjugate(x)


@rule(Role.VIEW, "view _unsafe_view")
def _view(context: Context, x: Any, size: Any) -> Any:
    return np.reshape(x, context.shape)


@rule(Role.VIEW, "expand")
def _expand(context: Context, x: Any, size: Any, implicit: bool = False) -> Any:
    return np.broadcast_to(x, context.shape)


@rule(Role.VIEW, "unsqueeze")
def _unsqueeze(_: Context, x: Any, dim: int) -> Any:
    return np.expand_dims(x, dim)


@rule(Role.VIEW, "squeeze squeeze.dim squeeze.dims")
def _squeeze(context: Context, x: Any, dim: Any = None) -> Any:
    own = (size for size in x.shape if not is_one(size))
    shape = (1 if str(size) == "1" else next(own) for size in value_of(context.node).shape)
    return arranging.reshaped(x, tuple(shape))


@rule(Role.VIEW, "permute")
def _permute(_: Context, x: Any, dims: list[int]) -> Any:
    return np.transpose(x, tuple(dims))


@rule(Role.VIEW, "t transpose.int")
def _transpose(_: Context, x: Any, dim0: int = 0, dim1: int = -1) -> Any:
    return np.swapaxes(x, dim0, dim1) if x.ndim else x


@rule(Role.VIEW, "select.int")
def _select(_: Context, x: Any, dim: int, index: Any) -> Any:
    return along(x, dim, index)


@rule(Role.VIEW, "slice.Tensor")
def _slice(
    context: Context, x: Any, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Any:
    before, after = context.example(0).shape[dim], value_of(context.node).shape[dim]
    if str(before) == str(after):
        return x
    decline_if(not isinstance(before, int) and before.node.hint is None)  # it may be empty
    is_open = isinstance(end, int) and end == arranging.LARGEST
    return along(x, dim, slice(start, None if is_open else end, step))


@rule(Role.AROUND, "flip")
def _flip(_: Context, x: Any, dims: list[int]) -> Any:
    return np.flip(x, tuple(dims)) if x.ndim else x


@rule(Role.AROUND, "cat")
def _concatenate(context: Context, tensors: list[Any], dim: int = 0) -> Any:
    return np.concatenate([cast(x, context.dtype) for x in tensors], dim)


@rule(Role.AROUND, "stack")
def _stack(context: Context, tensors: list[Any], dim: int = 0) -> Any:
    return np.stack([cast(x, context.dtype) for x in tensors], dim)


# The result's dtype and strides are PyTorch's whatever a rule gives, so options need no reading.


@rule(Role.AROUND, "clone _to_copy lift_fresh_copy")
def _copy(_: Context, x: Any, **options: Any) -> Any:
    return x


def _filled(context: Context, value: Any) -> Any:
    return np.broadcast_to(cast(value, context.dtype), context.shape)


@rule(Role.AROUND, "copy")
def _copy_into(context: Context, x: Any, src: Any, non_blocking: bool = False) -> Any:
    return _filled(context, src)


@rule(Role.AROUND, "zeros zeros_like new_zeros")
def _zeros(context: Context, *_: Any, **options: Any) -> Any:
    return _filled(context, 0)


@rule(Role.AROUND, "ones ones_like new_ones")
def _ones(context: Context, *_: Any, **options: Any) -> Any:
    return _filled(context, 1)


@rule(Role.AROUND, "full full_like new_full scalar_tensor")
def _full(context: Context, *given: Any, **options: Any) -> Any:
    return _filled(context, given[-1])


@rule(Role.AROUND, "arange arange.start arange.start_step")
def _arange(context: Context, *limits: Any, **options: Any) -> Any:
    decline_if(not all(isinstance(each, int | Dim) for each in limits))
    return creation.arange(*limits)
