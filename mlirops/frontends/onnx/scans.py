"""Scans and reductions, whose axes may be known only when the program runs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import mlirops as mo
from mlirops.frontends.onnx import sizes, values
from mlirops.frontends.onnx.node import Converter, Node, marks_of
from mlirops.frontends.onnx.sizes import Size, choose
from mlirops.frontends.onnx.values import Value
from mlirops.ops.arranging import reshaped
from mlirops.ops.reductions import reduce
from mlirops.trace.tracers import Traced


def _cumulative(scan: Callable[..., Traced]) -> Converter:
    def convert(node: Node, x: Value, axis: Value, exclusive: int = 0, reverse: int = 0) -> Value:
        x, dim = values.traced(x), node.dynamic_axis(node.size("axis", axis), x.ndim)
        along = functools.partial(scan, dtype=x.dtype, exclusive=exclusive, reverse=reverse)
        if sizes.are_static(dim):
            return along(x, dim)
        return reshaped(along(reshaped(x, sizes.around(x.shape, dim)), 1), x.shape)

    return convert


def log_cum_sum_exp(node: Node, x: Value, axis: int = 0) -> Value:
    result: Traced = mo.logcumsumexp(values.traced(x), node.axis(axis, x.ndim))
    return result


def _sum(x: Traced, marks: list[Size], shape: tuple[Size, ...]) -> Any:
    return mo.collapse_sum(x, shape, x.dtype)


def _scan_totals(combine: str, x: Traced, marks: list[Size], shape: tuple[Size, ...]) -> Traced:
    """Reduces the marked dims, one scan each. A dim that turns out unmarked has length 1."""
    full = x.shape
    for axis, mark in enumerate(marks):
        if not sizes.same(mark, 0):
            inner = shape[axis] * math.prod(full[axis + 1 :])
            rows = reshaped(x, (math.prod(shape[:axis]), choose(mark, full[axis], 1), inner))
            x = reduce(combine, rows, 1)
    return reshaped(x, shape)


def _reduction(
    reduce: Callable[..., Traced], on_sizes: Callable[..., Size] | None = None
) -> Converter:
    def convert(
        node: Node, x: Value, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Value:
        if keepdims and not sizes.are_static(getattr(axes, "size", 0)):
            hits = mo.scatter_nd(mo.zeros(x.ndim, int), (axes,), 1)
            marks, count = node.sizes("axes", hits), axes.size
        else:
            listed = node.axes([] if axes is None else axes, x.ndim, node.dims_dropped(x))
            marks, count = marks_of(listed, x.ndim), len(listed)
        takes_all = 0 if noop_with_empty_axes else sizes.is_equal(count, 0)
        marks = [choose(takes_all, 1, mark) for mark in marks]
        kept = tuple(choose(mark, 1, size) for mark, size in zip(marks, x.shape))
        shape = kept if keepdims else sizes.without(kept, marks, choose(takes_all, x.ndim, count))
        if on_sizes and values.is_shape(x) and all(sizes.same(mark, 1) for mark in marks):
            return values.listed([on_sizes(x.ravel().tolist())], shape)
        return reshaped(reduce(values.traced(x), marks, kept), shape)

    return convert


CONVERTERS: dict[str, Converter] = {
    "CumSum": _cumulative(mo.cumsum),
    "CumProd": _cumulative(mo.cumprod),
    "LogCumSumExp": log_cum_sum_exp,
    "ReduceSum": _reduction(_sum),
    "ReduceProd": _reduction(functools.partial(_scan_totals, "mul"), math.prod),
    "ReduceMax": _reduction(functools.partial(_scan_totals, "max")),
    "ReduceMin": _reduction(functools.partial(_scan_totals, "min")),
}
