"""Machine code from object files, linked into this process by LLVM's ORC."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any, Protocol

from mlirops import abi
from mlirops.runtime import llvm


class Code(Protocol):
    """Addresses are valid for as long as this object lives."""

    @property
    def object_files(self) -> Sequence[bytes]: ...

    def address_of(self, name: str) -> int: ...


def _checked(name: str, *arguments: Any) -> None:
    if error := llvm.call(name, *arguments):
        llvm.call("ConsumeError", error)
        raise OSError(f"LLVM{name} failed")


class Loaded:
    """Raises OSError unless the objects link and define `name`."""

    def __init__(self, object_files: Sequence[bytes], name: str) -> None:
        llvm.load_compiler_runtime()
        self.object_files, self._jit = object_files, ctypes.c_void_p()
        _checked("OrcCreateLLJIT", ctypes.byref(self._jit), None)
        weakref.finalize(self, _checked, "OrcDisposeLLJIT", self._jit).atexit = False
        library = llvm.call("OrcLLJITGetMainJITDylib", self._jit)
        for each in object_files:
            copy = llvm.call("CreateMemoryBufferWithMemoryRangeCopy", each, len(each), b"")
            _checked("OrcLLJITAddObjectFile", self._jit, library, copy)
        self.address_of(name)

    def address_of(self, name: str) -> int:
        address, symbol = ctypes.c_uint64(), (abi.ENTRY_PREFIX + name).encode()
        _checked("OrcLLJITLookup", self._jit, ctypes.byref(address), symbol)
        return address.value
