"""Loads and stores through a reversed view, which upstream's lowering leaves undefined.

It promises LLVM that no index times its stride is negative. Most views are folded into their
accesses before that, but not one that a kernel takes as an argument.
"""

from __future__ import annotations

from mlir import ir
from mlir.dialects import memref

from mlirops.emit import rewrite, types
from mlirops.emit.types import DYNAMIC, Value


def lower_signed_strides(module: ir.Module) -> None:
    """Where a stride may be negative, accesses a view of just the one element."""
    for op in rewrite.find(module, "memref.load", "memref.store"):
        operands = list(op.operands)
        stored = operands.pop(0) if op.name == "memref.store" else None
        buffer, *at = operands
        layout = ir.MemRefType(buffer.type).layout
        if isinstance(layout, ir.StridedLayoutAttr) and any(map(_may_be_negative, layout.strides)):
            with rewrite.before(op):
                element = _element(buffer, at)
                if stored is None:
                    rewrite.replace(op, [memref.load(element, [])])
                else:
                    memref.store(stored, element, [])
                    op.erase()


def _may_be_negative(stride: int) -> bool:
    return stride == DYNAMIC or stride < 0


def _element(buffer: Value, at: list[Value]) -> Value:
    whole, ones = ir.MemRefType(buffer.type), [1] * len(at)
    layout = ir.StridedLayoutAttr.get(DYNAMIC, [])
    view = ir.MemRefType.get([], whole.element_type, layout, whole.memory_space)
    return types.result(memref.SubViewOp(view, buffer, at, [], [], [DYNAMIC] * len(at), ones, ones))
