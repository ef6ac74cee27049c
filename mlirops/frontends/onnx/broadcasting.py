"""ONNX's broadcasting, in which a dim that is 1 only at run time repeats too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from mlirops.frontends.onnx import sizes, values
from mlirops.frontends.onnx.node import Converter, Node
from mlirops.frontends.onnx.sizes import Size, choose, is_equal, same
from mlirops.frontends.onnx.values import Value
from mlirops.ops import arranging
from mlirops.trace.tracers import Traced


def _padded(shape: Sequence[Size], rank: int) -> tuple[Size, ...]:
    return (*[1] * (rank - len(shape)), *shape)


def _joined(node: Node, a: Size, b: Size) -> Size:
    if same(a, 1) or same(b, 1) or same(a, b):
        return b if same(a, 1) else a
    fits = is_equal(a, b) + is_equal(a, 1) + is_equal(b, 1)
    node.require(fits, 1, 3, "dims of ", a, " and ", b, " do not broadcast")
    return b if sizes.are_static(b) else choose(is_equal(a, 1), b, a)


def _assumed_equal(node: Node, a: Size, b: Size) -> Size:
    if same(a, 1) or same(b, 1) or sizes.are_static(a, b):
        return _joined(node, a, b)
    advice = " differ; for a dynamic dim of 1 to broadcast, load with dynamic_ones=True"
    node.require(a, b, b, "dims of ", a, " and ", b, advice)
    return a


def _common_shape(
    node: Node, shapes: Sequence[Sequence[Size]], join: Callable[[Node, Size, Size], Size]
) -> tuple[Size, ...]:
    columns = zip(*(_padded(shape, max(map(len, shapes))) for shape in shapes))
    return tuple(functools.reduce(functools.partial(join, node), column) for column in columns)


def _tiled(x: Traced, repeats: Sequence[Size], shape: tuple[Size, ...]) -> Traced:
    """`np.tile`. Each repeat is a broadcast along a new dim, which is merged with the next."""
    split: list[Size] = []
    axes = []
    for count, size in zip(repeats, x.shape):
        split += [size] if same(count, 1) else [count, size]
        axes.append(len(split) - 1)
    return arranging.reshaped(arranging.view(x, axes, tuple(split)), shape) if split else x


def _stretched(x: Traced, shape: tuple[Size, ...]) -> Traced:
    """`x`, with each dynamic dim that turns out to be 1 repeated to its size in `shape`."""
    pairs = list(zip(x.shape, shape[len(shape) - x.ndim :]))
    fits = [sizes.are_static(own) or own is full for own, full in pairs]
    repeats = [1 if fit else choose(is_equal(n, 1), full, 1) for fit, (n, full) in zip(fits, pairs)]
    wanted = tuple(own if fit else full for fit, (own, full) in zip(fits, pairs))
    return x if all(fits) else _tiled(x, repeats, wanted)


def broadcast_operands(node: Node, given: Sequence[Value]) -> list[Traced]:
    """The operands of an elementwise node, with no dynamic dim left to broadcast."""
    arrays = list(map(values.traced, given))
    join = _joined if node.dynamic_ones else _assumed_equal
    shape = _common_shape(node, [each.shape for each in arrays], join)
    return [_stretched(each, shape) for each in arrays] if node.dynamic_ones else arrays


def expand(node: Node, x: Value, shape: Value) -> Value:
    wanted = node.sizes("shape", shape, node.rank)
    full = arranging.checked_shape(node.label, _common_shape(node, [x.shape, wanted], _joined))
    if values.is_shape(x) and values.is_short(full):
        return np.broadcast_to(x, tuple(map(int, full)))
    return arranging.broadcast_to(_stretched(values.traced(x), full), full)


def tile(node: Node, x: Value, repeats: Value) -> Value:
    counts = node.sizes("repeats", repeats, x.ndim)
    problem = f"`repeats` has {len(counts)} elements; expected {x.ndim}"
    node.require(len(counts), x.ndim, x.ndim, problem)
    arranging.checked_shape(node.label, [*counts, *x.shape])
    return _tiled(values.traced(x), counts, tuple(n * size for n, size in zip(counts, x.shape)))


CONVERTERS: dict[str, Converter] = {"Expand": expand, "Tile": tile}
