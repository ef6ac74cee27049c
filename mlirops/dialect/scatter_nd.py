"""mlirops.scatter_nd: `data` with updates combined into the slices that tuples name, in order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from mlir import ir
from mlir.dialects import vector

from mlirops.dialect import fusion
from mlirops.dialect.indexing import NO_ROW, IndexedOp, Tuples
from mlirops.dialect.op import AttributeRule
from mlirops.dialect.require import require
from mlirops.emit import control, rewrite, structured, tensors
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.types import Value

# The arith ops that give the same bits in any order, and the identity of each for a width.
EXACT_IN_ANY_ORDER: dict[str, Callable[[int], int]] = {
    **dict.fromkeys(["addi", "ori", "xori", "maxui"], lambda bits: 0),
    **dict.fromkeys(["andi", "minui"], lambda bits: -1),
    "muli": lambda bits: 1,
    "minsi": lambda bits: (1 << bits - 1) - 1,
    "maxsi": lambda bits: 1 << bits - 1,
}


def only_step(combiner: ir.Block) -> str:
    """The name of the combiner's arith op, if it is just that op of its two arguments."""
    step = rewrite.producer(rewrite.terminator(combiner).operands[0])
    if step is None or set(step.operands) != set(combiner.arguments):
        return ""
    return step.name.removeprefix("arith.")


class ScatterND(IndexedOp):
    name = "mlirops.scatter_nd"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "index_rank": ir.IntegerAttr,
        "index_axis": ir.IntegerAttr,
        "bounds": ("raise", "clip", "drop"),
        "unsigned": ir.UnitAttr,
        "check_first": ir.UnitAttr,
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
        reader = self.index_reader()
        arguments = self.tuple_arguments(reader)
        for axis, expected in enumerate(map(index, self.addressed(tensors.shape))):
            size, where = tensors.dim(self.updates, axis), f"dim {axis} of `updates` is "
            require(size.eq(expected), "scatter_nd: ", where, size, "; expected ", expected)
        data, updates = (
            fusion.producers(self.operation, [each], fusion.on_real_numbers, from_nothing=True)
            for each in (self.data, self.updates)
        )
        runs, shape = self.table_runs(), list(map(index, tensors.shape(self.data)))
        parts = shape[: runs[0]], shape[runs[0] :]
        table = list(map(tensors.product, parts[: len(runs)]))
        sources = list(map(tensors.flatten, data.arrays + updates.arrays))

        def emit(*given: Any) -> list[Value]:
            buffers = list(map(tensors.as_buffer, given[: len(sources)]))
            sizes, rest = given[len(sources) :][: len(runs)], given[len(sources) + len(runs) :]
            start = data._replace(arrays=buffers[: len(data.arrays)])
            changes = updates._replace(arrays=buffers[len(data.arrays) :])
            return self._emit(start, changes, Tuples(self, reader, *rest), list(sizes))

        [flat] = self.outline(emit, *sources, *table, *arguments)
        unfused = fusion.Elementwise([self.operation.result], list, [])
        fusion.finish(
            self.operation, unfused, [tensors.unflatten(flat, shape)], reader, data, updates
        )

    def _emit(
        self,
        data: fusion.Elementwise,
        changes: fusion.Elementwise,
        tuples: Tuples,
        sizes: list[Index],
    ) -> list[Value]:
        tuples.require_in_bounds()
        rows = tuples.rows()
        result = tensors.buffer([tensors.product(sizes)], tensors.element_type(self.data))
        self._apply(lambda: self._start(data, result), rows, changes, result, sizes)
        return [tensors.as_tensor(result)]

    @staticmethod
    def _start(data: fusion.Elementwise, result: Value) -> None:
        if data.ops:
            structured.elementwise(data.arrays, [result], lambda *at: data.apply(at))
        else:
            structured.copy(data.arrays[0], result)

    def _apply(
        self,
        start: Callable[[], None],
        rows: Value,
        changes: fusion.Elementwise,
        result: Value,
        sizes: list[Index],
    ) -> None:
        """No linalg op writes where the data says, so this is a loop over flat buffers.

        `start` fills `result` with the data.
        """
        start()
        block, width = rewrite.body(self.operation), tensors.product(sizes[1:])
        combine = control.function(
            "combine", [tensors.element_type(result)] * 2, lambda *pair: rewrite.inline(block, pair)
        )
        with control.loop(0, tensors.dim(rows, 0)) as number:
            rewrite.mark(control.enclosing_op(), "scatter", "rows" if sizes[1:] else "points")
            row = tensors.load(rows, number)
            with control.when(row.ne(NO_ROW)), control.loop(0, width) as column:
                rewrite.mark(control.enclosing_op(), "columns")
                old = tensors.load(result, at := row * width + column)
                loaded = [tensors.load(each, number * width + column) for each in changes.arrays]
                [new] = control.call(combine, old, *changes.apply(loaded))
                tensors.store(new, result, at)
