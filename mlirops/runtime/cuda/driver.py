"""The functions of the CUDA driver API that mlirops calls. A failure is an exception."""

from __future__ import annotations

import ctypes
import functools
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from mlirops.errors import AllocationError, DeviceError, Error

OUT_OF_MEMORY, CAPTURE_IMPLICIT = 2, 906
RELAXED = 2  # CUstreamCaptureMode

_LIBRARY = "libcuda.so.1"
_MEMORY_TYPE = 2  # CUpointer_attribute
_COPY = c_void_p, c_void_p, c_size_t, c_void_p

# A handle, a device's address and a pointer to a result are all c_void_p.
_ARGUMENTS: dict[str, tuple[type[Any], ...]] = {
    "cuInit": (c_uint,),
    "cuGetErrorName": (c_int, c_void_p),
    "cuGetErrorString": (c_int, c_void_p),
    "cuDeviceGet": (c_void_p, c_int),
    "cuDeviceGetAttribute": (c_void_p, c_int, c_int),
    "cuDevicePrimaryCtxRetain": (c_void_p, c_int),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (c_void_p,),
    "cuCtxGetCurrent": (c_void_p,),
    "cuCtxGetDevice": (c_void_p,),
    "cuCtxSynchronize": (),
    "cuModuleLoadData": (c_void_p, c_char_p),
    "cuModuleGetFunction": (c_void_p, c_void_p, c_char_p),
    "cuModuleUnload": (c_void_p,),
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p),
    "cuMemPoolCreate": (c_void_p, c_void_p),
    "cuMemPoolSetAttribute": (c_void_p, c_int, ctypes.POINTER(c_uint64)),
    "cuMemPoolTrimTo": (c_void_p, c_size_t),
    "cuMemAllocFromPoolAsync": (c_void_p, c_size_t, c_void_p, c_void_p),
    "cuMemFreeAsync": (c_void_p, c_void_p),
    "cuPointerGetAttributes": (c_uint, c_void_p, c_void_p, c_void_p),
    "cuMemcpyHtoDAsync_v2": _COPY,
    "cuMemcpyDtoHAsync_v2": _COPY,
    "cuMemcpyDtoDAsync_v2": _COPY,
    "cuThreadExchangeStreamCaptureMode": (c_void_p,),
    "cuStreamCreate": (c_void_p, c_uint),
    "cuStreamIsCapturing": (c_void_p, c_void_p),
    "cuStreamSynchronize": (c_void_p,),
    "cuStreamWaitEvent": (c_void_p, c_void_p, c_uint),
    "cuEventCreate": (c_void_p, c_uint),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuEventDestroy_v2": (c_void_p,),
}


@functools.cache
def _functions() -> dict[str, Any]:
    try:
        library = ctypes.CDLL(_LIBRARY)
    except OSError as error:
        raise DeviceError(f"running on a GPU needs NVIDIA's driver, but {error}") from None
    if missing := [name for name in _ARGUMENTS if not hasattr(library, name)]:
        raise DeviceError(
            f"NVIDIA's driver lacks {missing[0]}; expected one for CUDA 11.2 or later"
        )
    prototypes = {name: ctypes.CFUNCTYPE(c_int, *given) for name, given in _ARGUMENTS.items()}
    return {name: prototype((name, library)) for name, prototype in prototypes.items()}


def address_of(name: str) -> int:
    return ctypes.cast(_functions()[name], c_void_p).value or 0


def failure(name: str, status: int) -> Error:
    texts = c_char_p(), c_char_p()
    for function, text in zip(("cuGetErrorName", "cuGetErrorString"), texts):
        _functions()[function](status, ctypes.byref(text))
    code, meaning = ((text.value or b"unknown").decode(errors="replace") for text in texts)
    error = AllocationError if status == OUT_OF_MEMORY else DeviceError
    return error(f"{name} failed with {code} ({status}): {meaning}")


def call(name: str, *arguments: object) -> None:
    if status := _functions()[name](*arguments):
        raise failure(name, status)


def is_pageable(address: int) -> bool:
    """Whether host memory is neither pinned nor managed.

    The other queries fail for such memory, which compute-sanitizer reports as an error.
    """
    kind = c_uint()
    wanted, answers = ctypes.byref(c_int(_MEMORY_TYPE)), ctypes.byref(ctypes.pointer(kind))
    call("cuPointerGetAttributes", 1, wanted, answers, address)
    return not kind.value


def is_captured(stream: int) -> bool:
    """Whether work on `stream` would join a graph's capture, as the legacy one's does a blocking
    stream's.
    """
    state = c_int()
    status = _functions()["cuStreamIsCapturing"](stream, ctypes.byref(state))
    if status not in (0, CAPTURE_IMPLICIT):
        raise failure("cuStreamIsCapturing", status)
    return bool(status or state.value)


def get(name: str, *arguments: object, kind: type[c_int | c_void_p] = c_void_p) -> int:
    """Calls a function that puts its result where its first argument points."""
    result = kind()
    call(name, ctypes.byref(result), *arguments)
    return result.value or 0
