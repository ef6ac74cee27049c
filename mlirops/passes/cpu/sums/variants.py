"""A sum's passes as range ops, for the schedule to tile."""

from __future__ import annotations

from mlirops.emit import control, tensors
from mlirops.emit.control import Carried
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.tensors import Part, Window
from mlirops.emit.types import Value
from mlirops.passes.common import ranges
from mlirops.passes.common.sum_blocks import OneSum, Stretch
from mlirops.passes.common.sum_passes import BlockedSum


class Sum(BlockedSum):
    def stretches(
        self, target: Value, rows: Scalar, width: Scalar, body: Stretch, variant: str
    ) -> Value:
        def tile(start: Scalar, size: Scalar, part: Value) -> Value:
            def in_row(row: Scalar, column: Scalar, done: Scalar, part: Value) -> list[Carried]:
                window = Window([done], [count := (width - column).min(size - done)])
                sums = body(row, column, count, window.of(part))
                return [index(0), done + count, window.put(sums, part)]

            first, end = start // width, (start + size).ceil_div(width)
            sums: Value = control.fold(first, end, [start - first * width, 0, part], in_row)[2]
            return sums

        return ranges.compute(target, tile, variant)

    def each(self, target: Value, rows: Scalar, width: Scalar, body: OneSum) -> Value:
        def by_rows_of(width: Scalar, variant: str) -> list[Value]:
            def tile(start: Scalar, size: Scalar, part: Value) -> Value:
                def one(number: Scalar, part: Value) -> list[Part]:
                    row, column = tensors.unravel(start + number, [rows, width])
                    window = Window([number], [1])
                    return [(body(row, column, window.of(part)), window)]

                return tensors.forall([size], [part], one)[0]

            return [ranges.compute(target, tile, variant)]

        # A division would take as long as the sum of a short row.
        sums: Value = control.branch(
            width.eq(1),
            lambda: by_rows_of(index(1), "sum_rows"),
            lambda: by_rows_of(width, "sum_blocks"),
        )[0]
        return sums
