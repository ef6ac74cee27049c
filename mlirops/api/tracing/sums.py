"""mlirops.collapse_sum, between the conversions to and from its accumulator."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops import dtypes
from mlirops.api.tracing import elements
from mlirops.api.tracing.emitted import Emitted, tensor_type
from mlirops.dialect.collapse_sum import CollapseSum
from mlirops.emit import tensors
from mlirops.emit.scalar import Index


def emit(inputs: Sequence[Emitted], shape: Sequence[Index], dtype: dtypes.DType) -> list[Emitted]:
    terms = elements.converted(inputs[0], dtypes.accumulator(dtype))
    dynamic, _ = tensors.split_static(shape)
    sums = CollapseSum.create([tensor_type(terms.dtype, shape)], [terms.value, *dynamic]).result
    return [elements.converted(Emitted(sums, terms.dtype, shape), dtype)]
