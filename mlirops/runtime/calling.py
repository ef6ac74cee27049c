"""Makes a Python function of a program's signature and address."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath

from mlirops import abi
from mlirops.dtypes import Array
from mlirops.runtime import caching_allocator, layouts, threads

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
def _definition(address: int) -> _MethodDefinition:
    definition = _MethodDefinition(b"mlirops_program", address, _METH_FASTCALL, None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))  # functions read it as they die
    return definition


def built_in(address: int, owner: tuple[Any, ...]) -> Callable[..., Any]:
    """The native function at `address`, which gets `owner`, the arguments, and their number."""
    function: Callable[..., Any] = _new_function(
        ctypes.addressof(_definition(address)), owner, None
    )
    return function


class Stop:
    """A call that has ended with a status other than 0."""

    def __init__(self, call: layouts.Call, signature: abi.Signature) -> None:
        self.entry, self.status, self.details = call.entry, call.status, call.details
        self._arrays, self._types = call.arrays, signature.arguments

    def arguments(self) -> tuple[tuple[int, ...] | int, ...]:
        """The shape of each, or its value if it is a single integer."""

        def describe(array: abi.Array, type_: abi.ArrayType) -> tuple[int, ...] | int:
            if type_.shape or type_.dtype.kind not in "iu":
                return tuple(array.shape[: len(type_.shape)])
            raw = ctypes.string_at(array.data, type_.dtype.itemsize)
            return int.from_bytes(raw, sys.byteorder, signed=True)

        arrays = (abi.Array * len(self._types)).from_address(self._arrays)
        return tuple(map(describe, arrays, self._types))


def install(program: layouts.Program, entry: int) -> None:
    program.entry = entry


def bind(
    signature: abi.Signature, entry: int, bridge: int, on_failure: Callable[[Stop], int]
) -> Callable[..., Any]:
    """Returns the function that `runtime.bridge` describes.

    `on_failure` raises, or returns the entry for this call and later ones. It must own the code.
    """

    def fail(address: int) -> None:
        call = layouts.Call.from_address(address)
        if call.status == layouts.NO_STACK:
            raise layouts.NO_STACK_FAILURE.exception(())
        install(layouts.Program.from_address(call.program), on_failure(Stop(call, signature)))

    arrays = signature.arguments + signature.results
    slots = (layouts.Slot * len(arrays))(
        *(layouts.Slot(id(each.dtype), each.dtype.itemsize, len(each.shape)) for each in arrays)
    )
    program = layouts.Program(
        entry=entry,
        pool=threads.pool_address(),
        block_cache=caching_allocator.address(),
        arguments=len(signature.arguments),
        results=len(signature.results),
        slots=ctypes.addressof(slots),
        fail=id(fail),
        not_implemented=id(NotImplemented),
        ndarray=id(np.ndarray),
        numpy_api=_open_capsule(_multiarray_umath._ARRAY_API, None),
    )
    return built_in(bridge, (ctypes.addressof(program), program, slots, bridge, fail))


def with_views(
    function: Any, shapes: Sequence[Sequence[int]], like_result: Array | None
) -> Callable[..., Any]:
    """A twin of what `bind` made, for a caller that vouches for its first arguments.

    It takes their memory in `shapes`, unchecked. Its result is laid out as `like_result` is.
    """
    _, program, slots, bridge, *_ = function.__self__
    program, slots = (type(each).from_buffer_copy(each) for each in (program, slots))
    program.slots, held = ctypes.addressof(slots), [function, slots]

    def address_of(numbers: Sequence[int]) -> int:
        held.append((ctypes.c_int64 * abi.MAX_RANK)(*numbers))
        return ctypes.addressof(held[-1])

    for slot, shape in zip(slots, shapes):
        slot.shape = address_of(shape)
    if like_result is not None:
        slots[-1].rank, slots[-1].shape = like_result.ndim, address_of(like_result.shape)
        slots[-1].strides = address_of(like_result.strides)
    return built_in(bridge, (ctypes.addressof(program), program, held))
