"""Gives the host function the plain C interface of `mlirops.abi`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mlir import ir
from mlir.dialects import llvm

from mlirops import abi
from mlirops.dialect import signature
from mlirops.dialect.require import require
from mlirops.emit import control, native, rewrite, tensors, types
from mlirops.emit.native import Record
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import Value

# Given the entry block and the address of the call's record, it lowers a target's own ops.
UseServices = Callable[[ir.Block, Scalar], None]


def add_c_interface(module: ir.Module) -> None:
    """Reads arrays from C structs, and allocates and launches through the caller's record."""
    wrap_host_functions(module, _launch_kernels)


def wrap_host_functions(module: ir.Module, use_services: UseServices) -> None:
    for function in signature.public_functions(module):
        with rewrite.before(function):
            name = abi.ENTRY_PREFIX + rewrite.attribute(function, "sym_name")
            native.define(name, 3, functools.partial(_entry, function, use_services), exported=True)
        function.erase()


def _entry(function: ir.Operation, use_services: UseServices, *addresses: Scalar) -> list[Scalar]:
    call = Record(abi.Call, addresses[0])
    arguments, results = (Record(abi.Array, address) for address in addresses[1:])
    name, block = rewrite.attribute(function, "sym_name"), rewrite.body(function)
    for number, argument in enumerate(block.arguments):
        argument.replace_all_uses_with(_read(arguments[number], argument.type, name, number))
    entry = ir.InsertionPoint.current.block
    rewrite.move_here(block)
    for number, result in enumerate(rewrite.terminator(block).operands):
        for axis, size in enumerate(tensors.shape(result)):
            results[number].shape[axis].set(size)

    use_services(entry, call.address)
    for op in rewrite.find(entry.owner, "memref.alloc", "memref.dealloc"):
        with rewrite.before(op):
            if op.name == "memref.alloc":
                rewrite.replace(op, [_allocate(op, call, results)])
            else:
                data = native.buffer_address(op.operands[0])
                native.call_address(call.release.get(), call.address, data, returns=False)
                op.erase()
    return [native.word(0)]


def _launch_kernels(entry: ir.Block, call: Scalar) -> None:
    for op in rewrite.find(entry.owner, "linalg.generic", "linalg.fill", "linalg.copy"):
        skip_if_empty(op)
    for op in rewrite.find(entry.owner, "func.call"):
        if "mlirops.kernel" in rewrite.callee(op).attributes:
            with rewrite.before(op):
                _launch(op, Record(abi.Call, call), entry)
            op.erase()


def skip_if_empty(op: ir.Operation) -> None:
    """An array with no elements may still have a dim that takes hours to loop over."""
    buffers = [each for each in op.operands if isinstance(each.type, ir.MemRefType)]
    widest = max(buffers, key=tensors.rank, default=None)
    if widest is not None and tensors.rank(widest) > 1:
        with rewrite.before(op), control.when(tensors.product(tensors.shape(widest)).ne(0)):
            ir.InsertionPoint.current.block.append(op)


def _read(array: Record, type_: ir.Type, name: str, number: int) -> Value:
    sizes = [array.shape[axis].get() for axis in range(ir.MemRefType(type_).rank)]
    for axis, (size, expected) in enumerate(zip(sizes, ir.MemRefType(type_).shape)):
        if expected != types.DYNAMIC:
            where = f"{name}: dim {axis} of argument {number} is "
            require(size.eq(expected), where, size, f"; expected {expected}")
    return native.buffer_at(array.data.get(), type_, sizes)


def _allocate(alloc: ir.Operation, call: Record, results: Record) -> Value:
    type_ = ir.MemRefType(alloc.result.type)
    sizes = tensors.join_static(alloc.operands, type_.shape)
    size = native.byte_size(sizes, type_.element_type)
    require(size >= 0, "an array would have more bytes than 64 bits can count", error="memory")

    def fresh() -> list[Scalar]:
        return [native.call_address(call.allocate.get(), call.address, size)]

    if (number := rewrite.attribute(alloc, "mlirops.result")) is None:
        [data] = fresh()
    else:
        result = results[number]
        offered = result.data.get()
        fits = offered.ne(0) & result.capacity.get().eq(size)
        [data] = control.branch(fits, lambda: [offered], fresh)
        result.data.set(data)
    require(data.ne(0), "cannot allocate ", size, " bytes", error="memory")
    return native.buffer_at(data, type_, sizes)


def _launch(op: ir.Operation, call: Record, entry: ir.Block) -> None:
    """The kernel's arguments go into a closure on the stack, and a task reads them back."""
    kernel: Any = rewrite.callee(op).opview
    _, count, *captured = op.operands
    fields = [native.lowered_type(value.type) for value in captured]
    layout = llvm.StructType.get_literal(fields)

    def task(closure: Scalar, begin: Scalar, end: Scalar) -> Any:
        packed = llvm.load(layout, native.to_pointer(closure), alignment=8)
        unpacked = [llvm.extractvalue(field, packed, [n]) for n, field in enumerate(fields)]
        values = [native.reinterpret(new, old.type) for new, old in zip(unpacked, captured)]
        return control.call(kernel, index(begin), index(end), *values)

    packed = llvm.mlir_poison(layout)
    for number, (value, field) in enumerate(zip(captured, fields)):
        packed = llvm.insertvalue(packed, native.reinterpret(value, field), [number])
    with ir.InsertionPoint.at_block_begin(entry):
        closure = native.stack(1, layout)
    llvm.store(packed, native.to_pointer(closure), alignment=8)

    work = _work(kernel.operation, Scalar(count), captured)
    one_by_one = int("mlirops.one_by_one" in kernel.attributes)
    address = native.function_address(native.define(f"{kernel.name.value}_task", 3, task))
    arguments = call.address, address, closure, Scalar(count), work, one_by_one
    native.call_address(call.launch.get(), *arguments, returns=False)


def _work(kernel: ir.Operation, count: Scalar, captured: list[Value]) -> Scalar:
    """As bytes to copy: the schedule's cost of an iteration, or else the buffers' weighted size."""
    if cost := rewrite.attribute(kernel, "mlirops.cost"):
        return count * int(cost)
    buffers = [value for value in captured if isinstance(value.type, ir.MemRefType)]
    weight = int(rewrite.attribute(kernel, "mlirops.weight", 1))
    return sum(map(tensors.byte_count, buffers), index(0)) * weight
