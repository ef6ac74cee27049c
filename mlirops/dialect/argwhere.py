"""mlirops.argwhere: the coordinates of the elements that are not zero, in row-major order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.compaction import Selection, nonzero_flags
from mlirops.dialect.op import AttributeRule, Op
from mlirops.emit import control, rewrite, tensors, types
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import DYNAMIC, Value


class ArgWhere(Op):
    name = "mlirops.argwhere"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {"split": ir.UnitAttr}

    @classmethod
    def build(cls, source: Value, split: bool) -> list[Value]:
        shapes = _result_shapes(tensors.rank(source), split)
        results = [types.tensor(shape, types.integer(64)) for shape in shapes]
        return list(cls.create(results, [source], split=split).results)

    def verify_types(self) -> None:
        rank = self.check_tensor("the input", self.operation.operands[0].type).rank
        shapes, results = _result_shapes(rank, self.get("split")), self.operation.results
        self.check(
            len(results) == len(shapes), f"has {len(results)} results; expected {len(shapes)}"
        )
        for result, shape in zip(results, shapes):
            self.check_array("the result", result.type, shape, types.integer(64))
            self.check_data_dependent(result, 0)

    def expand(self) -> None:
        reader = fusion.producers(self.operation, [self.operation.operands[0]])
        sources = [tensors.flatten(array) for array in reader.arrays]
        sizes = list(map(index, tensors.shape(reader.arrays[0])))

        def emit(*given: Any) -> list[Value]:
            return self._emit(reader, given[: len(sources)], given[len(sources) :])

        self.replace(self.outline(emit, *sources, *sizes))
        rewrite.erase_unused(reader.ops)

    def result_buffers(self, count: Scalar, rank: int) -> list[Value]:
        shapes = _result_shapes(rank, self.get("split"))
        return [tensors.buffer([count, *shape[1:]], types.integer(64)) for shape in shapes]

    def store(self, coordinates: Sequence[Scalar], results: Sequence[Value], slot: Scalar) -> None:
        for axis, coordinate in enumerate(coordinates):
            at = (results[axis], slot) if self.get("split") else (results[0], slot, axis)
            tensors.store(coordinate.to(types.integer(64)), *at)

    def _emit(
        self, reader: fusion.Elementwise, sources: Sequence[Value], sizes: Sequence[Scalar]
    ) -> list[Value]:
        kept = Selection(1, tensors.dim(sources[0], 0), nonzero_flags(reader, sources))
        rank = len(sizes)
        results = self.result_buffers(kept.total(), rank)

        def visit(slot: Scalar, place: Scalar, *line: Scalar) -> Any:
            # Dividing is slow, so the leading coordinates last until the end of their line.
            if rank > 1:
                stays = place - line[0] < sizes[-1]
                line = control.branch(stays, lambda: line, lambda: _line_of(place, sizes))
            self.store([*line[1:], place - line[0]], results, slot)
            return line

        if rank:
            start = [index(0)] * rank
            tensors.forall(
                [kept.tiles],
                [],
                lambda n: kept.each_kept(index(0), n, start, visit),
                variant="tiles",
            )
        return list(map(tensors.as_tensor, results))


def _result_shapes(rank: int, split: bool) -> list[list[int]]:
    return [[DYNAMIC]] * rank if split else [[DYNAMIC, rank]]


def _line_of(place: Scalar, sizes: Sequence[Scalar]) -> list[Scalar]:
    """Where the line of a flat place starts, and its coordinates but for the last."""
    line = place.as_unsigned() // sizes[-1]
    return [line * sizes[-1], *tensors.unravel(line, sizes[:-1])]
