"""The freed blocks that are kept for later calls: how many bytes, and how to give them back."""

from __future__ import annotations

import ctypes
import functools
import os

from mlirops.errors import ArgumentError
from mlirops.runtime import layouts

_LIMIT_VARIABLE, _DEFAULT_LIMIT = "MLIROPS_SPARE_MIB", "256"

_spares = layouts.Spares()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_spares))  # arrays use it as they die


@functools.cache
def address() -> int:
    limit = os.environ.get(_LIMIT_VARIABLE, "").strip() or _DEFAULT_LIMIT
    if not limit.isdecimal():
        raise ArgumentError(f"{_LIMIT_VARIABLE} is {limit!r}; expected a whole number of MiB")
    _spares.limit = min(int(limit) << 20, 1 << 62)
    return ctypes.addressof(_spares)


def release_memory() -> None:
    """Frees the memory of dead results, which is otherwise kept to make later calls faster."""
    if _spares.first:
        from mlirops.runtime import engine, memory

        trim = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
        trim(engine.compiled_runtime().address_of(memory.TRIM))(address(), 0)
