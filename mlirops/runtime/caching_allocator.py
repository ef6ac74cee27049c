"""The freed blocks that are kept for later calls: how many bytes, and how to give them back."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

from mlirops.runtime import layouts, support_library
from mlirops.runtime.environment import limit_from

_spares = layouts.Spares()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_spares))  # arrays use it as they die


_other_pools: list[Callable[[], None]] = []


def also_release(trim: Callable[[], None]) -> None:
    _other_pools.append(trim)


@functools.cache
def address() -> int:
    _spares.limit = limit_from("MLIROPS_SPARE_MIB", 256)
    return ctypes.addressof(_spares)


def lower_default(limit: int) -> None:
    """For a process that may hold only so much. A limit that the user set stays."""
    address()
    _spares.limit = limit_from("MLIROPS_SPARE_MIB", min(limit, _spares.limit) >> 20)


def release_memory() -> None:
    """Frees the memory of dead results, which is otherwise kept to make later calls faster."""
    for release in _other_pools:
        release()
    if _spares.first:
        trim = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
        trim(support_library.bridge().address_of("trim"))(address(), 0)
