"""The runtime's compiled half, which stays until the process ends."""

from __future__ import annotations

import ctypes
import functools

from mlirops.runtime import cache, keys
from mlirops.runtime.loader import Code
from mlirops.runtime.locks import import_late
from mlirops.runtime.stacks import on_a_large_stack


@on_a_large_stack
def _load_for_good(emitter: str, name: str) -> Code:
    """`emitter` is the module whose `emit` defines the function `name`, among others."""
    digest = keys.digest(("runtime", emitter))
    if found := cache.load(digest):
        code, _ = found
    else:
        code = import_late("mlirops.runtime.engine").compile_emitted(
            import_late(emitter).emit, name
        )
        cache.store(digest, code, name)
    # Workers and arrays' destructors run this code until the process ends.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(code))
    return code


@functools.cache
def bridge() -> Code:
    return _load_for_good("mlirops.runtime.bridge", "bridge")


@functools.cache
def xla_handler() -> Code:
    return _load_for_good("mlirops.runtime.xla.handler", "xla_handler")


@functools.cache
def device_services() -> Code:
    return _load_for_good("mlirops.runtime.cuda.services", "allocate")
