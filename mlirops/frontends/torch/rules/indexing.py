"""Gathers, scatters, counts and repeats."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import torch

import mlirops as mo
from mlirops import dtypes
from mlirops.frontends.torch.rules.arranging import along
from mlirops.frontends.torch.rules.context import (
    Context,
    Role,
    Value,
    cast,
    decline_if,
    rule,
    widened,
)
from mlirops.numpy import arithmetic, creation, reductions
from mlirops.ops import arranging, combiners, histograms
from mlirops.trace import element
from mlirops.trace.operands import is_one
from mlirops.trace.tracers import Dim, Traced

_central = functools.partial(rule, Role.CENTRAL)


def require_nonnegative(op: str, name: str, indices: Traced) -> Traced:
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
    return along(x, dim, require_nonnegative("index_select", "index", index).reshape(-1))


@_central("index_add")
def _index_add(context: Context, x: Traced, dim: int, index: Traced, source: Traced) -> object:
    """PyTorch rounds 16-bit floats at each update, except where it calls its scatter_add."""
    decline_if(not x.ndim or source.ndim != x.ndim or source.dtype != x.dtype)
    if x.ndim > 1 and dim % x.ndim in (0, x.ndim - 1) and index.dtype == np.int64:
        x, source = widened(x), widened(source)
    positions = require_nonnegative("index_add", "index", index).reshape(-1)
    return _index_put(context, x, [*[None] * (dim % x.ndim), positions], source, True)


@_central("embedding")
def _embedding(_: Context, weight: Traced, indices: Traced, *for_the_gradient: object) -> Traced:
    return weight[require_nonnegative("embedding", "indices", indices)]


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


def _columns(context: Context, op: str, dim: int, index: Traced, is_cut: bool) -> list[Traced]:
    """The coordinates of the places that a gather or a scatter names, an array for each dim.

    The last dims get none where `index` was expanded along them, so that it names whole rows.
    `is_cut` says that the indexed tensor has been cut to the sizes of `index`.
    """
    own, wanted = context.example(0).shape, context.example(2).shape
    source = context.unexpanded.get(context.node.args[2], index)
    depth = index.ndim
    while depth - 1 > dim and is_one(source.shape[depth - 1]):
        if not is_cut and str(own[depth - 1]) != str(wanted[depth - 1]):
            break
        depth -= 1
    source = require_nonnegative(op, "index", arranging.reshaped(source, source.shape[:depth]))
    shape = index.shape[:depth]
    return [
        arranging.broadcast(source, shape, op)
        if axis == dim
        else arranging.view(creation.positions(size), [axis], shape)
        for axis, size in enumerate(shape)
    ]


@_central("gather")
def _gather(
    context: Context, x: Traced, dim: int, index: Traced, sparse_grad: bool = False
) -> object:
    decline_if(not x.ndim or index.ndim != x.ndim)
    own, wanted, dim = context.example(0).shape, context.example(2).shape, dim % x.ndim
    columns = _columns(context, "gather", dim, index, True)
    return mo.gather_nd(
        _cut_to(x, own, index.shape, wanted, dim), arranging.stack(columns[dim:]), dim
    )


_MODES = {"sum": "add", "mean": "add", "prod": "mul", "amax": "max", "amin": "min"}
_MODES |= {"add": "add", "multiply": "mul"}  # as `scatter` names them


def _scatter(
    op: str,
    context: Context,
    x: Traced,
    dim: int,
    index: Traced,
    src: Value,
    reduce: str | None = None,
    include_self: bool = True,
) -> object:
    """The last of equal indices wins. 16-bit floats are combined in float32, and rounded once."""
    decline_if(not x.ndim or index.ndim != x.ndim or reduce not in (None, *_MODES))
    decline_if(reduce == "mean" and x.dtype.kind in "bc")
    if isinstance(example := context.example(3), torch.Tensor):
        decline_if(not isinstance(src, Traced) or src.ndim != x.ndim or src.dtype != x.dtype)
        src = _cut_to(
            arranging.lifted(src), example.shape, index.shape, context.example(2).shape, None
        )
    columns = _columns(context, op, dim % x.ndim, index, False)
    tuples, updates = arranging.stack(columns), cast(src, x.dtype)
    if reduce is None:
        return mo.scatter_nd(x, tuples, updates)

    def counted(start: int, dtype: dtypes.DType) -> Traced:
        """`start` plus the number of updates of each row, in a shape that broadcasts to `x`."""
        table = mo.full(x.shape[: len(columns)], start, dtype)
        counts = mo.scatter_nd(table, tuples, cast(1, dtype), "add")
        return arranging.expand_dims(counts, [*range(len(columns), x.ndim)])

    mode, start = _MODES[reduce], widened(x)
    if not include_self:
        identity = combiners.identity_of(mode, start.dtype)
        start = arithmetic.where(counted(0, element.BOOL), cast(identity, start.dtype), start)
    result = cast(mo.scatter_nd(start, tuples, widened(updates), mode), x.dtype)
    if reduce != "mean":
        return result
    counts = widened(cast(counted(include_self, start.dtype), x.dtype))
    counts = arithmetic.where(counts == 0, cast(1, counts.dtype), counts)
    return result // counts if x.dtype.kind in "iu" else widened(result) / counts


_central("scatter.src scatter.value scatter.reduce scatter.value_reduce")(
    functools.partial(_scatter, "scatter")
)
_central("scatter_add")(functools.partial(_scatter, "scatter_add", reduce="sum"))
_central("scatter_reduce.two")(functools.partial(_scatter, "scatter_reduce"))


@_central("bincount")
def _bincount(
    context: Context, x: Traced, weights: Traced | None = None, minlength: int | Dim = 0
) -> object:
    """Unlike our own, PyTorch's adds float32 weights in float32."""
    decline_if(
        x.ndim != 1 or x.dtype.kind not in "iu" or x.dtype.name in ("uint16", "uint32", "uint64")
    )
    if weights is None:
        return mo.bincount(x, None, minlength)
    decline_if(weights.ndim != 1 or weights.dtype.kind == "c")
    decline_if(context.dtype != (np.float32 if weights.dtype == np.float32 else np.float64))
    return histograms.count(x, minlength, weights, summed_as=context.dtype)


@_central("repeat_interleave.Tensor")
def _repeat_interleave(_: Context, repeats: Traced, output_size: int | Dim | None = None) -> Traced:
    """Each position, as often as `repeats` says. PyTorch then selects the slices by them."""
    decline_if(repeats.ndim != 1 or repeats.dtype not in (np.int32, np.int64))
    positions: Traced = mo.repeat(creation.positions(repeats.shape[0]), repeats)
    if output_size is None:
        return positions
    [total] = positions.shape
    problem = "repeat_interleave: `output_size` is ", output_size, "; expected ", total
    arranging.require_between(output_size, total, total, *problem)
    return arranging.reshaped(positions, (output_size,))
