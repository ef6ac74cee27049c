"""Makes a Python function of a program's host code and its PTX."""

from __future__ import annotations

import ctypes
import functools
import struct
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from ctypes import c_int64, c_void_p
from typing import Any

import numpy as np

from mlirops import abi
from mlirops.errors import AllocationError, ArgumentError, DeviceError
from mlirops.runtime import layouts
from mlirops.runtime.cuda import devices, driver
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.runtime.cuda.devices import Allocation, Device, Stream, copy_of_call, service
from mlirops.runtime.cuda.storages import Storages, hooked

_NO_STORAGES = nullcontext()
_WORD = ctypes.sizeof(c_int64)
_SLOT_WORDS = ctypes.sizeof(abi.Array) // _WORD
_PACKERS = [struct.Struct(f"{2 + rank}q").pack_into for rank in range(abi.MAX_RANK + 1)]
_NO_ROOM = "cuMemAllocFromPoolAsync", driver.OUT_OF_MEMORY  # the program tells how many bytes


class _Loaded:
    """A program's kernels on one device, and the record that each call there begins as."""

    def __init__(self, device: Device, kernels: abi.Kernels) -> None:
        self._handles = (c_void_p * len(kernels.names))()
        if kernels.names:
            module = device.load(kernels.ptx.encode(), self)
            with device:
                for number, name in enumerate(kernels.names):
                    self._handles[number] = driver.get("cuModuleGetFunction", module, name.encode())
        self.record = copy_of_call(device.call)
        self.record.kernels = ctypes.addressof(self._handles)
        self.hooked_record = hooked(self.record)


