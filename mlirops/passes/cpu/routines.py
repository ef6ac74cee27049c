"""Functions on buffers that several kernels call, and that a program therefore has only once."""

from __future__ import annotations

from typing import Any

from mlir.dialects import func

from mlirops.emit import control, rewrite
from mlirops.passes.common import scratch


def call(name: str, body: control.Body, *arguments: control.Given) -> Any:
    """Calls the routine `name` for these types of arguments. Its first call defines it by `body`.

    Like a kernel, a routine cannot fail, and has only stack memory.
    """
    values = control.unwrap(arguments)
    taken = [value.type for value in values]
    for op in rewrite.body(control.enclosing_module()).operations:
        is_named = rewrite.attribute(op.operation, "mlirops.routine") == name
        if is_named and isinstance(op, func.FuncOp) and op.type.inputs == taken:
            return control.call(op, *values)
    routine = control.function(name, taken, body)
    for alloc in rewrite.find(routine, "memref.alloc"):
        scratch.move_to_stack(alloc, int(scratch.max_bytes(alloc)), routine.entry_block)
    rewrite.mark(routine.operation, "routine", name)
    return control.call(routine, *values)
