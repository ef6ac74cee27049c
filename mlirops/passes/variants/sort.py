"""A sort of short rows: an element's place is the number of those that go before it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.types import Value
from mlirops.passes.tuning import Tuning


def _by_rank(
    key: ir.Block, flat: Value, rows: Scalar, length: Scalar, results: Sequence[Value]
) -> Any:
    counter = types.integer(32)

    def step(own: Scalar, own_place: Scalar, other: Scalar, place: Scalar, rank: Scalar) -> Any:
        goes_before = (other.as_unsigned() < own) | (other.eq(own) & (place < own_place))
        return [select(goes_before, rank + 1, rank)]

    def sort_row(row: Scalar) -> None:
        def element(place: Scalar) -> Scalar:
            return tensors.load(flat, row * length + place)

        key_type = rewrite.terminator(key).operands[0].type
        keys = tensors.generate(length, key_type, lambda at: rewrite.inline(key, [element(at)])[0])
        ins = [(array, loop) for loop in "ij" for array in (keys, places)]
        start = structured.fill(constant(0, counter), tensors.allocate([length], counter))
        [ranks] = structured.generic("ij", ins, [(start, "i")], step, "j", variant="ranks")
        with control.loop(0, length) as place:
            slot = row * length + index(tensors.load(ranks, place))
            for value, result in zip([element(place), place.to(types.integer(64))], results):
                tensors.store(value, result, slot)

    places = tensors.generate(length, counter, lambda place: place.to(counter))
    tensors.forall([rows], [], sort_row, variant="short_rows")


def specialize(guard: ir.Operation, tuning: Tuning) -> None:
    [call] = rewrite.find(guard, "func.call")
    flat, rows, length, *results = control.wrap(call.operands)
    key = rewrite.body(rewrite.callee(guard, "mlirops.sort"))
    del guard.attributes["mlirops.sort"]
    bounded = length.min(tuning.rank_sort_up_to)  # so that its scratch fits on the stack
    with rewrite.before(call):
        control.branch(
            length.eq(bounded),
            lambda: _by_rank(key, flat, rows, bounded, results),
            lambda: ir.InsertionPoint.current.block.append(call),
        )
