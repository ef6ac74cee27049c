"""Interpolation in one table as mlirops.interp."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.dialect.interp import Interp
from mlirops.ops.to_mlir.emitted import Emitted


def emit(inputs: Sequence[Emitted]) -> list[Emitted]:
    keys, operands = inputs[0], [each.value for each in inputs]
    return [Emitted(Interp.create([operands[0].type], operands).result, keys.dtype, keys.shape)]
