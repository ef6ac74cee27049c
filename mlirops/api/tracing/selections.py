"""mlirops.argwhere, mlirops.compress and mlirops.get_valid_counts on traced arrays."""

from __future__ import annotations

import numpy as np

from mlirops import dtypes
from mlirops.api.symbolic import Dim, Traced
from mlirops.api.tracing import elements, shapes
from mlirops.dialect.argwhere import ArgWhere
from mlirops.dialect.compress import Compress
from mlirops.dialect.get_valid_counts import GetValidCounts
from mlirops.emit import tensors, types


def argwhere(x: Traced, split: bool) -> list[Traced]:
    with x.trace.at_caller():
        results = ArgWhere.build(x.value, split)
        count = Dim(x.trace, tensors.dim(results[0], 0))
    return [
        Traced(x.trace, each, shapes.INDEX, [count] if split else [count, x.ndim])
        for each in results
    ]


def compress(mask: Traced, x: Traced, axis: int | None) -> Traced:
    with x.trace.at_caller():
        if axis is None:
            x, axis = shapes.flattened(x), 0
        static = shapes.static(x.shape)
        static[axis] = types.DYNAMIC
        result = types.tensor(static, types.storage(x.dtype))
        kept = Compress.create([result], [mask.value, x.value], axis=axis).result
        return shapes.measured(
            x.trace, kept, x.dtype, [*x.shape[:axis], None, *x.shape[axis + 1 :]]
        )


def get_valid_counts(
    boxes: Traced, threshold: Traced, id_index: int, score_index: int
) -> list[Traced]:
    counter = np.dtype(np.int32)
    described = [(counter, boxes.shape[:1]), (boxes.dtype, boxes.shape), (counter, boxes.shape[:2])]
    with boxes.trace.at_caller():
        if dtypes.is_float(boxes.dtype):  # so that a score of 0.1 does not pass a threshold of 0.1
            threshold = elements.converted(threshold, boxes.dtype)
        op = GetValidCounts.create(
            [
                types.tensor(shapes.static(shape), types.storage(dtype))
                for dtype, shape in described
            ],
            [boxes.value, elements.converted(threshold, np.dtype(np.float64)).value],
            id_index=id_index,
            score_index=score_index,
        )
    return [Traced(boxes.trace, value, *each) for value, each in zip(op.results, described)]
