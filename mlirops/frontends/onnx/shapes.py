"""The nodes that read shapes, change them, and make arrays from them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

import mlirops as mo
from mlirops import dtypes
from mlirops.dtypes import Array
from mlirops.frontends.onnx import sizes, values
from mlirops.frontends.onnx.node import Converter, Node, Sizes, marks_of
from mlirops.frontends.onnx.sizes import Size, choose, is_equal, is_negative, same
from mlirops.frontends.onnx.values import Value, dtype_of
from mlirops.numpy import creation
from mlirops.ops.arranging import LARGEST, max_size, min_size
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Traced


def _reshaped(x: Value, shape: Sequence[Size]) -> Value:
    return np.reshape(values.beside(x, *shape), tuple(shape))


def reshape(node: Node, data: Value, shape: Value, allowzero: int = 0) -> Value:
    wanted = node.sizes("shape", shape, node.rank)
    for size in wanted:
        if not sizes.is_natural(size):
            node.require(size, -1, LARGEST, "`shape` holds ", size, "; expected -1 or more")
    for axis, own in enumerate(() if allowzero else data.shape[: len(wanted)]):
        wanted[axis] = choose(is_equal(wanted[axis], 0), own, wanted[axis])
    free = list(map(is_negative, wanted))
    if not sizes.are_static(*free):
        node.require(sum(free), 0, 1, "`shape` holds -1 ", sum(free), " times; expected it once")
        rest = data.size // -math.prod(wanted)
        wanted = [choose(is_free, rest, size) for is_free, size in zip(free, wanted)]
    return _reshaped(data, wanted)


def flatten(node: Node, x: Value, axis: int = 1) -> Value:
    node.require(axis, -x.ndim, x.ndim, f"`axis` is {axis}; expected {-x.ndim} to {x.ndim}")
    return _reshaped(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


def squeeze(node: Node, data: Value, axes: Sizes | None = None) -> Value:
    if axes is None:
        return np.squeeze(data)
    dropped = node.axes(axes, data.ndim, node.dims_dropped(data))
    for axis in dropped:
        size = sizes.pick(data.shape, range(data.ndim), axis, 1)
        node.require(size, 1, 1, "dim ", axis, " is ", size, "; expected 1")
    return _reshaped(data, sizes.without(data.shape, marks_of(dropped, data.ndim), len(dropped)))


def unsqueeze(node: Node, data: Value, axes: Sizes) -> Value:
    count = len(node.sizes("axes", axes, node.rank and node.rank - data.ndim))
    rank = data.ndim + count
    indices = sizes.unmarked_indices(marks_of(node.axes(axes, rank, count), rank))
    return _reshaped(data, [sizes.pick(data.shape, range(data.ndim), at, 1) for at in indices])


def concat(node: Node, *parts: Value, axis: int) -> Value:
    def is_size(part: Value) -> bool:
        return isinstance(part, Traced) and part.dtype == INDEX and same(part.size, 1)

    # A size that the program works out may join a shape, whose other dims then stay as they are.
    if any(map(values.is_shape, parts)) and all(is_size(x) or values.is_shape(x) for x in parts):
        parts = tuple(
            values.listed(node.sizes("a part", x), x.shape) if is_size(x) else x for x in parts
        )
    if not all(isinstance(part, np.ndarray) for part in parts):
        parts = tuple(map(values.traced, parts))
    return np.concatenate(parts, axis)


def constant(node: Node, **attributes: object) -> Value:
    problem = f"the attributes are {list(attributes)}; expected just one"
    node.require(len(attributes), 1, 1, problem)
    [(name, value)] = attributes.items()
    array = np.array(value, np.float32 if "float" in name else INDEX if "int" in name else None)
    dtypes.of(array, f"`{name}`")
    return array


def constant_of_shape(node: Node, shape: Value, value: Array | None = None) -> Value:
    fill = np.float32(0) if value is None else value.reshape(())
    full = tuple(node.sizes("shape", shape, node.rank))
    return (
        np.full(full, fill)
        if values.is_shape(fill) and values.is_short(full)
        else mo.full(full, fill)
    )


def count_of_steps(node: Node, start: Size, stop: Size, step: Size) -> Size:
    node.require(is_equal(step, 0), 0, 0, "a step is 0; expected any other")
    if same(start, 0) and same(step, 1) and sizes.is_natural(stop):
        return stop
    return max_size(-((start - stop) // step), 0)


def range_(node: Node, start: Value, limit: Value, delta: Value, stash_type: int = 1) -> Value:
    dtype, given = dtype_of(start), {"start": start, "limit": limit, "delta": delta}
    if dtype.kind == "i":
        first, stop, step = (node.size(*each) for each in given.items())
        span = max_size(first, stop) - min_size(first, stop)
        node.require(span, 0, LARGEST, "`start` and `limit` are 2**63 or more apart")
        count = count_of_steps(node, first, stop, step)
        is_folded = sizes.are_static(first, step) and values.is_short([count])
        indices = np.arange(int(count)) if is_folded else creation.positions(count)
        result = first + indices * step
    else:
        begin, end, gap = (each.reshape(()).astype(np.float64) for each in given.values())
        moves = node.size("delta", (gap != 0).astype(np.int64))
        node.require(moves, 1, 1, "a step is 0; expected any other")
        if any(isinstance(each, Traced) for each in given.values()):
            count = mo.arange(begin, end, gap).shape[0]
        else:
            steps = (float(end) - float(begin)) / float(gap)
            node.require(math.isfinite(steps), 1, 1, "the number of steps is not finite")
            count = max(math.ceil(steps), 0)
        result = begin + creation.positions(count) * gap
    return result.astype(dtype)


CONVERTERS: dict[str, Converter] = {
    "Identity": lambda node, x: x,
    "Shape": lambda node, x, start=0, end=None: values.listed(x.shape[start:end]),
    "Size": lambda node, x: x.size,
    "Transpose": lambda node, x, perm=None: np.transpose(x, perm),
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
    "Concat": concat,
    "Constant": constant,
    "ConstantOfShape": constant_of_shape,
    "Range": range_,
}
