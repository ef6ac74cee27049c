"""Host functions that are called from several places, and so are compiled once, not inlined."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir
from mlir.dialects import func, memref

from mlirops import abi
from mlirops.dialect.require import Require
from mlirops.emit import rewrite
from mlirops.emit.types import Value

_ALLOC = "memref.alloc"
_VIEWS = "memref.cast", "memref.collapse_shape", "memref.expand_shape"

# Gives the buffer that a value is, through casts, branches and loops.
Origin = Callable[[Value], Value]


def try_to_keep(function: ir.Operation, calls: list[ir.Operation], origin: Origin) -> bool:
    """Makes `function` a subroutine without results, if its callers can allocate those.

    The callers then own every buffer that outlives it, as `lifetimes` needs. A function that
    launches no kernel is too small to be worth it.
    """
    is_private = rewrite.attribute(function, "sym_visibility") == "private"
    if len(calls) < 2 or not is_private or not rewrite.find(function, "func.call"):
        return False
    block = rewrite.body(function)
    if (steps := _steps_to_results(block, origin)) is None:
        return False
    exit_, allocs = rewrite.terminator(block), [op.result for op in steps if op.name == _ALLOC]
    for call in calls:
        with rewrite.before(call):
            known = dict(zip(block.arguments, call.operands))
            for op in steps:
                _add_operands(op, known, origin)
                rewrite.clone(op, known)
            given = [*call.operands, *(known[each] for each in allocs)]
            func.CallOp([], rewrite.attribute(call, "callee"), given)
            _add_operands(exit_, known, origin)
        rewrite.replace(call, [known[each] for each in exit_.operands])
    for alloc in allocs:
        rewrite.replace(alloc.owner.operation, [block.add_argument(alloc.type, function.location)])
    with rewrite.before(exit_):
        func.ReturnOp([])
    exit_.erase()
    rewrite.update_signature(function)
    rewrite.mark(function, "subroutine")
    return True


def _steps_to_results(block: ir.Block, origin: Origin) -> list[ir.Operation] | None:
    """The ops that allocate the results, with the checks before them, if a caller can run those."""
    *ops, exit_ = rewrite.ops_of(block)
    needed = set(map(origin, exit_.operands))
    steps: list[ir.Operation] = []
    for op in reversed(ops):
        is_check = op.name == Require.name and not Require(op).failure.error.startswith(abi.MISSING)
        guards_alloc = is_check and any(step.name == _ALLOC for step in steps)
        if needed.isdisjoint(op.results) and not guards_alloc:
            continue
        if not (is_check or op.name in (_ALLOC, *_VIEWS) or rewrite.is_speculatable(op)):
            return None
        steps.append(op)
        needed = needed.difference(op.results).union(map(origin, op.operands))
    return steps[::-1] if needed.issubset(block.arguments) else None


def _add_operands(op: ir.Operation, known: dict[Value, Value], origin: Origin) -> None:
    """Adds to `known` the caller's value for each operand of `op`."""
    for value in (each for each in op.operands if each not in known):
        same = known[origin(value)]
        known[value] = same if same.type == value.type else memref.cast(value.type, same)
