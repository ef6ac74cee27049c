"""mlirops.collapse_sum, between the conversions to and from its accumulator."""

from __future__ import annotations

from mlirops import dtypes
from mlirops.api.symbolic import Dim, Traced
from mlirops.api.tracing import elements
from mlirops.api.tracing.function import sizes
from mlirops.dialect.collapse_sum import CollapseSum
from mlirops.emit import tensors, types


def emit(x: Traced, shape: tuple[int | Dim, ...], dtype: dtypes.DType) -> Traced:
    with x.trace.at_caller():
        terms = elements.converted(x, dtypes.accumulator(dtype))
        dynamic, static = tensors.split_static(sizes(shape))
        result = types.tensor(static, types.storage(terms.dtype))
        sums = CollapseSum.create([result], [terms.value, *dynamic]).result
        return elements.converted(Traced(x.trace, sums, terms.dtype, shape), dtype)
