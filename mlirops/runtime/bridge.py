"""The way in from Python, emitted as MLIR: a built-in function that reads NumPy arrays directly.

    bridge(*arguments[, *out_buffers]) -> the result, or a tuple of the results

An out buffer is an array to put a result in, or None. If an argument is not a contiguous
ndarray of the program's dtype and rank, nothing runs and the bridge returns NotImplemented.
It need not be aligned: programs only load from it, and x86-64 and AArch64 load from any address.
"""

from __future__ import annotations

import ctypes
from typing import Any

from mlirops import abi
from mlirops.emit import control, machine, native
from mlirops.emit.native import Cell, Record, call_c, new_reference, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import fingerprint, layouts, memory, pool, stack_guard

NAME = "bridge"

# Indices in NumPy's C API table, and its array flags.
_NEW_FROM_DESCR, _EQUIV_TYPES, _SET_BASE_OBJECT = 94, 182, 282
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400

_RETRY = 1  # in the place of a result
_HOLD_GIL_UP_TO_BYTES = 16 << 10


def _release_gil_for(call: Record, size: Scalar) -> None:
    with control.when((size > _HOLD_GIL_UP_TO_BYTES) & call.thread_state.get().eq(0)):
        call.thread_state.set(call_c("PyEval_SaveThread"))


class _Services:
    """The functions that a call lends to its program, and the one that frees a dead result."""

    def __init__(self) -> None:
        self.allocator = allocator = memory.Allocator()

        def allocate(address: Scalar, size: Scalar) -> list[Scalar]:
            call = Record(layouts.Call, address)
            _release_gil_for(call, size)
            return [allocator.allocate(call, size)]

        def release(call: Scalar, data: Scalar) -> None:
            allocator.free(allocator.take(Record(layouts.Call, call), data))

        def drop(capsule: Scalar) -> None:
            allocator.free(call_c("PyCapsule_GetPointer", capsule, 0))

        self.lent = {
            "allocate": native.define("allocate", 2, allocate),
            "release": native.define("release", 2, release),
            "launch": pool.emit_launch(),
        }
        self.drop = native.define("drop_capsule", 1, drop)


