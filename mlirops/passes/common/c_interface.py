"""Gives the host function the plain C interface of `mlirops.abi`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from mlir import ir
from mlir.dialects import func, llvm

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
    launcher = _Launcher(module)
    for function in rewrite.marked(module, "subroutine"):
        with rewrite.before(function):
            _take_the_record(function, launcher)
    wrap_host_functions(module, launcher)


def _take_the_record(function: ir.Operation, use_services: UseServices) -> None:
    """Gives a subroutine the call's record as its last argument, and a status as its result."""
    block = rewrite.body(function)
    address = Scalar(block.add_argument(native.word_type(), function.location))
    with rewrite.before(exit_ := rewrite.terminator(block)):
        func.ReturnOp([native.word(0).value])
    exit_.erase()
    rewrite.update_signature(function)
    use_services(block, address)
    _use_allocator(function, Record(abi.Call, address), None)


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
    _use_allocator(entry.owner.operation, call, results)
    return [native.word(0)]


def _use_allocator(function: ir.Operation, call: Record, results: Record | None) -> None:
    for op in rewrite.find(function, "memref.alloc", "memref.dealloc"):
        with rewrite.before(op):
            if op.name == "memref.alloc":
                rewrite.replace(op, [_allocate(op, call, results)])
            else:
                data = native.buffer_address(op.operands[0])
                native.call_address(call.release.get(), call.address, data, returns=False)
                op.erase()


class _Launcher:
    """The CPU's `UseServices`. Each kernel gets one task, however often it is launched."""

    def __init__(self, module: ir.Module) -> None:
        self._functions = {rewrite.attribute(f, "sym_name"): f for f in signature.functions(module)}
        self._task_of = functools.cache(_define_task)

    def __call__(self, entry: ir.Block, call: Scalar) -> None:
        for op in rewrite.find(entry.owner, "linalg.generic", "linalg.fill", "linalg.copy"):
            skip_if_empty(op)
        for op in rewrite.find(entry.owner, "func.call"):
            callee = self._functions[name := rewrite.attribute(op, "callee")]
            with rewrite.before(op):
                if "mlirops.kernel" in callee.attributes:
                    self._launch(op, callee, Record(abi.Call, call), entry)
                    op.erase()
                elif "mlirops.subroutine" in callee.attributes:
                    given = [*op.operands, call.value]
                    func.CallOp([native.word_type()], name, given)  # `lower_require` checks it
                    op.erase()

    def _launch(
        self, op: ir.Operation, kernel: ir.Operation, call: Record, entry: ir.Block
    ) -> None:
        """The kernel's arguments go into a closure on the stack."""
        _, count, *captured = op.operands
        held = [part for value in captured for part in _packed(value)]
        layout = llvm.StructType.get_literal([each.type for each in held])
        with ir.InsertionPoint.at_block_begin(entry):
            closure = native.to_pointer(address := native.stack(1, layout))
        for number, value in enumerate(held):
            llvm.store(value, _field_address(closure, layout, number), alignment=1)
        task = native.function_address(self._task_of(kernel, layout))
        work = _work(kernel, Scalar(count), captured)
        one_by_one = int("mlirops.one_by_one" in kernel.attributes)
        arguments = call.address, task, address, Scalar(count), work, one_by_one
        native.call_address(call.launch.get(), *arguments, returns=False)


def skip_if_empty(op: ir.Operation) -> None:
    """Skips `op` on an empty array, whose other dims could still take hours to loop over."""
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


def _allocate(alloc: ir.Operation, call: Record, results: Record | None) -> Value:
    type_ = ir.MemRefType(alloc.result.type)
    sizes = tensors.join_static(alloc.operands, type_.shape)
    size = native.byte_size(sizes, type_.element_type)
    require(size >= 0, "an array would have more bytes than 64 bits can count", error="memory")

    def fresh() -> list[Scalar]:
        return [native.call_address(call.allocate.get(), call.address, size)]

    if (number := rewrite.attribute(alloc, "mlirops.result")) is None or results is None:
        [data] = fresh()
    else:
        result = results[number]
        out_buffer = result.data.get()
        fits = out_buffer.ne(0) & result.capacity.get().eq(size)
        [data] = control.branch(fits, lambda: [out_buffer], fresh)
        result.data.set(data)
    require(data.ne(0), "cannot allocate ", size, " bytes", error="memory")
    return native.buffer_at(data, type_, sizes)


def _fields(type_: ir.Type) -> list[tuple[tuple[int, ...], int | None]]:
    """Where a memref's descriptor has its offset, sizes and strides, and those that are static."""
    strides, offset = ir.MemRefType(type_).get_strides_and_offset()
    numbers: dict[tuple[int, ...], int] = {(2,): offset}
    for axis, size in enumerate(ir.MemRefType(type_).shape):
        numbers |= {(3, axis): size, (4, axis): strides[axis]}
    return [(at, None if n == types.DYNAMIC else n) for at, n in numbers.items()]


def _packed(value: Value) -> list[Value]:
    """What a closure holds of it. LLVM takes long over a whole descriptor."""
    lowered = native.reinterpret(value, native.lowered_type(value.type))
    if not isinstance(value.type, ir.MemRefType):
        return [lowered]
    dynamic = (list(at) for at, static in _fields(value.type) if static is None)
    numbers = [llvm.extractvalue(native.word_type(), lowered, at) for at in dynamic]
    return [llvm.extractvalue(native.pointer_type(), lowered, [1]), *numbers]


def _unpacked(type_: ir.Type, held: Iterator[Value]) -> Value:
    if not isinstance(type_, ir.MemRefType):
        return native.reinterpret(next(held), type_)
    descriptor, data = llvm.mlir_poison(native.lowered_type(type_)), next(held)
    for at in (0, 1):
        descriptor = llvm.insertvalue(descriptor, data, [at])
    for path, static in _fields(type_):
        number = next(held) if static is None else native.word(static).value
        descriptor = llvm.insertvalue(descriptor, number, list(path))
    return native.reinterpret(descriptor, type_)


def _field_address(closure: Value, layout: ir.Type, number: int) -> Value:
    return types.result(llvm.GEPOp(native.pointer_type(), closure, [], [0, number], layout, None))


def _define_task(kernel: ir.Operation, layout: llvm.StructType) -> func.FuncOp:
    """What the pool calls. It reads the kernel's arguments from a closure."""

    def task(address: Scalar, begin: Scalar, end: Scalar) -> None:
        closure = native.to_pointer(address)
        held = (
            llvm.load(field, _field_address(closure, layout, number), alignment=1)
            for number, field in enumerate(layout.body)
        )
        values = [_unpacked(x.type, held) for x in list(rewrite.body(kernel).arguments)[2:]]
        control.call(kernel.opview, index(begin), index(end), *values)

    defined = native.define(f"{rewrite.attribute(kernel, 'sym_name')}_task", 3, task)
    rewrite.mark(defined.operation, "task")
    return defined


def _work(kernel: ir.Operation, count: Scalar, captured: list[Value]) -> Scalar:
    """As bytes to copy: the schedule's cost of an iteration, or else the buffers' weighted size."""
    if cost := rewrite.attribute(kernel, "mlirops.cost"):
        return count * int(cost)
    buffers = [value for value in captured if isinstance(value.type, ir.MemRefType)]
    weight = int(rewrite.attribute(kernel, "mlirops.weight", 1))
    return sum(map(tensors.byte_count, buffers), index(0)) * weight
