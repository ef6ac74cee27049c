"""Devices, their streams and their memory."""

from __future__ import annotations

import collections
import ctypes
import functools
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int
from dataclasses import field

from mlirops.errors import DeviceError, Error
from mlirops.frozen import Frozen
from mlirops.runtime import caching_allocator, keys, layouts, support_library
from mlirops.runtime.cuda import driver
from mlirops.runtime.environment import limit_from

# Takes a device's ordinal and a size, and gives an address and the object that owns the memory.
Allocator = Callable[[int, int], tuple[int, object]]

LEGACY_STREAM = 1
WOULD_BE_CAPTURED = (
    "work on the current stream would be captured into a CUDA graph, which cannot replay a call of "
    "mlirops; make the call outside the capture"
)

_PER_THREAD_STREAM = 2
_OLDEST_CHIP = 7, 5
_CAPABILITY, _HAS_POOLS = (75, 76), 115  # CUdevice_attribute
_RELEASE_THRESHOLD = 4  # CUmemPool_attribute
_PINNED = _ON_DEVICE = 1
_EVENT_WITHOUT_TIMING = 2
_NON_BLOCKING = 1  # CUstream_flags
_SERVICES = "allocate", "release", "run_kernel", "upload", "copy", "download"

copy_of_call = layouts.DeviceCall.from_buffer_copy


@functools.cache
def service(name: str, arity: int) -> Callable[..., int]:
    """A function of `services`. Each spares a warm call several calls through ctypes."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * arity)
    return prototype(support_library.device_services().address_of(name))


class _PoolProperties(ctypes.Structure):
    _fields_ = (
        ("allocation_type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("location", c_int),
        ("reserved", ctypes.c_uint64 * 9),
    )


class _Thread(threading.local):
    def __init__(self) -> None:
        self.capture_modes: list[c_int] = []  # to go back to


_thread = _Thread()


class Device:
    """A GPU's primary context, which PyTorch, CuPy and JAX use too.

    `with` makes it current and relaxes the thread's capture mode. Otherwise an allocation or a wait
    on any stream would spoil the capture of a CUDA graph on another.
    """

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
            # For arrays that name no stream. The legacy one would join a blocking one's capture.
            self.stream = Stream(self, driver.get("cuStreamCreate", _NON_BLOCKING))
        self._set_release_threshold()
        # Finalizers add to these, so they have no lock.
        # What each call of a program or a service begins as.
        self.call = layouts.DeviceCall(
            driver=tuple(map(driver.address_of, layouts.DRIVER_FUNCTIONS)),
            context=self._context,
            pool=self.pool,
            **{name: support_library.device_services().address_of(name) for name in _SERVICES},
        )
        self.postponed: collections.deque[Allocation] = collections.deque()
        self._idle_modules: dict[bytes, list[int]] = {}  # by the hash of their PTX
        caching_allocator.also_release(self.release)

    def __enter__(self) -> None:
        driver.call(
            "cuThreadExchangeStreamCaptureMode", ctypes.byref(mode := c_int(driver.RELAXED))
        )
        try:
            driver.call("cuCtxPushCurrent_v2", self._context)
        except Error:
            driver.call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
            raise
        _thread.capture_modes.append(mode)

    def __exit__(self, *_: object) -> None:
        mode = _thread.capture_modes.pop()
        try:
            driver.call("cuCtxPopCurrent_v2", None)
        finally:
            driver.call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))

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

    def load(self, ptx: bytes, user: object) -> int:
        """A module for as long as `user` lives, and then for the next one with the same PTX.

        Only `release` unloads it, since that may spoil a capture.
        """
        idle = self._idle_modules.setdefault(keys.new_hash(ptx).digest(), [])
        try:
            module = idle.pop()
        except IndexError:
            with self:
                module = driver.get("cuModuleLoadData", ptx)
        weakref.finalize(user, idle.append, module).atexit = False
        return module

    def free_postponed(self) -> None:
        """Tries again to free what died while one of its streams was being captured."""
        for _ in range(len(self.postponed)):
            with suppress(Error, IndexError):  # another thread may have taken it
                self.postponed.popleft().free()

    def release(self) -> None:
        """Returns all that is not in use. It waits for the context, which spoils any capture."""
        self.free_postponed()
        with self:
            for idle in list(self._idle_modules.values()):
                with suppress(IndexError):  # which ends the loop, whatever other threads take
                    while module := idle.pop():
                        driver.call("cuCtxSynchronize")  # its kernels may still be queued
                        driver.call("cuModuleUnload", module)
            driver.call("cuCtxSynchronize")  # until then, what was freed may count as in use
            driver.call("cuMemPoolTrimTo", self.pool, 0)


_opened: dict[int, Device] = {}


def device(ordinal: int) -> Device:
    return _opened.get(ordinal) or _opened.setdefault(ordinal, Device(ordinal))


class Stream(Frozen):
    """A CUDA stream. `is_callers` says that the caller's library does all its own work on it."""

    device: Device
    handle: int = LEGACY_STREAM
    is_callers: bool = field(default=True, compare=False)
    owner: object = field(default=None, compare=False)  # keeps the handle valid
    # That of the caller's library, whose memory is in the order of this stream.
    allocator: Allocator | None = field(default=None, compare=False)

    @classmethod
    def named(
        cls,
        device: Device,
        handle: int | None,
        owner: object = None,
        allocator: Allocator | None = None,
    ) -> Stream:
        """The stream of a library's `handle`.

        A per-thread default stream differs between threads, so it becomes the legacy one, which
        synchronizes with them all.
        """
        if not handle or handle == _PER_THREAD_STREAM:
            handle = LEGACY_STREAM
        return cls(device, handle, owner=owner, allocator=allocator)

    def synchronize(self) -> None:
        with self.device:
            driver.call("cuStreamSynchronize", self.handle)

    def is_captured(self) -> bool:
        if self.handle == self.device.stream.handle:
            return False
        with self.device:
            return driver.is_captured(self.handle)

    def refuse_capture(self) -> None:
        """A graph would replay the kernels without the host's checks, copies and lifetimes."""
        if self.is_captured():
            raise DeviceError(WOULD_BE_CAPTURED)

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
    """Our own stream on the thread's current device, or else on the first device."""
    driver.call("cuInit", 0)
    has_context = driver.get("cuCtxGetCurrent")
    return device(driver.get("cuCtxGetDevice", kind=c_int) if has_context else 0).stream


