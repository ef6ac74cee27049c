"""mlirops.repeat: run-length decoding, given where each run ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require, require_same_dims
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value


class Runs(NamedTuple):
    """Whatever `ends` holds, the last run goes on to the end of the result."""

    ends: Value
    value: Callable[[Scalar], Scalar]  # of a run
    element: ir.Type
    total: Scalar

    def last(self) -> Scalar:
        return tensors.dim(self.ends, 0) - 1

    def end(self, run: Scalar) -> Scalar:
        return index(tensors.load(self.ends, run))

    def run_at(self, position: Scalar) -> Scalar:
        """The first run that ends after `position`."""

        def halve(low: Scalar, high: Scalar) -> list[Scalar]:
            is_over = self.end(middle := low + high >> 1) <= position
            return [select(is_over, middle + 1, low), select(is_over, high, middle)]

        found: Scalar = control.repeat([0, self.last()], lambda low, high: low < high, halve)[0]
        return found


def _is_light(work: Map) -> bool:
    """Runs come one at a time, so costly work is faster in the vectors of a map."""
    is_costly = any(
        step.name.startswith(("math.", "arith.div", "arith.rem")) for step in work.steps
    )
    return len(work.outs) == 1 and fusion.on_real_numbers(work) and not is_costly


class Repeat(Op):
    name = "mlirops.repeat"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {}

    def verify_types(self) -> None:
        values, ends, _ = self.operation.operands
        given = self.check_tensor("'values'", values.type)
        self.check(not types.is_complex(given), "'values' is complex; expected real numbers")
        self.check_shape("'values'", given.shape, [types.DYNAMIC])
        self.check_array("'ends'", ends.type, given.shape, types.integer(64))
        result = self.operation.result
        self.check_array("the result", result.type, [types.DYNAMIC], given.element_type)
        self.check_data_dependent(result, 0)

    def require_runs(self) -> None:
        values, ends, total = self.operation.operands
        require_same_dims("repeat", "`ends`", ends, "`values`", values, range(1))
        size = Scalar(total)
        has_runs = tensors.dim(ends, 0).ne(0)
        problem = "repeat: the length is ", size, "; expected 0, or more if there is a run"
        require(size.eq(0) | (has_runs & (size > 0)), *problem)

    def expand(self) -> None:
        op, (values, ends, total) = self.operation, self.operation.operands
        self.require_runs()
        size = Scalar(total)
        fusion.tell_sizes(op.result, [size])
        reader = fusion.producers(op, [values], _is_light)
        writer = fusion.consumer(op, [op.result], _is_light)

        def emit(size: Scalar, ends: Value, *sources: Value) -> list[Value]:
            value = lambda run: writer.apply([reader.load(sources, run)])[0]  # noqa: E731
            return [self._emit(Runs(ends, value, tensors.element_type(writer.arrays[0]), size))]

        results = self.outline(emit, size, *map(tensors.flatten, [ends, *reader.arrays]))
        fusion.finish(op, writer, results, reader)

    def _emit(self, runs: Runs) -> Value:
        def pick() -> list[Scalar]:
            return [runs.value(runs.run_at(structured.position(0)))]

        return structured.elementwise([], [tensors.allocate([runs.total], runs.element)], pick)[0]
