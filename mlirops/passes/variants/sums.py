"""Sums of short rows, several at a time, since the loop over one costs more than its additions."""

from __future__ import annotations

from typing import Any

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors
from mlirops.emit.scalar import Scalar
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.tuning import Tuning


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    """Upstream's unroll-and-jam refuses loops on tensors, and dynamic bounds."""
    [target], [fold] = structured.operands(op)[1], rewrite.find(op, "scf.for")
    [position], block, turn = rewrite.find(op, "linalg.index"), rewrite.body(op), rewrite.body(fold)
    one, length, _, first_term = fold.operands
    count = tensors.dim(target, 0)

    def totals(rows: list[Scalar]) -> Any:
        outside = [v for v in rewrite.outer_values(fold) if v not in (one, length)]
        known = [
            dict(zip(outside, rewrite.evaluate(block, outside, {position.result: row})))
            for row in rows
        ]

        def step(column: Scalar, *sums: Scalar) -> list[Scalar]:
            given = (own | dict(zip(turn.arguments, (column, s))) for own, s in zip(known, sums))
            added = list(rewrite.terminator(turn).operands)
            return [rewrite.evaluate(turn, added, each)[0] for each in given]

        return control.fold(1, Scalar(length), [own[first_term] for own in known], step)

    def sum_tile(task: Scalar, whole: Value) -> list[Any]:
        start, size = tensors.tile_of(task, tuning.rows_per_tile, count)

        def in_groups(group: int, begin: Scalar | int, end: Scalar, part: Value) -> Any:
            def sum_group(row: Scalar, part: Value) -> list[Value]:
                for n, total in enumerate(totals([start + row + n for n in range(group)])):
                    part = tensors.store(total, part, row + n)
                return [part]

            return control.fold(begin, end, [part], sum_group, step=group)[0]

        window, grouped = Window([start], [size]), size & -tuning.rows_at_once
        part = in_groups(tuning.rows_at_once, 0, grouped, window.of(whole))
        return [(in_groups(1, grouped, size, part), window)]

    tasks = [count.ceil_div(tuning.rows_per_tile)]
    rewrite.replace(op, tensors.forall(tasks, [target], sum_tile, variant="blocks"))
