"""The sum of a row by a warp: wide loads into each thread's own sums, and a tree of shuffles."""

from __future__ import annotations

import functools
import operator

from mlir import ir

from mlirops.emit import control, gpu, rewrite, tensors, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar
from mlirops.passes.match.row_sum import RowSum


def sum_by_warps(module: ir.Module) -> None:
    """Shares among a warp each sum that the schedule marked `mlirops.warp_sum`."""
    for op in rewrite.marked(module, "warp_sum"):
        if op.parent is None or gpu.unit_of(op.parent) != "warp":
            raise error_at(op, "cannot be summed by a warp: expected it in a loop over warps")
        with rewrite.before(op):
            _emit(op, rewrite.attribute(op, "mlirops.warp_sum"))
        op.erase()


def _emit(op: ir.Operation, lanes: int) -> None:
    row = RowSum(op, lanes)

    def add_vector(at: Scalar, sums: Scalar) -> list[Scalar]:
        return [sums + row.term(lambda source: vectors.load(source, [at], lanes))]

    def add_single(at: Scalar, total: Scalar) -> list[Scalar]:
        return [total + row.term(lambda source: tensors.load(source, at))]

    whole, nothing = row.length & -lanes, row.nothing.broadcast(lanes)
    [sums] = control.fold(gpu.lane() * lanes, whole, [nothing], add_vector, step=gpu.WARP * lanes)
    total = functools.reduce(operator.add, (vectors.lane(sums, n) for n in range(lanes)))
    [total] = control.fold(whole + gpu.lane(), row.length, [total], add_single, step=gpu.WARP)
    for level in range(gpu.WARP.bit_length() - 1):
        total += gpu.from_lane(total, gpu.lane() ^ 1 << level)
    with control.when(gpu.lane().eq(0)):
        row.store(total)
