"""Steps for the transforms' rules. Their shapes are known to fit, so these add no checks."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.ops import arranging, elementwise, index_tuples
from mlirops.ops.indexing import Indexing
from mlirops.trace import element
from mlirops.trace.element import Element
from mlirops.trace.scalar_expr import ScalarExpr
from mlirops.trace.tracers import Dim, Shape, Traced

Bindings = Iterable[tuple[Element, Traced]]


def is_inexact(dtype: DType) -> bool:
    return dtype.kind == "c" or dtypes.is_float(dtype)


def is_same_size(a: int | Dim, b: int | Dim) -> bool:
    return a is b or (isinstance(a, int) and isinstance(b, int) and a == b)


def is_same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(is_same_size, a, b))


def viewed(x: Traced, axes: Iterable[int], shape: Shape) -> Traced:
    """`arranging.view`, where only a static 1 broadcasts."""
    how = "a transform", tuple(axes), shape
    return x.trace.record("shapes.view", [x], how, (x.dtype, shape))[0]


def spread(x: Traced, shape: Shape) -> Traced:
    """`x` with `shape`, to which it broadcasts, or which names its own sizes in another way."""
    if is_same_shape(x.shape, shape):
        return x
    return viewed(x, range(len(shape) - x.ndim, len(shape)), shape)


def reshaped(x: Traced, shape: Shape) -> Traced:
    return x if is_same_shape(x.shape, shape) else arranging.reshaped(x, shape)


def full(like: Traced, number: complex, shape: Shape | None = None) -> Traced:
    constant = like.trace.lift(np.array(number, like.dtype))
    return spread(constant, like.shape if shape is None else shape)


def resized(shape: Shape, axis: int, size: int | Dim) -> Shape:
    return *shape[:axis], size, *shape[axis + 1 :]


def nodes_behind(results: Iterable[Element]) -> list[Element]:
    """`results` and all that they are made of, in topological order."""
    found: dict[int, Element] = {}
    waiting = list(results)
    while waiting:
        if (node := waiting.pop()).serial not in found:
            found[node.serial] = node
            waiting += node.operands
    return sorted(found.values(), key=operator.attrgetter("serial"))


def evaluate(result: Element, bindings: Bindings, shape: Shape) -> Traced:
    """`result` at each place of `shape`. It reads only the arrays that it needs."""
    given, needed = list(bindings), {node.serial for node in nodes_behind([result])}
    used = [pair for pair in given if pair[0].serial in needed]
    if result.name == "argument":
        return spread(used[0][1], shape)
    if not used:  # a map needs an input
        used = [(element.argument(element.BOOL), given[0][1].trace.lift(False))]
    how = "a gradient", ScalarExpr.between([name for name, _ in used], [result]), shape
    inputs, trace = [array for _, array in used], given[0][1].trace
    return trace.record("elements.broadcast", inputs, how, (result.dtype, shape))[0]


def mapped(function: Callable[..., Any], *inputs: Traced) -> Traced:
    """`function` of the elements of `inputs`, which broadcast to the shape of the first."""
    names = [element.argument(x.dtype) for x in inputs]
    return evaluate(function(*names), zip(names, inputs), inputs[0].shape)


def cast(x: Traced, dtype: DType) -> Traced:
    """As the gradient of a conversion from `dtype`, so a complex number gives its real part."""
    return mapped(lambda x: (x if dtype.kind == "c" else x.real).astype(dtype), x)


def widened(x: Traced) -> Traced:
    return cast(x, dtypes.accumulator(x.dtype))


def doubled(x: Traced) -> Traced:
    return cast(x, np.result_type(dtypes.accumulator(x.dtype), np.float64))


def conjugate(x: Traced) -> Traced:
    return mapped(np.conjugate, x) if x.dtype.kind == "c" else x


def positions(like: Traced, axis: int, shape: Shape) -> Traced:
    """For each place of `shape`, its index along `axis`."""
    return viewed(elementwise.iota(like.trace, shape[axis]), [axis], shape)


def joined(parts: Sequence[Traced], axis: int, shape: Shape) -> Traced:
    described = parts[0].dtype, shape
    return parts[0].trace.record("shapes.concatenated", parts, [axis, shape], described)[0]


def without_batch_dims(indices: Traced, indexing: Indexing) -> tuple[Traced, Indexing]:
    """The same tuples, each led by its own position in the batch dims, as a scatter takes them."""
    if not (count := indexing.batch_dims):
        return indices, indexing
    axis, depth = indexing.index_axis % indices.ndim, count + indexing.index_rank
    one = resized(indices.shape, axis, 1)
    parts = [positions(indices, dim + (axis == 0), one) for dim in range(count)]
    parts.append(spread(index_tuples.widened(indices), resized(one, axis, indexing.index_rank)))
    tuples = joined(parts, axis, resized(one, axis, depth))
    return tuples, indexing._replace(batch_dims=0, index_rank=depth)
