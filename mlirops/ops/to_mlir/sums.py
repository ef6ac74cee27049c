"""mlirops.collapse_sum, between the conversions to and from its accumulator."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.dialect.collapse_sum import CollapseSum
from mlirops.emit import tensors
from mlirops.emit.scalar import Index
from mlirops.ops.sums import SumPlan, accumulator
from mlirops.ops.to_mlir import elements
from mlirops.ops.to_mlir.emitted import Emitted, as_they_lie, tensor_type


def emit(inputs: Sequence[Emitted], shape: Sequence[Index], plan: SumPlan) -> list[Emitted]:
    terms, order = elements.converted(inputs[0], accumulator(plan.dtype)), tuple(range(len(shape)))
    if len(shape) == terms.ndim:
        [terms], order = as_they_lie([terms])
    given, shape = shape, [shape[axis] for axis in order]
    dynamic, _ = tensors.split_static(shape)
    pairs = zip(reversed(shape), reversed(terms.shape))
    op = CollapseSum.create(
        [tensor_type(terms.dtype, shape)],
        [terms.value, *dynamic],
        overflow=plan.is_checked and ("unsigned" if plan.dtype.kind == "u" else "signed"),
        seeded=plan.is_seeded and terms.dtype.kind in "fc",
        exact=all(isinstance(size, int) or size is full for size, full in pairs),
    )
    return [elements.converted(Emitted(op.result, terms.dtype, given, order), plan.dtype)]
