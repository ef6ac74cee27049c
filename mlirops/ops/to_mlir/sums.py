"""mlirops.collapse_sum, between the conversions to and from its accumulator."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.dialect.collapse_sum import CollapseSum
from mlirops.emit import tensors
from mlirops.emit.scalar import Index
from mlirops.ops.sums import SumPlan, accumulator
from mlirops.ops.to_mlir import elements
from mlirops.ops.to_mlir.emitted import Emitted, tensor_type


def emit(inputs: Sequence[Emitted], shape: Sequence[Index], plan: SumPlan) -> list[Emitted]:
    terms = elements.converted(inputs[0], accumulator(plan.dtype))
    dynamic, _ = tensors.split_static(shape)
    op = CollapseSum.create(
        [tensor_type(terms.dtype, shape)],
        [terms.value, *dynamic],
        overflow=plan.is_checked and ("unsigned" if plan.dtype.kind == "u" else "signed"),
        seeded=plan.is_seeded and terms.dtype.kind in "fc",
    )
    return [elements.converted(Emitted(op.result, terms.dtype, shape), plan.dtype)]
