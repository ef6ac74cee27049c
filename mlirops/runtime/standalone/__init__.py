"""The way in from C, emitted as MLIR: what an exported program has in place of the bridge.

compiler/header.py declares these functions. Results come from libc's allocator, so that `free`
frees them. The thread pool is the bridge's, with its state in the object.
"""

from __future__ import annotations

import ctypes
from collections.abc import Mapping

from mlirops import abi
from mlirops.emit import control, machine, native
from mlirops.emit.native import Cell, Record, call_c, string, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import cpus, layouts, memory, pool, stack_guard
from mlirops.runtime.standalone import cpu_check, threads

MESSAGE_BYTES = 1024
STATUSES = {
    "value": 1,
    "index": 2,
    "memory": 3,
    "device": 4,
    "overflow": 5,
    "division": 6,
    "cpu": 7,
    "float": 8,
}
SET_THREADS = "_set_num_threads"


def _allocate(address: Scalar, size: Scalar) -> list[Scalar]:
    """Allocates from libc, and lists the block in the call so that it cannot outlive a failure."""
    call = Record(layouts.Call, address)
    is_huge, alignment = memory.placement(size)

    def fill(target: Cell) -> Scalar:
        return call_c("posix_memalign", target.address, alignment, size.max(1), returns=32)

    data = memory.list_new_block(call.blocks, fill)
    with control.when(is_huge & data.ne(0)):
        machine.advise_huge_pages(data, size)
    return [data]


def _unlist(call: Record, data: Scalar) -> None:
    call_c("free", memory.Allocator.take(call, data))


def _release(call: Scalar, data: Scalar) -> None:
    _unlist(Record(layouts.Call, call), data)
    call_c("free", data)


def _describe(
    failures: Mapping[int, abi.Failure], number: Scalar, call: Record, message: Scalar
) -> Scalar:
    """Writes what went wrong, unless `message` is null, and gives the status."""
    status, pattern = word(0), string("")
    for each, failure in failures.items():
        pattern = select(number.eq(each), string(failure.pattern), pattern)
        status = select(number.eq(each), STATUSES[failure.error], status)
    with control.when(message.ne(0)):
        details = [call.details[n].get() for n in range(abi.MAX_DETAILS)]
        native.call_variadic("snprintf", 3, message, MESSAGE_BYTES, pattern, *details)
    return status


def _read_arguments(signature: abi.Signature, given: list[Scalar], arrays: Record) -> Scalar:
    """Fills `arrays` from the C arguments. Gives the most negative of their dims, or 0.

    Each array is passed as its data and, unless it is 0-d, its shape.
    """
    min_dim, words = word(0), iter(given)
    for number, argument in enumerate(signature.arguments):
        arrays[number].data.set(next(words))
        shape = Cell(next(words) if argument.shape else word(0))
        for axis in range(len(argument.shape)):
            arrays[number].shape[axis].set(size := shape[axis].get())
            min_dim = min_dim.min(size)
    return min_dim


def _store_result(result: Record, rank: int, target: Cell, call: Record, succeeded: Scalar) -> None:
    """Hands a result's data and shape over to `target`, or stores zeros after a failure."""
    for index, field in enumerate([result.data, *(result.shape[axis] for axis in range(rank))]):
        target[index].set(select(succeeded, field.get(), 0))
    with control.when(succeeded):
        _unlist(call, result.data.get())


def _release_rest(call: Record) -> None:
    def release_first(first: Scalar) -> list[Scalar]:
        _release(call.address, Record(layouts.Block, first).data.get())
        return [call.blocks.get()]

    control.repeat([call.blocks.get()], lambda first: first.ne(0), release_first)


def _missing() -> Scalar:
    """The C string of what this CPU lacks."""
    return native.static("missing", bytes(MESSAGE_BYTES))


def emit(signature: abi.Signature, symbol: str, cpu: cpus.Cpu) -> None:
    """Emits `symbol`, which calls the program's entry, and `symbol + SET_THREADS`.

    All of this is compiled for any CPU. Only the entry needs `cpu`.
    """
    services = {
        "allocate": native.define("allocate", 2, _allocate),
        "release": native.define("release", 2, _release),
        "launch": pool.emit_launch(),
    }
    negative_dim, wrong_cpu = layouts.NO_STACK - 1, layouts.NO_STACK - 2
    name, made_for = signature.name, f", which code that was exported for {cpu.name} needs"
    failures = dict(enumerate(signature.failures, 1)) | {
        layouts.NO_STACK: layouts.NO_STACK_FAILURE,
        negative_dim: abi.Failure("value", (f"{name}: a dim is ", "; expected at least 0")),
        wrong_cpu: abi.Failure("cpu", (f"{name}: this CPU lacks ", made_for)),
    }
    inputs = sum(1 + bool(argument.shape) for argument in signature.arguments)

    def start() -> None:
        cpu_check.list_missing(cpu, _missing())
        threads.start()

    starter = native.define("start", 0, start)

    def start_once() -> None:
        once = native.static("once", bytes(machine.CACHE_LINE))
        call_c("pthread_once", once, native.function_address(starter), returns=32)

    def set_threads(count: Scalar) -> None:
        start_once()
        threads.set_count(count)

    def call_entry(call: Record, arguments: Record, results: Record) -> list[Scalar]:
        entry = native.function_address(native.declare(abi.ENTRY_PREFIX + name, 3))
        addresses = call.address, arguments.address, results.address
        return [stack_guard.call_entry(threads.state(), entry, *addresses)]

    def run(*given: Scalar) -> list[Scalar]:
        start_once()
        call = Record.on_stack(layouts.Call)
        call_c("memset", call.address, 0, ctypes.sizeof(layouts.Call))
        for field, service in services.items():
            getattr(call, field).set(native.function_address(service))
        call.pool.set(threads.state().address)
        count = len(signature.arguments) + len(signature.results)
        with stack_guard.scratch(count * ctypes.sizeof(abi.Array)) as room:
            arguments = Record(abi.Array, room)
            results = arguments[len(signature.arguments)]
            call_c("memset", results.address, 0, len(signature.results) * ctypes.sizeof(abi.Array))
            min_dim = _read_arguments(signature, list(given), arguments)
            is_lacking = Cell(_missing(), size=1).get().ne(0)
            call.details.set(select(is_lacking, _missing(), min_dim))
            refusal = select(is_lacking, wrong_cpu, select(min_dim < 0, word(negative_dim), 0))
            with machine.ieee_floats():
                [number] = control.branch(
                    refusal.eq(0), lambda: call_entry(call, arguments, results), lambda: [refusal]
                )
            for index, (result, target) in enumerate(zip(signature.results, given[inputs:])):
                _store_result(results[index], len(result.shape), Cell(target), call, number.eq(0))
        _release_rest(call)
        return [_describe(failures, number, call, given[-1])]

    native.define(symbol + SET_THREADS, 1, set_threads, exported=True)
    native.define(symbol, inputs + len(signature.results) + 1, run, exported=True)
