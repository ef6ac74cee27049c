"""Arrays of a function that is being emitted, and the same in other shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import arith

from mlirops.api.operands import is_one
from mlirops.api.recording import INDEX
from mlirops.dialect.require import require
from mlirops.dtypes import DType
from mlirops.emit import maps, scalar, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

Shape = Sequence[Index]


def static(shape: Shape) -> list[int]:
    return [size if isinstance(size, int) else types.DYNAMIC for size in shape]


class Emitted:
    """An array whose dims `axes` are those of `base`, and that repeats along any others.

    So a transpose or a broadcast is only an indexing map to the elementwise op that reads it.
    """

    def __init__(
        self, base: Value, dtype: DType, shape: Shape, axes: Sequence[int] | None = None
    ) -> None:
        self._base, self.dtype, self.shape = base, dtype, tuple(shape)
        self._axes = list(range(len(shape)) if axes is None else axes)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def take_shape(self, shape: Shape) -> None:
        """The same sizes, as other steps know them."""
        self.shape = tuple(shape)
        self._base = tensors.cast(self._base, static([shape[axis] for axis in self._axes]))

    def viewed(self, op: str, axes: Sequence[int], shape: Shape) -> Emitted:
        """This array's dims become `axes` of `shape`. A static 1 repeats; others must be equal."""
        repeated = [
            n for n, at in enumerate(axes) if is_one(self.shape[n]) and not is_one(shape[at])
        ]
        for own, (size, axis) in enumerate(zip(self.shape, axes)):
            if own not in repeated:
                require_equal(size, shape[axis], f"{op}: dim {own} of an array is ")
        kept = [own for own in self._axes if own not in repeated]
        sizes, base = [shape[axes[own]] for own in kept], self._base
        if len(kept) < len(self._axes):
            base = tensors.drop_unit_dims(base, [own in repeated for own in self._axes])
        return Emitted(
            tensors.cast(base, static(sizes)), self.dtype, shape, [axes[n] for n in kept]
        )

    def matched(self, op: str, shape: Shape, name: str = "an array") -> Emitted:
        """With `shape`, which must be its own. Not even a 1 repeats."""
        for axis, (size, expected) in enumerate(zip(self.shape, shape)):
            require_equal(size, expected, f"{op}: dim {axis} of {name} is ")
        same = Emitted(self._base, self.dtype, self.shape, self._axes)
        same.take_shape(shape)
        return same

    def access(self) -> structured.Access:
        return self._base, [f"d{axis}" for axis in self._axes]

    def copied_to(self, blank: Value) -> Value:
        loops = structured.loops_of(blank)
        return structured.generic(loops, [self.access()], [(blank, loops)], lambda x, _: [x])[0]

    @property
    def value(self) -> Value:
        """The array itself, as an op needs it."""
        if self._axes == list(range(self.ndim)):
            return self._base
        added = (size for axis, size in enumerate(self.shape) if axis not in self._axes)
        if self._axes == sorted(self._axes) and all(map(is_one, added)):
            return _reshape(self._base, self.shape)
        return self.copied_to(tensors.empty(self.shape, types.storage(self.dtype)))


def require_equal(size: Index, expected: Index, what: str) -> None:
    # Two ints have been compared already.
    values = {each.value if isinstance(each, Scalar) else None for each in (size, expected)}
    if len(values) > 1:
        require(index(size).eq(index(expected)), what, size, "; expected ", expected)


def require_between(
    _: Any, value: Index, lowest: Index, highest: Index, message: Any, error: str
) -> list[Emitted]:
    require((index(value) >= lowest) & (index(value) <= highest), *message, error=error)
    return []


def constant(_: Any, raw: bytes, dtype: DType, shape: tuple[int, ...]) -> list[Emitted]:
    """A single real number is an op without inputs, which fuses into whatever reads it."""
    element = types.storage(dtype)
    if not shape and dtype.kind in "biuf":
        return [
            _zero_dimensional(scalar.constant(np.frombuffer(raw, dtype).item(), element), dtype)
        ]
    type_ = types.tensor(shape, element)
    attribute = ir.DenseElementsAttr.get(np.frombuffer(raw, np.uint8), type=type_)  # type: ignore[call-overload]
    return [Emitted(arith.ConstantOp(type_, attribute).result, dtype, shape)]


