"""The handler of XLA's FFI, emitted as MLIR. It calls no Python.

A call's only attribute is its program's key. XLA's result buffers are offered to the program.
"""

from __future__ import annotations

import ctypes

from mlirops import abi
from mlirops.emit import control, machine, native
from mlirops.emit.native import Cell, Record, call_c, word
from mlirops.emit.scalar import Scalar
from mlirops.runtime import layouts, memory, pool, stack_guard
from mlirops.runtime.xla import structures as xla

_MESSAGE_BYTES = 1024
_UNKNOWN = "this call of mlirops was compiled in another process; trace it again in this one"


def _programs() -> Cell:
    return Cell(native.static("programs", bytes(8)))


def _register(address: Scalar) -> None:
    Record(xla.Program, address).next.set(_programs().get())
    _programs().update("xchg", address)


def _find(key: Scalar) -> Record:
    def is_other(address: Scalar) -> Scalar:
        return control.both(address.ne(0), lambda: Record(xla.Program, address).key.get().ne(key))

    first = _programs().get(atomic=True)
    [found] = control.repeat([first], is_other, lambda at: [Record(xla.Program, at).next.get()])
    return Record(xla.Program, found)


def _error(frame: Record, message: Scalar) -> list[Scalar]:
    given = Record.on_stack(xla.ErrorArguments)
    given.struct_size.set(xla.ErrorArguments.code.offset + xla.ErrorArguments.code.size)
    given.extension.set(0)
    given.message.set(message)
    given.code.set(xla.INVALID_ARGUMENT)
    return [native.call_address(Record(xla.Api, frame.api.get()).create_error.get(), given.address)]


def _describe(extension: Record) -> list[Scalar]:
    """Answers the question for its version, which XLA asks when the handler is registered."""
    metadata = Record(xla.Metadata, extension.metadata.get())
    metadata.version_size.set(xla.Metadata.traits.offset - xla.Metadata.version_size.offset)
    for cell, value in zip((metadata.major, metadata.minor), xla.API_VERSION):
        cell.set(value)
    metadata.version_extension.set(0)
    metadata.traits.set(0)
    return [word(0)]


def _buffer(buffers: Record, number: Scalar) -> Record:
    return Record(xla.Buffer, Cell(buffers.buffers.get())[number].get())


def _read(buffer: Record, array: Record) -> Scalar:
    """Copies a buffer's address and shape, and gives the number of its elements."""

    def copy_dim(axis: Scalar, count: Scalar) -> list[Scalar]:
        array.shape[axis].set(size := Cell(buffer.dims.get())[axis].get())
        return [count * size]

    array.data.set(buffer.data.get())
    count: Scalar = control.fold(0, buffer.rank.get(), [word(1)], copy_dim)[0]
    return count


class _Handler:
    def __init__(self) -> None:
        self._allocator = allocator = memory.Allocator()

        def allocate(call: Scalar, size: Scalar) -> list[Scalar]:
            return [allocator.allocate(Record(layouts.Call, call), size)]

        def release(call: Scalar, data: Scalar) -> None:
            allocator.free(allocator.take(Record(layouts.Call, call), data))

        self._lent = {
            "allocate": native.define("allocate", 2, allocate),
            "release": native.define("release", 2, release),
            "launch": pool.emit_launch(),
        }

    def _new_call(self, program: Record) -> Record:
        call = Record.on_stack(layouts.Call)
        call_c("memset", call.address, 0, ctypes.sizeof(layouts.Call))
        for name, service in self._lent.items():
            getattr(call, name).set(native.function_address(service))
        call.pool.set(program.pool.get())
        call.block_cache.set(program.block_cache.get())
        return call

    def _run(self, frame: Record, program: Record) -> list[Scalar]:
        taken, given = (Record(xla.Buffers, x.address) for x in (frame.arguments, frame.results))
        call, count = self._new_call(program), taken.count.get() + given.count.get()

        def result_bytes(number: Scalar, array: Record) -> Scalar:
            return (
                _read(_buffer(given, number), array) * Cell(program.itemsizes.get())[number].get()
            )

        with stack_guard.scratch((count + 1) * ctypes.sizeof(abi.Array)) as room:
            arguments = Record(abi.Array, room)
            results, offered = arguments[taken.count.get()], arguments[count]
            with control.loop(0, taken.count.get()) as number:
                _read(_buffer(taken, number), arguments[number])
            with control.loop(0, given.count.get()) as number:
                results[number].capacity.set(size := result_bytes(number, results[number]))
                self._allocator.prepare(call, results[number].data.get(), size)
            with machine.ieee_floats():
                state, entry = Record(layouts.Pool, call.pool.get()), program.entry.get()
                status = stack_guard.call_entry(state, entry, call.address, room, results.address)
            with control.when(status.eq(0)), control.loop(0, given.count.get()) as number:
                size, made = result_bytes(number, offered), results[number].data.get()
                with control.when(made.ne(offered.data.get()) & size.ne(0)):
                    call_c("memcpy", offered.data.get(), made, size)
        self._allocator.free_all(call)

        def fail() -> list[Scalar]:
            pattern = Cell(program.patterns.get())[status.max(0)].get()
            details = [call.details[n].get() for n in range(abi.MAX_DETAILS)]
            message = native.stack(_MESSAGE_BYTES)
            native.call_variadic("snprintf", 3, message, _MESSAGE_BYTES, pattern, *details)
            return _error(frame, message)

        return list(control.branch(status.eq(0), lambda: [word(0)], fail))

    def _execute(self, frame: Record) -> list[Scalar]:
        key = Record(xla.Number, Cell(frame.attributes.get()).get()).value.get()
        program = _find(Cell(key).get())
        unknown = lambda: _error(frame, native.string(_UNKNOWN))  # noqa: E731
        return list(
            control.branch(program.address.eq(0), unknown, lambda: self._run(frame, program))
        )

    def __call__(self, address: Scalar) -> list[Scalar]:
        frame = Record(xla.CallFrame, address)
        extension = Record(xla.MetadataExtension, frame.extension.get())
        asks = control.both(
            extension.address.ne(0), lambda: extension.type.get().eq(xla.METADATA_EXTENSION)
        )
        return list(
            control.branch(asks, lambda: _describe(extension), lambda: self._execute(frame))
        )


def emit() -> None:
    native.define(abi.ENTRY_PREFIX + "xla_handler", 1, _Handler(), exported=True)
    native.define(abi.ENTRY_PREFIX + "xla_register", 1, _register, exported=True)
