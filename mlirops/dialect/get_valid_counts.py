"""mlirops.get_valid_counts: in each batch, the boxes that pass a threshold, moved to the front."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ClassVar

from mlir import ir

from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require
from mlirops.dialect.selection import count_of
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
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

    def is_valid(self, boxes: Value, threshold: Scalar, batch: Scalar, position: Scalar) -> Scalar:
        def field(name: str) -> Scalar:
            return tensors.load(boxes, batch, position, self.get(name)).to(threshold.type)

        valid = field("score_index") > threshold
        return valid & (field("id_index") >= 0) if self.get("id_index") >= 0 else valid

    @staticmethod
    def counts(batches: Scalar, total: Callable[[Scalar], Scalar]) -> Value:
        init = tensors.allocate([batches], counter := types.integer(32))
        count = lambda: [total(structured.position(0)).to(counter)]  # noqa: E731
        return structured.elementwise([], [init], count)[0]

    def _emit(self, boxes: Value, threshold: Value) -> list[Value]:
        batches, length, width = map(index, tensors.shape(boxes))
        element, counter = tensors.element_type(boxes), types.integer(32)
        is_valid = functools.partial(self.is_valid, boxes, tensors.load(threshold))

        def list_batch(batch: Scalar, indices: Value) -> list[Value]:
            def step(position: Scalar, slot: Scalar, indices: Value) -> list[control.Carried]:
                keeps = is_valid(batch, position)
                entry = select(keeps, position.to(counter), PADDING)
                return [slot + index(keeps), tensors.store(entry, indices, batch, slot)]

            return [control.fold(0, length, [0, indices], step)[1]]

        def move(position: Scalar, _: Scalar) -> list[Scalar]:
            at = structured.position(0), index(position.max(0)), structured.position(2)
            return [select(position < 0, constant(PADDING, element), tensors.load(boxes, *at))]

        padding = structured.fill(
            constant(PADDING, counter), tensors.empty([batches, length], counter)
        )
        [indices] = control.fold(0, batches, [padding], list_batch)
        init = tensors.empty([batches, length, width], element)
        [moved] = structured.generic("bnf", [(indices, "bn")], [(init, "bnf")], move)
        counts = self.counts(
            batches, lambda batch: count_of(length, lambda at: is_valid(batch, at))
        )
        return [counts, moved, indices]
