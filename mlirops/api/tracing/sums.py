"""mlirops.collapse_sum, between the conversions to and from its accumulator."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops import dtypes
from mlirops.api.tracing import elements
from mlirops.api.tracing.shapes import Emitted
from mlirops.dialect.collapse_sum import CollapseSum
from mlirops.emit import tensors, types
from mlirops.emit.scalar import Index


def emit(inputs: Sequence[Emitted], shape: Sequence[Index], dtype: dtypes.DType) -> list[Emitted]:
    terms = elements.converted(inputs[0], dtypes.accumulator(dtype))
    dynamic, static = tensors.split_static(shape)
    result = types.tensor(static, types.storage(terms.dtype))
    sums = CollapseSum.create([result], [terms.value, *dynamic]).result
    return [elements.converted(Emitted(sums, terms.dtype, shape), dtype)]
