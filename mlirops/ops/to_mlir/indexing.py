"""The plans of a gather and a scatter as mlirops.gather_nd and mlirops.scatter_nd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlirops.dialect.gather_nd import GatherND
from mlirops.dialect.scatter_nd import ScatterND
from mlirops.emit.scalar import Index
from mlirops.ops.indexing import Indexing, ScatterPlan, scatter_exprs
from mlirops.ops.to_mlir import elements, shapes
from mlirops.ops.to_mlir.emitted import Emitted, tensor_type
from mlirops.trace import operands


def _attributes(indexing: Indexing, indices: Emitted) -> dict[str, Any]:
    given = {name: value or None for name, value in indexing._asdict().items()}
    return given | {"index_rank": indexing.index_rank, "unsigned": indices.dtype.kind == "u"}


def gather(inputs: Sequence[Emitted], indexing: Indexing) -> list[Emitted]:
    data, indices, *fill = inputs
    shape = indexing.addressed(data, indices)
    fill = [elements.converted(value, data.dtype) for value in fill]
    values = [array.value for array in (data, indices, *fill)]
    op = GatherND.create([tensor_type(data.dtype, shape)], values, **_attributes(indexing, indices))
    return [Emitted(op.result, data.dtype, shape)]


def _broadcast(updates: Emitted, shape: Sequence[Index]) -> Emitted:
    """As in a NumPy assignment, `updates` may have more dims in front, if they are 1."""
    extra = max(updates.ndim - len(shape), 0)
    full = [*[1] * extra, *shape[len(shape) - updates.ndim + extra :]]
    sizes = [size if operands.is_one(size) else whole for size, whole in zip(updates.shape, full)]
    updates = updates.matched("scatter_nd", sizes, "`updates`")
    if extra:
        [updates] = shapes.reshaped([updates], sizes[extra:])
    return updates.viewed("scatter_nd", range(len(shape) - updates.ndim, len(shape)), shape)


def scatter(inputs: Sequence[Emitted], plan: ScatterPlan) -> list[Emitted]:
    data, indices, updates = inputs
    convert, combine = scatter_exprs(plan.mode, data.dtype, updates.dtype, plan.rounded_to)
    shape = plan.indexing.addressed(data, indices)
    [converted] = elements.apply(convert, [_broadcast(updates, shape)])
    result = ScatterND.build(
        [data.value, indices.value, converted.value],
        lambda old, new: elements.play(combine, [old, new])[0],
        unordered=not plan.ordered,
        **_attributes(plan.indexing, indices),
    )
    return [Emitted(result, data.dtype, data.shape)]
