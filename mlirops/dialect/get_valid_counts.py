"""mlirops.get_valid_counts: in each batch, the boxes that pass a threshold, moved to the front."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from mlir import ir

from mlirops.dialect.compaction import Selection
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index
from mlirops.emit.types import Value

PADDING = -1


class GetValidCounts(Op):
    name = "mlirops.get_valid_counts"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "id_index": ir.IntegerAttr,
        "score_index": ir.IntegerAttr,
    }

    def verify_types(self) -> None:
        (given, threshold), (counts, _, indices) = self.operation.operands, self.operation.results
        boxes = self.check_tensor("'boxes'", given.type)
        self.check_shape("'boxes'", boxes.shape, [types.DYNAMIC] * 3)
        self.check_orderable("'boxes'", boxes)
        self.check_array("the threshold", threshold.type, [], types.real(64))
        self.check_array("the counts", counts.type, boxes.shape[:1], types.integer(32))
        self.check_array("the indices", indices.type, boxes.shape[:2], types.integer(32))
        self.check(self.get("score_index") >= 0, "'score_index' is negative")

    def expand(self) -> None:
        boxes, threshold = self.operation.operands
        length, width = tensors.dim(boxes, 1), tensors.dim(boxes, 2)
        for name in self.attribute_rules:
            where = f"get_valid_counts: `{name}` is {self.get(name)}; expected less than "
            require(
                width > self.get(name), where, width, ", the last dim of `boxes`", error="index"
            )
        too_long = "get_valid_counts: a batch has ", length, " boxes; int32 cannot count them"
        require(length < 1 << 31, *too_long)
        self.replace(self.outline(self._emit, tensors.forget_sizes(boxes), threshold))

    def is_valid(self, boxes: Value, threshold: Scalar, batch: Scalar, place: Scalar) -> Scalar:
        def field(name: str) -> Scalar:
            return tensors.load(boxes, batch, place, self.get(name)).to(threshold.type)

        valid = field("score_index") > threshold
        return valid & (field("id_index") >= 0) if self.get("id_index") >= 0 else valid

    @staticmethod
    def counts(batches: Scalar, total: Callable[[Scalar], Scalar]) -> Value:
        blank = tensors.allocate([batches], counter := types.integer(32))
        count = lambda: [total(structured.position(0)).to(counter)]  # noqa: E731
        return structured.elementwise([], [blank], count)[0]

    def _emit(self, boxes: Value, threshold: Value) -> list[Value]:
        batches, length, width = map(index, tensors.shape(boxes))
        element, counter = tensors.element_type(boxes), types.integer(32)
        least = tensors.load(threshold)

        def flags(batch: Scalar, start: Scalar, blank: Value) -> Value:
            def flag() -> list[Scalar]:
                place = start + structured.position(0)
                return [self.is_valid(boxes, least, batch, place).to(types.integer(8))]

            return structured.elementwise([], [blank], flag)[0]

        valid = Selection(batches, length, flags)
        moved = tensors.buffer([batches, length, width], element)
        indices = tensors.buffer([batches, length], counter)

        def scatter(batch: Scalar, number: Scalar) -> None:
            def move(slot: Scalar, place: Scalar) -> None:
                tensors.store(place.to(counter), indices, batch, slot)
                with control.loop(0, width) as field:
                    tensors.store(
                        tensors.load(boxes, batch, place, field), moved, batch, slot, field
                    )

            valid.each_kept(batch, number, [], move)
            start, size = valid.span(number)
            with control.loop(start.max(valid.total(batch)), start + size) as slot:
                tensors.store(constant(PADDING, counter), indices, batch, slot)
                with control.loop(0, width) as field:
                    tensors.store(constant(PADDING, element), moved, batch, slot, field)

        tensors.forall([batches, valid.tiles], [], scatter, variant="tiles")
        return [self.counts(batches, valid.total), *map(tensors.as_tensor, (moved, indices))]
