"""MLIR's C API, for the little that its Python bindings cannot do."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_void_p, py_object
from typing import TYPE_CHECKING

from mlir._mlir_libs import _mlir

if TYPE_CHECKING:
    from mlir import ir

# A lookup also searches the libraries that the bindings link to.
_library = ctypes.CDLL(_mlir.__file__)

# The bindings pass pointers in capsules of these names.
OPERATION = b"mlir.ir.Operation._CAPIPtr"
MODULE = b"mlir.ir.Module._CAPIPtr"
ENGINE = b"mlir.execution_engine.ExecutionEngine._CAPIPtr"

_open = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def address_of(name: str) -> c_void_p:
    return ctypes.cast(_library[f"mlir{name}"], c_void_p)


def pointer_to(wrapper: ir.Operation | ir.Module, kind: bytes) -> int:
    pointer: int = _open(wrapper._CAPIPtr, kind)
    return pointer


def call_unlocked(name: str, *arguments: object) -> int | None:
    """Calls a function whose arguments each fit a register, with the GIL released."""
    prototype = ctypes.CFUNCTYPE(c_void_p, *[c_void_p] * len(arguments))
    result: int | None = prototype((f"mlir{name}", _library))(*arguments)
    return result
