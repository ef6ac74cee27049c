"""A scatter whose combiner picks one of its arguments: an update, a minimum or a maximum.

One update decides each element, so none is sorted. Each claims its target in a table, where the
one that would prevail in order stays. Then the winners are applied.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir
from mlir.dialects import arith

from mlirops.dialect import fusion
from mlirops.dialect.indexing import NO_ROW, Tuples
from mlirops.emit import control, gpu, rewrite, structured, tensors, types
from mlirops.emit.atomics import Atomic
from mlirops.emit.scalar import Index, Scalar, boolean, index, select
from mlirops.emit.types import Value
from mlirops.passes.cuda.forms.scatter import Scatter
from mlirops.passes.match.gather import tile_of_rows

_EXTREMES = "arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui"
_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - (1 << 64)  # for Fibonacci hashing


def _replaces(combiner: ir.Block) -> bool:
    return bool(rewrite.terminator(combiner).operands[0] == combiner.arguments[1])


def _compared(combiner: ir.Block) -> tuple[Value, list[Value]]:
    """Its result and arguments. It holds half floats as wider ones, and bytes as truths."""
    result = rewrite.terminator(combiner).operands[0]
    arguments: list[Value] = list(combiner.arguments)
    back = rewrite.produced_by(result, "arith.truncf", "arith.extui")
    users = [op for each in arguments for op in rewrite.users(each)]
    if back and len(users) == 2 and all(map(_only_converts, users, arguments)):
        return back.operands[0], [op.result for op in users]
    return result, arguments


def _only_converts(op: ir.Operation, argument: Value) -> bool:
    if op.name != "arith.cmpi" or op.operands[0] != argument:
        return op.name == "arith.extf" and op.operands[0] == argument
    other = rewrite.produced_by(op.operands[1], "arith.constant")
    is_zero = other is not None and rewrite.attribute(other, "value") == 0
    return is_zero and rewrite.attribute(op, "predicate") == arith.CmpIPredicate.ne.value


def _is_extreme(combiner: ir.Block) -> bool:
    """That of floats keeps the old value if it is NaN, or equal to the update or to one side."""
    result, (old, new) = _compared(combiner)
    if step := rewrite.produced_by(result, *_EXTREMES):
        return set(step.operands) == {old, new}
    pick = rewrite.produced_by(result, "arith.select")
    keeps = pick and rewrite.produced_by(pick.operands[0], "arith.ori")
    if not (pick and keeps and list(pick.operands)[1:] == [old, new]):
        return False
    tests = (rewrite.produced_by(each, "arith.cmpf") for each in keeps.operands)
    found = {(rewrite.attribute(op, "predicate"), frozenset(op.operands)) for op in tests if op}
    order, is_nan = arith.CmpFPredicate.OLE.value, arith.CmpFPredicate.UNE.value
    return found == {(order, frozenset([old, new])), (is_nan, frozenset([old]))}


class _Claims:
    """For each target, one more than the number of the update that leads, or else 0.

    With far more targets than claims it is a hash table, whose keys follow. A flag comes last.
    """

    def __init__(self, targets: Scalar, claims: Scalar) -> None:
        self._bits = (claims.max(1) - 1).bit_length() + 1
        self._is_hashed = targets > index(2) << self._bits
        self.slots = select(self._is_hashed, index(1) << self._bits, targets)
        self._end = select(self._is_hashed, self.slots * 2, self.slots)
        self._cells = structured.fill(index(0), tensors.buffer([self._end + 1], types.index()))

    def leader(self, target: Scalar) -> Atomic:
        def probe(slot: Scalar, _: Scalar) -> list[Scalar]:
            key, is_new = Atomic(self._cells, self.slots + slot).replace(index(0), target + 1)
            is_found = is_new | key.eq(target + 1)
            return [select(is_found, slot, slot + 1 & self.slots - 1), ~is_found]

        mixed = (target.to(types.integer(64)) * _GOLDEN_RATIO).as_unsigned()
        hashed = index(mixed >> (64 - self._bits).to(mixed.type))
        start = [select(self._is_hashed, hashed, target), self._is_hashed]
        return Atomic(self._cells, control.repeat(start, lambda _, goes_on: goes_on, probe)[0])

    def winner(self, slot: Scalar) -> tuple[Scalar, Scalar]:
        """The target and the update's number, which is -1 if the slot is empty."""
        key = control.branch(
            self._is_hashed,
            lambda: [tensors.load(self._cells, self.slots + slot) - 1],
            lambda: [slot],
        )
        return key[0], tensors.load(self._cells, slot) - 1

    def note_stray(self) -> None:
        Atomic(self._cells, self._end).set(index(1))

    def has_stray(self) -> Scalar:
        return tensors.load(self._cells, self._end).ne(0)


class PickingScatter(Scatter):
    def _emit(
        self,
        data: fusion.Elementwise,
        changes: fusion.Elementwise,
        tuples: Tuples,
        sizes: list[Index],
    ) -> list[Value]:
        combiner = rewrite.body(self.operation)
        replaces = _replaces(combiner)
        if not (replaces or _is_extreme(combiner)) or self._takes_atomics(sizes):
            return super()._emit(data, changes, tuples, sizes)
        tuples.require_rows_to_clip_to()
        width, rows = tensors.product(sizes[1:]), tuples.rows()
        # An update claims its whole row, and a candidate for an extreme each element by itself.
        per_row, per_claim = (index(1), width) if replaces else (width, index(1))
        claims = _Claims(index(sizes[0]) * per_row, tuples.count * per_row)

        def change(at: Scalar) -> Scalar:
            return changes.apply([tensors.load(each, at) for each in changes.arrays])[0]

        def claim(number: Scalar, column: Scalar) -> None:
            row, own = tensors.load(tile_of_rows(rows, number, 1), 0), number * per_row + column
            with control.when(row.eq(NO_ROW)):
                if raises:
                    claims.note_stray()
            with control.when(row.ne(NO_ROW) & (column < per_row)):
                leader = claims.leader(row * per_row + column)
                if replaces:
                    leader.unsigned_max(own + 1)
                else:
                    leader.update(lambda other: self._prevailing(change, own, other - 1) + 1)

        raises = self.get("bounds", "raise") == "raise"
        tensors.forall([tuples.count, per_row.max(1)], [], claim, variant="with_rows.claim")
        with control.when(claims.has_stray() if raises else boolean(False)):
            tuples.require_in_bounds()
        result = tensors.buffer([tensors.product(sizes)], tensors.element_type(self.data))
        self._start(data, result)
        with gpu.each("thread", "apply_winners", claims.slots, per_claim) as (slot, column):
            target, winner = claims.winner(slot)
            with control.when(winner >= 0):
                at, new = target * per_claim + column, change(winner * per_claim + column)
                tensors.store(self._combine(tensors.load(result, at), new), result, at)
        return [tensors.as_tensor(result)]

    def _prevailing(self, change: Callable[[Scalar], Scalar], own: Scalar, other: Scalar) -> Scalar:
        """Of two updates, the later if it would change what the earlier left. `other` may be -1."""
        other = select(other < 0, own, other)
        first, last = own.min(other), own.max(other)
        before = self._combine(*[change(first)] * 2)  # which may quiet a NaN
        after, raw = self._combine(before, change(last)), types.integer(before.bits)
        return select(after.bitcast(raw).eq(before.bitcast(raw)), first, last)
