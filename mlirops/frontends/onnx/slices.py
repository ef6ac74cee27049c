"""The nodes that cut a dim, or lengthen it."""

from __future__ import annotations

import itertools

import numpy as np

import mlirops as mo
from mlirops.frontends.onnx import shapes, sizes, values
from mlirops.frontends.onnx.node import Converter, Node, Sizes
from mlirops.frontends.onnx.sizes import Size, are_static, clamp, same
from mlirops.frontends.onnx.values import Value
from mlirops.numpy import creation, subscripts
from mlirops.ops.arranging import LARGEST, max_size
from mlirops.trace import options
from mlirops.trace.tracers import Traced

_ENDLESS = LARGEST // 2
_WIDEST = LARGEST // 4  # so that a padded length does not wrap round


def _cut(node: Node, x: Value, axis: int, start: Size, stop: Size, step: Size = 1) -> Value:
    length = x.shape[axis]
    # Arithmetic on dims does not take -2**63, which exporters write for "to the front".
    start, stop = (max_size(n, -LARGEST) if are_static(n) else n for n in (start, stop))
    if not are_static(step):
        back = sizes.is_negative(step)
        first = clamp(sizes.from_start(start, length), 0, length - back)
        end = clamp(sizes.from_start(stop, length), -back, length - back)
        indices = creation.positions(shapes.count_of_steps(node, first, end, step))
        return subscripts.take(values.traced(x), first + indices * step, axis)
    is_open = are_static(stop) and (stop if step > 0 else -stop) >= _ENDLESS
    if same(start, 0) and is_open and step == 1:
        return x
    # Unlike Python, ONNX steps back from the first element if `start` is before it. A start that
    # is dynamic also keeps a slice such as [-1:] from being taken for a static 1.
    if node.dynamic_ones or (step < 0 and not same(start, -1)):
        start = max_size(start, -length)
    window = slice(start, None if is_open else stop, step)
    return values.beside(x, start, stop)[(*[slice(None)] * axis, window)]


def _for_each_dim(
    node: Node, name: str, given: Sizes, axes: list[Size], rank: int, default: int
) -> list[Size]:
    """From a size for each of `axes` to one for each dim."""
    found = node.sizes(name, given, len(axes))
    problem = f"`{name}` has {len(found)} elements; expected {len(axes)}"
    node.require(len(found), len(axes), len(axes), problem)
    return [sizes.pick(found, axes, each, default) for each in range(rank)]


def slice_(
    node: Node,
    x: Value,
    starts: Sizes,
    ends: Sizes,
    axes: Sizes | None = None,
    steps: Sizes | None = None,
) -> Value:
    cut = node.axes(range(len(node.sizes("starts", starts))) if axes is None else axes, x.ndim)
    steps = [1] * len(cut) if steps is None else steps
    given = ("starts", starts, 0), ("ends", ends, LARGEST), ("steps", steps, 1)
    limits = [
        _for_each_dim(node, name, each, cut, x.ndim, default) for name, each, default in given
    ]
    for axis, window in enumerate(zip(*limits)):
        x = _cut(node, x, axis, *window)
    return x


def split_(
    node: Node, x: Value, split: Sizes | None = None, axis: int = 0, num_outputs: int = 0
) -> list[Value]:
    axis, count = node.axis(axis, x.ndim), num_outputs or len(node.outputs)
    node.require(count, 1, len(node.outputs), f"`num_outputs` is {count}; expected one per output")
    length = x.shape[axis]
    if split is None:
        each = (length + (count - 1 if num_outputs else 0)) // count
        split = values.listed(
            [each] * (count - 1) + [length - each * (count - 1) if num_outputs else each]
        )
    parts = node.sizes("split", split, count)
    for size in parts:
        node.require(size, 0, length, "a part has size ", size, "; expected 0 to ", length)
    total = sum(parts)
    node.require(total, length, length, "the parts add up to ", total, "; expected ", length)
    pieces = []
    for end, size in zip(itertools.accumulate(parts), parts):
        piece = _cut(node, x, axis, end - size, end)
        shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
        pieces.append(np.reshape(piece, shape) if are_static(size) else piece)
    return pieces


def _reflected(indices: Traced, length: Size) -> object:
    period = max_size(2 * (length - 1), 1)
    return np.minimum(indices % period, -indices % period)


_SOURCES = {
    "edge": lambda indices, length: np.clip(indices, 0, length - 1),
    "wrap": lambda indices, length: indices % length,
    "reflect": _reflected,
}


def _cropped(
    node: Node, x: Value, axis: int, before: Size, after: Size
) -> tuple[Value, Size, Size]:
    """Applies negative pads. Gives what is left of `x`, and the widths still to pad.

    A crop may reach into the other end's padding.
    """
    length = x.shape[axis]
    total = before + length + after
    node.require(total, 0, LARGEST, f"`pads` leaves dim {axis} a size of ", total)
    first = clamp(-before, 0, length)
    kept = _cut(node, x, axis, first, clamp(length + after, first, length))
    return kept, clamp(before, 0, total), clamp(after, 0, total)


def pad(
    node: Node,
    x: Value,
    pads: Sizes,
    value: Value | float | None = None,
    axes: Sizes | None = None,
    mode: str = "constant",
) -> Value:
    options.choice(node.label, "mode", mode, ("constant", *_SOURCES))
    x, rank = values.traced(x), x.ndim
    padded = node.axes(range(rank) if axes is None else axes, rank)
    ends = [*padded, *(axis + rank for axis in padded)]
    widths = _for_each_dim(node, "pads", pads, ends, 2 * rank, 0)
    fill = (value or 0) if isinstance(value, float | None) else values.traced(value).reshape(())
    for axis, (before, after) in enumerate(zip(widths, widths[rank:])):
        for width in (before, after):
            node.require(width, -_WIDEST, _WIDEST, "`pads` holds ", width, "; expected less")
        if not (sizes.is_natural(before) and sizes.is_natural(after)):
            x, before, after = _cropped(node, x, axis, before, after)
        if same(before, 0) and same(after, 0):
            continue
        if mode == "constant":
            left, right = (
                mo.full((*x.shape[:axis], width, *x.shape[axis + 1 :]), fill, x.dtype)
                for width in (before, after)
            )
            x = np.concatenate([left, x] if same(after, 0) else [left, x, right], axis)
        else:
            indices = creation.positions(before + x.shape[axis] + after) - before
            x = subscripts.take(x, _SOURCES[mode](indices, x.shape[axis]), axis)
    return x


CONVERTERS: dict[str, Converter] = {"Slice": slice_, "Split": split_, "Pad": pad}
