"""Scans, searches, indexing and sums: the nodes that a program is made for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

import mlirops as mo
from mlirops import dtypes
from mlirops.frontends.torch import operators, staged
from mlirops.frontends.torch.rules.arranging import along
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
from mlirops.numpy import arithmetic, creation, reductions, subscripts
from mlirops.ops import arranging
from mlirops.trace.operands import is_one
from mlirops.trace.tracers import Dim, Traced
from mlirops.transforms.replay import Replay

_central = functools.partial(rule, Role.CENTRAL)

_DOUBLED = {torch.float32: torch.float64, torch.complex64: torch.complex128}


def _own(name: str, _: Context, *given: object) -> object:
    return operators.apply(name, *given)


for _name in operators.OPERATORS:
    RULES[operators.overload(_name)] = Rule(Role.CENTRAL, functools.partial(_own, _name))


def _recorded(_: Context, key: str, arrays: Sequence[Traced], sizes: Sequence[int | Dim]) -> Traced:
    """A jitted function or a gradient. Its steps join those of the program."""
    trace: Any = arrays[0].trace
    numbers = [trace.lift(size) for size in sizes]
    for number, size in zip(numbers, sizes):
        number.as_size = size if isinstance(size, Dim) else None
    function, operands = staged.recorded_call(key, arrays, numbers)
    return Replay(trace, function.graph, operands).run()[0]


RULES[operators.overload("call")] = Rule(Role.CENTRAL, _recorded)


def _from_zero(sums: Traced) -> Traced:
    """Turns -0.0 into 0.0, since PyTorch's sums start from 0.0."""
    return sums if sums.dtype.kind in "biu" else sums + 0.0


def carried_as(result: torch.Tensor) -> torch.dtype:
    """The dtype in which PyTorch's kernel scans: on a CPU, single precision is carried in double.

    16-bit floats are carried in float32, there and here.
    """
    return _DOUBLED.get(result.dtype, result.dtype) if result.is_cpu else result.dtype


def _scan(
    name: str, reverse: bool, context: Context, x: Traced, dim: int, dtype: object = None
) -> Traced:
    """Scans in the dtype that PyTorch carries. Naming it makes integers wrap, as PyTorch's do."""
    decline_if(context.dtype.kind == "b")
    x = cast(x, context.dtype)
    if not x.ndim:
        return x
    carried = carried_as(value_of(context.node))
    result = getattr(mo, name)(x, dim, carried, reverse=reverse)
    return cast(_from_zero(result) if name == "cumsum" else result, context.dtype)


def _from_the_end(name: str) -> Callable[..., object]:
    """The target of a node that stands for a scan between two flips."""

    def reverse_scan(x: torch.Tensor, dim: int) -> object:
        return getattr(x.flip(dim), name)(dim).flip(dim)

    RULES[reverse_scan] = Rule(Role.CENTRAL, functools.partial(_scan, name, True))
    return reverse_scan


for _name in "cumsum", "cumprod", "logcumsumexp":
    _central(_name)(functools.partial(_scan, _name, False))
REVERSED = {
    getattr(torch.ops.aten, name).default: _from_the_end(name)
    for name in ("cumsum", "logcumsumexp")
}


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


@_central("searchsorted.Tensor searchsorted.Scalar")
def _searchsorted(
    context: Context,
    table: Traced,
    keys: Value,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Traced | None = None,
) -> object:
    """Unlike our own search, PyTorch's rounds the keys and the table to one dtype."""
    dtype = context.common_dtype()
    decline_if(dtype.kind == "b" or (right and side == "left"))
    side = side or ("right" if right else "left")
    if sorter is not None:
        decline_if(sorter.dtype != np.int64)
        sorter = _require_nonnegative("searchsorted", "sorter", sorter)
    return mo.searchsorted(
        cast(table, dtype), cast(keys, dtype), side, sorter=sorter, dtype=context.dtype
    )


@_central("bucketize.Tensor bucketize.Scalar")
def _bucketize(context: Context, keys: Value, boundaries: Traced, **options: Any) -> object:
    decline_if(boundaries.ndim != 1)
    return _searchsorted(context, boundaries, keys, **options)


def _require_nonnegative(op: str, name: str, indices: Traced) -> Traced:
    """Returns `indices`, checked when the program runs. PyTorch wraps them only in subscripts."""
    count = indices.trace.dim_from(reductions.count_nonzero(indices < 0))
    problem = f"{op}: `{name}` is negative in ", count, " places; expected indices of 0 or more"
    arranging.require_between(count, 0, 0, *problem, error="index")
    return indices


def _has_mask(indices: Sequence[Traced | None]) -> bool:
    """Whether the index is a mask. One beside others is declined: it may have to broadcast."""
    given = [each for each in indices if each is not None]
    has_mask = any(each.dtype.kind != "i" for each in given)
    decline_if(has_mask and (len(given) > 1 or given[0].dtype.kind != "b" or not given[0].ndim))
    return has_mask


