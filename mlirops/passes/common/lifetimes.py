"""Which allocation holds each result, and when each of the others is last used."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from mlir import ir
from mlir.dialects import memref

from mlirops.dialect import runnable, signature
from mlirops.emit import rewrite, structured, tensors, types
from mlirops.emit.context import run_upstream
from mlirops.emit.types import Value
from mlirops.passes.common import duplicates, subroutines

_WHOLE_VIEWS = "memref.cast", "memref.collapse_shape", "memref.expand_shape"
_EXITS = "scf.yield", "scf.condition", "func.return"


def plan_buffers(module: ir.Module) -> None:
    """Inlines into the host function, gives each result its own buffer, and frees the others."""
    duplicates.merge(module, "kernel")
    inline_into_host(module, keeps_subroutines=True)
    _overwrite_dead_buffers(module)
    run_upstream(module.operation, "func.func(promote-buffers-to-stack)")
    free_after_last_use(module)


def inline_into_host(module: ir.Module, keeps_subroutines: bool = False) -> None:
    for function in rewrite.marked(module, "own_loops"):  # bufferization drops a loop's marks
        for loop in rewrite.find(function, "scf.for", "scf.while"):
            rewrite.mark(loop, "own_loop")
    calls = _host_calls(module)
    for function in runnable.verify_calls(module):  # callees first, so no listed call is copied
        own = [] if _is_kernel(function) else calls[rewrite.attribute(function, "sym_name")]
        if keeps_subroutines and "mlirops.may_overwrite" in function.attributes and len(own) == 1:
            continue  # until its operand's producer is inlined
        if not (keeps_subroutines and subroutines.try_to_keep(function, own, _same_buffer)):
            for call in own:
                rewrite.inline_call(call, function)
    run_upstream(module.operation, "symbol-dce")


def _overwrite_dead_buffers(module: ir.Module) -> None:
    """Inlines the scatters. One whose data is not read again makes its result in that buffer."""
    waiting = [
        call
        for function in signature.functions(module)
        for call in ([] if _is_kernel(function) else rewrite.find(function, "func.call"))
        if "mlirops.may_overwrite" in rewrite.callee(call).attributes
        and "mlirops.subroutine" not in rewrite.callee(call).attributes
    ]
    for call in waiting:
        block, data = rewrite.body(function := rewrite.callee(call)), call.operands[0]
        *steps, exit_ = rewrite.ops_of(block)
        alloc = rewrite.produced_by(_origin(exit_.operands[0]), "memref.alloc")
        reuses = alloc in steps and _dies_at(call)
        copies = rewrite.inline_call(call, function)
        if (
            alloc is not None
            and reuses
            and (own := copies[steps.index(alloc)]).result.type == data.type
        ):
            rewrite.replace(own, [data])
    if waiting:
        run_upstream(module.operation, "symbol-dce")


def _dies_at(call: ir.Operation) -> bool:
    """Whether its first operand is a whole allocation that no other operand or later op reads."""
    buffer = _origin(call.operands[0])
    if not rewrite.produced_by(buffer, "memref.alloc") or _block_of(buffer) != call.block:
        return False
    order = _order_in(call.block)
    others, aliases, seen = list(call.operands)[1:], [buffer], {call}
    while aliases:
        if (alias := aliases.pop()) in others:
            return False
        for user in set(rewrite.users(alias)) - seen:
            seen.add(user)
            holder = next(op for op in (user, *rewrite.ancestors(user)) if op in order)
            if order[holder] > order[call] and user.name != "memref.dim":
                return False
            passes_on = user.parent if user.name in _EXITS and user.parent else user
            aliases += _buffers(passes_on.results)
    return True


def free_after_last_use(module: ir.Module) -> None:
    for function in signature.public_functions(module) + rewrite.marked(module, "subroutine"):
        for op in reversed(_in_own_loops(function)):  # inner ones first
            if any(_last_use(each) is None for each in _owned(op)):
                _take_ownership(op)
        _separate_results(function)
        order = functools.cache(_order_in)  # it holds until the first dealloc is added
        for buffer, point in [(each, _last_use(each, order)) for each in _owned(function)]:
            if point is not None:
                with point:
                    memref.dealloc(buffer)


def _in_own_loops(function: ir.Operation) -> list[ir.Operation]:
    """The loops that the program itself has, and the loops and branches in them, outer first."""
    found = (op for loop in rewrite.marked(function, "own_loop") for op in rewrite.walk(loop))
    return [op for op in dict.fromkeys(found) if op.name in ("scf.for", "scf.while", "scf.if")]


def _is_owner(op: ir.Operation | None) -> bool:
    return op is not None and "mlirops.owner" in op.attributes


def _blocks(op: ir.Operation) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks]


def _buffers(values: Iterable[Value]) -> list[Value]:
    return [each for each in values if isinstance(each.type, ir.MemRefType)]


def _owned(root: ir.Operation) -> list[Value]:
    """The buffers that their block has to free or pass on."""
    owned: list[Value] = [alloc.result for alloc in rewrite.find(root, "memref.alloc")]
    for op in rewrite.marked(root, "owner"):
        owned += _buffers([*op.results, *(x for block in _blocks(op) for x in block.arguments)])
    return owned


def _take_ownership(op: ir.Operation) -> None:
    """Gives each buffer that enters or leaves the op one owner, by a copy where it has another.

    An iteration can then free what the one before has made.
    """
    exits = list(map(rewrite.terminator, _blocks(op)))
    if not all(_can_be_whole(x) for each in (op, *exits) for x in _buffers(each.operands)):
        return
    rewrite.mark(op, "owner")
    owned = _owned(op)
    for giver in (op, *exits):
        spare = [] if giver == op else [x for x in owned if _block_of(x) == giver.block]
        for number, buffer in enumerate(giver.operands):
            if (origin := _origin(buffer)) in spare:
                spare.remove(origin)
            elif _buffers([buffer]):
                with rewrite.before(giver):
                    giver.operands[number] = memref.cast(buffer.type, _copied(buffer))


def _can_be_whole(buffer: Value) -> bool:
    """Whether a contiguous buffer can be cast to its type."""
    type_ = ir.MemRefType(buffer.type)
    whole = ir.MemRefType.get(type_.shape, type_.element_type)
    layouts = (each.get_strides_and_offset() for each in (type_, whole))
    given, plain = ([*strides, offset] for strides, offset in layouts)
    return all(a == b or types.DYNAMIC in (a, b) for a, b in zip(given, plain))


def _copied(buffer: Value) -> Value:
    own = tensors.buffer(tensors.shape(buffer), tensors.element_type(buffer))
    return structured.copy(buffer, own)


def _block_of(value: Value) -> ir.Block:
    return value.owner if isinstance(value.owner, ir.Block) else value.owner.operation.block


def _host_calls(module: ir.Module) -> dict[str, list[ir.Operation]]:
    """The calls outside kernels, by the name of their callee."""
    found = defaultdict(list)
    for function in signature.functions(module):
        for call in [] if _is_kernel(function) else rewrite.find(function, "func.call"):
            found[rewrite.attribute(call, "callee")].append(call)
    return found


def _is_kernel(function: ir.Operation) -> bool:
    return "mlirops.kernel" in function.attributes or "mlirops.routine" in function.attributes


def _separate_results(function: ir.Operation) -> None:
    """Marks the allocation behind each result. An argument, a slice or a repeat is copied."""
    exit_ = rewrite.terminator(rewrite.body(function))
    for number, result in enumerate(exit_.operands):
        alloc = rewrite.produced_by(_origin(result), "memref.alloc")
        if alloc is None or "mlirops.result" in alloc.attributes:
            with rewrite.before(exit_):
                exit_.operands[number] = own = _copied(result)
            alloc = own.owner.operation
        rewrite.mark(alloc, "result", number)


def _same_buffer(buffer: Value) -> Value:
    return _origin(buffer, ["memref.cast"])


def _origin(buffer: Value, views: Sequence[str] = _WHOLE_VIEWS) -> Value:
    """The buffer that this one is the whole of, whichever branches and loops are taken."""
    if not _buffers([buffer]):
        return buffer
    if view := rewrite.produced_by(buffer, *views):
        return _origin(view.operands[0], views)
    if _is_owner(rewrite.producer(buffer)):
        return buffer
    if choice := rewrite.produced_by(buffer, "scf.if"):
        number = list(choice.results).index(buffer)
        exits = (rewrite.terminator(arm.blocks[0]) for arm in choice.regions)
        first, second = (_origin(each.operands[number], views) for each in exits)
        return first if first == second else buffer
    if loop := rewrite.produced_by(buffer, "scf.while"):
        number = list(loop.results).index(buffer)
        before, after = (region.blocks[0] for region in loop.regions)
        passed = rewrite.terminator(before).operands[1 + number]
        for start, argument, again in zip(
            loop.operands, before.arguments, rewrite.terminator(after).operands
        ):
            if argument == passed and _origin(again, views) == after.arguments[number]:
                return _origin(start, views)
    return buffer


def _order_in(block: ir.Block) -> dict[ir.Operation, int]:
    return {op: number for number, op in enumerate(rewrite.ops_of(block))}


def _last_use(
    buffer: Value, order: Callable[[ir.Block], dict[ir.Operation, int]] = _order_in
) -> ir.InsertionPoint | None:
    """The point after the last op in its block that uses a buffer; None if it is passed on.

    What is passed on and has no new owner stays until the call ends, which frees all that is left.
    """
    in_block = order(_block_of(buffer))
    last, aliases = rewrite.producer(buffer), [buffer]
    seen: set[ir.Operation] = set()
    while aliases:
        for user in set(rewrite.users(aliases.pop())) - seen:
            seen.add(user)
            if user in in_block and (user.name in _EXITS or _is_owner(user)):
                return None
            holder = next(op for op in (user, *rewrite.ancestors(user)) if op in in_block)
            last = max(last or holder, holder, key=in_block.__getitem__)
            if user.name == "memref.extract_aligned_pointer_as_index":
                last = list(in_block)[-2]  # there is no telling where an address goes
            passes_on = user.parent if user.name in _EXITS and user.parent else user
            aliases += _buffers(passes_on.results)
    return ir.InsertionPoint.after(last) if last else ir.InsertionPoint(next(iter(in_block)))
