"""mlirops.sort on a traced array."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirops.dialect.sort import Sort
from mlirops.ops.to_mlir import elements, shapes
from mlirops.ops.to_mlir.emitted import Emitted, tensor_type
from mlirops.trace.recorder import INDEX


def comparable(x: Emitted) -> Emitted:
    """Bools become 0 and 1, since any byte but 0 is true and all of those are equal."""
    return elements.converted(x, np.dtype(np.uint8)) if x.dtype.kind == "b" else x


def sort(
    inputs: Sequence[Emitted], axis: int | None, descending: bool = False, with_order: bool = False
) -> list[Emitted]:
    """The sorted array, then where its elements were if that is asked for."""
    [x] = inputs
    if axis is None:
        x, axis = shapes.flattened(x), 0
    held = [x.dtype, INDEX][: 1 + with_order]
    results = [tensor_type(dtype, x.shape) for dtype in held]
    keys = comparable(x)
    op = Sort.create(
        results, [keys.value], axis=axis, descending=descending, unsigned=keys.dtype.kind == "u"
    )
    return [Emitted(value, dtype, x.shape) for value, dtype in zip(op.results, held)]
