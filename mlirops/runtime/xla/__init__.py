"""The way in from XLA: one native handler of its FFI, which runs any registered program."""

from __future__ import annotations

import ctypes
import hashlib

from mlirops import abi
from mlirops.errors import RUN_TIME_ERRORS
from mlirops.runtime import caching_allocator, layouts, support_library, threads
from mlirops.runtime.xla.structures import Program


def handler_address() -> int:
    return support_library.xla_handler().address_of("xla_handler")


def _pattern(failure: abi.Failure) -> bytes:
    """XLA has one type of exception, so the message names the built-in that a plain call raises."""
    kind = RUN_TIME_ERRORS[failure.error].__bases__[-1].__name__
    return f"{kind}: {failure.pattern}".encode(errors="replace")


def register(digest: str, signature: abi.Signature, entry: int, owner: object) -> int:
    """Makes a whole program callable until the process ends, and returns its key.

    A key is no address, so an executable that XLA has stored finds the program or fails cleanly.
    """
    key = int.from_bytes(hashlib.sha256(digest.encode()).digest()[:8], "little", signed=True)
    failures = layouts.NO_STACK_FAILURE, *signature.failures
    patterns = (ctypes.c_char_p * len(failures))(*map(_pattern, failures))
    sizes = (ctypes.c_int64 * len(signature.results))(
        *(x.dtype.itemsize for x in signature.results)
    )
    program = Program(
        key=key,
        entry=entry,
        pool=threads.pool_address(),
        block_cache=caching_allocator.address(),
        itemsizes=ctypes.addressof(sizes),
        patterns=ctypes.addressof(patterns),
    )
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((program, patterns, sizes, owner)))
    address = support_library.xla_handler().address_of("xla_register")
    ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(address)(ctypes.addressof(program))  # under the GIL
    return key
