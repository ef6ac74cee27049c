"""The `indices` of a gather or a scatter: one array, or a tuple of arrays as in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirops.api import eager, element, operands, options, spreading
from mlirops.api.operands import Operand
from mlirops.api.symbolic import Traced
from mlirops.api.tape import Tape
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.runtime import arrays

_WIDEST = np.dtype(np.int64)


def _widened(part: Any) -> Any:
    """An index beyond int64 must not wrap round to one that counts from the end."""
    given: Any = element.argument(part.dtype) if isinstance(part, Traced) else part
    capped = np.minimum(given, np.iinfo(_WIDEST).max) if part.dtype.name == "uint64" else given
    if not isinstance(part, Traced):
        return capped.astype(_WIDEST)
    from mlirops.api.tracing import elements

    with part.trace.at_caller():
        return elements.apply(Tape.between([given], [capped.astype(_WIDEST)]), [part])[0]


def _of_one_dtype(parts: Sequence[Any]) -> list[Any]:
    return list(map(_widened, parts) if len({part.dtype for part in parts}) > 1 else parts)


def _stack(*parts: Traced, op: str = "stack") -> Traced:
    from mlirops.api.tracing import shapes

    return shapes.stacked(op, "indices", _of_one_dtype(parts))


def _stacked(op: str, items: Any) -> Operand:
    parts: list[Any] = [operands.read(each, f"{op}: `indices`") for each in items]
    for part in parts:
        _require_integers(op, part)
    problem = f"{op}: `indices` holds arrays of shapes {[part.shape for part in parts]}; expected"
    if (trace := operands.trace_among(op, parts)) is not None:
        if not all(operands.may_agree(part.shape, parts[0].shape) for part in parts):
            raise ArgumentError(f"{problem} one shape inside a program")
        return _stack(*map(trace.lift, parts), op=op)
    try:
        shape = np.broadcast_shapes(*(part.shape for part in parts))
    except ValueError:
        raise ArgumentError(f"{problem} shapes that broadcast") from None
    if any(map(arrays.is_on_gpu, parts)):
        stacked: Operand = eager.run(_stack, [spreading.broadcast(part, shape) for part in parts])
        return stacked
    return np.stack(np.broadcast_arrays(*_of_one_dtype(parts)))


def _require_integers(op: str, indices: Operand) -> None:
    if indices.dtype.kind not in "iu":
        raise ArgumentTypeError(
            f"{op}: the dtype of `indices` is {indices.dtype}; expected integers"
        )


def read(op: str, value: Any, index_axis: Any) -> tuple[Operand, int]:
    """Returns the indices as one array, and the axis of their tuples as 0 or -1."""
    if isinstance(value, list | tuple) and any(getattr(each, "ndim", 0) for each in value):
        value = _stacked(op, value)
    indices = operands.read(value, f"{op}: `indices`")
    if isinstance(value, list | tuple) and 0 in indices.shape:
        indices = np.empty(indices.shape, np.int64)  # an empty list has no dtype of its own
    _require_integers(op, indices)
    if not indices.ndim:
        raise ArgumentError(f"{op}: `indices` is 0-d; expected a dim for the index tuple")
    axis = options.integer(op, "index_axis", index_axis)
    if axis not in (0, -1, indices.ndim - 1):
        raise ArgumentError(f"{op}: `index_axis` is {axis}; expected 0 or -1")
    return indices, -1 if axis else 0
