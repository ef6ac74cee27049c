"""Turns the sum of a row into sums in the lanes of a vector, which a tree then adds up."""

from __future__ import annotations

import functools
from typing import NamedTuple

from mlir import ir

from mlirops.emit import control, rewrite, tensors, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Index, Scalar, select
from mlirops.passes.match.row_sum import RowSum

_MAX_STREAMS = 16
# What a loop may hold beside its sum: ops that only work out where that lies.
_PLACING = "arith.", "affine.", "memref.subview", "memref.dim", "memref.cast"


def sum_in_lanes(module: ir.Module) -> None:
    """Vectorizes the sums that the schedule marked `mlirops.lanes`."""
    for op in rewrite.marked(module, "lanes"):
        if "mlirops.streams" in op.attributes:
            _in_streams(op)
            continue
        with rewrite.before(op):
            sums = _LaneSums.of(op)
            sums.finish(0, sums.start())
        op.erase()


def _halves_added(terms: Scalar) -> Scalar:
    half = (terms.lanes or 1) // 2
    return vectors.shuffle(terms, range(half)) + vectors.shuffle(terms, range(half, 2 * half))


class _LaneSums(NamedTuple):
    """Adds two vectors to each other and then to the sums, which halves their rounding."""

    row: RowSum
    lanes: int

    @classmethod
    def of(cls, op: ir.Operation) -> _LaneSums:
        lanes = rewrite.attribute(op, "mlirops.lanes")
        return cls(RowSum(op, lanes), lanes)

    def start(self) -> Scalar:
        return self.row.nothing.broadcast(self.lanes)

    def _terms(self, at: Scalar, lanes: int, mask: Scalar | None = None) -> Scalar:
        return self.row.term(lambda source: vectors.load(source, [at], lanes, mask))

    def add(self, at: Scalar, sums: Scalar) -> list[Scalar]:
        return [sums + _halves_added(self._terms(at, 2 * self.lanes))]

    def finish(self, done: Index, sums: Scalar) -> None:
        """Adds the terms from `done` on, and stores the total."""
        length, lanes = self.row.length, self.lanes
        paired, whole = length & -2 * lanes, length & -lanes
        [sums] = control.fold(done, paired, [sums], self.add, step=2 * lanes)
        [sums] = control.branch(
            paired < whole, lambda: [sums + self._terms(paired, lanes)], lambda: [sums]
        )
        mask = vectors.first_lanes(length - whole, lanes)
        sums = select(mask, sums + self._terms(whole, lanes, mask), sums)
        while sums.lanes != 1:
            sums = _halves_added(sums)
        self.row.store(vectors.lane(sums, 0))


def _loop_over_blocks(op: ir.Operation) -> ir.Operation:
    loop = op.parent
    if loop is not None and loop.name == "scf.forall":
        others = (each for each in rewrite.ops_of(rewrite.body(loop))[:-1] if each != op)
        is_alone = all(each.name.startswith(_PLACING) for each in others)
        streams = rewrite.attribute(op, "mlirops.streams")
        if is_alone and type(streams) is int and 1 <= streams <= _MAX_STREAMS:
            return loop
    problem = f"expected 1 to {_MAX_STREAMS}, and a sum that is alone in an scf.forall"
    raise error_at(op, f"cannot be summed in streams: {problem}")


def _in_streams(op: ir.Operation) -> None:
    """Each iteration takes several sums that lie far apart, since a CPU fetches ahead of each."""
    loop, streams = _loop_over_blocks(op), rewrite.attribute(op, "mlirops.streams")
    block = rewrite.body(loop)

    def sum_at(number: Scalar) -> _LaneSums:
        digits = tensors.unravel(number.min(count - 1), counts)
        at = (start + digit * step for digit, (start, _, step) in zip(digits, bounds))
        given = dict(zip(block.arguments, at))
        arrays = rewrite.evaluate(block, list(op.operands), given)
        return _LaneSums.of(rewrite.clone(op, dict(zip(op.operands, control.unwrap(arrays)))))

    def task(first: Scalar) -> None:
        numbers = [first + gap * n for n in range(streams)]
        each = list(map(sum_at, numbers))
        shortest = functools.reduce(Scalar.min, (one.row.length for one in each))
        shared = select(numbers[-1] < count, shortest & -2 * each[0].lanes, 0)

        def add(at: Scalar, *sums: Scalar) -> list[Scalar]:
            return [one.add(at, so_far)[0] for one, so_far in zip(each, sums)]

        sums = control.fold(0, shared, [one.start() for one in each], add, 2 * each[0].lanes)
        for one, so_far, number in zip(each, sums, numbers):
            with control.when(number < count):
                one.finish(shared, so_far)
        for copy in rewrite.marked(control.enclosing_op(), "streams"):
            copy.erase()

    with rewrite.before(loop):
        bounds = tensors.bounds_of(loop)
        count = tensors.product(counts := [count for _, count, _ in bounds])
        gap = count.ceil_div(streams)
        tensors.forall([gap], [], task, **rewrite.marks_of(loop))
    loop.erase()
