"""Elementwise work, with as few loops as its arrays allow."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from mlir import ir

from mlirops.emit import maps, rewrite, structured, tensors
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value


def _joins_previous(work: Map, axis: int) -> bool:
    """Whether each array has this loop right after the one before, or has neither."""

    def runs_on(array: Value, axes: maps.Axes) -> bool:
        has_both = (axis - 1, axis) in itertools.pairwise(axes) and not maps.is_slice(array)
        return has_both or {axis - 1, axis}.isdisjoint(axes)

    arrays = [*work.ins, *((out, tuple(range(work.rank))) for out in work.outs)]
    is_counted = work.counted_axes & {axis - 1, axis}
    return axis > 0 and not is_counted and all(itertools.starmap(runs_on, arrays))


def _with_merged_loops(work: Map) -> ir.Operation:
    starts = [not _joins_previous(work, axis) for axis in range(work.rank)]
    if all(starts):
        return work.op
    merged = [count - 1 for count in itertools.accumulate(starts)]

    def runs(axes: Iterable[int]) -> dict[int, int]:
        return {loop: len(list(run)) for loop, run in itertools.groupby(merged[n] for n in axes)}

    def fewer_dims(array: Value, axes: maps.Axes) -> tuple[Value, maps.Axes]:
        lengths = list(runs(axes).values())
        is_same = len(lengths) == len(axes)
        return array if is_same else tensors.collapse(array, lengths), tuple(runs(axes))

    def body(*elements: Scalar) -> list[Scalar]:
        return work.compute(elements, list(map(structured.position, merged)))

    sizes, lengths = tensors.shape(work.outs[0]), list(runs(range(work.rank)).values())
    groups = ([size for size, own in zip(sizes, merged) if own == n] for n in range(len(lengths)))
    fewer = list(map(tensors.static_product, groups))
    inits = [tensors.empty(fewer, tensors.element_type(out)) for out in work.outs]
    results = maps.emit([fewer_dims(*each) for each in work.ins], inits, body)
    rewrite.replace(work.op, [tensors.expand(each, lengths, sizes) for each in results])
    op: ir.Operation = results[0].owner.operation
    rewrite.erase_unused(rewrite.find(op, "linalg.index"))
    return op


def merge_loops(op: ir.Operation, tuning: object) -> ir.Operation | None:
    work = Map.of(op)
    return None if work is None or not op.results else _with_merged_loops(work)
