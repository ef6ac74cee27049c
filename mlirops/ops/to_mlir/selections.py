"""mlirops.argwhere, mlirops.compress and mlirops.get_valid_counts on traced arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirops import dtypes
from mlirops.dialect.argwhere import ArgWhere
from mlirops.dialect.compress import Compress
from mlirops.dialect.get_valid_counts import GetValidCounts
from mlirops.emit import tensors
from mlirops.ops.to_mlir import elements, shapes
from mlirops.ops.to_mlir.emitted import Emitted, tensor_type
from mlirops.trace.recorder import INDEX


def argwhere(inputs: Sequence[Emitted], split: bool) -> list[Emitted]:
    results = ArgWhere.build(inputs[0].value, split)
    return [Emitted(each, INDEX, tensors.shape(each)) for each in results]


def compress(inputs: Sequence[Emitted], axis: int | None) -> list[Emitted]:
    mask, x = inputs
    if axis is None:
        x, axis = shapes.flattened(x), 0
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    result = tensor_type(x.dtype, [*before, None, *after])
    kept = Compress.create([result], [mask.value, x.value], axis=axis).result
    return [Emitted(kept, x.dtype, [*before, tensors.dim(kept, axis), *after])]


def get_valid_counts(inputs: Sequence[Emitted], id_index: int, score_index: int) -> list[Emitted]:
    boxes, threshold = inputs
    counter = np.dtype(np.int32)
    described = [(counter, boxes.shape[:1]), (boxes.dtype, boxes.shape), (counter, boxes.shape[:2])]
    if dtypes.is_float(boxes.dtype):  # so that a score of 0.1 does not pass a threshold of 0.1
        threshold = elements.converted(threshold, boxes.dtype)
    op = GetValidCounts.create(
        [tensor_type(*each) for each in described],
        [boxes.value, elements.converted(threshold, np.dtype(np.float64)).value],
        id_index=id_index,
        score_index=score_index,
    )
    return [Emitted(value, *each) for value, each in zip(op.results, described)]
