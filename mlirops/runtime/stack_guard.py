"""Keeps a call from overflowing its thread's stack, emitted as MLIR.

Kernels have their scratch on the stack, and a thread may have as little as 32 KiB. A call that
finds too little room left runs on a stack from the heap.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from mlir import ir
from mlir.dialects import llvm

from mlirops.emit import control, machine, native
from mlirops.emit.native import Cell, Record, call_c, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import layouts

_NEEDED_BYTES = 384 << 10
_SMALL_BYTES = 8 << 10


@contextmanager
def scratch(size: Scalar | int) -> Iterator[Scalar]:
    """Memory for the block: on the stack if it is small, or if the heap has none."""
    [heap] = control.branch(
        word(size) > _SMALL_BYTES, lambda: [call_c("malloc", size)], lambda: [word(0)]
    )
    yield select(heap.eq(0), native.stack(select(heap.eq(0), word(size), 0)), heap)
    with control.when(heap.ne(0)):
        call_c("free", heap)


def _bounds(key: Scalar) -> Scalar:
    """This thread's `layouts.Stack`, or 0. Asking the system is slow, so it is kept under `key`."""
    known = call_c("pthread_getspecific", key)

    def ask() -> list[Scalar]:
        stack = Record(layouts.Stack, call_c("calloc", 1, ctypes.sizeof(layouts.Stack)))
        with control.when(stack.address.ne(0)):
            machine.find_stack(stack.low, stack.size)
            with control.when(call_c("pthread_setspecific", key, stack.address, returns=32).ne(0)):
                call_c("free", stack.address)
        return [call_c("pthread_getspecific", key)]

    address: Scalar = control.branch(machine.likely(known.ne(0)), lambda: [known], ask)[0]
    return address


def _has_room(pool: Record) -> Scalar:
    """Whether the stack has room for a call. A coroutine's, whose bounds are unknown, has none."""
    here, key = native.stack(8), pool.stack_key.get()
    [address] = control.branch(key.ne(0), lambda: [_bounds(key - 1)], lambda: [word(0)])
    stack = Record(layouts.Stack, address)

    def is_enough() -> Scalar:
        room = here - stack.low.get()
        return (room >= _NEEDED_BYTES) & (room < stack.size.get())

    return control.both(address.ne(0), is_enough)


def _call_at(top: Scalar, entry: Scalar, *arguments: Scalar) -> list[Scalar]:
    # An alloca of unknown size has LLVM reach this function's frame by the frame pointer.
    Cell(native.stack((top & 8) + 8)).set(0)
    own = llvm.intr_stacksave(native.pointer_type())
    llvm.intr_stackrestore(native.to_pointer(top))
    status = native.call_address(entry, *arguments)
    llvm.intr_stackrestore(own)
    return [status]


def call_entry(pool: Record, entry: Scalar, *arguments: Scalar) -> Scalar:
    """Calls a program's entry, and gives its status or `layouts.NO_STACK`."""
    switch = native.define("call_on_stack", 2 + len(arguments), _call_at)
    switch.attributes["passthrough"] = ir.Attribute.parse('["noinline", "optnone"]')

    def on_borrowed_stack() -> list[Scalar]:
        block = call_c("malloc", layouts.STACK_BYTES)
        top = (block + layouts.STACK_BYTES - machine.CACHE_LINE) & -machine.CACHE_LINE
        status = control.branch(
            block.ne(0),
            lambda: control.call(switch, top, entry, *arguments),
            lambda: [word(layouts.NO_STACK)],
        )
        call_c("free", block)
        return list(status)

    status: Scalar = control.branch(
        _has_room(pool), lambda: [native.call_address(entry, *arguments)], on_borrowed_stack
    )[0]
    return status
