"""A sort of very short rows, in which each element counts those that go before it."""

from __future__ import annotations

from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.sort.entries import Keys
from mlirops.passes.cpu.tuning import Tuning


def longest(flat: Value, tuning: Tuning) -> int:
    return tuning.ranked_up_to_vectors * tuning.lanes([flat.type, types.integer(32)])


def _ranks(keys: Value, positions: Value, size: Scalar) -> Value:
    def step(own: Scalar, own_at: Scalar, other: Scalar, at: Scalar, rank: Scalar) -> list[Scalar]:
        goes_before = (other.as_unsigned() < own) | (other.eq(own) & (at < own_at))
        return [select(goes_before, rank + 1, rank)]

    counter = tensors.element_type(positions)
    ins = [(array, loop) for loop in "ij" for array in (keys, positions)]
    start = structured.fill(constant(0, counter), tensors.allocate([size], counter))
    return structured.generic("ij", ins, [(start, "i")], step, "j", variant="ranks")[0]


def sort_rows(
    flat: Value,
    rows: Scalar,
    length: Scalar,
    values: Value | None,
    order: Value | None,
    keys: Keys,
    tuning: Tuning,
) -> None:
    counter, key_type = types.integer(32), types.integer(types.bits(flat.type))
    size = length.min(longest(flat, tuning))  # a bound, for the stack's sake
    positions = tensors.generate(size, counter, lambda at: at.to(counter))

    def sort_row(row: Scalar) -> None:
        given, init = Window([row * length], [size]).of(flat), tensors.allocate([size], key_type)
        [own] = structured.elementwise([given], [init], lambda x: [keys.of(x)], variant="row")
        ranks = _ranks(own, positions, size)
        with control.loop(0, size) as at:
            slot = row * length + index(tensors.load(ranks, at))
            if values is not None:
                tensors.store(tensors.load(given, at), values, slot)
            if order is not None:
                tensors.store(at.to(types.integer(64)), order, slot)

    tensors.forall([rows], [], sort_row, variant="short_rows")
