"""DLPack's structures. NumPy makes the capsules that go out, since its deleter is safe anywhere."""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace
from typing import NamedTuple, Protocol

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentTypeError

CUDA, CUDA_MANAGED = 2, 13
NO_WAIT = -1  # as the consumer's stream: it sees to the order itself

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_BFLOAT = 4
_VERSION = 1, 0
_READ_ONLY, _IS_COPIED = 1, 2  # a write to a copy would not reach the caller's array


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("kind", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Description(NamedTuple):
    address: int
    shape: tuple[int, ...]
    dtype: DType
    is_writable: bool = True


class Producer(Protocol):
    def __dlpack__(self, *, stream: int | None, max_version: tuple[int, int] = ...) -> object: ...


def export(array: Producer, stream: int | None) -> object:
    """The array's capsule: a versioned one, which has flags, if its library makes those."""
    try:
        return array.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:
        return array.__dlpack__(stream=stream)


def _open(capsule: object, what: str) -> tuple[_Tensor, int]:
    """The capsule's tensor and its flags."""
    if not _is_capsule(capsule, b"dltensor_versioned"):
        return _Tensor.from_address(open_capsule(capsule, b"dltensor")), 0
    managed = _Versioned.from_address(open_capsule(capsule, b"dltensor_versioned"))
    if managed.major != _VERSION[0]:
        found = f"{managed.major}.{managed.minor}"
        raise ArgumentTypeError(f"{what} comes in DLPack {found}; expected {_VERSION[0]}.x")
    return managed.tensor, managed.flags


@functools.lru_cache(256)
def _dtype(kind: int, bits: int, lanes: int, what: str) -> DType:
    name = f"{_KINDS.get(kind, f'type {kind} of ')}{bits}"
    name = {"bool8": "bool"}.get(name, name) + f"x{lanes}" * (lanes != 1)
    return dtypes.resolve(name, f"{what}'s dtype")


def read(capsule: object, what: str) -> Description:
    """Describes a capsule's array. The capsule is not consumed, so it keeps the memory alive."""
    tensor, flags = _open(capsule, what)
    dtype = _dtype(tensor.kind, tensor.bits, tensor.lanes, what)
    shape, strides = tuple(tensor.shape[: tensor.rank]), tensor.strides
    address, expected = (tensor.data or 0) + tensor.byte_offset, 1
    for axis in reversed(range(len(shape) if strides and all(shape) else 0)):
        if shape[axis] > 1 and strides[axis] != expected:
            raise ArgumentTypeError(f"{what} is a strided view on a GPU; expected it contiguous")
        expected *= shape[axis]
    if address % dtype.alignment:
        raise ArgumentTypeError(f"{what} is not aligned on its GPU; expected a copy of it")
    return Description(address, shape, dtype, not flags & (_READ_ONLY | _IS_COPIED))


def write(array: Description, device: int, owner: object) -> object:
    """A capsule for an array on the GPU `device`, which keeps `owner` alive.

    NumPy exports the address as if it were the host's, without reading it, and the device is then
    set.
    """
    is_bfloat = array.dtype.name == "bfloat16"
    interface = {
        "version": 3,
        "data": (array.address or 1 << 8, False),  # NumPy 2.0 takes 0 for no array at all
        "shape": array.shape,
        "typestr": np.dtype(np.uint16 if is_bfloat else array.dtype).str,
    }
    capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    tensor = _Tensor.from_address(open_capsule(capsule, b"dltensor"))
    tensor.data, tensor.device_type, tensor.device = array.address, CUDA, device
    if is_bfloat:
        tensor.kind = _BFLOAT
    return capsule