class _Crossing:
    """One call from Python. Arguments and results are numbered together, arguments first."""

    def __init__(
        self, services: _Services, program: Record, objects: Scalar, given: Scalar, arrays: Scalar
    ) -> None:
        self.services, self.program = services, program
        self.objects, self.given = Cell(objects), given
        self.arguments, self.results = self.program.arguments.get(), self.program.results.get()
        self.slots = Record(layouts.Slot, self.program.slots.get())
        self.arrays = Record(abi.Array, arrays)
        self.call = Record.on_stack(layouts.Call)

    def _numpy(self, function: int, *arguments: Scalar | int) -> Scalar:
        return native.call_address(Cell(self.program.numpy_api.get())[function].get(), *arguments)

    def _read(self, number: Scalar) -> Any:
        """Copies one object's address and shape if it fits its slot. Gives its bytes, or -1."""
        source, slot = Record(layouts.NumPyArray, self.objects[number].get()), self.slots[number]
        target, is_viewed = self.arrays[number], slot.shape.get().ne(0)

        def copy() -> list[Scalar]:
            shape = Cell(select(is_viewed, slot.shape.get(), source.shape.get()))

            def copy_dim(axis: Scalar, size: Scalar) -> list[Scalar]:
                target.shape[axis].set(dim := shape[axis].get())
                return [size * dim]

            [size] = control.fold(0, slot.rank.get(), [slot.itemsize.get()], copy_dim)
            target.data.set(source.data.get())
            target.capacity.set(size)
            return [size]

        def fits() -> Scalar:
            flags = select(number < self.arguments, word(0), _ALIGNED | _WRITEABLE) | _CONTIGUOUS
            same_dtype = self._numpy(_EQUIV_TYPES, source.dtype.get(), slot.dtype.get()) & 0xFF
            same_rank = source.rank.get().eq(slot.rank.get())
            return same_dtype.ne(0) & same_rank & (source.flags.get() & flags).eq(flags)

        is_ndarray = source.type.get().eq(self.program.ndarray.get())
        accepted = is_viewed | control.both(is_ndarray & ~is_viewed, fits)
        return control.branch(accepted, copy, lambda: [word(-1)])[0]

    def read_all(self) -> Any:
        """Whether every argument fits, and the bytes of the largest array."""
        total = self.arguments + self.results

        def read_one(number: Scalar, fit: Scalar, largest: Scalar) -> list[Scalar]:
            number = word(number)
            self.arrays[number].data.set(0)
            [size] = control.branch(
                number < self.given, lambda: [self._read(number)], lambda: [word(-1)]
            )
            return [fit & ((size >= 0) | (number >= self.arguments)), largest.max(size)]

        count_fits = self.given.eq(self.arguments) | self.given.eq(total)
        return control.fold(0, total, [count_fits, word(0)], read_one)

    def run(self, largest: Scalar) -> Scalar:
        call = self.call
        for name, service in self.services.lent.items():
            getattr(call, name).set(native.function_address(service))
        call.pool.set(self.program.pool.get())
        call.block_cache.set(self.program.block_cache.get())
        call.blocks.set(0)
        call.thread_state.set(0)
        _release_gil_for(call, largest)
        with machine.ieee_floats():
            addresses = call.address, self.arrays.address, self.arrays[self.arguments].address
            state = Record(layouts.Pool, call.pool.get())
            call.entry.set(entry := self.program.entry.get())
            status = stack_guard.call_entry(state, entry, *addresses)
        with control.when(call.thread_state.get().ne(0)):
            call_c("PyEval_RestoreThread", call.thread_state.get())
        return status

    def _wrap(self, number: Scalar) -> Any:
        """A new ndarray whose base frees the result's block. 0 if Python raised."""
        slot, result = self.slots[number], self.arrays[number]
        dtype = new_reference(slot.dtype.get())
        shape = select(slot.shape.get().ne(0), slot.shape.get(), result.shape.address)
        layout = slot.rank.get(), shape, slot.strides.get(), result.data.get(), _WRITEABLE
        array = self._numpy(_NEW_FROM_DESCR, self.program.ndarray.get(), dtype, *layout, 0)

        def give_block() -> list[Scalar]:
            block = self.services.allocator.take(self.call, result.data.get())
            base = call_c("PyCapsule_New", block, 0, native.function_address(self.services.drop))
            with control.when(base.eq(0)):
                self.services.allocator.free(block)
                call_c("Py_DecRef", array)
            with control.when(base.ne(0)):
                self._numpy(_SET_BASE_OBJECT, array, base)
            return [select(base.eq(0), 0, array)]

        return control.branch(array.ne(0), give_block, lambda: [array])

    def _result(self, number: Scalar) -> Any:
        def took_out_buffer() -> Scalar:
            out_buffer = Record(layouts.NumPyArray, self.objects[number].get())
            is_ndarray = out_buffer.type.get().eq(self.program.ndarray.get())
            data = self.arrays[number].data.get()
            return control.both(is_ndarray, lambda: out_buffer.data.get().eq(data))

        in_out_buffer = control.both(number < self.given, took_out_buffer)
        return control.branch(
            in_out_buffer,
            lambda: [new_reference(self.objects[number].get())],
            lambda: self._wrap(number),
        )[0]

    def collect(self) -> Any:
        single = self.results.eq(1)

        def add(number: Scalar, holder: Scalar) -> list[Scalar]:
            item = self._result(self.arguments + number)
            with control.when(~single):
                call_c("PyTuple_SetItem", holder, number, item, returns=32)
                with control.when(item.eq(0)):
                    call_c("Py_DecRef", holder)
            return [number + 1, select(single | item.eq(0), item, holder)]

        start = control.branch(
            single, lambda: [word(1)], lambda: [call_c("PyTuple_New", self.results)]
        )
        more = lambda number, holder: (number < self.results) & holder.ne(0)  # noqa: E731
        return control.repeat([word(0), *start], more, add)[1:]

    def fail(self, status: Scalar) -> list[Scalar]:
        """0 if Python raised. Else it has given the program another entry to try."""
        self.call.status.set(status)
        self.call.program.set(self.program.address)
        self.call.arrays.set(self.arrays.address)
        given, address = call_c("PyTuple_New", 1), call_c("PyLong_FromVoidPtr", self.call.address)

        def ask() -> list[Scalar]:
            call_c("PyTuple_SetItem", given, 0, new_reference(address), returns=32)
            return [call_c("PyObject_CallObject", self.program.fail.get(), given)]

        # Without both, Python has raised MemoryError.
        [answer] = control.branch(given.ne(0) & address.ne(0), ask, lambda: [word(0)])
        for each in (given, address, answer):
            call_c("Py_DecRef", each)
        return [select(answer.eq(0), 0, word(_RETRY))]


def emit() -> None:
    """Emits the whole runtime into the current module."""
    services = _Services()
    fingerprint.emit()

    def cross(crossing: _Crossing) -> Any:
        fit, largest = crossing.read_all()

        def run() -> Any:
            status = crossing.run(largest)
            outcome = control.branch(
                status.eq(0), lambda: crossing.collect(), lambda: crossing.fail(status)
            )
            services.allocator.free_all(crossing.call)
            return outcome

        return control.branch(
            fit, run, lambda: [new_reference(crossing.program.not_implemented.get())]
        )

    def bridge(owner: Scalar, objects: Scalar, given: Scalar) -> Any:
        address = call_c("PyLong_AsVoidPtr", call_c("PyTuple_GetItem", owner, 0))
        program = Record(layouts.Program, address)
        count = program.arguments.get() + program.results.get()
        with stack_guard.scratch(count * ctypes.sizeof(abi.Array)) as arrays:
            crossing = _Crossing(services, program, objects, given, arrays)
            return control.repeat([word(_RETRY)], lambda x: x.eq(_RETRY), lambda _: cross(crossing))

    native.define(abi.ENTRY_PREFIX + NAME, 3, bridge, exported=True)
    not_compiled = lambda *_: [word(layouts.NOT_COMPILED)]  # noqa: E731
    native.define(abi.ENTRY_PREFIX + "not_compiled", 3, not_compiled, exported=True)
