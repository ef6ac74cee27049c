"""Moves all work on arrays into gpu.launch, since the host cannot touch the device's memory.

A parallel loop becomes a grid, and any other loop over memory one thread. What stays is a load
whose value the host needs, which is where it waits for the device.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from mlir import ir
from mlir.dialects import gpu as gpu_dialect

from mlirops.dialect import signature
from mlirops.dialect.require import require
from mlirops.emit import control, gpu, rewrite, tensors, types
from mlirops.emit.context import run_upstream
from mlirops.emit.scalar import Scalar, index, select
from mlirops.passes.common import c_interface, scratch
from mlirops.passes.cuda import checks
from mlirops.passes.cuda.tuning import TUNING

_PARALLEL = "scf.forall", "scf.parallel"
_ACCESSES = ["memref.load", "memref.store", "vector.load", "vector.store", "vector.gather"]
_ACCESSES += ["vector.transfer_read", "vector.transfer_write"]
_UNROLLED = "#llvm.loop_annotation<unroll = <full = true>>"
_MAX_BLOCKS = (1 << 31) - 1


def make_launches(module: ir.Module) -> None:
    """Turns parallel loops, and all else that works on arrays, into gpu.launch."""
    for op in rewrite.find(module, "linalg.generic", "linalg.fill", "linalg.copy"):
        if any(parent.name in _PARALLEL for parent in rewrite.ancestors(op)):
            continue
        c_interface.skip_if_empty(op)
        if not any(
            tensors.rank(each) for each in op.operands if isinstance(each.type, ir.MemRefType)
        ):
            with rewrite.before(op), gpu.each("thread", "single", 1):  # it would have no loop
                ir.InsertionPoint.current.block.append(op)
    run_upstream(module.operation, "convert-linalg-to-parallel-loops")
    for function in signature.public_functions(module):
        _place_inside(function)
    for number, launch in enumerate(rewrite.find(module, "gpu.launch")):
        name = f"{rewrite.attribute(launch, 'function')}_{number}"
        launch.attributes["function"] = ir.FlatSymbolRefAttr.get(name)


def _place_inside(parent: ir.Operation) -> None:
    blocks = [block for region in parent.regions for block in region.blocks]
    for op in [each.operation for block in blocks for each in block.operations]:
        with rewrite.before(op):
            if op.name in _PARALLEL and not op.results and _can_be_a_kernel(op):
                _launch_grid(op)
            elif _is_serial_work(op):
                _launch_one_thread(op)
            else:
                _place_inside(op)


def _is_shared(alloc: ir.Operation) -> bool:
    return ir.MemRefType(alloc.result.type).memory_space is not None


def _can_be_a_kernel(op: ir.Operation) -> bool:
    local = itertools.filterfalse(_is_shared, rewrite.find(op, "memref.alloc"))
    fits = sum(map(scratch.max_bytes, local)) <= TUNING.local_bytes
    return fits and not rewrite.find(op, "gpu.memcpy")


def _is_serial_work(op: ir.Operation) -> bool:
    if not op.regions or op.name == "scf.if":
        return op.name in _ACCESSES and not op.results
    return (
        bool(rewrite.find(op, *_ACCESSES))
        and all(inner.results for inner in rewrite.find(op, *_PARALLEL))
        and not any(isinstance(result.type, ir.ShapedType) for result in op.results)
        and _can_be_a_kernel(op)
    )


def _name_of(source: ir.Operation) -> str:
    """What a profiler will show. A name from hand-written IR goes into PTX only if it is a word."""
    name = str(rewrite.attribute(source, "mlirops.name", "loop"))
    return name if name.isascii() and name.isidentifier() else "loop"


@contextmanager
def _kernel(source: ir.Operation, blocks: Scalar, threads: Scalar) -> Iterator[Scalar]:
    """Builds the body of a launch that stands for `source`, given a thread's number in the grid."""
    with checks.reported_by_kernel(source):
        one = index(1).value
        launch = gpu_dialect.LaunchOp((blocks.value, one, one), (threads.value, one, one)).operation
        launch.attributes["function"] = ir.FlatSymbolRefAttr.get(_name_of(source))
        with ir.InsertionPoint(body := rewrite.body(launch)):
            block, size = (Scalar(body.arguments[number]) for number in (0, 9))
            yield block * size + gpu.thread()
            gpu_dialect.TerminatorOp()
    _serialize_inner_loops(launch)
    _take_allocations(launch)
    _sink_constants(launch)


