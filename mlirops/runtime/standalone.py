"""The way in from C, emitted as MLIR: what an exported program has in place of the bridge.

api/header.py declares these functions. Results come from libc's allocator, so that `free` frees
them. The thread pool is the bridge's, with its state in the object.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

from mlir import ir
from mlir.dialects import llvm

from mlirops import abi
from mlirops.emit import control, machine, native, rewrite, types
from mlirops.emit.native import Cell, Record, call_c, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import layouts, memory, pool

MESSAGE_BYTES = 1024
STATUSES = {"value": 1, "index": 2, "memory": 3, "device": 4, "overflow": 5, "division": 6}
SET_THREADS = "_set_num_threads"


def _at_top() -> ir.InsertionPoint:
    return ir.InsertionPoint.at_block_begin(rewrite.body(control.enclosing_module()))


def _static(name: str, content: bytes, constant: bool = False) -> Scalar:
    """The address of a global, which the first use defines."""
    if name not in ir.SymbolTable(control.enclosing_module()):
        with _at_top():
            llvm.GlobalOp(
                ir.Type.parse(f"!llvm.array<{len(content)} x i8>"),
                name,
                ir.Attribute.parse("#llvm.linkage<internal>"),
                constant=constant,
                value=ir.StringAttr.get(content),
                alignment=1 if constant else machine.CACHE_LINE,
            )
    return Scalar(
        llvm.ptrtoint(native.word_type(), llvm.mlir_addressof(native.pointer_type(), name))
    )


def _string(name: str, text: str) -> Scalar:
    return _static(name, text.replace("\0", " ").encode() + b"\0", constant=True)


def _pool() -> Record:
    return Record(layouts.Pool, _static("pool", bytes(ctypes.sizeof(layouts.Pool))))


def _allocate(address: Scalar, size: Scalar) -> Any:
    """The call lists its blocks, so that none outlives a failure."""
    call = Record(layouts.Call, address)
    is_huge, alignment = memory.placement(size)

    def fill(place: native.Cell) -> Scalar:
        return call_c("posix_memalign", place.address, alignment, size.max(1), returns=32)

    data = memory.list_new_block(call.blocks, fill)
    with control.when(is_huge & data.ne(0)):
        machine.advise_huge_pages(data, size)
    return [data]


def _unlist(call: Record, data: Scalar) -> None:
    call_c("free", memory.Allocator.take(call, data))


def _release(call: Scalar, data: Scalar) -> Any:
    _unlist(Record(layouts.Call, call), data)
    call_c("free", data)


def _forget_workers() -> Any:
    start = layouts.Pool.busy.offset
    call_c("memset", _pool().busy.address, 0, ctypes.sizeof(layouts.Pool) - start)


def _start_pool() -> Any:
    """As `runtime.threads` does it."""
    state = _pool()
    call_c("sched_getaffinity", 0, layouts.CPU_MASK_BYTES, state.allowed_cpus.address, returns=32)

    def add_cpu(cpu: Scalar, count: Scalar) -> list[Scalar]:
        return [count + (state.allowed_cpus[word(cpu) >> 6].get() >> (word(cpu) & 63) & 1)]

    [threads] = control.fold(0, 8 * layouts.CPU_MASK_BYTES, [word(0)], add_cpu)
    for variable in ("OMP_NUM_THREADS", "MLIROPS_NUM_THREADS"):
        text = call_c("getenv", _string(variable, variable))
        asked = call_c("strtol", select(text.eq(0), _string("empty", ""), text), 0, 10)
        threads = select(asked > 0, asked, threads)
    state.threads.set(threads.max(1).min(layouts.MAX_THREADS))


def _describe(
    failures: Sequence[abi.Failure], number: Scalar, call: Record, message: Scalar
) -> Scalar:
    """Writes what went wrong, unless `message` is null, and gives the status."""
    status, pattern = word(0), _string("empty", "")
    for each, failure in enumerate(failures, 1):
        gap = "%llu" if failure.unsigned else "%lld"
        text = gap.join(part.replace("%", "%%") for part in failure.message)
        pattern = select(number.eq(each), _string(f"failure{each}", text), pattern)
        status = select(number.eq(each), STATUSES[failure.error], status)
    prototype = ir.TypeAttr.get(ir.Type.parse("!llvm.func<i32 (i64, i64, i64, ...)>"))
    with _at_top():
        llvm.LLVMFuncOp("snprintf", prototype)
    with control.when(message.ne(0)):
        details = [call.details[n].get() for n in range(abi.MAX_DETAILS)]
        given = control.unwrap([message, word(MESSAGE_BYTES), pattern, *details])
        llvm.CallOp(types.integer(32), given, [], [], callee="snprintf", var_callee_type=prototype)
    return status


def _read_arguments(signature: abi.Signature, given: list[Scalar], arrays: Record) -> Scalar:
    """Each is its data, and its shape unless it is 0-d. Gives the least of their dims and 0."""
    least, words = word(0), iter(given)
    for number, argument in enumerate(signature.arguments):
        arrays[number].data.set(next(words))
        shape = Cell(next(words) if argument.shape else word(0))
        for axis in range(len(argument.shape)):
            arrays[number].shape[axis].set(size := shape[axis].get())
            least = least.min(size)
    return least


def _hand_over(result: Record, rank: int, target: Cell, call: Record, succeeded: Scalar) -> None:
    """`target` is the data and then the shape, or all zeros after a failure."""
    for place, field in enumerate([result.data, *(result.shape[axis] for axis in range(rank))]):
        target[place].set(select(succeeded, field.get(), 0))
    with control.when(succeeded):
        _unlist(call, result.data.get())


def _release_rest(call: Record) -> None:
    def release_first(first: Scalar) -> list[Scalar]:
        _release(call.address, Record(layouts.Block, first).data.get())
        return [call.blocks.get()]

    control.repeat([call.blocks.get()], lambda first: first.ne(0), release_first)


def emit(signature: abi.Signature, symbol: str) -> None:
    """Emits `symbol`, which calls the program's entry, and `symbol + SET_THREADS`."""
    lent = {
        "allocate": native.define("allocate", 2, _allocate),
        "release": native.define("release", 2, _release),
        "launch": pool.emit_launch(),
    }
    after_fork = native.define("forget_workers", 0, _forget_workers)
    negative = abi.Failure("value", (f"{signature.name}: a dim is ", "; expected at least 0"))
    failures = [*signature.failures, negative]
    inputs = sum(1 + bool(argument.shape) for argument in signature.arguments)

    def start() -> Any:
        _start_pool()
        call_c("pthread_atfork", 0, 0, native.function_address(after_fork), returns=32)

    starter = native.define("start", 0, start)

    def started_pool() -> Record:
        once = _static("once", bytes(machine.CACHE_LINE))
        call_c("pthread_once", once, native.function_address(starter), returns=32)
        return _pool()

    def set_threads(count: Scalar) -> Any:
        started_pool().threads.set(count.max(1).min(layouts.MAX_THREADS))

    def run(*given: Scalar) -> list[Scalar]:
        call = Record.on_stack(layouts.Call)
        arguments = Record.on_stack(abi.Array, len(signature.arguments) + len(signature.results))
        results = arguments[len(signature.arguments)]
        call_c("memset", call.address, 0, ctypes.sizeof(layouts.Call))
        call_c("memset", results.address, 0, len(signature.results) * ctypes.sizeof(abi.Array))
        for name, service in lent.items():
            getattr(call, name).set(native.function_address(service))
        call.pool.set(started_pool().address)
        call.details.set(least := _read_arguments(signature, list(given), arguments))
        entry = abi.ENTRY_PREFIX + signature.name, call.address, arguments.address, results.address
        with machine.ieee_floats():
            [number] = control.branch(
                least < 0, lambda: [word(len(failures))], lambda: [call_c(*entry)]
            )
        for place, (result, target) in enumerate(zip(signature.results, given[inputs:])):
            _hand_over(results[place], len(result.shape), Cell(target), call, number.eq(0))
        _release_rest(call)
        return [_describe(failures, number, call, given[-1])]

    native.define(symbol + SET_THREADS, 1, set_threads, exported=True)
    native.define(symbol, inputs + len(signature.results) + 1, run, exported=True)
