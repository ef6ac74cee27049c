"""Host functions that are called from several places, and so are compiled once, not inlined."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir
from mlir.dialects import func

from mlirops.emit import rewrite
from mlirops.emit.types import Value


def try_to_keep(
    function: ir.Operation, calls: list[ir.Operation], origin: Callable[[Value], Value]
) -> bool:
    """Marks `function` as a subroutine without results, if each result is one of its arguments.

    One that launches no kernel is too small to be worth it. The callers own every buffer that
    outlives a subroutine, as `lifetimes` needs.
    """
    is_private = rewrite.attribute(function, "sym_visibility") == "private"
    if len(calls) < 2 or not is_private or not rewrite.find(function, "func.call"):
        return False
    block, exit_ = rewrite.body(function), rewrite.terminator(rewrite.body(function))
    arguments: list[Value] = list(block.arguments)
    returned = list(map(origin, exit_.operands))
    if not all(x in arguments and x.type == y.type for x, y in zip(returned, exit_.operands)):
        return False
    for call in calls:
        with rewrite.before(call):
            func.CallOp([], rewrite.attribute(call, "callee"), list(call.operands))
        rewrite.replace(call, [call.operands[arguments.index(each)] for each in returned])
    with rewrite.before(exit_):
        func.ReturnOp([])
    exit_.erase()
    rewrite.update_signature(function)
    rewrite.mark(function, "subroutine")
    return True
