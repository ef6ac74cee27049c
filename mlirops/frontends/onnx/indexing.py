"""The nodes that gather, scatter and select."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import mlirops as mo
from mlirops import abi
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frontends.onnx import sizes, values
from mlirops.frontends.onnx.node import Converter, Node
from mlirops.frontends.onnx.sizes import Size
from mlirops.frontends.onnx.values import Value, traced
from mlirops.numpy import creation, subscripts
from mlirops.ops import arranging
from mlirops.trace import options
from mlirops.trace.tracers import Traced

_REDUCTIONS = "none", "add", "mul", "max", "min", "mean"
_FAR = 2.0**64


def gather(node: Node, data: Value, indices: Value, axis: int = 0) -> Value:
    axis = node.axis(axis, data.ndim)
    if isinstance(indices, np.ndarray) and indices.dtype != object and values.is_shape(data):
        return np.take(data, indices, axis)
    if isinstance(indices, np.ndarray) and not indices.ndim:
        return traced(data)[(*[slice(None)] * axis, indices.item())]
    return subscripts.take(traced(data), traced(indices), axis)


def _require_rank(node: Node, name: str, array: Value, rank: int) -> None:
    node.require(array.ndim, rank, rank, f"`{name}` has rank {array.ndim}; expected {rank}")


def gather_elements(node: Node, data: Value, indices: Value, axis: int = 0) -> Value:
    _require_rank(node, "indices", indices, data.ndim)
    axis, table = node.axis(axis, data.ndim), traced(data)
    for each, (size, full) in enumerate(zip(indices.shape, data.shape)):
        if each != axis and not sizes.same(size, full):
            problem = f"dim {each} of `indices` is ", size, "; expected at most ", full
            node.require(size, 0, full, *problem)
            table = table[(*[slice(None)] * each, slice(size))]
    return subscripts.take_along_axis(table, traced(indices), axis)


def gather_nd(node: Node, data: Value, indices: Value, batch_dims: int = 0) -> Value:
    length = None
    if not sizes.are_static(*indices.shape[-1:]):
        if node.rank is None:
            raise ArgumentError("the last dim of `indices` is dynamic; expected a static one")
        length = indices.ndim - 1 + data.ndim - batch_dims - node.rank
    result: Traced = mo.gather_nd(traced(data), traced(indices), batch_dims, length, index_axis=-1)
    return result


def _scattered_mean(data: Traced, indices: Traced, updates: Traced) -> Any:
    """The reduction "mean", with sums that are widened, split or scaled so as not to overflow."""

    def scattered_sum(term: Callable[[Traced], object]) -> Any:
        return mo.scatter_nd(term(data), indices, term(updates), "add", index_axis=-1)

    if data.dtype.kind in "bc":
        raise ArgumentTypeError(f"`data` is {data.dtype}, which has no mean; expected real numbers")
    is_whole = data.dtype.kind in "iu"
    wide = np.dtype(f"{data.dtype.kind}8" if is_whole else "float64")
    count = scattered_sum(lambda x: np.ones_like(x, wide))
    if data.dtype != wide:
        sums = scattered_sum(lambda x: x.astype(wide))
        return (sums // count if is_whole else sums / count).astype(data.dtype)
    if is_whole:
        high, low = scattered_sum(lambda x: x >> 32), scattered_sum(lambda x: x & 0xFFFF_FFFF)
        return (high // count << 32) + ((high % count << 32) + low) // count
    sums, scaled = scattered_sum(lambda x: x), scattered_sum(lambda x: x / _FAR)
    return np.where(np.isfinite(sums), sums / count, scaled / count * _FAR)


def _require_updates(node: Node, updates: Value, shape: Sequence[Size]) -> None:
    """Checks the exact shape of `updates`, since `mo.scatter_nd` would broadcast them."""
    _require_rank(node, "updates", updates, len(shape))
    for each, (size, full) in enumerate(zip(updates.shape, shape)):
        node.require(size, full, full, f"dim {each} of `updates` is ", size, "; expected ", full)


def _tuple_length(node: Node, data: Value, indices: Value, updates: Value) -> int:
    node.require(indices.ndim, 1, abi.MAX_RANK, "`indices` has rank 0; expected 1 or more")
    given, implied = indices.shape[-1], indices.ndim - 1 + data.ndim - updates.ndim
    length = int(given if sizes.are_static(given) else implied)
    problem = "the last dim of `indices` is ", given, "; expected "
    node.require(length, 0, data.ndim, *problem, f"at most {data.ndim}, the rank of `data`")
    node.require(given, length, length, *problem, length)
    return length


def scatter_nd(
    node: Node, data: Value, indices: Value, updates: Value, reduction: str = "none"
) -> Value:
    options.choice(node.label, "reduction", reduction, _REDUCTIONS)
    data, indices, updates = map(traced, (data, indices, updates))
    length = _tuple_length(node, data, indices, updates)
    _require_updates(node, updates, (*indices.shape[:-1], *data.shape[length:]))
    mode = "update" if reduction == "none" else reduction
    result: Traced = (
        _scattered_mean(data, indices, updates)
        if mode == "mean"
        else mo.scatter_nd(data, indices, updates, mode, index_axis=-1)
    )
    return result


def scatter_elements(
    node: Node, data: Value, indices: Value, updates: Value, axis: int = 0, reduction: str = "none"
) -> Value:
    _require_rank(node, "indices", indices, data.ndim)
    shape = indices.shape
    columns = [arranging.view(creation.positions(n), [each], shape) for each, n in enumerate(shape)]
    columns[node.axis(axis, data.ndim)] = traced(indices)
    return scatter_nd(node, data, np.stack(columns, -1), updates, reduction)


def unique(node: Node, x: Value, axis: int | None = None, sorted: int = 1) -> list[Value | None]:
    index, inverse, counts = map(bool, [*node.outputs[1:], "", "", ""][:3])
    axis = None if axis is None else node.axis(axis, x.ndim)
    found = mo.unique(traced(x), index, inverse, counts, axis, sorted=bool(sorted))
    rest = iter(found if isinstance(found, tuple) else [found])
    return [next(rest), *(next(rest).ravel() if name else None for name in node.outputs[1:])]


CONVERTERS: dict[str, Converter] = {
    "Gather": gather,
    "GatherElements": gather_elements,
    "GatherND": gather_nd,
    "ScatterND": scatter_nd,
    "ScatterElements": scatter_elements,
    "NonZero": lambda node, x: mo.argwhere(traced(x)).T,
    "Compress": lambda node, x, mask, axis=None: mo.compress(traced(mask), traced(x), axis),
    "Unique": unique,
}
