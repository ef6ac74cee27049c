"""Traced arrays in other shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlirops.api.symbolic import Dim, Traced
from mlirops.api.tracing.function import Trace, sizes
from mlirops.dialect.require import require_same_dims
from mlirops.dtypes import DType
from mlirops.emit import structured, tensors, types
from mlirops.emit.types import Value

INDEX = np.dtype(np.int64)


def static(shape: Sequence[int | Dim]) -> list[int]:
    return tensors.split_static(sizes(shape))[1]


def measured(trace: Trace, value: Value, dtype: DType, shape: Sequence[int | Dim | None]) -> Traced:
    """None in `shape` stands for a size that depends on the data."""
    dims = [
        Dim(trace, tensors.dim(value, axis)) if dim is None else dim
        for axis, dim in enumerate(shape)
    ]
    return Traced(trace, value, dtype, dims)


def product(trace: Trace, shape: Sequence[int | Dim]) -> int | Dim:
    known = [dim for dim in shape if isinstance(dim, int)]
    if len(shape) == 1:
        return shape[0]
    return (
        math.prod(known) if len(known) == len(shape) else Dim(trace, tensors.product(sizes(shape)))
    )


def reshaped(array: Traced, shape: Sequence[int | Dim]) -> Traced:
    if len(shape) == array.ndim == 1:
        return array
    value = tensors.unflatten(tensors.flatten(array.value), sizes(shape))
    return Traced(array.trace, tensors.cast(value, static(shape)), array.dtype, shape)


def flattened(array: Traced) -> Traced:
    return reshaped(array, [product(array.trace, array.shape)])


def moved(array: Traced, source: int, destination: int) -> Traced:
    """As np.moveaxis."""
    if source == destination:
        return array
    order = [axis for axis in range(array.ndim) if axis != source]
    order.insert(destination, source)
    shape, loops = [array.shape[each] for each in order], structured.loops_of(array.value)
    blank = tensors.empty(sizes(shape), types.storage(array.dtype))
    taken = [loops[order.index(each)] for each in range(array.ndim)]
    [value] = structured.generic(loops, [(array.value, taken)], [(blank, loops)], lambda x, _: [x])
    return Traced(array.trace, value, array.dtype, shape)


def spread(array: Traced, axes: Sequence[int], shape: Sequence[int | Dim]) -> Traced:
    """An array of `shape`, of which `array` has the dims `axes` and repeats along the others."""
    blank = tensors.empty(sizes(shape), types.storage(array.dtype))
    loops = structured.loops_of(blank)
    taken = [(array.value, [loops[axis] for axis in axes])]
    [value] = structured.generic(loops, taken, [(blank, loops)], lambda x, _: [x])
    return Traced(array.trace, value, array.dtype, shape)


def of_one_shape(op: str, name: str, arrays: Sequence[Traced]) -> list[Traced]:
    """The arrays with the shape of the first, which the program checks."""
    first, same = arrays[0], []
    for array in arrays:
        unsure = [axis for axis, dim in enumerate(array.shape) if dim is not first.shape[axis]]
        require_same_dims(
            op, f"an array of `{name}`", array.value, "the first", first.value, unsure
        )
        value = tensors.cast(array.value, tensors.static_shape(first.value))
        same.append(Traced(array.trace, value, array.dtype, first.shape))
    return same


def stacked(op: str, name: str, arrays: Sequence[Traced]) -> Traced:
    """As np.stack."""
    first = arrays[0]
    with first.trace.at_caller():
        shape = [len(arrays), *first.shape]
        whole = tensors.empty(sizes(shape), types.storage(first.dtype))
        for number, array in enumerate(of_one_shape(op, name, arrays)):
            window = tensors.Window([number, *[0] * first.ndim], sizes([1, *first.shape]))
            whole = window.put(array.value, whole)
    return Traced(first.trace, whole, first.dtype, shape)


def positions(trace: Trace, length: int | Dim) -> Traced:
    """0, 1, 2 and so on."""
    blank = tensors.empty(sizes([length]), word := types.storage(INDEX))
    [value] = structured.elementwise([], [blank], lambda: [structured.position(0).to(word)])
    return Traced(trace, value, INDEX, [length])
