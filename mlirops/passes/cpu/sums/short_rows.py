"""Sums of short rows, several at a time, since the loop over one costs more than its additions."""

from __future__ import annotations

import functools
from typing import Any

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors
from mlirops.emit.control import Carried
from mlirops.emit.scalar import Index, Scalar, constant, index
from mlirops.emit.types import Value
from mlirops.passes.common import ranges
from mlirops.passes.cpu.tuning import Tuning


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    """Upstream's unroll-and-jam refuses loops on tensors, and dynamic bounds."""
    [target, *checks], [fold] = structured.operands(op)[1], rewrite.find(op, "scf.for")
    [position] = rewrite.find(op, "linalg.index")
    block, inner = rewrite.body(op), rewrite.body(fold)
    one, length, _, first_term = fold.operands
    yielded = list(rewrite.terminator(block).operands)
    # Checked sums have a second result, which is not 0 if one of them does not fit.
    none = [constant(0, tensors.element_type(each)) for each in checks]
    flags = [tensors.store(zero, tensors.buffer([], zero.type)) for zero in none]

    def totals(rows: list[Scalar], terms: Scalar) -> Any:
        outside = [v for v in rewrite.outer_values(fold) if v not in (one, length)]
        bindings = ({position.result: row, length: terms} for row in rows)
        known = [dict(zip(outside, rewrite.evaluate(block, outside, each))) for each in bindings]

        def step(column: Scalar, *sums: Scalar) -> list[Scalar]:
            given = (own | dict(zip(inner.arguments, (column, s))) for own, s in zip(known, sums))
            added = list(rewrite.terminator(inner).operands)
            return [rewrite.evaluate(inner, added, each)[0] for each in given]

        return control.fold(1, terms, [own[first_term] for own in known], step)

    def in_groups(
        group: int, terms: Scalar, start: Scalar, span: tuple[Index, Index], *carried: Carried
    ) -> Any:
        def sum_group(row: Scalar, part: Value, *wrong: Scalar) -> list[Carried]:
            for n, total in enumerate(totals([start + row + n for n in range(group)], terms)):
                known = {fold.result: total, **dict(zip(list(block.arguments)[1:], wrong))}
                stored, *rest = rewrite.evaluate(block, yielded, known)
                part, wrong = tensors.store(stored, part, row + n), tuple(rest)
            return [part, *wrong]

        return control.fold(*span, carried, sum_group, step=group)

    def of_any_length(start: Scalar, size: Scalar, *carried: Carried) -> Any:
        grouped = size & -tuning.rows_at_once
        carried = in_groups(tuning.rows_at_once, Scalar(length), start, (0, grouped), *carried)
        return in_groups(1, Scalar(length), start, (grouped, size), *carried)

    def of_few_terms(start: Scalar, size: Scalar, *carried: Carried) -> Any:
        loops = {
            n: functools.partial(in_groups, 1, index(n), start, (0, size), *carried)
            for n in range(1, tuning.few_terms + 1)
        }
        longest = loops.pop(tuning.few_terms)
        return control.first_of([(Scalar(length).eq(n), loops[n]) for n in loops], longest)

    def in_tiles(sum_rows: control.Body, variant: str) -> list[Value]:
        def sum_tile(start: Scalar, size: Scalar, part: Value) -> Value:
            carried = sum_rows(start, size, part, *none)
            sums: Value = carried[0]
            for found, flag in zip(carried[1:], flags):
                with control.when(found.ne(0)):
                    tensors.store(found, flag)
            return sums

        return [ranges.compute(target, sum_tile, variant)]

    sums = control.branch(
        Scalar(length) <= tuning.few_terms,
        lambda: in_tiles(of_few_terms, "sum_few_terms"),
        lambda: in_tiles(of_any_length, "sum_short_rows"),
    )
    rewrite.replace(op, [*sums, *map(tensors.as_tensor, flags)])
