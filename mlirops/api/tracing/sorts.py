"""mlirops.sort on a traced array."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.api.recording import INDEX
from mlirops.api.tracing import shapes
from mlirops.api.tracing.emitted import Emitted, tensor_type
from mlirops.dialect.sort import Sort


def sort(
    inputs: Sequence[Emitted], axis: int | None, descending: bool = False, with_order: bool = False
) -> list[Emitted]:
    """The sorted array, then where its elements were if that is asked for."""
    [x] = inputs
    if axis is None:
        x, axis = shapes.flattened(x), 0
    held = [x.dtype, INDEX][: 1 + with_order]
    results = [tensor_type(dtype, x.shape) for dtype in held]
    op = Sort.create(
        results, [x.value], axis=axis, descending=descending, unsigned=x.dtype.kind in "bu"
    )
    return [Emitted(value, dtype, x.shape) for value, dtype in zip(op.results, held)]
