"""The buffers of a host function, all of which are in the device's memory."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import gpu

from mlirops.emit import rewrite, tensors
from mlirops.emit.context import run_upstream
from mlirops.passes.common import copies, lifetimes

_IN_HOST_CODE = {"builtin.module", "func.func", "scf.if", "scf.for", "scf.while"}


def plan_buffers(module: ir.Module) -> None:
    """As mlirops-plan-buffers, but constants are uploaded, and plain copies left to the driver."""
    lifetimes.inline_into_host(module)
    run_upstream(module.operation, "canonicalize")
    for op in rewrite.find(module, "memref.get_global"):
        [function] = (each for each in rewrite.ancestors(op) if each.name == "func.func")
        first = next(each for each in rewrite.body(function).operations if each.operation != op)
        with rewrite.before(first):
            uploaded = tensors.buffer(tensors.shape(op.result), tensors.element_type(op.result))
            gpu.MemcpyOp(None, [], uploaded, op.clone().result)
        rewrite.replace(op, [uploaded])
    lifetimes.free_after_last_use(module)
    for op in filter(copies.is_plain, rewrite.find(module, "linalg.copy")):
        if _IN_HOST_CODE.issuperset(each.name for each in rewrite.ancestors(op)):
            with rewrite.before(op):
                gpu.MemcpyOp(None, [], op.operands[1], op.operands[0])
            op.erase()
