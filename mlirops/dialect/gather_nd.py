"""mlirops.gather_nd: the slices of `data` that tuples of indices name."""

from __future__ import annotations

from typing import Any, ClassVar

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.indexing import NO_ROW, IndexedOp, Tuples
from mlirops.dialect.op import AttributeRule
from mlirops.emit import control, structured, tensors
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value


class GatherND(IndexedOp):
    name = "mlirops.gather_nd"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "index_rank": ir.IntegerAttr,
        "index_axis": ir.IntegerAttr,
        "batch_dims": ir.IntegerAttr,
        "bounds": ("raise", "clip", "fill"),
        "unsigned": ir.UnitAttr,
        "check_first": ir.UnitAttr,
    }

    def verify_types(self) -> None:
        self.verify_indices()
        element, fill = tensors.element_type(self.data), list(self.operation.operands)[2:]
        self.check(
            len(fill) == (self.get("bounds") == "fill"),
            "takes a third operand if and only if 'bounds' is \"fill\"",
        )
        for value in fill:
            self.check_array("the fill value", value.type, [], element)
        expected = self.addressed(tensors.static_shape)
        self.check_array("the result", self.operation.result.type, expected, element)

    def expand(self) -> None:
        fill = list(self.operation.operands)[2:]

        reader = self.index_reader()
        writer = fusion.single_consumer(self.operation)

        def emit(table: Value, *others: Any) -> list[Value]:
            tuples = Tuples(self, reader, *others[len(fill) :])
            return self._emit(table, tuples, writer, *others[: len(fill)])

        table = tensors.merge_dims(self.data, self.table_runs())
        [flat] = self.outline(emit, table, *fill, *self.tuple_arguments(reader))
        shaped = tensors.split_dims(flat, self.outer_runs(), self.addressed(tensors.shape))
        fusion.finish(self.operation, writer, [shaped], reader)

    @staticmethod
    def _emit(
        table: Value, tuples: Tuples, writer: fusion.Elementwise, fill: Value | None = None
    ) -> list[Value]:
        tuples.require_in_bounds()
        loops = "ks"[: tensors.rank(table)]

        def pick(row: Scalar, _: Scalar) -> Any:
            at = [row.max(0), *map(structured.position, range(1, len(loops)))]
            cases = [] if fill is None else [(row.eq(NO_ROW), lambda: [tensors.load(fill)])]
            return writer.apply(control.first_of(cases, lambda: [tensors.load(table, *at)]))

        sizes = [tuples.count, *tensors.shape(table)[1:]]
        result = tensors.allocate(sizes, tensors.element_type(writer.arrays[0]))
        return structured.generic(
            loops, [(tuples.rows(), "k")], [(result, loops)], pick, gather=True
        )
