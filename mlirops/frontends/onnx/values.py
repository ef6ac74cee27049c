"""What a name in a graph stands for: a traced array, a constant, or an object array of sizes.

Shape arithmetic stays in the last two, so that a rank or a static dim is never lost in a kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from mlirops.dtypes import Array, DType
from mlirops.frontends.onnx.sizes import Size, are_static, mark_natural
from mlirops.ops import arranging
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Traced

Value: TypeAlias = Array | Traced

_LONGEST_SHAPE = 32


def dtype_of(value: Value | np.generic) -> DType:
    return INDEX if value.dtype == object else np.dtype(value.dtype)


def listed(sizes: Iterable[Size], shape: Sequence[Any] = (-1,)) -> Array:
    """An array of the sizes: of int64 if they are static, and else of objects."""
    items = list(sizes)
    return np.fromiter(items, INDEX if are_static(*items) else object).reshape(shape)


def normalized(result: Value | np.generic | Size) -> Value:
    """A converter's result as a `Value`.

    NumPy gives a bare element for a 0-d result, and an object array where no `Dim` is left.
    """
    if isinstance(result, Traced):
        mark_natural(result.shape)
        return result
    if not isinstance(result, np.ndarray | np.generic):
        return listed([result], ())
    array = np.asarray(result)
    return listed(array.flat, array.shape) if array.dtype == object else array


def traced(value: Value) -> Traced:
    if value.dtype != object:
        return arranging.lifted(value)
    return arranging.reshape(arranging.stack(value.flat), value.shape)


def beside(value: Value, *sizes: Size) -> Value:
    """`value`, traced unless `sizes` are all static, so that it can be rearranged by them."""
    return value if are_static(*sizes) else traced(value)


def is_short(shape: Sequence[Size]) -> bool:
    return are_static(*shape) and min(shape, default=0) >= 0 and math.prod(shape) <= _LONGEST_SHAPE


def is_shape(value: Value | np.generic) -> bool:
    """Whether it is a few sizes or flags, which no kernel has to work out."""
    return (
        isinstance(value, np.ndarray) and dtype_of(value) in (INDEX, bool) and is_short(value.shape)
    )


def on_shapes(function: Callable[..., Size | None], *given: Value) -> Array | None:
    """`function` of each element, if all of `given` are shapes and it never gives None."""
    if not all(map(is_shape, given)):
        return None
    broadcast = np.broadcast_arrays(*(each.astype(object) for each in given))
    sizes = []
    for items in zip(*(each.flat for each in broadcast)):
        size = function(*items)
        if size is None or (are_static(size) and abs(size) > arranging.LARGEST):
            return None
        sizes.append(size)
    return listed(sizes, broadcast[0].shape)
