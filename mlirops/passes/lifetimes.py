"""Which allocation holds each result, and when each of the others is last used."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import memref

from mlirops.dialect import signature
from mlirops.emit import rewrite, structured, tensors
from mlirops.emit.context import run_upstream
from mlirops.emit.types import Value

_WHOLE_VIEWS = "memref.cast", "memref.collapse_shape", "memref.expand_shape"
_EXITS = "scf.yield", "scf.condition", "func.return"


def plan_buffers(module: ir.Module) -> None:
    """Inlines into the host function, gives each result its own buffer, and frees the others."""
    inline_into_host(module)
    run_upstream(module.operation, "func.func(promote-buffers-to-stack)")
    free_after_last_use(module)


def inline_into_host(module: ir.Module) -> None:
    for function in signature.public_functions(module):
        _inline_host_calls(function)
    run_upstream(module.operation, "symbol-dce")


def free_after_last_use(module: ir.Module) -> None:
    for function in signature.public_functions(module):
        _separate_results(function)
        for alloc in rewrite.find(function, "memref.alloc"):
            if (last := _last_use(alloc)) is not None:
                with ir.InsertionPoint.after(last):
                    memref.dealloc(alloc.result)


def _inline_host_calls(function: ir.Operation) -> None:
    """Upstream's inliner leaves any function that holds an op of our dialect."""

    def host_calls() -> list[ir.Operation]:
        calls = rewrite.find(function, "func.call")
        return [call for call in calls if "mlirops.kernel" not in rewrite.callee(call).attributes]

    while calls := host_calls():
        for call in calls:
            block = rewrite.body(rewrite.callee(call))
            mapping = dict(zip(block.arguments, call.operands))
            *ops, exit_ = rewrite.ops_of(block)
            with rewrite.before(call):
                for op in ops:
                    rewrite.clone(op, mapping)
            rewrite.replace(call, [mapping[value] for value in exit_.operands])


def _separate_results(function: ir.Operation) -> None:
    """Marks the allocation behind each result. An argument, a slice or a repeat is copied."""
    exit_ = rewrite.terminator(rewrite.body(function))
    for number, result in enumerate(exit_.operands):
        alloc = rewrite.produced_by(_origin(result), "memref.alloc")
        if alloc is None or "mlirops.result" in alloc.attributes:
            with rewrite.before(exit_):
                own = tensors.buffer(tensors.shape(result), tensors.element_type(result))
                exit_.operands[number] = structured.copy(result, own)
            alloc = own.owner.operation
        rewrite.mark(alloc, "result", number)


def _origin(buffer: Value) -> Value:
    """The buffer that this one is the whole of, whichever branches and loops are taken."""
    if view := rewrite.produced_by(buffer, *_WHOLE_VIEWS):
        return _origin(view.operands[0])
    if choice := rewrite.produced_by(buffer, "scf.if"):
        number = list(choice.results).index(buffer)
        exits = (rewrite.terminator(arm.blocks[0]) for arm in choice.regions)
        first, second = (_origin(each.operands[number]) for each in exits)
        return first if first == second else buffer
    if loop := rewrite.produced_by(buffer, "scf.while"):
        number = list(loop.results).index(buffer)
        before, after = (region.blocks[0] for region in loop.regions)
        passed = rewrite.terminator(before).operands[1 + number]
        for start, argument, again in zip(
            loop.operands, before.arguments, rewrite.terminator(after).operands
        ):
            if argument == passed and _origin(again) == after.arguments[number]:
                return _origin(start)
    return buffer


def _last_use(alloc: ir.Operation) -> ir.Operation | None:
    """The last op in the allocation's block that uses it; None if it leaves the block.

    What leaves its block stays until the call ends, when the caller frees all that is left.
    """
    in_block = {op: number for number, op in enumerate(rewrite.ops_of(alloc.block))}
    last, aliases = alloc, [alloc.result]
    seen: set[ir.Operation] = set()
    while aliases:
        for user in set(rewrite.users(aliases.pop())) - seen:
            seen.add(user)
            if user in in_block and user.name in _EXITS:
                return None
            holder = next(op for op in (user, *rewrite.ancestors(user)) if op in in_block)
            last = max(last, holder, key=in_block.__getitem__)
            if user.name == "memref.extract_aligned_pointer_as_index":
                last = list(in_block)[-2]  # there is no telling where an address goes
            passes_on = user.parent if user.name in _EXITS and user.parent else user
            aliases += [r for r in passes_on.results if isinstance(r.type, ir.MemRefType)]
    return last
