"""mlirops.compress: the slices along an axis at which a mask is not zero."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require
from mlirops.dialect.selection import kept_positions
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value


class Compress(Op):
    name = "mlirops.compress"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {"axis": ir.IntegerAttr}

    def verify_types(self) -> None:
        mask, source = self.operation.operands
        self.check_shape(
            "the mask", self.check_tensor("the mask", mask.type).shape, [types.DYNAMIC]
        )
        shape = self.check_tensor("the input", source.type).shape
        shape[self.checked_axis(len(shape))] = types.DYNAMIC
        self.check_array(
            "the result", self.operation.result.type, shape, tensors.element_type(source)
        )
        self.check_data_dependent(self.operation.result, self.get("axis"))

    def expand(self) -> None:
        (mask, source), axis = self.operation.operands, self.get("axis")
        reader, sizes = fusion.producers(self.operation, [mask]), tensors.shape(source)
        runs = tensors.runs_around(axis, len(sizes))
        [kept] = self.outline(
            lambda slices, *masks: self._emit(slices, reader, masks),
            tensors.merge_dims(source, runs),
            *map(tensors.flatten, reader.arrays),
        )
        sizes[axis] = tensors.dim(kept, 1)
        self.replace([tensors.split_dims(kept, runs, sizes)])
        rewrite.erase_unused(reader.ops)

    @staticmethod
    def used_length(length: Scalar, reader: fusion.Elementwise, masks: Sequence[Value]) -> Scalar:
        """As in NumPy, the mask may be shorter than the axis, or longer if it keeps none there."""
        given = tensors.dim(masks[0], 0)
        used = given.min(length)
        beyond = [Window([used], [given - used]).of(mask) for mask in masks]
        with control.when(given > used):
            require(
                ~structured.any_of(beyond, lambda *at: reader.apply(at)[0].is_nonzero()),
                *("compress: `mask` has ", given, " elements, and keeps some beyond the ", length),
                " of `x`",
                error="index",
            )
        return used

    def _emit(
        self, source: Value, reader: fusion.Elementwise, masks: Sequence[Value]
    ) -> list[Value]:
        outer, length, *inner = map(index, tensors.shape(source))
        used = self.used_length(length, reader, masks)
        indices = kept_positions(used, lambda at: reader.load(masks, at).is_nonzero())
        kept = tensors.empty([outer, tensors.dim(indices, 0), *inner], tensors.element_type(source))
        loops = "oai" if inner else "oa"

        def take(position: Scalar, _: Scalar) -> list[Scalar]:
            across = [structured.position(2)] if inner else []
            return [tensors.load(source, structured.position(0), position, *across)]

        return structured.generic(loops, [(indices, "a")], [(kept, loops)], take)
