"""Allocates a call's memory with the caller's library, in place of the driver's pool."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_int, c_size_t, c_void_p
from typing import TYPE_CHECKING

from mlirops.runtime import layouts
from mlirops.runtime.cuda import driver

if TYPE_CHECKING:
    from torch import UntypedStorage

_Allocate = ctypes.CFUNCTYPE(c_int, POINTER(c_void_p), c_size_t, c_void_p, c_void_p)
_Free = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


class Storages:
    """Hooks `allocator` into a call's table of driver functions.

    `live` has its storages by address. `errors` has what it raised, other than for a lack of
    memory.
    """

    def __init__(
        self, call: layouts.DeviceCall, allocator: Callable[[int], UntypedStorage] | None
    ) -> None:
        live = self.live = dict[int, object]()
        errors = self.errors = list[BaseException]()
        if allocator is None:
            return

        def allocate(target: ctypes._Pointer[c_void_p], size: int, *_: int | None) -> int:
            try:
                storage = allocator(size)
                live[address := storage.data_ptr()] = storage
                target[0] = address
            except BaseException as error:  # none can pass through the program
                if type(error).__name__ != "OutOfMemoryError":
                    errors.append(error)
                return driver.OUT_OF_MEMORY
            return 0

        def free(address: int, _: int | None) -> int:
            live.pop(address, None)
            return 0

        self._hooks = _Allocate(allocate), _Free(free)
        for name, hook in zip(("cuMemAllocFromPoolAsync", "cuMemFreeAsync"), self._hooks):
            call.driver[layouts.DRIVER_FUNCTIONS.index(name)] = ctypes.cast(hook, c_void_p)
