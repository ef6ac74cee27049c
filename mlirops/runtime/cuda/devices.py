"""Devices, their streams and their memory."""

from __future__ import annotations

import collections
import ctypes
import functools
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int
from dataclasses import dataclass, field
from typing import Any

from mlirops.errors import DeviceError, Error
from mlirops.runtime import caching_allocator
from mlirops.runtime.cuda import driver
from mlirops.runtime.environment import limit_from

LEGACY_STREAM = 1

_PER_THREAD_STREAM = 2
_OLDEST_CHIP = 7, 5
_CAPABILITY, _HAS_POOLS = (75, 76), 115  # CUdevice_attribute
_RELEASE_THRESHOLD = 4  # CUmemPool_attribute
_PINNED = _ON_DEVICE = 1
_EVENT_WITHOUT_TIMING = 2
_MOST_DEFERRED = 256 << 20  # bytes
_LEAST_WEIGHT = 64 << 10  # so that the number of deferred frees is bounded too


class _PoolProperties(ctypes.Structure):
    _fields_ = (
        ("allocation_type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("location", c_int),
        ("reserved", ctypes.c_uint64 * 9),
    )


class Device:
    """A GPU's primary context, which PyTorch, CuPy and JAX use too. `with` makes it current."""

    def __init__(self, ordinal: int) -> None:
        driver.call("cuInit", 0)
        self.ordinal, handle = ordinal, driver.get("cuDeviceGet", ordinal, kind=c_int)
        major, minor, has_pools = (
            driver.get("cuDeviceGetAttribute", each, handle, kind=c_int)
            for each in (*_CAPABILITY, _HAS_POOLS)
        )
        if (major, minor) < _OLDEST_CHIP or not has_pools:
            found = f"compute capability {major}.{minor}" if has_pools else "no memory pools"
            raise DeviceError(f"GPU {ordinal} has {found}; expected 7.5 or later, with pools")
        self._context = driver.get("cuDevicePrimaryCtxRetain", handle)
        limit = ctypes.c_uint64(limit_from("MLIROPS_CUDA_SPARE_MIB", 4096))
        with self:
            properties = _PoolProperties(_PINNED, 0, _ON_DEVICE, ordinal)
            self.pool = driver.get("cuMemPoolCreate", ctypes.byref(properties))
            driver.call("cuMemPoolSetAttribute", self.pool, _RELEASE_THRESHOLD, limit)
        self._chores: collections.deque[Callable[[], Any]] = collections.deque()
        # A finalizer may add to it, so it has no lock and is a rough count.
        self._deferred_bytes = 0
        self._doing_chores = threading.RLock()
        caching_allocator.also_release(self._trim)

    def __enter__(self) -> None:
        driver.call("cuCtxPushCurrent_v2", self._context)

    def __exit__(self, *_: object) -> None:
        driver.get("cuCtxPopCurrent_v2")

    def _trim(self) -> None:
        self.catch_up()
        with self:
            driver.call("cuCtxSynchronize")  # until then, what was freed may count as in use
            driver.call("cuMemPoolTrimTo", self.pool, 0)

    def when_idle(self, chore: Callable[[], Any], size: int = 0) -> None:
        """Defers a `chore` that frees `size` bytes until the host next waits for the device."""
        self._chores.append(chore)
        self._deferred_bytes += max(size, _LEAST_WEIGHT)

    def catch_up_if_behind(self) -> None:
        """Seldom, since a wait for the device spoils any capture of a CUDA graph on it."""
        if self._deferred_bytes >= _MOST_DEFERRED:
            self.catch_up()

    def catch_up(self) -> None:
        """Does the chores now. Letting go of some memory may leave one more, to free it."""
        self._deferred_bytes = 0
        self._do_chores()
        self._do_chores()

    def _do_chores(self) -> None:
        with self, self._doing_chores:
            if count := len(self._chores):
                driver.call("cuCtxSynchronize")
            for _ in range(count):
                with suppress(Error):
                    self._chores.popleft()()


_opened: dict[int, Device] = {}


def device(ordinal: int) -> Device:
    return _opened.get(ordinal) or _opened.setdefault(ordinal, Device(ordinal))


@dataclass(frozen=True)
class Stream:
    """`is_callers` says that the caller's library does all its own work on this stream."""

    device: Device
    handle: int = LEGACY_STREAM
    is_callers: bool = field(default=True, compare=False)
    owner: Any = field(default=None, compare=False)  # keeps the handle valid
    # Makes the caller's library's own storage of so many bytes, in the order of this stream.
    allocator: Callable[[int], Any] | None = field(default=None, compare=False)

    @classmethod
    def named(cls, device: Device, handle: int | None, owner: Any = None) -> Stream:
        """A thread's own default stream is another in each thread, but the legacy one joins all."""
        if not handle or handle == _PER_THREAD_STREAM:
            handle = LEGACY_STREAM
        return cls(device, handle, owner=owner)

    def synchronize(self) -> None:
        with self.device:
            driver.call("cuStreamSynchronize", self.handle)

    def wait_for(self, other: Stream) -> None:
        """On the device: the host goes on."""
        with self.device:
            event = driver.get("cuEventCreate", _EVENT_WITHOUT_TIMING)
            try:
                driver.call("cuEventRecord", event, other.handle)
                driver.call("cuStreamWaitEvent", self.handle, event, 0)
            finally:
                driver.call("cuEventDestroy_v2", event)


def default_stream() -> Stream:
    """That of the thread's current device, or else of the first."""
    driver.call("cuInit", 0)
    has_context = driver.get("cuCtxGetCurrent")
    return Stream(device(driver.get("cuCtxGetDevice", kind=c_int) if has_context else 0))


class Allocation:
    """Memory of the device's pool or of a library's `storage`, freed in the order of its stream."""

    def __init__(self, stream: Stream, address: int, size: int = 0, storage: Any = None) -> None:
        self._stream, self.address, self.size, self.storage = stream, address, size, storage
        self.is_used_elsewhere = False

    @classmethod
    def of_size(cls, stream: Stream, size: int) -> Allocation:
        with stream.device:
            where = stream.device.pool, stream.handle
            return cls(stream, driver.get("cuMemAllocFromPoolAsync", max(size, 1), *where), size)

    def __del__(self) -> None:
        stream = self._stream
        with suppress(Exception):  # the device may have failed, or Python may be ending
            if not self.is_used_elsewhere:
                _free(stream, self.address, self.storage)
                return
            free = functools.partial(_free, Stream(stream.device), self.address, self.storage)
            stream.device.when_idle(free, self.size)


def _free(stream: Stream, address: int, storage: Any) -> None:
    """A library's storage goes with the last reference to it."""
    if storage is None:
        with stream.device:
            driver.call("cuMemFreeAsync", address, stream.handle)
