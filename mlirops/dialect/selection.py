"""The positions that argwhere, compress and get_valid_counts keep."""

from __future__ import annotations

from collections.abc import Callable

from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import Value


def count_of(length: Scalar, is_kept: Callable[[Scalar], Scalar]) -> Scalar:
    [count] = control.fold(0, length, [0], lambda at, seen: [seen + index(is_kept(at))])
    return index(count)


def kept_positions(length: Scalar, is_kept: Callable[[Scalar], Scalar]) -> Value:
    """Those below `length` at which `is_kept`, in order."""
    count = count_of(length, is_kept)

    def step(at: Scalar, slot: Scalar, positions: Value) -> list[Value]:
        # The count holds even if another thread has changed the input since.
        keeps = is_kept(at) & (slot < count)
        [positions] = control.branch(
            keeps, lambda: [tensors.store(at, positions, slot)], lambda: [positions]
        )
        return control.unwrap([slot + index(keeps), positions])

    zeros = structured.fill(index(0), tensors.empty([count], types.index()))
    positions: Value = control.fold(0, length, [0, zeros], step)[1]
    return positions
