"""Functions whose bodies use values from around them, as fused elementwise work does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from mlirops.emit import control, rewrite


def define(name: str, arguments: Sequence[ir.Type], body: control.Body) -> Callable[..., Any]:
    """Returns what emits a call. Those values become more arguments, and a 0-d one is read once."""
    function = control.function(name, arguments, body)
    block, captured = function.entry_block, rewrite.outer_values(function.operation)
    own = {value: block.add_argument(value.type, function.location) for value in captured}
    rewrite.substitute(rewrite.walk(function), own)
    for argument in own.values():
        for read in rewrite.users(argument):
            if read.name == "tensor.extract" and len(read.operands) == 1:
                first = block.operations[0].operation
                if read != first:
                    read.move_before(first)
    rewrite.update_signature(function.operation)
    return lambda *given: control.call(function, *given, *captured)
