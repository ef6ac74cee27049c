"""mlirops.argwhere: the coordinates of the elements that are not zero, in row-major order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.selection import kept_positions
from mlirops.emit import rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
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
        positions = kept_positions(
            tensors.dim(sources[0], 0), lambda at: reader.load(sources, at).is_nonzero()
        )
        count, word = tensors.dim(positions, 0), types.integer(64)

        def coordinates(position: Scalar) -> list[Scalar]:
            return [each.to(word) for each in tensors.unravel(position, sizes)]

        def coordinate(position: Scalar, _: Scalar) -> list[Scalar]:
            chosen = constant(0, word)
            for axis, each in enumerate(coordinates(position)):
                chosen = select(structured.position(1).eq(axis), each, chosen)
            return [chosen]

        if not self.get("split"):
            table = tensors.empty([count, len(sizes)], word)
            return structured.generic("na", [(positions, "n")], [(table, "na")], coordinate)
        columns = [tensors.allocate([count], word) for _ in sizes]
        return structured.elementwise([positions], columns, coordinates) if sizes else []


def _result_shapes(rank: int, split: bool) -> list[list[int]]:
    return [[DYNAMIC]] * rank if split else [[DYNAMIC, rank]]
