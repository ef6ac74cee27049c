"""Makes a Python function of a program's signature and address."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy._core import _multiarray_umath

from mlirops import abi
from mlirops.runtime import layouts, spares, threads

_METH_FASTCALL = 0x80


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_function = _python_api(
    "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)
_open_capsule = _python_api(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)


@functools.cache
def _definition(bridge: int) -> _MethodDefinition:
    definition = _MethodDefinition(b"mlirops_program", bridge, _METH_FASTCALL, None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))  # functions read it as they die
    return definition


def bind(signature: abi.Signature, entry: int, bridge: int, code: object) -> Callable[..., Any]:
    """Returns the function that `runtime.bridge` describes. It keeps `code` alive."""

    def fail(address: int) -> NoReturn:
        call = layouts.Call.from_address(address)
        raise signature.failures[call.status - 1].exception(call.details)

    arrays = signature.arguments + signature.results
    slots = (layouts.Slot * len(arrays))(
        *(layouts.Slot(id(each.dtype), each.dtype.itemsize, len(each.shape)) for each in arrays)
    )
    program = layouts.Program(
        entry=entry,
        pool=threads.pool_address(),
        spares=spares.address(),
        arguments=len(signature.arguments),
        results=len(signature.results),
        slots=ctypes.addressof(slots),
        fail=id(fail),
        not_implemented=id(NotImplemented),
        ndarray=id(np.ndarray),
        numpy_api=_open_capsule(_multiarray_umath._ARRAY_API, None),
    )
    owner = ctypes.addressof(program), program, slots, fail, code
    function: Callable[..., Any] = _new_function(ctypes.addressof(_definition(bridge)), owner, None)
    return function
