"""Machine code from an object file, linked into this process by LLVM's ORC."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any, Protocol

from mlirops import abi
from mlirops.runtime import llvm


class Code(Protocol):
    """Addresses are valid for as long as this object lives."""

    @property
    def object_file(self) -> bytes: ...

    def address_of(self, name: str) -> int: ...


def _checked(name: str, *arguments: Any) -> None:
    if error := llvm.call(name, *arguments):
        llvm.call("ConsumeError", error)
        raise OSError(f"LLVM{name} failed")


class Loaded:
    """Raises OSError unless the object links and defines `name`."""

    def __init__(self, object_file: bytes, name: str) -> None:
        llvm.load_compiler_runtime()
        self.object_file, self._jit = object_file, ctypes.c_void_p()
        _checked("OrcCreateLLJIT", ctypes.byref(self._jit), None)
        weakref.finalize(self, _checked, "OrcDisposeLLJIT", self._jit).atexit = False
        copy = llvm.call(
            "CreateMemoryBufferWithMemoryRangeCopy", object_file, len(object_file), b""
        )
        library = llvm.call("OrcLLJITGetMainJITDylib", self._jit)
        _checked("OrcLLJITAddObjectFile", self._jit, library, copy)
        self.address_of(name)

    def address_of(self, name: str) -> int:
        address, symbol = ctypes.c_uint64(), (abi.ENTRY_PREFIX + name).encode()
        _checked("OrcLLJITLookup", self._jit, ctypes.byref(address), symbol)
        return address.value
