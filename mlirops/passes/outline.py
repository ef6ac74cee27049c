"""Splits a program into a host function and kernels of one parallel loop each."""

from __future__ import annotations

import math
from typing import Any

from mlir import ir
from mlir.dialects import memref

from mlirops.emit import control, machine, rewrite, tensors, types
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value

_STACK_LIMIT = 192 << 10
_LAUNCH_MARKS = "mlirops.cost", "mlirops.one_by_one", "mlirops.autovectorize"


def outline_kernels(module: ir.Module) -> None:
    """Moves each outermost scf.forall into a function that runs a range of its iterations."""
    loops = rewrite.find(module, "scf.forall")
    outermost = [op for op in loops if all(a.name != "scf.forall" for a in rewrite.ancestors(op))]
    for loop in filter(_can_be_a_kernel, outermost):
        with rewrite.before(loop):
            _outline(loop)


def _can_be_a_kernel(loop: ir.Operation) -> bool:
    """A kernel cannot fail, so it has no checks and only stack memory. Other loops stay serial."""
    sizes = [_most_bytes(alloc) for alloc in rewrite.find(loop, "memref.alloc")]
    calls = [rewrite.callee(call) for call in rewrite.find(loop, "func.call")]
    is_unscheduled = (
        "mlirops.variant" in loop.attributes and "mlirops.parallel" not in loop.attributes
    )
    return (
        not is_unscheduled
        and sum(sizes) <= _STACK_LIMIT
        and not rewrite.find(loop, "mlirops.require")
        and not any(rewrite.find(f, "mlirops.require", "memref.alloc", "func.call") for f in calls)
    )


def _upper_bound(size: Value) -> float:
    op = rewrite.producer(size)
    if op is not None and op.name == "arith.constant":
        return int(rewrite.attribute(op, "value"))
    if op is not None and op.name == "arith.minsi":
        return min(map(_upper_bound, op.operands))
    if op is not None and op.name == "affine.min":
        results = rewrite.attribute(op, "map").results
        constants = [
            ir.AffineConstantExpr(r) for r in results if isinstance(r, ir.AffineConstantExpr)
        ]
        return min((constant.value for constant in constants), default=math.inf)
    return math.inf


def _most_bytes(alloc: ir.Operation) -> float:
    type_ = ir.MemRefType(alloc.result.type)
    static = [size for size in type_.shape if size != types.DYNAMIC]
    return math.prod([*static, *map(_upper_bound, alloc.operands)]) * types.byte_size(
        type_.element_type
    )


def _move_to_stack(alloc: ir.Operation, most_bytes: int, entry: ir.Block) -> None:
    type_ = ir.MemRefType(alloc.result.type)
    if not type_.has_static_shape:
        type_ = ir.MemRefType.get([most_bytes], types.integer(8))
    with ir.InsertionPoint.at_block_begin(entry):
        space: Any = memref.alloca(type_, [], [], alignment=64)
    if len(alloc.operands):
        with rewrite.before(alloc):
            space = memref.view(alloc.result.type, space, index(0).value, list(alloc.operands))
    rewrite.replace(alloc, [space])


def _bounds(loop: ir.Operation) -> list[tuple[Scalar, Scalar, Scalar]]:
    """(start, count, step) for each of the loop's dims."""
    values = map(Scalar, loop.operands)
    starts, stops, steps = (
        [next(values) if n == types.DYNAMIC else index(n) for n in loop.attributes[name]]  # type: ignore[attr-defined]
        for name in ("staticLowerBound", "staticUpperBound", "staticStep")
    )
    return [(a, (b - a).max(0).ceil_div(step), step) for a, b, step in zip(starts, stops, steps)]


def _outline(loop: ir.Operation) -> None:
    count = tensors.product([count for _, count, _ in _bounds(loop)])
    outer = rewrite.outer_values(loop)
    constants = [op for value in outer if (op := rewrite.produced_by(value, "arith.constant"))]
    captured = [value for value in outer if not rewrite.produced_by(value, "arith.constant")]

    def run_range(begin: Scalar, end: Scalar, *arguments: Any) -> list[Any]:
        mapping = dict(zip(captured, control.unwrap(arguments)))
        for constant in constants:
            rewrite.clone(constant, mapping)
        _serialize(rewrite.clone(loop, mapping), begin, end)
        if "mlirops.stream_from" in loop.attributes:
            machine.finish_streaming()
        return []

    host = next(op for op in rewrite.ancestors(loop) if op.name == "func.func")
    name = f"{rewrite.attribute(host, 'sym_name')}_kernel"
    kernel = control.function(name, [types.index()] * 2 + [v.type for v in captured], run_range)
    kernel.attributes["mlirops.kernel"] = ir.UnitAttr.get()
    for name in _LAUNCH_MARKS:
        if name in loop.attributes:
            kernel.attributes[name] = loop.attributes[name]
    for original, alloc in zip(*(rewrite.find(op, "memref.alloc") for op in (loop, kernel))):
        _move_to_stack(alloc, int(_most_bytes(original)), kernel.entry_block)
    with control.when(count > 0):
        control.call(kernel, 0, count, *captured)
    loop.erase()


def _serialize(loop: ir.Operation, begin: Scalar, end: Scalar) -> None:
    """Replaces the scf.forall by a loop over its iterations `begin` to `end`, row by row."""
    bounds, block = _bounds(loop), rewrite.body(loop)
    counts = [count for _, count, _ in bounds]
    first, rest = [], begin.as_unsigned()
    for count in counts[:0:-1]:
        first.append(rest % count)
        rest //= count

    def iterate(_: Scalar, *digits: Scalar) -> list[Scalar]:
        for argument, digit, (start, _, step) in zip(block.arguments, digits, bounds):
            argument.replace_all_uses_with((start + digit * step).value)
        for op in list(block.operations)[:-1]:
            ir.InsertionPoint.current.block.append(op)
        # Counting up digit by digit saves a division in each iteration.
        following, carry = [], index(1)
        for digit, count in zip(digits[:0:-1], counts[:0:-1]):
            wraps = (digit + carry).eq(count)
            following.append(select(wraps, 0, digit + carry))
            carry = index(wraps)
        return [digits[0] + carry, *reversed(following)]

    control.fold(begin, end, [rest, *reversed(first)], iterate)
    loop.erase()