def _launch_grid(loop: ir.Operation) -> None:
    bounds, team = tensors.bounds_of(loop), gpu.TEAMS[gpu.unit_of(loop) or "thread"]
    count = tensors.product([count for _, count, _ in bounds])
    is_small = count * team < TUNING.full_blocks_from_threads
    threads = select(is_small, max(TUNING.small_block, team), gpu.BLOCK)
    blocks = count.ceil_div(threads // team)
    require(blocks <= _MAX_BLOCKS, "a kernel would have ", blocks, " blocks", error="device")
    with control.when(count > 0), _kernel(loop, blocks, threads) as thread:
        iteration = thread.as_unsigned() // team
        with control.when(iteration < count):
            for inner in rewrite.find(loop, "scf.forall")[1:]:
                _share_within(inner, team)
            _move_body(loop, bounds, iteration)
    loop.erase()


def _share_within(loop: ir.Operation, team: int) -> None:
    """A loop over threads inside one over blocks or warps. Any other stays serial."""
    if team == 1 or gpu.unit_of(loop) != "thread":
        return
    with rewrite.before(loop):
        bounds = tensors.bounds_of(loop)
        count = tensors.product([count for _, count, _ in bounds])
        with control.loop(gpu.thread() & team - 1, count, team) as iteration:
            _move_body(loop, bounds, iteration)
        (gpu.barrier if team == gpu.BLOCK else gpu.warp_barrier)()
    loop.erase()


def _move_body(loop: ir.Operation, bounds: Sequence[Sequence[Scalar]], iteration: Scalar) -> None:
    block = rewrite.body(loop)
    digits = tensors.unravel(iteration, [count for _, count, _ in bounds])
    for argument, digit, (start, _, step) in zip(block.arguments, digits, bounds):
        argument.replace_all_uses_with((start + digit * step).value)
    rewrite.move_here(block)


def _launch_one_thread(op: ir.Operation) -> None:
    """Its results come back through memory, where a truth is a byte."""
    stored = [types.integer(8) if r.type == types.integer(1) else r.type for r in op.results]
    cells = [tensors.buffer([], type_) for type_ in stored]
    with _kernel(op, index(1), index(1)):
        for result, cell, type_ in zip(rewrite.clone(op, {}).results, cells, stored):
            tensors.store(Scalar(result).to(type_), cell)
    rewrite.replace(op, [tensors.load(cell).to(r.type) for cell, r in zip(cells, op.results)])


def _serialize_inner_loops(launch: ir.Operation) -> None:
    """Makes inner parallel loops serial. Scratch stays in registers only if they are unrolled."""
    for loop in rewrite.find(launch, "scf.parallel"):
        if not loop.results:
            with rewrite.before(loop), ExitStack() as nest:
                block = rewrite.body(loop)
                for axis, argument in enumerate(block.arguments):
                    limits = control.wrap(list(loop.operands)[axis :: len(block.arguments)])
                    argument.replace_all_uses_with(nest.enter_context(control.loop(*limits)).value)
                rewrite.move_here(block)
            loop.erase()
    for loop in rewrite.find(launch, "scf.for"):
        if (
            all(rewrite.produced_by(limit, "arith.constant") for limit in list(loop.operands)[:3])
            and scratch.upper_bound(loop.operands[1]) <= TUNING.unroll_up_to
        ):
            loop.attributes["loop_annotation"] = ir.Attribute.parse(_UNROLLED)


def _take_allocations(launch: ir.Operation) -> None:
    body, shared = rewrite.body(launch), 0
    for op in rewrite.find(launch, "memref.dealloc"):
        op.erase()
    for alloc in rewrite.find(launch, "memref.alloc"):
        if _is_shared(alloc):
            rewrite.replace(alloc, [body.add_argument(alloc.result.type, alloc.location)])
            shared += 1
        else:
            scratch.move_to_stack(alloc, int(scratch.max_bytes(alloc)), body)
    launch.attributes["workgroup_attributions"] = rewrite.to_attribute(shared)


def _sink_constants(launch: ir.Operation) -> None:
    """Clones constants into the launch, since upstream would make each a kernel parameter."""
    with ir.InsertionPoint.at_block_begin(rewrite.body(launch)):
        copies = {
            value: constant.clone().result
            for value in rewrite.outer_values(launch, nested_only=True)
            if (constant := rewrite.produced_by(value, "arith.constant", "ub.poison"))
        }
    rewrite.substitute(rewrite.walk(launch)[1:], copies)
