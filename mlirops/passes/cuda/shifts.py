"""Works round a fault in LLVM 22's PTX back end.

It turns `count < 64 ? x << count : 0` into PTX's shift, which gives 0 for a large count. But that
shift sees only the low 32 bits of the count, so `x << (2**32 + 1)` would be `x << 1`.
"""

from __future__ import annotations

from mlir import ir
from mlir.dialects import llvm

from mlirops.emit import rewrite, types
from mlirops.emit.scalar import constant
from mlirops.emit.types import Value


def hide_counts(home: ir.Operation) -> None:
    """Keeps LLVM from seeing that a 64-bit shift's count is the one that was compared."""
    for op in rewrite.find(home, "arith.shli", "arith.shrui"):
        count = op.operands[1]
        is_wide = types.element_of(count.type) == types.integer(64)
        if is_wide and not rewrite.produced_by(count, "arith.constant"):
            with rewrite.before(op):
                op.operands[1] = _hidden(count)


def _hidden(count: Value) -> Value:
    if not isinstance(count.type, ir.VectorType):
        copy: Value = llvm.inline_asm(count.type, [count], "mov.b64 $0, $1;", "=l,l")
        return copy
    for lane in range(count.type.shape[0]):
        at = constant(lane, types.integer(32)).value
        count = llvm.insertelement(count, _hidden(llvm.extractelement(count, at)), at)
    return count
