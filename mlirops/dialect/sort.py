"""mlirops.sort: a stable sort along an axis, by keys that are unsigned integers."""

from __future__ import annotations

from typing import Any, ClassVar

from mlir import ir

from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.radix import Radix
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value


class Sort(Op):
    name = "mlirops.sort"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "axis": ir.IntegerAttr,
        "descending": ir.UnitAttr,
        "unsigned": ir.UnitAttr,
    }

    def verify_types(self) -> None:
        source = self.check_tensor("the input", self.operation.operands[0].type)
        self.checked_axis(source.rank)
        self.check_orderable("the input", source)
        self.check(
            not (self.get("unsigned") and types.is_float(source)), "'unsigned' needs integers"
        )
        for order in list(self.operation.results)[1:]:
            self.check_array("the order", order.type, source.shape, types.integer(64))

    def expand(self) -> None:
        source, axis = self.operation.operands[0], self.get("axis")
        last = tensors.rank(source) - 1
        source = _swap_dims(source, axis, last)
        results = self.outline(self._emit, tensors.merge_dims(source, [last, 1]))
        shaped = [tensors.unflatten(each, tensors.shape(source)) for each in results]
        self.replace([_swap_dims(each, axis, last) for each in shaped])

    def _key(self, element: Scalar) -> list[Scalar]:
        """An unsigned integer in the same order. All NaNs share one, as do both zeros."""
        raw, sign = element.bitcast(types.integer(element.bits)), 1 << element.bits - 1
        if element.is_float:
            magnitude = raw & sign - 1
            raw = select(element.is_nan(), sign - 1, select(raw < 0, -magnitude, magnitude))
        key = raw if self.get("unsigned") else raw ^ sign
        return [~key if self.get("descending") else key]

    def _emit(self, rows: Value) -> list[Value]:
        element, flat = tensors.element_type(rows), tensors.flatten(rows)
        key = control.function("key", [element], self._key)
        held = [element, types.integer(64)][: len(self.operation.results)]
        results = [tensors.buffer(tensors.shape(flat), each) for each in held]

        def radix(*given: Any) -> None:
            Radix(rewrite.body(key), *given).from_the_lowest_digit()

        arguments: list[Any] = [flat, *map(index, tensors.shape(rows)), *results]
        call = control.function("radix_sort", [each.type for each in arguments], radix)
        with control.when(tensors.dim(flat, 0) > 0):
            rewrite.mark(control.enclosing_op(), "sort", ir.FlatSymbolRefAttr.get(key.name.value))
            control.call(call, *arguments)
        return list(map(tensors.as_tensor, results))


def _swap_dims(array: Value, a: int, b: int) -> Value:
    if a == b:
        return array
    loops, sizes = structured.loops_of(array), tensors.shape(array)
    swapped = list(loops)
    swapped[a], swapped[b], sizes[a], sizes[b] = loops[b], loops[a], sizes[b], sizes[a]
    blank = tensors.empty(sizes, tensors.element_type(array))
    return structured.generic(
        loops, [(array, swapped)], [(blank, loops)], lambda given, _: [given], map=True
    )[0]