def _zero_dimensional(value: Scalar, dtype: DType) -> Emitted:
    [array] = structured.elementwise([], [tensors.empty([], value.type)], lambda: [value])
    return Emitted(array, dtype, ())


def number(_: Any, size: Scalar) -> list[Emitted]:
    return [_zero_dimensional(size.to(types.storage(INDEX)), INDEX)]


def positions(_: Any, length: Index) -> list[Emitted]:
    """0, 1, 2 and so on."""
    blank = tensors.empty([length], word := types.storage(INDEX))
    [value] = structured.elementwise([], [blank], lambda: [structured.position(0).to(word)])
    return [Emitted(value, INDEX, [length])]


def view(inputs: Sequence[Emitted], op: str, axes: Sequence[int], shape: Shape) -> list[Emitted]:
    return [inputs[0].viewed(op, axes, shape)]


def moved(array: Emitted, source: int, destination: int) -> Emitted:
    """As np.moveaxis."""
    order = [axis for axis in range(array.ndim) if axis != source]
    order.insert(destination, source)
    return array.viewed(
        "", list(map(order.index, range(array.ndim))), [array.shape[n] for n in order]
    )


def product(shape: Shape) -> Index:
    known = [size for size in shape if isinstance(size, int)]
    return math.prod(known) if len(known) == len(shape) else tensors.product(shape)


def _reshape(value: Value, shape: Shape) -> Value:
    if len(shape) == tensors.rank(value) <= 1:
        return tensors.cast(value, static(shape))
    return tensors.cast(tensors.unflatten(tensors.flatten(value), shape), static(shape))


def reshaped(inputs: Sequence[Emitted], shape: Shape) -> list[Emitted]:
    """Dims of 1 come and go without touching the others, so a slice needs no copy."""
    [array] = inputs
    old = [size for size in array.shape if not is_one(size)]
    new = [axis for axis, size in enumerate(shape) if not is_one(size)]
    if len(old) == len(new) and all(size is shape[axis] for size, axis in zip(old, new)):
        base = tensors.drop_unit_dims(array.value, list(map(is_one, array.shape)))
        return [Emitted(base, array.dtype, shape, new)]
    return [Emitted(_reshape(array.value, shape), array.dtype, shape)]


def flattened(array: Emitted) -> Emitted:
    return array if array.ndim == 1 else reshaped([array], [product(array.shape)])[0]


def sliced(inputs: Sequence[Emitted], windows: Sequence[Sequence[Index]]) -> list[Emitted]:
    window = Window(*zip(*windows))
    return [Emitted(window.of(inputs[0].value), inputs[0].dtype, window.sizes)]


def _interleaved(parts: Sequence[Emitted], shape: Shape) -> Emitted:
    """A few columns side by side are one map, which writes whole vectors."""
    fitted = (part.matched("np.concatenate", [*shape[:-1], 1]) for part in parts)
    ins = [part.viewed("", range(len(shape)), shape).access() for part in fitted]

    def pick(chosen: Scalar, *others: Scalar) -> list[Scalar]:
        for number, other in enumerate(others[:-1], 1):
            chosen = scalar.select(structured.position(len(shape) - 1).eq(number), other, chosen)
        return [chosen]

    loops = structured.loops_of(blank := tensors.empty(shape, types.storage(parts[0].dtype)))
    return Emitted(structured.generic(loops, ins, [(blank, loops)], pick)[0], parts[0].dtype, shape)


def concatenated(parts: Sequence[Emitted], axis: int, shape: Shape) -> list[Emitted]:
    """Each part is a map into its place, so what computes the part can write it there."""
    are_columns = axis == len(shape) - 1 and all(is_one(part.shape[-1]) for part in parts)
    if are_columns and len(parts) <= maps.SHORT_LOOP:
        return [_interleaved(parts, shape)]
    whole = tensors.empty(shape, types.storage(parts[0].dtype))
    offsets: list[Index] = [0] * len(shape)
    for part in parts:
        sizes = [*shape[:axis], part.shape[axis], *shape[axis + 1 :]]
        fitted, window = part.matched("np.concatenate", sizes), Window(offsets, sizes)
        if 0 not in static(sizes):  # upstream refuses an empty window at the end of a dim
            whole = window.put(fitted.copied_to(window.of(whole)), whole)
        offsets[axis] = offsets[axis] + part.shape[axis]
    return [Emitted(whole, parts[0].dtype, shape)]
