"""An array of a function that is being emitted."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from mlirops.dialect.require import require
from mlirops.dtypes import DType
from mlirops.emit import structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.trace.layouts import Order, common_order
from mlirops.trace.operands import is_one

Shape = Sequence[Index]


def tensor_type(dtype: DType, shape: Sequence[Index | str | None]) -> ir.Type:
    """A size that is no int is dynamic."""
    return types.tensor(tensors.static_sizes(shape), types.storage(dtype))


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

    @property
    def is_uniform(self) -> bool:
        """Whether it is a broadcast of one number."""
        return not self._axes

    @property
    def is_rearranged(self) -> bool:
        """Whether its `value` is a copy of its base."""
        added = (size for axis, size in enumerate(self.shape) if axis not in self._axes)
        return self._axes != sorted(self._axes) or not all(map(is_one, added))

    @property
    def order(self) -> list[int]:
        """Its dims as they lie in memory, without those that are 1 or repeat."""
        return [axis for axis in self._axes if not is_one(self.shape[axis])]

    def transposed(self, order: Sequence[int]) -> Emitted:
        shape, axes = [self.shape[axis] for axis in order], list(map(order.index, self._axes))
        return Emitted(self._base, self.dtype, shape, axes)

    def sliced(self, windows: Sequence[Sequence[Index]]) -> Emitted:
        """Each window is a start, a count and a step. Only the base is sliced."""
        sizes = [size for _, size, _ in windows]
        if not self.is_rearranged:
            return Emitted(Window(*zip(*windows)).of(self.value), self.dtype, sizes)
        own = [windows[axis] for axis in self._axes]
        base = Window(*zip(*own)).of(self._base) if own else self._base
        return Emitted(base, self.dtype, sizes, self._axes)

    def with_unit_dims(self, shape: Shape) -> Emitted:
        """In `shape`, which differs from its own only by dims of 1."""
        array = self if self.is_rearranged else Emitted(self.value, self.dtype, self.shape)
        old, new = (
            [n for n, size in enumerate(x) if not is_one(size)] for x in (self.shape, shape)
        )
        moved = dict(zip(old, new))
        base = tensors.drop_unit_dims(array._base, [axis not in moved for axis in array._axes])
        return Emitted(base, self.dtype, shape, [moved[axis] for axis in array.order])

    def take_shape(self, shape: Shape) -> None:
        """The same sizes, as other steps know them."""
        self.shape = tuple(shape)
        self._base = tensors.cast(
            self._base, tensors.static_sizes([shape[axis] for axis in self._axes])
        )

    def viewed(self, op: str, axes: Sequence[int], shape: Shape) -> Emitted:
        """This array's dims become `axes` of `shape`. A static 1 repeats; others must be equal."""
        repeated = [
            n for n, at in enumerate(axes) if is_one(self.shape[n]) and not is_one(shape[at])
        ]
        for own, (size, axis) in enumerate(zip(self.shape, axes)):
            if own not in repeated:
                _require_equal(size, shape[axis], f"{op}: dim {own} of an array is ")
        kept = [own for own in self._axes if own not in repeated]
        sizes, base = [shape[axes[own]] for own in kept], self._base
        if len(kept) < len(self._axes):
            base = tensors.drop_unit_dims(base, [own in repeated for own in self._axes])
        return Emitted(
            tensors.cast(base, tensors.static_sizes(sizes)),
            self.dtype,
            shape,
            [axes[n] for n in kept],
        )

    def matched(self, op: str, shape: Shape, name: str = "an array") -> Emitted:
        """With `shape`, which must be its own. Not even a 1 repeats."""
        for axis, (size, expected) in enumerate(zip(self.shape, shape)):
            _require_equal(size, expected, f"{op}: dim {axis} of {name} is ")
        same = Emitted(self._base, self.dtype, self.shape, self._axes)
        same.take_shape(shape)
        return same

    def access(self) -> structured.Access:
        return self._base, [f"d{axis}" for axis in self._axes]

    def copied_to(self, init: Value) -> Value:
        loops = structured.loops_of(init)
        return structured.generic(loops, [self.access()], [(init, loops)], lambda x, _: [x])[0]

    @property
    def value(self) -> Value:
        """The array itself, as an op needs it."""
        if self._axes == list(range(self.ndim)):
            return self._base
        if not self.is_rearranged:
            return reshape(self._base, self.shape)
        return self.copied_to(tensors.empty(self.shape, types.storage(self.dtype)))


def as_they_lie(arrays: Sequence[Emitted]) -> tuple[list[Emitted], Order]:
    """Arrays of one shape, transposed so that their bases are read in order, and that order."""
    order = common_order(arrays[0].ndim, (each.order for each in arrays))
    return [each.transposed(order) for each in arrays], order


def _require_equal(size: Index, expected: Index, what: str) -> None:
    # Two ints have been compared already.
    values = {each.value if isinstance(each, Scalar) else None for each in (size, expected)}
    if len(values) > 1:
        require(index(size).eq(index(expected)), what, size, "; expected ", expected)


def reshape(value: Value, shape: Shape) -> Value:
    if len(shape) == tensors.rank(value) <= 1:
        return tensors.cast(value, tensors.static_sizes(shape))
    return tensors.cast(
        tensors.unflatten(tensors.flatten(value), shape), tensors.static_sizes(shape)
    )
