"""Allocators that take the place of the runtime's own in the record that a call is lent."""

import ctypes
import gc
import math
import mmap
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_int64, c_void_p

import numpy as np
import pytest
from support import guarded

from mlirops import abi
from mlirops.runtime import calling, layouts

_Entry = CFUNCTYPE(c_int64, c_void_p, c_void_p, c_void_p)
_Allocate = CFUNCTYPE(c_void_p, c_void_p, c_int64)
_Release = CFUNCTYPE(None, c_void_p, c_void_p)
_POISON = 0xA5


def _entry_through(allocator, program):
    original = program.entry
    entry, count = _Entry(original), program.arguments + program.results
    slots = (layouts.Slot * count).from_address(program.slots)[program.arguments :]

    def through(address, arguments, results):
        call = layouts.Call.from_address(address)
        own = call.allocate, call.release, call.thread_state
        call.thread_state = 1  # the runtime then leaves the GIL to ctypes

        def enter(allocate, release=None):
            services = _Allocate(allocate), _Release(release or own[1])
            call.allocate, call.release = (ctypes.cast(f, c_void_p) for f in services)
            return entry(address, arguments, results)

        described = zip(slots, (abi.Array * len(slots)).from_address(results))
        status = allocator.run(enter, lambda size: _Allocate(own[0])(address, size), described)
        call.allocate, call.release, call.thread_state = own
        call.entry = original
        return status

    return _Entry(through)


@contextmanager
def lent(allocator):
    """Inside, every program for the CPU, old or new, is entered through `allocator.run`."""
    diverted, bind, install = [], calling.bind, calling.install

    def divert(program):
        diverted.append((program, program.entry, through := _entry_through(allocator, program)))
        program.entry = ctypes.cast(through, c_void_p)

    def bind_and_divert(*given):
        function = bind(*given)
        divert(function.__self__[1])
        return function

    def install_and_divert(program, entry):
        install(program, entry)
        divert(program)

    gc.collect()
    for program in [each for each in gc.get_objects() if type(each) is layouts.Program]:
        divert(program)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(calling, "bind", bind_and_divert)
            patch.setattr(calling, "install", install_and_divert)
            yield allocator
    finally:
        for program, entry, _ in diverted:
            program.entry = entry


class Guarded:
    """Each block begins or ends at a guard page, starts out as garbage, and dies when released.

    Blocks are aligned, so up to 63 bytes come before the page. Writes to those are `faults`.
    """

    def __init__(self):
        self.at_end, self.blocks, self.faults = False, 0, []

    def run(self, enter, own_allocate, results):
        live, dead = {}, []

        def allocate(_, size):
            block = guarded(np.full(-(-size // 64) * 64, _POISON, np.uint8), self.at_end)
            address = block.ctypes.data
            live[address] = block, size
            self.blocks += 1
            return address

        def release(_, address):
            if address not in live:
                return self.faults.append("a block that is not live is released")
            block, size = live.pop(address)
            if (block[size:] != _POISON).any():
                self.faults.append(f"a block of {size} bytes is written beyond its end")
            before = address % mmap.PAGESIZE
            pages = c_void_p(address - before), ctypes.c_size_t(before + len(block))
            ctypes.CDLL(None).mprotect(*pages, 0)
            dead.append(block)

        status = enter(allocate, release)
        for slot, result in results if status == 0 else []:
            if result.data in live:
                size = math.prod(result.shape[: slot.rank]) * slot.itemsize
                result.data = ctypes.memmove(own_allocate(size), result.data, size)
        for address in list(live):
            release(None, address)
        return status


class Failing:
    """The runtime's allocator, which refuses the request numbered `refused` of each call."""

    def __init__(self):
        self.refused, self.requests = None, 0

    def run(self, enter, own_allocate, _):
        def allocate(_, size):
            self.requests += 1
            return None if self.requests - 1 == self.refused else own_allocate(size)

        self.requests = 0
        return enter(allocate)
