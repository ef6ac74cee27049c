"""A sort of rows that fit in cache: short runs by rank, and then merges. Neither has a branch."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning


def longest_row(key: ir.Block, tuning: Tuning) -> int:
    """The longest row to merge sort. Narrow keys favour radix sort, which needs few passes then."""
    bits = types.bits(element := key.arguments[0].type)
    return tuning.merged_per_key_bit * (bits if types.is_float(element) else min(bits, 32) // 2)


def _ranks(keys: Value, positions: Value, size: Scalar) -> Value:
    """For each key, the number of those that go before it."""

    def step(own: Scalar, own_at: Scalar, other: Scalar, at: Scalar, rank: Scalar) -> list[Scalar]:
        goes_before = (other.as_unsigned() < own) | (other.eq(own) & (at < own_at))
        return [select(goes_before, rank + 1, rank)]

    counter = tensors.element_type(positions)
    ins = [(array, loop) for loop in "ij" for array in (keys, positions)]
    start = structured.fill(constant(0, counter), tensors.allocate([size], counter))
    return structured.generic("ij", ins, [(start, "i")], step, "j", variant="ranks")[0]


def _merge(entries: Value, source: Scalar, target: Scalar, run: Scalar) -> None:
    """Merges two runs of one length from both ends, so that neither can run out."""

    def move(left: Scalar, right: Scalar, slot: Scalar, direction: int) -> list[Scalar]:
        own, other = (tensors.load(entries, at).as_unsigned() for at in (left, right))
        takes_right = other < own if direction > 0 else other >= own
        tensors.store(select(takes_right, other, own), entries, slot)
        return [left + index(~takes_right) * direction, right + index(takes_right) * direction]

    def step(done: Scalar, *ends: Scalar) -> list[Scalar]:
        left, right, left_end, right_end = ends
        heads = move(left, right, target + done, 1)
        return [*heads, *move(left_end, right_end, target + 2 * run - 1 - done, -1)]

    control.fold(0, run, [source, source + run, source + run - 1, source + 2 * run - 1], step)


def sort_rows(
    key: ir.Block, flat: Value, rows: Scalar, length: Scalar, *results: Value, tuning: Tuning
) -> None:
    """A row is padded to 2^levels equal runs. The two halves of scratch take turns.

    An entry of the scratch is a key, above the position that it came from.
    """
    key_type, counter = rewrite.terminator(key).operands[0].type, types.integer(32)
    longest, entry_type = longest_row(key, tuning), types.integer(2 * max(32, types.bits(key_type)))
    levels = ((length - 1) // tuning.ranked_run).bit_length()
    run = ((length - 1) >> levels) + 1
    positions = tensors.generate(run, counter, lambda at: at.to(counter))

    def entry(own: Scalar, at: Scalar) -> Scalar:
        high, low = (each.as_unsigned().to(entry_type) for each in (own, at))
        return high << types.bits(entry_type) // 2 | low

    def key_of(element: Scalar) -> list[Scalar]:
        return rewrite.inline(key, [element])

    def sort_row(row: Scalar) -> None:
        entries = tensors.buffer([2 * longest], entry_type)
        with control.loop(0, length, run) as start:
            size = (length - start).min(run).min(tuning.ranked_run)  # a bound, for the stack's sake
            given, init = (
                Window([row * length + start], [size]),
                tensors.allocate([size], key_type),
            )
            [keys] = structured.elementwise([given.of(flat)], [init], key_of, variant="row")
            ranks = _ranks(keys, Window([0], [size]).of(positions), size)
            with control.loop(0, size) as at:
                slot = start + index(tensors.load(ranks, at))
                tensors.store(entry(tensors.load(keys, at), start + at), entries, slot)
        with control.loop(length, run << levels) as at:
            tensors.store(constant(-1, entry_type), entries, at)
        with control.loop(0, levels) as level:
            source = (level & 1) * longest
            with control.loop(0, run << levels, 2 * run << level) as start:
                _merge(entries, source + start, longest - source + start, run << level)
        with control.loop(0, length) as at:
            origin = index(tensors.load(entries, (levels & 1) * longest + at).to(counter))
            element = tensors.load(flat, row * length + origin)
            for value, result in zip([element, origin.to(types.integer(64))], results):
                tensors.store(value, result, row * length + at)

    tensors.forall([rows], [], sort_row, variant="short_rows")
