"""mlirops.sort on a traced array."""

from __future__ import annotations

from mlirops.api.symbolic import Traced
from mlirops.api.tracing import shapes
from mlirops.dialect.sort import Sort
from mlirops.emit import types


def sort(
    x: Traced, axis: int | None, descending: bool = False, with_order: bool = False
) -> list[Traced]:
    """The sorted array, then where its elements were if that is asked for."""
    with x.trace.at_caller():
        if axis is None:
            x, axis = shapes.flattened(x), 0
        held = [x.dtype, shapes.INDEX][: 1 + with_order]
        results = [types.tensor(shapes.static(x.shape), types.storage(dtype)) for dtype in held]
        op = Sort.create(
            results, [x.value], axis=axis, descending=descending, unsigned=x.dtype.kind in "bu"
        )
    return [Traced(x.trace, value, dtype, x.shape) for value, dtype in zip(op.results, held)]