@_central("index.Tensor _unsafe_index.Tensor")
def _index(_: Context, x: Traced, indices: Sequence[Traced | None]) -> Traced:
    _has_mask(indices)
    return x[tuple(slice(None) if each is None else each for each in indices)]


@_central("index_put _unsafe_index_put")
def _index_put(
    _: Context,
    x: Traced,
    indices: Sequence[Traced | None],
    values: Traced,
    accumulate: bool = False,
) -> object:
    decline_if(values.dtype != x.dtype)
    axes = [axis for axis, each in enumerate(indices) if each is not None]
    parts = [each for each in indices if each is not None]
    if _has_mask(indices):
        [mask], [first] = parts, axes
        for axis, (size, full) in enumerate(zip(mask.shape, x.shape[first:]), first):
            problem = "index_put: a mask has ", size, f" places for dim {axis}, of size ", full
            arranging.require_between(size, full, full, *problem, error="index")
        if all(map(is_one, values.shape)):
            mask = arranging.expand_dims(mask, tuple(range(mask.ndim, x.ndim - first)))
            value = values.reshape(())
            return arithmetic.where(mask, x + value if accumulate else value, x)
        axes, parts = [*range(first, first + mask.ndim)], [*mo.nonzero(mask)]

    # The dims that the indices make stand where they stood if they are neighbours, and else first.
    index_rank = max(part.ndim for part in parts)
    first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    extra = values.ndim - (x.ndim - len(axes) + index_rank)
    values = arranging.squeeze(values, (*range(extra),)) if extra > 0 else values[(None,) * -extra]
    values = arranging.moveaxis(values, [*range(first, first + index_rank)], [*range(index_rank)])
    front = [*range(len(axes))]
    tuples = arranging.stack(arranging.broadcast_arrays(*parts))
    mode = "add" if accumulate else "update"
    return arranging.moveaxis(
        mo.scatter_nd(arranging.moveaxis(x, axes, front), tuples, values, mode), front, axes
    )


@_central("index_select")
def _index_select(_: Context, x: Traced, dim: int, index: Traced) -> Traced:
    decline_if(not x.ndim)
    return along(x, dim, _require_nonnegative("index_select", "index", index).reshape(-1))


def _widened(x: Traced) -> Traced:
    return cast(x, dtypes.accumulator(x.dtype))


@_central("index_add")
def _index_add(context: Context, x: Traced, dim: int, index: Traced, source: Traced) -> object:
    """PyTorch rounds 16-bit floats at each update, except where it calls its scatter_add."""
    decline_if(not x.ndim or source.ndim != x.ndim or source.dtype != x.dtype)
    if x.ndim > 1 and dim % x.ndim in (0, x.ndim - 1) and index.dtype == np.int64:
        x, source = _widened(x), _widened(source)
    positions = _require_nonnegative("index_add", "index", index).reshape(-1)
    return _index_put(context, x, [*[None] * (dim % x.ndim), positions], source, True)


@_central("embedding")
def _embedding(_: Context, weight: Traced, indices: Traced, *for_the_gradient: object) -> Traced:
    return weight[_require_nonnegative("embedding", "indices", indices)]


@_central("embedding_dense_backward")
def _embedding_backward(
    context: Context,
    gradient: Traced,
    indices: Traced,
    rows: object,
    padding: int | Dim,
    by_frequency: bool,
) -> object:
    decline_if(by_frequency or not isinstance(padding, int))
    if padding >= 0:
        gradient = arithmetic.where((indices != padding)[..., None], gradient, 0)
    return mo.scatter_nd(mo.zeros(context.shape, context.dtype), indices[None], gradient, "add")


def _cut_to(
    x: Traced, own: torch.Size, shape: Sequence[int | Dim], wanted: torch.Size, but: int | None
) -> Traced:
    """Slices `x` to `shape` in every dim except `but`. `own` and `wanted` are PyTorch's shapes."""
    for axis, size in enumerate(shape):
        if axis != but and str(own[axis]) != str(wanted[axis]):
            x = along(x, axis, slice(size))
    return x


@_central("gather")
def _gather(
    context: Context, x: Traced, dim: int, index: Traced, sparse_grad: bool = False
) -> Traced:
    decline_if(not x.ndim or index.ndim != x.ndim)
    own, wanted = context.example(0).shape, context.example(2).shape
    table = _cut_to(x, own, index.shape, wanted, dim % x.ndim)
    return subscripts.take_along_axis(table, _require_nonnegative("gather", "index", index), dim)


@_central("scatter_add")
def _scatter_add(context: Context, x: Traced, dim: int, index: Traced, src: Traced) -> object:
    decline_if(not x.ndim or not index.ndim == src.ndim == x.ndim or src.dtype != x.dtype)
    columns = [
        arranging.view(creation.positions(size), [axis], index.shape)
        for axis, size in enumerate(index.shape)
    ]
    columns[dim] = _require_nonnegative("scatter_add", "index", index)
    updates = _cut_to(src, context.example(3).shape, index.shape, context.example(2).shape, None)
    # PyTorch adds 16-bit floats in float32, and rounds once.
    return mo.scatter_nd(_widened(x), arranging.stack(columns), _widened(updates), "add")
