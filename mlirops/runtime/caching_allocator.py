"""The caching allocator's limit and its release. `runtime.memory` emits the allocator itself."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

from mlirops.runtime import layouts, support_library
from mlirops.runtime.environment import limit_from

_cache = layouts.BlockCache()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_cache))  # arrays use it as they die


_other_pools: list[Callable[[], None]] = []


def also_release(trim: Callable[[], None]) -> None:
    """Has `release_memory` call `trim` too."""
    _other_pools.append(trim)


@functools.cache
def address() -> int:
    _cache.limit = limit_from("MLIROPS_SPARE_MIB", 256)
    return ctypes.addressof(_cache)


def lower_default(limit: int) -> None:
    """Caches at most `limit` bytes, unless the user has set a limit."""
    address()
    _cache.limit = limit_from("MLIROPS_SPARE_MIB", min(limit, _cache.limit) >> 20)


def release_memory() -> None:
    """Frees the memory of dead results, which is otherwise kept to make later calls faster."""
    for release in _other_pools:
        release()
    if _cache.first:
        trim = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
        trim(support_library.bridge().address_of("trim"))(address(), 0)
