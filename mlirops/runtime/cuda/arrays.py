"""Contiguous arrays in a GPU's memory."""

from __future__ import annotations

import dataclasses
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from mlirops.dtypes import Array, DType
from mlirops.errors import AllocationError
from mlirops.runtime.cuda import dlpack, driver
from mlirops.runtime.cuda.devices import Allocation, Device, Stream


@dataclasses.dataclass(eq=False, repr=False)  # a frozen one takes four times as long to make
class DeviceArray:
    """A contiguous array on a GPU.

    Its values are ready for whatever is queued on `stream`. `owner` keeps its memory alive.
    """

    address: int
    shape: tuple[int, ...]
    dtype: DType
    stream: Stream
    owner: object
    # What lets the owner see a write: it copies into a strided view, or waits for the stream.
    write_back: Callable[[], object] | None = None
    is_writable: bool = True

    flags = SimpleNamespace(c_contiguous=True, aligned=True)

    @classmethod
    def borrowed(cls, capsule: object, stream: Stream, what: str) -> DeviceArray:
        address, shape, dtype, is_writable = dlpack.read(capsule, what)
        return cls(address, shape, dtype, stream, capsule, None, is_writable)

    @classmethod
    def uploaded(cls, array: Array, stream: Stream) -> DeviceArray:
        """A copy of the contiguous `array` on the GPU. `array` may change once this returns."""
        if not array.size:
            return cls(0, array.shape, array.dtype, stream, None)
        memory = Allocation.of_size(stream, array.nbytes)
        _copy("HtoD", memory.address, array.ctypes.data, array.nbytes, stream)
        with stream.device:
            if not driver.is_pageable(array.ctypes.data):  # it is read only when the copy runs
                stream.synchronize()
        return cls(memory.address, array.shape, array.dtype, stream, memory)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"DeviceArray({self.shape}, {self.dtype}, device={self.stream.device.ordinal})"

    def reshape(self, *sizes: Any) -> DeviceArray:
        shape = tuple(sizes[0]) if len(sizes) == 1 and hasattr(sizes[0], "__len__") else sizes
        if shape == self.shape:
            return self
        shape = (self.size,) if shape == (-1,) else shape
        assert math.prod(shape) == self.size
        others = self.dtype, self.stream, self.owner, self.write_back, self.is_writable
        return DeviceArray(self.address, shape, *others)

    def transpose(self, order: list[int]) -> DeviceArray:
        assert list(order) == sorted(order), "it is always contiguous"
        return self

    def overlaps(self, other: object) -> bool:
        return (
            isinstance(other, DeviceArray)
            and other.address < self.address + self.nbytes
            and self.address < other.address + other.nbytes
        )

    def copy_from(self, source: DeviceArray) -> None:
        """Copies `source`, of the same size, on its stream, since that is where it is freed."""
        if source.stream != self.stream:
            source.stream.wait_for(self.stream)
        _copy("DtoD", self.address, source.address, self.nbytes, source.stream)
        if source.stream != self.stream:
            self.stream.wait_for(source.stream)

    def numpy(self) -> Array:
        """A copy on the host, which waits for it."""
        self.stream.refuse_capture()
        try:
            array = np.empty(self.shape, self.dtype)
        except (MemoryError, ValueError):
            raise AllocationError(f"cannot allocate {self.nbytes} bytes on the host") from None
        _copy("DtoH", array.ctypes.data, self.address, self.nbytes, self.stream)
        self.stream.synchronize()
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.stream.device.ordinal

    def __dlpack__(self, *, stream: int | None = None, **options: object) -> object:
        if options.get("copy") or options.get("dl_device") not in (None, self.__dlpack_device__()):
            raise BufferError("an array on a GPU is exported only as it is, without a copy")
        consumer = _consumer(self.stream.device, None if stream == dlpack.NO_WAIT else stream)
        if consumer != self.stream and stream != dlpack.NO_WAIT:
            consumer.refuse_capture()
            self.stream.refuse_capture()
            consumer.wait_for(self.stream)
        memory = self.owner
        if isinstance(memory, Allocation) and consumer not in (memory.stream, *memory.consumers):
            memory.consumers.append(consumer)
        described = dlpack.Description(self.address, self.shape, self.dtype)
        return dlpack.write(described, self.stream.device.ordinal, self.owner)


def _consumer(device: Device, handle: int | None) -> Stream:
    """The stream that DLPack names. If it is CuPy's it is held, as CuPy's arrays do not do that."""
    if (cupy := sys.modules.get("cupy")) and hasattr(cupy, "cuda"):
        with device:
            if (current := cupy.cuda.get_current_stream()).ptr == handle:
                return Stream.named(device, handle, current)
    return Stream.named(device, handle)


def _copy(direction: str, target: int, source: int, size: int, stream: Stream) -> None:
    if size:
        with stream.device:
            driver.call(f"cuMemcpy{direction}Async_v2", target, source, size, stream.handle)
