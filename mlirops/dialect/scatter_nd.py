"""mlirops.scatter_nd: `data` with updates combined into the slices that tuples name, in order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from mlir import ir
from mlir.dialects import vector

from mlirops.dialect.indexing import NO_ROW, IndexedOp, Tuples
from mlirops.dialect.op import AttributeRule
from mlirops.dialect.require import require
from mlirops.emit import control, rewrite, structured, tensors
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.types import Value


class ScatterND(IndexedOp):
    name = "mlirops.scatter_nd"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "index_rank": ir.IntegerAttr,
        "index_axis": ir.IntegerAttr,
        "bounds": ("raise", "clip", "drop"),
        "unsigned": ir.UnitAttr,
        "unordered": ir.UnitAttr,
    }

    @classmethod
    def build(
        cls, operands: list[Value], combine: Callable[[Scalar, Scalar], Scalar], **attributes: Any
    ) -> Value:
        op = cls.create([operands[0].type], operands, regions=1, **attributes)
        element = tensors.element_type(operands[0])
        with ir.InsertionPoint(block := op.regions[0].blocks.append(element, element)):
            vector.YieldOp([combine(*control.wrap(block.arguments)).value])
        return op.result

    @property
    def updates(self) -> Value:
        return self.operation.operands[2]

    def verify_types(self) -> None:
        self.verify_indices()
        element = tensors.element_type(self.data)
        self.check_array(
            "'updates'", self.updates.type, self.addressed(tensors.static_shape), element
        )
        self.check_combiner([element])

    def expand(self) -> None:
        arguments = self.tuple_arguments()
        for axis, expected in enumerate(map(index, self.addressed(tensors.shape))):
            size, where = tensors.dim(self.updates, axis), f"dim {axis} of `updates` is "
            require(size.eq(expected), "scatter_nd: ", where, size, "; expected ", expected)
        runs = self.table_runs()
        table = tensors.merge_dims(self.data, runs)
        updates = tensors.merge_dims(self.updates, self.place_runs())
        [flat] = self.outline(self._emit, table, updates, *arguments)
        self.replace([tensors.split_dims(flat, runs, tensors.shape(self.data))])

    def _emit(self, table: Value, updates: Value, *tuple_arguments: Any) -> list[Value]:
        tuples, sizes = Tuples(self, *tuple_arguments), tensors.shape(table)
        tuples.require_in_bounds()
        rows = tuples.rows()
        source, changes = (tensors.as_buffer(tensors.flatten(each)) for each in (table, updates))
        result = tensors.buffer([tensors.product(sizes)], tensors.element_type(table))
        self._apply(source, rows, changes, result, sizes)
        return [tensors.unflatten(tensors.as_tensor(result), sizes)]

    def _apply(
        self, source: Value, rows: Value, changes: Value, result: Value, sizes: list[Index]
    ) -> None:
        """No linalg op writes where the data says, so this is a loop over flat buffers."""
        structured.copy(source, result)
        block, width = rewrite.body(self.operation), tensors.product(sizes[1:])
        combine = control.function(
            "combine", [tensors.element_type(result)] * 2, lambda *pair: rewrite.inline(block, pair)
        )
        with control.loop(0, tensors.dim(rows, 0)) as number:
            mark = "rows" if sizes[1:] else "points"
            control.enclosing_op().attributes["mlirops.scatter"] = rewrite.to_attribute(mark)
            row = tensors.load(rows, number)
            with control.when(row.ne(NO_ROW)), control.loop(0, width) as column:
                old = tensors.load(result, at := row * width + column)
                [new] = control.call(combine, old, tensors.load(changes, number * width + column))
                tensors.store(new, result, at)
