"""Run-length decoding as mlirops.repeat."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.dialect.repeat import Repeat
from mlirops.emit import tensors
from mlirops.emit.scalar import Index, index
from mlirops.ops.to_mlir.emitted import Emitted, tensor_type


def emit(inputs: Sequence[Emitted], total: Index) -> list[Emitted]:
    values, ends = inputs
    operands = [values.value, ends.value, index(total).value]
    result = Repeat.create([tensor_type(values.dtype, [None])], operands).result
    return [Emitted(tensors.cast(result, tensors.static_sizes([total])), values.dtype, [total])]