class Function:
    """The function that `runtime.bridge` describes, for arrays on a GPU and NumPy's.

    NumPy's are copied to the device. The results stay there unless all were NumPy's.
    """

    def __init__(
        self,
        signature: abi.Signature,
        entry: int,
        kernels: abi.Kernels,
        code: object,
    ) -> None:
        self._signature, self._entry, self._code = signature, entry, code
        self._slots = c_int64 * (_SLOT_WORDS * (len(signature.arguments) + len(signature.results)))
        self._run_entry, self._take = service("run", 5), service("take", 1)
        self._on = functools.cache(lambda device: _Loaded(device, kernels))

    def __call__(self, *given: Any) -> Any:
        if (stream := self._only_stream(given)) is not None:
            results = self._run_with_retry(stream, given, ())
        elif (results := self._across_streams(given)) is NotImplemented:
            return NotImplemented
        return results[0] if len(results) == 1 else tuple(results)

    def _only_stream(self, given: Sequence[object]) -> Stream | None:
        """That of the usual call, which has only arguments that fit, on their caller's stream."""
        stream = None
        for array, (dtype, shape) in zip(given, declared := self._signature.arguments):
            if type(array) is DeviceArray and array.stream is (stream or array.stream):
                stream = array.stream
            elif type(array) is not np.ndarray or array.size:  # an empty one only gives a shape
                return None
            if array.dtype != dtype or len(array.shape) != len(shape):
                return None
        return stream if stream and stream.is_callers and len(given) == len(declared) else None

    def _across_streams(self, given: Sequence[Any]) -> Any:
        declared = self._signature.arguments
        arguments, out_buffers = given[: len(declared)], given[len(declared) :]
        if not all(map(_fits, arguments, declared)):
            return NotImplemented
        on_device = [each for each in given if type(each) is DeviceArray]
        stream = on_device[0].stream if on_device else devices.default_stream()
        others = {x.stream for x in on_device if x.stream is not stream and x.stream != stream}
        if others and any(other.device is not stream.device for other in others):
            ordinals = sorted({each.stream.device.ordinal for each in on_device})
            raise ArgumentError(f"the arrays are on the GPUs {ordinals}; expected them on one")
        for each in (stream, *others):
            each.refuse_capture()
        for other in others:
            stream.wait_for(other)
        try:
            results = self._run_with_retry(stream, arguments, out_buffers)
        finally:  # no library may reuse an argument's memory before our kernels have read it
            is_ordered = False
            try:
                for other in others:
                    other.wait_for(stream)
                is_ordered = all(each.stream.is_callers for each in on_device)
            finally:
                if not is_ordered:
                    stream.synchronize()
        return results if on_device else [result.numpy() for result in results]

    def _run_with_retry(self, stream: Stream, *arrays: Sequence[Any]) -> list[Any]:
        """If memory runs out, releases our spare memory and other libraries', and runs again."""
        if stream.device.postponed:
            stream.device.free_postponed()
        try:
            return self._run(stream, *arrays)
        except AllocationError:
            pass  # the traceback's memory goes first
        with suppress(DeviceError):  # it fails during a capture, and the caches may suffice
            stream.device.release()
        _empty_caches(stream.device.ordinal)
        return self._run(stream, *arrays)

    def _run(self, stream: Stream, given: Sequence[Any], out_buffers: Sequence[Any]) -> list[Any]:
        loaded, declared = self._on(stream.device), self._signature.results
        storages = Storages(stream.allocator, stream.device.ordinal) if stream.allocator else None
        call = copy_of_call(loaded.hooked_record if storages else loaded.record)
        call.stream, record = stream.handle, ctypes.addressof(call)
        arguments, slots, first = [], self._slots(), 0
        for each in given:
            arguments.append(
                each if type(each) is DeviceArray else DeviceArray.uploaded(each, stream)
            )
            _describe(arguments[-1], slots, first)
            first += _SLOT_WORDS
        for number, each in enumerate(out_buffers[: len(declared)]):
            if type(each) is DeviceArray:
                _describe(each, slots, first + number * _SLOT_WORDS)
        first_result = ctypes.addressof(slots) + first * _WORD
        owned: dict[int, Allocation] = {}
        try:
            with storages or _NO_STORAGES:
                status = self._run_entry(record, self._entry, slots, first_result, len(declared))
        finally:
            while call.blocks:
                if address := self._take(record):
                    owned[address] = Allocation(
                        stream, address, storages and storages.live.pop(address, None)
                    )
        if status or call.error:
            owned.clear()  # a traceback would keep them
            arguments.clear()
            if status == layouts.IS_CAPTURED:
                raise DeviceError(devices.WOULD_BE_CAPTURED)
            if storages and storages.errors:
                raise storages.errors.pop()
            failed = layouts.DRIVER_FUNCTIONS[call.failed_function]
            if not call.error or (failed, call.error) == _NO_ROOM:
                raise self._signature.failures[status - 1].exception(call.details)
            raise driver.failure(failed, call.error)
        results = []
        for number, (dtype, shape) in enumerate(declared):
            start = first + number * _SLOT_WORDS
            address, _, *sizes = slots[start : start + 2 + len(shape)]
            if (owner := owned.get(address)) is None:
                results.append(out_buffers[number])
                continue
            results.append(DeviceArray(address, (*sizes,), dtype, stream, owner))
            owner.set_size(results[-1].nbytes)
        return results


def _empty_caches(ordinal: int) -> None:
    """Has PyTorch and CuPy give their spare memory back to the driver."""
    if (torch := sys.modules.get("torch")) and hasattr(torch, "cuda"):
        torch.cuda.empty_cache()
    if (cupy := sys.modules.get("cupy")) and hasattr(cupy, "get_default_memory_pool"):
        with cupy.cuda.Device(ordinal):
            cupy.get_default_memory_pool().free_all_blocks()


def _describe(array: DeviceArray, slots: ctypes.Array[c_int64], start: int) -> None:
    """Writes an `abi.Array`. Words are faster to set than its fields."""
    _PACKERS[len(array.shape)](slots, start * _WORD, array.address, array.nbytes, *array.shape)


def _fits(array: Any, declared: abi.ArrayType) -> bool:
    return (
        type(array) in (np.ndarray, DeviceArray)
        and array.flags.c_contiguous
        and array.dtype == declared.dtype
        and len(array.shape) == len(declared.shape)
    )
