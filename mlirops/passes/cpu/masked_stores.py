"""Masked stores for CPUs without AVX-512, some of which are slow at them."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import control, rewrite, vectors
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value
from mlirops.passes.cpu import tuning


def split_masked_stores(module: ir.Module) -> None:
    """Stores a vector's first lanes as a whole vector, or else as a half, a quarter and so on."""
    if tuning.host().has_fast_masked_stores:
        return
    for op in rewrite.find(module, "vector.transfer_write"):
        value, count = Scalar(op.operands[0]), vectors.first_lanes_of(op)
        if count is not None and (value.lanes or 1).bit_count() == 1:
            buffer, *at = vectors.array_and_indices(op)
            with rewrite.before(op):
                _store_first(count, value, buffer, at)
            op.erase()


def _store_first(count: Scalar, value: Scalar, buffer: Value, at: list[Value]) -> None:
    *outer, start = map(Scalar, at)

    def in_pieces(rest: Scalar, start: Scalar) -> None:
        if not (half := (rest.lanes or 1) // 2):
            return
        low, high = (vectors.shuffle(rest, range(n, n + half)) for n in (0, half))

        def take_low() -> list[Scalar]:
            vectors.store(low, buffer, [*outer, start])
            return [high, start + half]

        in_pieces(*control.branch((count.max(0) & half).ne(0), take_low, lambda: [low, start]))

    def whole() -> None:
        vectors.store(value, buffer, [*outer, start])

    control.branch(count >= (value.lanes or 1), whole, lambda: in_pieces(value, start))
