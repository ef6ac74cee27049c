"""What a name in a graph stands for: a traced array, a constant, or an object array of sizes.

Shape arithmetic stays in the last two, so that a rank or a static dim is never lost in a kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from mlirops.dtypes import Array, DType
from mlirops.frontends.onnx.sizes import Size, are_static, note_shape
from mlirops.ops import arranging
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Traced

Value: TypeAlias = Any

_LONGEST_SHAPE = 32


def dtype_of(value: Value) -> DType:
    return INDEX if value.dtype == object else np.dtype(value.dtype)


def listed(sizes: Iterable[Size], shape: Sequence[int] = (-1,)) -> Array:
    items = list(sizes)
    return np.fromiter(items, INDEX if are_static(*items) else object).reshape(shape)


def settled(result: Any) -> Value:
    """NumPy gives a bare element for a 0-d result, and objects where no `Dim` is left."""
    if isinstance(result, Traced):
        note_shape(result.shape)
        return result
    if not isinstance(result, np.ndarray | np.generic):
        return listed([result], ())
    array = np.asarray(result)
    return listed(array.flat, array.shape) if array.dtype == object else array


def traced(value: Value) -> Any:
    if value.dtype != object:
        return arranging.lifted(value)
    return np.stack([arranging.lifted(size) for size in value.flat]).reshape(value.shape)


def beside(value: Value, *sizes: Size) -> Any:
    """`value`, as it can be rearranged by `sizes`: a constant stays one if they are static."""
    return value if are_static(*sizes) else traced(value)


def is_short(shape: Sequence[Size]) -> bool:
    return are_static(*shape) and min(shape, default=0) >= 0 and math.prod(shape) <= _LONGEST_SHAPE


def is_shape(value: Value) -> bool:
    """Whether it is a few sizes or flags, which no kernel has to work out."""
    return (
        isinstance(value, np.ndarray) and dtype_of(value) in (INDEX, bool) and is_short(value.shape)
    )


def on_shapes(function: Callable[..., Size | None], *given: Value) -> Array | None:
    """`function` of each element, if all of `given` are shapes and it never gives None."""
    if not all(map(is_shape, given)):
        return None
    spread = np.broadcast_arrays(*(each.astype(object) for each in given))
    sizes = [function(*items) for items in zip(*(each.flat for each in spread))]
    if any(n is None or (are_static(n) and abs(n) > arranging.LARGEST) for n in sizes):
        return None
    return listed(sizes, spread[0].shape)