class Allocation:
    """Memory of the device's pool or of a library's `storage`.

    It is freed in the order of its stream, after the work that is then queued on its `consumers`.
    """

    def __init__(self, stream: Stream, address: int, storage: object = None) -> None:
        self.stream, self.address, self.size, self.storage = stream, address, 0, storage
        self.consumers: list[Stream] = []

    def set_size(self, size: int) -> None:
        """Comes second, since the size of what a program allocated is known from its result."""
        change, self.size = size - self.size, size
        if self.storage is None:
            self.stream.device.count_live(change)

    @classmethod
    def of_size(cls, stream: Stream, size: int) -> Allocation:
        with stream.device:
            where = stream.device.pool, stream.handle
            memory = cls(stream, driver.get("cuMemAllocFromPoolAsync", max(size, 1), *where))
        memory.set_size(size)
        return memory

    def free(self) -> None:
        """A library's storage is freed with the last reference to it."""
        if not self._try_to_free():
            self.stream.device.postponed.append(self)  # `__del__` does not run twice

    def _try_to_free(self) -> bool:
        """False if one of its streams is being captured."""
        stream, device = self.stream, self.stream.device
        if self.consumers and any(each.is_captured() for each in (stream, *self.consumers)):
            return False
        for consumer in self.consumers:
            stream.wait_for(consumer)
        if self.storage is None:
            call = copy_of_call(device.call)
            call.stream = stream.handle
            if service("free", 2)(ctypes.addressof(call), self.address) == layouts.IS_CAPTURED:
                return False
            device.count_live(-self.size)
        return True

    def __del__(self) -> None:
        try:
            if not sys.is_finalizing():  # by then, other libraries' streams may be gone
                self.free()
        except Exception:  # the device may have failed
            pass
