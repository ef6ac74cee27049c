"""Splits a program into a host function and kernels of one parallel loop each."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import control, machine, rewrite, tensors, types
from mlirops.emit.scalar import Scalar, index, select
from mlirops.passes.common import scratch

_STACK_LIMIT = 192 << 10
_LAUNCH_MARKS = "mlirops.cost", "mlirops.weight", "mlirops.one_by_one", "mlirops.autovectorize"


def outline_kernels(module: ir.Module) -> None:
    """Moves each outermost scf.forall into a function that runs a range of its iterations."""
    loops = rewrite.find(module, "scf.forall")
    outermost = [op for op in loops if all(a.name != "scf.forall" for a in rewrite.ancestors(op))]
    for loop in filter(_can_be_a_kernel, outermost):
        with rewrite.before(loop):
            _outline(loop)


def _can_be_a_kernel(loop: ir.Operation) -> bool:
    """A kernel cannot fail, so it has no checks and only stack memory. Other loops stay serial."""
    sizes = [scratch.max_bytes(alloc) for alloc in rewrite.find(loop, "memref.alloc")]
    calls = [rewrite.callee(call) for call in rewrite.find(loop, "func.call")]
    calls = [callee for callee in calls if "mlirops.routine" not in callee.attributes]
    is_unscheduled = (
        "mlirops.variant" in loop.attributes and "mlirops.parallel" not in loop.attributes
    )
    return (
        not is_unscheduled
        and sum(sizes) <= _STACK_LIMIT
        and not rewrite.find(loop, "mlirops.require")
        and not any(rewrite.find(f, "mlirops.require", "memref.alloc", "func.call") for f in calls)
    )


def _outline(loop: ir.Operation) -> None:
    count = tensors.product([count for _, count, _ in tensors.bounds_of(loop)])
    outer = rewrite.outer_values(loop)
    constants = [op for value in outer if (op := rewrite.produced_by(value, "arith.constant"))]
    captured = [value for value in outer if not rewrite.produced_by(value, "arith.constant")]

    def run_range(begin: Scalar, end: Scalar, *arguments: control.Carried) -> None:
        mapping = dict(zip(captured, control.unwrap(arguments)))
        for constant in constants:
            rewrite.clone(constant, mapping)
        _serialize(rewrite.clone(loop, mapping), begin, end)
        if "mlirops.stream_from" in loop.attributes:
            machine.finish_streaming()

    host = next(op for op in rewrite.ancestors(loop) if op.name == "func.func")
    name = f"{rewrite.attribute(host, 'sym_name')}_kernel"
    kernel = control.function(name, [types.index()] * 2 + [v.type for v in captured], run_range)
    rewrite.mark(kernel, "kernel")
    for name in _LAUNCH_MARKS:
        if name in loop.attributes:
            kernel.attributes[name] = loop.attributes[name]
    for original, alloc in zip(*(rewrite.find(op, "memref.alloc") for op in (loop, kernel))):
        scratch.move_to_stack(alloc, int(scratch.max_bytes(original)), kernel.entry_block)
    with control.when(count > 0):
        control.call(kernel, 0, count, *captured)
    loop.erase()


def _serialize(loop: ir.Operation, begin: Scalar, end: Scalar) -> None:
    """Replaces the scf.forall by a loop over its iterations `begin` to `end`, row by row."""
    bounds, block = tensors.bounds_of(loop), rewrite.body(loop)
    counts = [count for _, count, _ in bounds]

    def iterate(_: Scalar, *digits: Scalar) -> list[Scalar]:
        for argument, digit, (start, _, step) in zip(block.arguments, digits, bounds):
            argument.replace_all_uses_with((start + digit * step).value)
        rewrite.move_here(block)
        # Counting up digit by digit saves a division in each iteration.
        following, carry = [], index(1)
        for digit, count in zip(digits[:0:-1], counts[:0:-1]):
            wraps = (digit + carry).eq(count)
            following.append(select(wraps, 0, digit + carry))
            carry = index(wraps)
        return [digits[0] + carry, *reversed(following)]

    control.fold(begin, end, tensors.unravel(begin, counts), iterate)
    loop.erase()
