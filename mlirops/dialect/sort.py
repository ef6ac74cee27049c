"""mlirops.sort: a stable sort along an axis, by keys that are unsigned integers."""

from __future__ import annotations

import functools
from typing import Any, ClassVar

from mlir import ir

from mlirops.dialect.op import AttributeRule, Op
from mlirops.emit import control, structured, tensors, types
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
        """A merge sort of each row's indices. A pass goes from one half of `order` to the other."""
        count, length = map(index, tensors.shape(rows))
        init = tensors.empty([2, count, length], types.index())
        [order] = structured.elementwise([], [init], lambda: [structured.position(2)])
        passes = (length.max(1) - 1).bit_length()

        def merge(number: Scalar, row: Scalar, start: Scalar, order: Value) -> list[Value]:
            middle, end = ((start + (runs << number)).min(length) for runs in (1, 2))

            def step(slot: Scalar, left: Scalar, order: Value) -> list[control.Carried]:
                right = middle + slot - left
                heads = [
                    tensors.load(order, number & 1, row, at.min(end - 1)) for at in (left, right)
                ]
                a, b = (self._key(tensors.load(rows, row, at))[0].as_unsigned() for at in heads)
                takes_left = (left < middle) & (right.eq(end) | (a <= b))
                taken = select(takes_left, *heads)
                return [
                    left + index(takes_left),
                    tensors.store(taken, order, ~number & 1, row, slot),
                ]

            return [control.fold(start, end, [start, order], step)[1]]

        def one_pass(number: Scalar, order: Value) -> Any:
            def one_row(row: Scalar, order: Value) -> Any:
                runs = functools.partial(merge, number, row)
                return control.fold(0, length, [order], runs, step=2 << number)

            return control.fold(0, count, [order], one_row)

        [order] = control.fold(0, passes, [order], one_pass)
        held = [tensors.element_type(rows), types.integer(64)][: len(self.operation.results)]

        def result() -> list[Scalar]:
            row = structured.position(0)
            origin = tensors.load(order, passes & 1, row, structured.position(1))
            return [tensors.load(rows, row, origin), origin.to(types.integer(64))][: len(held)]

        inits = [tensors.allocate([count, length], each) for each in held]
        return list(map(tensors.flatten, structured.elementwise([], inits, result)))


def _swap_dims(array: Value, a: int, b: int) -> Value:
    if a == b:
        return array
    loops, sizes = structured.loops_of(array), tensors.shape(array)
    swapped = list(loops)
    swapped[a], swapped[b], sizes[a], sizes[b] = loops[b], loops[a], sizes[b], sizes[a]
    init = tensors.empty(sizes, tensors.element_type(array))
    return structured.generic(
        loops, [(array, swapped)], [(init, loops)], lambda given, _: [given], map=True
    )[0]
