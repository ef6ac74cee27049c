"""The expanded sum of a row."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from mlirops.emit import rewrite, structured, tensors, types
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, constant
from mlirops.emit.types import Value
from mlirops.passes.match.sum_terms import Adder


class RowSum:
    """Reads the expanded sum of a row back into its parts."""

    def __init__(self, op: ir.Operation, lanes: int) -> None:
        self.sources, [self._total] = structured.operands(op)
        self._block = rewrite.body(op)
        restart = rewrite.produced_by(rewrite.terminator(self._block).operands[0], "arith.select")
        on_rows = all(tensors.rank(array) == 1 for array in op.operands)
        if op.results or restart is None or not on_rows or lanes < 2 or lanes.bit_count() != 1:
            problem = "cannot be summed in lanes: expected a row's buffer and a power of two"
            raise error_at(op, problem)
        self._term, self._adder = restart.operands[1], Adder.of(op)
        if self._adder.seeded and (seeding := rewrite.produced_by(self._term, "arith.addf")):
            self._term = seeding.operands[0]
        self.length, element = tensors.dim(self.sources[0], 0), tensors.element_type(self._total)
        zero = -0.0 if types.is_float(element) and not self._adder.seeded else 0
        self.nothing = self._adder.widened(constant(zero, element))

    def term(self, load: Callable[[Value], Scalar]) -> Scalar:
        loaded = dict(zip(self._block.arguments, map(load, self.sources)))
        return self._adder.widened(rewrite.evaluate(self._block, [self._term], loaded)[0])

    def store(self, total: Scalar) -> None:
        tensors.store(self._adder.narrowed(total), self._total, 0)
