"""The plans of a gather and a scatter as mlirops.gather_nd and mlirops.scatter_nd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlirops.api import operands
from mlirops.api.indexing import Indexing, ScatterPlan, scatter_tapes
from mlirops.api.symbolic import Dim, Traced, check_extent
from mlirops.api.tape import Tape
from mlirops.api.tracing import elements, shapes
from mlirops.api.tracing.function import sizes
from mlirops.dialect.gather_nd import GatherND
from mlirops.dialect.require import require
from mlirops.dialect.scatter_nd import ScatterND
from mlirops.emit import structured, tensors, types
from mlirops.emit.scalar import index
from mlirops.emit.types import Value


def _attributes(indexing: Indexing, indices: Traced) -> dict[str, Any]:
    given = {name: value or None for name, value in indexing._asdict().items()}
    return given | {"index_rank": indexing.index_rank, "unsigned": indices.dtype.kind == "u"}


def gather(indexing: Indexing, data: Traced, indices: Traced, *fill: Traced) -> Traced:
    shape = indexing.addressed(data, indices)
    check_extent("gather_nd: the result's shape", shape)
    with data.trace.at_caller():
        fill = tuple(elements.converted(value, data.dtype) for value in fill)
        result = types.tensor(shapes.static(shape), types.storage(data.dtype))
        values = [array.value for array in (data, indices, *fill)]
        op = GatherND.create([result], values, **_attributes(indexing, indices))
    return Traced(data.trace, op.result, data.dtype, shape)


def _spread(updates: Traced, shape: Sequence[int | Dim], convert: Tape) -> Value:
    """Only a static 1 broadcasts; any other dim must be the full size when the program runs."""
    loops = [f"d{axis}" for axis in range(len(shape))]
    used, kept = [], []
    for axis, size in enumerate(updates.shape):
        at = axis + len(shape) - updates.ndim
        full = shape[at] if at >= 0 else 1
        if not operands.is_one(size):
            got, expected = map(index, sizes([size, full]))
            where = f"scatter_nd: dim {axis} of `updates` is "
            if size is not full:
                require(got.eq(expected), where, got, "; expected ", expected)
            if at >= 0:
                used.append(loops[at])
                kept.append(full)
    if used == loops and updates.ndim == len(shape) and convert.changes_nothing:
        return updates.value
    source = shapes.reshaped(updates, kept) if len(kept) != updates.ndim else updates
    blank = tensors.empty(sizes(shape), types.storage(convert.result_dtypes[0]))
    ins = [(tensors.cast(source.value, shapes.static(kept)), used)]
    return structured.generic(
        loops, ins, [(blank, loops)], lambda x, _: elements.play(convert, [x])
    )[0]


def scatter(plan: ScatterPlan, data: Traced, indices: Traced, updates: Traced) -> Traced:
    convert, combine = scatter_tapes(plan.mode, data.dtype, updates.dtype)
    shape = plan.indexing.addressed(data, indices)
    check_extent("scatter_nd: the shape that `indices` names", shape)
    with data.trace.at_caller():
        spread = _spread(updates, shape, convert)
        result = ScatterND.build(
            [data.value, indices.value, spread],
            lambda old, new: elements.play(combine, [old, new])[0],
            unordered=not plan.ordered,
            **_attributes(plan.indexing, indices),
        )
    return Traced(data.trace, result, data.dtype, data.shape)
