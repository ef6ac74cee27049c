"""Devices, their streams and their memory."""

from __future__ import annotations

import collections
import ctypes
import functools
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int
from dataclasses import field
from typing import TYPE_CHECKING

from mlirops.errors import DeviceError, Error
from mlirops.frozen import Frozen
from mlirops.runtime import caching_allocator
from mlirops.runtime.cuda import driver
from mlirops.runtime.environment import limit_from

if TYPE_CHECKING:
    from torch import UntypedStorage

LEGACY_STREAM = 1

_PER_THREAD_STREAM = 2
_OLDEST_CHIP = 7, 5
_CAPABILITY, _HAS_POOLS = (75, 76), 115  # CUdevice_attribute
_RELEASE_THRESHOLD = 4  # CUmemPool_attribute
_PINNED = _ON_DEVICE = 1
_EVENT_WITHOUT_TIMING = 2
_MAX_DEFERRED = 256 << 20  # bytes
_MIN_WEIGHT = 64 << 10  # so that the number of deferred frees is bounded too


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
        self._max_spare = limit_from("MLIROPS_CUDA_SPARE_MIB", 4096)
        self._live_bytes = 0
        with self:
            properties = _PoolProperties(_PINNED, 0, _ON_DEVICE, ordinal)
            self.pool = driver.get("cuMemPoolCreate", ctypes.byref(properties))
        self._set_release_threshold()
        self._deferred: collections.deque[Callable[[], object]] = collections.deque()
        # A finalizer may add to it, so it has no lock and is a rough count.
        self._deferred_bytes = 0
        self._flushing = threading.RLock()
        caching_allocator.also_release(self._trim)

    def __enter__(self) -> None:
        driver.call("cuCtxPushCurrent_v2", self._context)

    def __exit__(self, *_: object) -> None:
        driver.call("cuCtxPopCurrent_v2", None)

    def _set_release_threshold(self) -> None:
        """The driver's threshold is on live and spare memory together."""
        self._live_in_threshold = live = self._live_bytes
        threshold = ctypes.c_uint64(self._max_spare + max(live, 0))
        with self:
            driver.call("cuMemPoolSetAttribute", self.pool, _RELEASE_THRESHOLD, threshold)

    def count_live(self, change: int) -> None:
        """Counts the pool's live bytes. Small changes gather, to spare most calls the driver."""
        self._live_bytes += change
        if abs(self._live_bytes - self._live_in_threshold) > self._max_spare // 8:
            self._set_release_threshold()

    def _trim(self) -> None:
        self.flush_deferred()
        with self:
            driver.call("cuCtxSynchronize")  # until then, what was freed may count as in use
            driver.call("cuMemPoolTrimTo", self.pool, 0)

    def defer(self, free: Callable[[], object], size: int = 0) -> None:
        """Defers `free`, which frees `size` bytes, until the host next waits for the device."""
        self._deferred.append(free)
        self._deferred_bytes += max(size, _MIN_WEIGHT)

    def flush_if_large(self) -> None:
        """Flushes only if much is deferred, since a wait for the device spoils a CUDA graph's
        capture.
        """
        if self._deferred_bytes >= _MAX_DEFERRED:
            self.flush_deferred()

    def flush_deferred(self) -> None:
        """Waits for the device and runs the deferred frees, twice, since one may defer another."""
        self._deferred_bytes = 0
        self._run_deferred()
        self._run_deferred()

    def _run_deferred(self) -> None:
        with self, self._flushing:
            if count := len(self._deferred):
                driver.call("cuCtxSynchronize")
            for _ in range(count):
                with suppress(Error):
                    self._deferred.popleft()()


_opened: dict[int, Device] = {}


def device(ordinal: int) -> Device:
    return _opened.get(ordinal) or _opened.setdefault(ordinal, Device(ordinal))


class Stream(Frozen):
    """A CUDA stream. `is_callers` says that the caller's library does all its own work on it."""

    device: Device
    handle: int = LEGACY_STREAM
    is_callers: bool = field(default=True, compare=False)
    owner: object = field(default=None, compare=False)  # keeps the handle valid
    # Makes the caller's library's own storage of so many bytes, in the order of this stream.
    allocator: Callable[[int], UntypedStorage] | None = field(default=None, compare=False)

    @classmethod
    def named(cls, device: Device, handle: int | None, owner: object = None) -> Stream:
        """The stream of a library's `handle`.

        A per-thread default stream differs between threads, so it becomes the legacy one, which
        synchronizes with them all.
        """
        if not handle or handle == _PER_THREAD_STREAM:
            handle = LEGACY_STREAM
        return cls(device, handle, owner=owner)

    def synchronize(self) -> None:
        with self.device:
            driver.call("cuStreamSynchronize", self.handle)

    def refuse_capture(self) -> None:
        """A graph would replay the kernels without the host's checks, copies and lifetimes."""
        if self.handle == LEGACY_STREAM:  # which cannot be captured
            return
        status = c_int()
        with self.device:
            driver.call("cuStreamIsCapturing", self.handle, ctypes.byref(status))
        if status.value:
            raise DeviceError(
                "the current stream is being captured into a CUDA graph, which cannot replay "
                "a call of mlirops; make the call outside the capture"
            )

    def wait_for(self, other: Stream) -> None:
        """Makes this stream wait for the work that is queued on `other`. The host does not wait."""
        with self.device:
            event = driver.get("cuEventCreate", _EVENT_WITHOUT_TIMING)
            try:
                driver.call("cuEventRecord", event, other.handle)
                driver.call("cuStreamWaitEvent", self.handle, event, 0)
            finally:
                driver.call("cuEventDestroy_v2", event)


def default_stream() -> Stream:
    """The default stream of the thread's current device, or else of the first device."""
    driver.call("cuInit", 0)
    has_context = driver.get("cuCtxGetCurrent")
    return Stream(device(driver.get("cuCtxGetDevice", kind=c_int) if has_context else 0))


class Allocation:
    """Memory of the device's pool or of a library's `storage`, freed in the order of its stream."""

    def __init__(self, stream: Stream, address: int, storage: object = None) -> None:
        self._stream, self.address, self.size, self.storage = stream, address, 0, storage
        self.is_used_elsewhere = False

    def set_size(self, size: int) -> None:
        """Comes second, since the size of what a program allocated is known from its result."""
        change, self.size = size - self.size, size
        if self.storage is None:
            self._stream.device.count_live(change)

    @classmethod
    def of_size(cls, stream: Stream, size: int) -> Allocation:
        with stream.device:
            where = stream.device.pool, stream.handle
            memory = cls(stream, driver.get("cuMemAllocFromPoolAsync", max(size, 1), *where))
        memory.set_size(size)
        return memory

    def __del__(self) -> None:
        stream = self._stream
        try:
            if not self.is_used_elsewhere:
                _free(stream, self.address, self.size, self.storage)
                return
            memory = self.address, self.size, self.storage
            stream.device.defer(functools.partial(_free, Stream(stream.device), *memory), self.size)
        except Exception:  # the device may have failed, or Python may be ending
            pass


def _free(stream: Stream, address: int, size: int, storage: object) -> None:
    """Frees the pool's memory. A library's storage is freed with the last reference to it."""
    if storage is None:
        with stream.device:
            driver.call("cuMemFreeAsync", address, stream.handle)
        stream.device.count_live(-size)
