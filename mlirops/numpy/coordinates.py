"""Between flat indices and coordinates: unravel_index and ravel_multi_index."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirops.errors import ArgumentError
from mlirops.numpy import arguments, arithmetic
from mlirops.ops import arranging
from mlirops.trace import options
from mlirops.trace.tracers import Shape, Traced


def _shape(op: str, name: str, shape: object, order: str) -> tuple[Shape, slice]:
    """The sizes, and the slice that puts dims in C order."""
    step = 1 if options.choice(op, "order", order, ("C", "F")) == "C" else -1
    return arranging.checked_shape(op, arguments.items(op, name, shape)), slice(None, None, step)


def unravel_index(indices: object, shape: object, order: str = "C") -> tuple[Traced, ...]:
    op = "np.unravel_index"
    rest, (sizes, in_order) = (
        arguments.integers(op, "indices", indices),
        _shape(op, "shape", shape, order),
    )
    if rest.ndim and not sizes:
        raise ArgumentError(f"{op}: `shape` is (), so `indices` must be one number")
    total = math.prod(sizes)
    problem = f"{op}: an index is out of bounds for an array of size ", total
    arguments.require_all((rest >= 0) & (rest < total), *problem)
    coordinates: list[Traced] = []
    for size in sizes[in_order][:0:-1]:
        quotient = rest // size
        coordinates.insert(0, rest - quotient * size)
        rest = quotient
    return (rest, *coordinates)[in_order] if sizes else ()


def ravel_multi_index(
    multi_index: object, dims: object, mode: object = "raise", order: str = "C"
) -> Traced:
    op = "np.ravel_multi_index"
    sizes, in_order = _shape(op, "dims", dims, order)
    if isinstance(multi_index, Traced) and multi_index.ndim:
        arranging.require_same_shape(op, "multi_index", multi_index.shape, (len(sizes),))
        multi_index = [multi_index[axis] for axis in range(len(sizes))]
    given = arguments.items(op, "multi_index", multi_index)
    modes = [mode] * len(sizes) if isinstance(mode, str) else arguments.items(op, "mode", mode)
    if not len(given) == len(modes) == len(sizes):
        raise ArgumentError(
            f"{op}: `multi_index` and `mode` must have {len(sizes)} entries, like `dims`"
        )
    columns = arranging.broadcast_all(
        op, [arguments.integers(op, "multi_index", each) for each in given]
    )
    flat, is_valid = arguments.array(0), arguments.array(True)
    for column, size, how in list(zip(columns, sizes, modes))[in_order]:
        if options.choice(op, "mode", how, ("raise", "wrap", "clip")) == "wrap":
            column = column % size
        elif how == "clip":
            column = arithmetic.call(np.maximum, np.minimum(column, size - 1), 0)
        flat, is_valid = flat * size + column, is_valid & (column >= 0) & (column < size)
    arguments.require_all(is_valid, f"{op}: a coordinate is out of bounds for `dims`")
    return flat


FUNCTIONS: dict[str, Callable[..., object]] = {
    each.__name__: each for each in (unravel_index, ravel_multi_index)
}
