"""Devices, their streams and their memory."""

from __future__ import annotations

import collections
import ctypes
import functools
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int
from dataclasses import dataclass, field
from typing import Any

from mlirops.errors import DeviceError, Error
from mlirops.runtime import spares
from mlirops.runtime.cuda import driver

LEGACY_STREAM = 1

_PER_THREAD_STREAM = 2
_OLDEST_CHIP = 7, 5
_CAPABILITY, _HAS_POOLS = (75, 76), 115  # CUdevice_attribute
_RELEASE_THRESHOLD = 4  # CUmemPool_attribute
_PINNED = _ON_DEVICE = 1
_EVENT_WITHOUT_TIMING = 2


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
        limit = ctypes.c_uint64(spares.limit_from("MLIROPS_CUDA_SPARE_MIB", 4096))
        with self:
            properties = _PoolProperties(_PINNED, 0, _ON_DEVICE, ordinal)
            self.pool = driver.get("cuMemPoolCreate", ctypes.byref(properties))
            driver.call("cuMemPoolSetAttribute", self.pool, _RELEASE_THRESHOLD, limit)
        self._chores: collections.deque[Callable[[], Any]] = collections.deque()
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()  # a finalizer may ring it
        self._doing_chores = threading.RLock()
        threading.Thread(target=self._serve, name="mlirops-cuda", daemon=True).start()
        spares.also_release(self._trim)

    def __enter__(self) -> None:
        driver.call("cuCtxPushCurrent_v2", self._context)

    def __exit__(self, *_: object) -> None:
        driver.get("cuCtxPopCurrent_v2")

    def _trim(self) -> None:
        self.catch_up()
        with self:
            driver.call("cuCtxSynchronize")  # until then, what was freed may count as in use
            driver.call("cuMemPoolTrimTo", self.pool, 0)

    def when_idle(self, chore: Callable[[], Any]) -> None:
        """Another thread waits for all that is queued on the device, and then does `chore`."""
        self._chores.append(chore)
        self._bell.put(None)

    def catch_up(self) -> None:
        """Does the chores now. Letting go of an argument may leave one more, to free it."""
        self._do_chores()
        self._do_chores()

    def _serve(self) -> None:
        while True:
            self._bell.get()
            with suppress(Error):  # the caller's next call reports a device that has failed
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
    """Memory from the device's pool, which goes back in the order of its stream."""

    def __init__(self, stream: Stream, address: int) -> None:
        self._stream, self.address, self.is_used_elsewhere = stream, address, not stream.is_callers

    @classmethod
    def of_size(cls, stream: Stream, size: int) -> Allocation:
        with stream.device:
            where = stream.device.pool, stream.handle
            return cls(stream, driver.get("cuMemAllocFromPoolAsync", max(size, 1), *where))

    def __del__(self) -> None:
        stream = self._stream
        with suppress(Exception):  # the device may have failed, or Python may be ending
            if self.is_used_elsewhere:
                free = functools.partial(driver.call, "cuMemFreeAsync", self.address, LEGACY_STREAM)
                stream.device.when_idle(free)
            else:
                with stream.device:
                    driver.call("cuMemFreeAsync", self.address, stream.handle)
