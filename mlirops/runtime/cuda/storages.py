"""Allocates a call's memory with the caller's library, in place of the driver's pool."""

from __future__ import annotations

import ctypes
import threading
from ctypes import POINTER, c_int, c_size_t, c_void_p

from mlirops.runtime import layouts
from mlirops.runtime.cuda import driver
from mlirops.runtime.cuda.devices import Allocator

_Allocate = ctypes.CFUNCTYPE(c_int, POINTER(c_void_p), c_size_t, c_void_p, c_void_p)
_Free = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


class Storages:
    """What the allocator of one call has made.

    `live` has its storages by address. `errors` has what it raised, other than for a lack of
    memory.
    """

    def __init__(self, allocator: Allocator, ordinal: int) -> None:
        self.allocator, self.ordinal = allocator, ordinal
        self.live: dict[int, object] = {}
        self.errors: list[BaseException] = []

    def __enter__(self) -> None:
        """Has this thread's hooks use these storages."""
        _thread.calls.append(self)

    def __exit__(self, *_: object) -> None:
        _thread.calls.pop()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[Storages] = []


_thread = _Thread()


def _allocate(target: ctypes._Pointer[c_void_p], size: int, *_: int | None) -> int:
    storages = _thread.calls[-1]
    try:
        address, storage = storages.allocator(storages.ordinal, size)
        storages.live[address] = storage
        target[0] = address
    except BaseException as error:  # none can pass through the program
        if type(error).__name__ != "OutOfMemoryError":
            storages.errors.append(error)
        return driver.OUT_OF_MEMORY
    return 0


def _free(address: int, _: int | None) -> int:
    _thread.calls[-1].live.pop(address, None)
    return 0


_HOOKS = {"cuMemAllocFromPoolAsync": _Allocate(_allocate), "cuMemFreeAsync": _Free(_free)}


def hooked(call: layouts.DeviceCall) -> layouts.DeviceCall:
    """A copy of `call` that allocates through the `Storages` that the thread has entered."""
    call = layouts.DeviceCall.from_buffer_copy(call)
    for name, hook in _HOOKS.items():
        call.driver[layouts.DRIVER_FUNCTIONS.index(name)] = ctypes.cast(hook, c_void_p)
    return call
