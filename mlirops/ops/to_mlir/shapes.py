"""The steps that make an array of a shape: constants, views, reshapes, slices and joins."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from mlir import ir
from mlir.dialects import arith

from mlirops.dialect.require import require
from mlirops.dtypes import DType
from mlirops.emit import maps, scalar, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.tensors import Window
from mlirops.ops.to_mlir.emitted import Emitted, Shape, reshape
from mlirops.trace.operands import is_one
from mlirops.trace.recorder import INDEX


def require_between(
    _: Sequence[Emitted],
    value: Index,
    lowest: Index,
    highest: Index,
    message: Sequence[str | Index],
    error: str,
) -> list[Emitted]:
    require((index(value) >= lowest) & (index(value) <= highest), *message, error=error)
    return []


def constant(
    _: Sequence[Emitted], raw: bytes, dtype: DType, shape: tuple[int, ...]
) -> list[Emitted]:
    """A dense constant. A real scalar is a map without inputs instead, which can fuse."""
    element = types.storage(dtype)
    if not shape and dtype.kind in "biuf":
        return [
            _zero_dimensional(scalar.constant(np.frombuffer(raw, dtype).item(), element), dtype)
        ]
    type_ = types.tensor(shape, element)
    attribute = ir.DenseElementsAttr.get(np.frombuffer(raw, np.uint8), type=type_)  # type: ignore[call-overload, unused-ignore]
    return [Emitted(arith.ConstantOp(type_, attribute).result, dtype, shape)]


def _zero_dimensional(value: Scalar, dtype: DType) -> Emitted:
    [array] = structured.elementwise([], [tensors.empty([], value.type)], lambda: [value])
    return Emitted(array, dtype, ())


def number(_: Sequence[Emitted], size: Scalar) -> list[Emitted]:
    return [_zero_dimensional(size.to(types.storage(INDEX)), INDEX)]


def positions(_: Sequence[Emitted], length: Index) -> list[Emitted]:
    """0, 1, 2 and so on."""
    init = tensors.empty([length], word := types.storage(INDEX))
    [value] = structured.elementwise([], [init], lambda: [structured.position(0).to(word)])
    return [Emitted(value, INDEX, [length])]


def view(inputs: Sequence[Emitted], op: str, axes: Sequence[int], shape: Shape) -> list[Emitted]:
    return [inputs[0].viewed(op, axes, shape)]


def defined(inputs: Sequence[Emitted], definition: object) -> list[Emitted]:
    """The first array. The others and the definition are for its gradient."""
    return [inputs[0]]


def moved(array: Emitted, source: int, destination: int) -> Emitted:
    """As np.moveaxis."""
    order = [axis for axis in range(array.ndim) if axis != source]
    order.insert(destination, source)
    return array.viewed(
        "", list(map(order.index, range(array.ndim))), [array.shape[n] for n in order]
    )


def reshaped(inputs: Sequence[Emitted], shape: Shape) -> list[Emitted]:
    """Reshapes. Adding or dropping dims of 1 leaves the others alone, so a slice needs no copy."""
    [array] = inputs
    old = [size for size in array.shape if not is_one(size)]
    new = [axis for axis, size in enumerate(shape) if not is_one(size)]
    if len(old) == len(new) and all(size is shape[axis] for size, axis in zip(old, new)):
        return [array.with_unit_dims(shape)]
    return [Emitted(reshape(array.value, shape), array.dtype, shape)]


def flattened(array: Emitted) -> Emitted:
    return array if array.ndim == 1 else reshaped([array], [tensors.static_product(array.shape)])[0]


def sliced(inputs: Sequence[Emitted], windows: Sequence[Sequence[Index]]) -> list[Emitted]:
    return [inputs[0].sliced(windows)]


def with_slice(inputs: Sequence[Emitted], windows: Sequence[Sequence[Index]]) -> list[Emitted]:
    """The first array, with the second in a slice. Bufferization does it in place if it can."""
    (array, part), window = inputs, Window(*zip(*windows))
    if 0 in tensors.static_sizes(window.sizes):  # upstream refuses it at the end of a dim
        return [array]
    whole, fitted = array.value, part.matched("an assignment", window.sizes)
    return [
        Emitted(window.put(fitted.copied_to(window.of(whole)), whole), array.dtype, array.shape)
    ]


def _interleaved(parts: Sequence[Emitted], shape: Shape) -> Emitted:
    """Joins a few single columns in one map, which can write whole vectors."""
    fitted = (part.matched("np.concatenate", [*shape[:-1], 1]) for part in parts)
    ins = [part.viewed("", range(len(shape)), shape).access() for part in fitted]

    def pick(chosen: Scalar, *others: Scalar) -> list[Scalar]:
        for number, other in enumerate(others[:-1], 1):
            chosen = scalar.select(structured.position(len(shape) - 1).eq(number), other, chosen)
        return [chosen]

    loops = structured.loops_of(init := tensors.empty(shape, types.storage(parts[0].dtype)))
    return Emitted(structured.generic(loops, ins, [(init, loops)], pick)[0], parts[0].dtype, shape)


def concatenated(parts: Sequence[Emitted], axis: int, shape: Shape) -> list[Emitted]:
    """Copies each part into its slice with a map, so its producer can fuse and write there."""
    are_columns = axis == len(shape) - 1 and all(is_one(part.shape[-1]) for part in parts)
    if are_columns and len(parts) <= maps.SHORT_LOOP:
        return [_interleaved(parts, shape)]
    whole = tensors.empty(shape, types.storage(parts[0].dtype))
    offsets: list[Index] = [0] * len(shape)
    for part in parts:
        sizes = [*shape[:axis], part.shape[axis], *shape[axis + 1 :]]
        fitted, window = part.matched("np.concatenate", sizes), Window(offsets, sizes)
        # Upstream refuses an empty window at the end of a dim.
        if 0 not in tensors.static_sizes(sizes):
            whole = window.put(fitted.copied_to(window.of(whole)), whole)
        offsets[axis] = offsets[axis] + part.shape[axis]
    return [Emitted(whole, parts[0].dtype, shape)]
