"""The `indices` of a gather or a scatter: one array, or a tuple of arrays as in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirops.errors import ArgumentError
from mlirops.ops import arranging, broadcasts, eager
from mlirops.runtime import arrays
from mlirops.trace import operands, options
from mlirops.trace.operands import Operand
from mlirops.trace.tracers import Dim, Traced

_WIDEST = np.dtype(np.int64)


def widened(part: Any) -> Any:
    """`part` as int64. A uint64 is capped, or it would wrap round and count from the end."""
    capped = np.minimum(part, np.iinfo(_WIDEST).max) if part.dtype.name == "uint64" else part
    return capped.astype(_WIDEST)


def _of_one_dtype(parts: Sequence[Any]) -> list[Any]:
    return list(map(widened, parts) if len({part.dtype for part in parts}) > 1 else parts)


def stack(*parts: Any, op: str = "an index") -> Any:
    """The arrays of an index tuple as one, with NumPy's functions, traced or not."""
    if operands.trace_among(op, parts) is None:
        return np.stack(np.broadcast_arrays(*_of_one_dtype(parts)))
    traced = _of_one_dtype(list(map(arranging.lifted, parts)))
    return arranging.stack(arranging.broadcast_all(op, traced))


def _stacked(op: str, items: Sequence[object]) -> Any:
    parts: list[Any] = [operands.read(each, f"{op}: `indices`") for each in items]
    for part in parts:
        options.require_integers(op, "indices", part.dtype)
    problem = f"{op}: `indices` holds arrays of shapes {[part.shape for part in parts]}"
    try:
        if operands.trace_among(op, parts) is not None or not any(map(arrays.is_on_gpu, parts)):
            return stack(*parts, op=f"{op}: `indices`")
        shape = np.broadcast_shapes(*(part.shape for part in parts))
    except ValueError:
        raise ArgumentError(f"{problem}; expected shapes that broadcast") from None
    return eager.run(stack, [broadcasts.broadcast(part, shape) for part in parts])


def _is_array(value: object) -> bool:
    return isinstance(value, Traced | Dim) or bool(getattr(value, "ndim", 0))


def read(op: str, value: object, index_axis: object) -> tuple[Operand, int]:
    """Returns the indices as one array, and the axis of their tuples as 0 or -1."""
    if isinstance(value, list | tuple) and any(map(_is_array, value)):
        value = _stacked(op, value)
    indices = operands.read(value, f"{op}: `indices`")
    if isinstance(value, list | tuple) and 0 in indices.shape:
        indices = np.empty(indices.shape, np.int64)  # an empty list has no dtype of its own
    options.require_integers(op, "indices", indices.dtype)
    if not indices.ndim:
        raise ArgumentError(f"{op}: `indices` is 0-d; expected a dim for the index tuple")
    axis = options.integer(op, "index_axis", index_axis)
    if axis not in (0, -1, indices.ndim - 1):
        raise ArgumentError(f"{op}: `index_axis` is {axis}; expected 0 or -1")
    return indices, -1 if axis else 0
