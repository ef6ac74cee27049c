"""As much of CuPy, and of PyTorch's and JAX's CUDA sides, as mlirops uses, over the driver.

Like the real ones, they queue all work on the current stream, and refuse another device's array.
"""

import ctypes
import dataclasses
import struct
import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np

from gpu.memory import upload
from mlirops.runtime.cuda import devices, dlpack, driver
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.runtime.cuda.devices import Allocation, Stream

_VERSIONED = b"dltensor_versioned"
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_char_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def new_stream(ordinal=0, is_blocking=False):
    """By default one that does not wait for the legacy stream, so that a missing wait shows."""
    device, handle, flags = devices.device(ordinal), ctypes.c_void_p(), int(not is_blocking)
    with device:
        assert ctypes.CDLL(driver._LIBRARY).cuStreamCreate(ctypes.byref(handle), flags) == 0
    return Stream(device, handle.value)


class _Device:
    def __init__(self, library, ordinal):
        self._library, self.id, self.index = library, ordinal, ordinal

    def __enter__(self):
        self._library.selected.append(self.id)

    def __exit__(self, *_):
        self._library.selected.pop()


class _Array:
    """A view of flat `memory`. `places` is the same view of the numbers of its elements."""

    def __init__(self, library, memory, places):
        self._library, self.memory, self._places = library, memory, places
        self.shape, self.ndim, self.dtype = places.shape, places.ndim, memory.dtype
        self.flags, self.strides = places.flags, places.strides
        self.device = _Device(library, memory.stream.device.ordinal)

    def viewed(self, view):
        return self._library._viewing(self.memory, view(self._places))

    def _stream(self):
        assert self._library.selected[-1] == self.device.id, "another device is current"
        return self._library.current_stream()

    def _addresses(self):
        return [self.memory.address + int(n) * self.dtype.itemsize for n in self._places.flat]

    def __setitem__(self, _, source):
        stream = self._stream()
        with stream.device:
            for pair in zip(self._addresses(), source._addresses(), strict=True):
                driver.call("cuMemcpyDtoDAsync_v2", *pair, self.dtype.itemsize, stream.handle)

    def copy(self):
        copy = self._library.array(np.zeros(self.shape, self.dtype))
        copy[...] = self
        return copy

    def get(self):
        memory = self.memory
        seen = DeviceArray(memory.address, (memory.size,), self.dtype, self._stream(), memory)
        return seen.numpy()[self._places]

    def __dlpack__(self, *, stream):
        assert self.flags.c_contiguous and self._stream() and stream == dlpack.NO_WAIT
        address = next(iter(self._addresses()), 0)  # An empty array has none.
        described = dlpack.Description(address, self.shape, self.dtype)
        return dlpack.write(described, self.device.id, self)


class _Storage:
    """From a library's allocator, which frees it after the streams that it was told of."""

    def __init__(self, stream, size):
        self.stream, self.recorded = stream, []
        try:
            self._memory = Allocation.of_size(stream, size)
            self.ptr = self._memory.address
        except MemoryError:
            raise type("OutOfMemoryError", (RuntimeError,), {})("CUDA out of memory") from None

    def data_ptr(self):
        return self.ptr

    def __del__(self):
        for stream in self.recorded:
            self.stream.wait_for(stream)


class _Tensor(_Array):
    is_cpu, is_cuda, requires_grad, layout = False, True, False, "strided"

    def detach(self):
        return self

    resolve_conj = resolve_neg = detach

    def is_conj(self):
        return False

    is_neg = is_conj

    def record_stream(self, stream):
        """It has no effect on memory that PyTorch did not allocate."""
        if isinstance(self.memory.owner, _Storage):
            self.memory.owner.recorded.append(stream)

    def set_(self, storage, offset, shape):
        assert offset == 0 and storage.stream.device.ordinal == self.device.index
        memory = DeviceArray(storage.data_ptr(), shape, self.dtype, storage.stream, storage)
        return self._library._adopted(memory)

    def stride(self):
        return self.strides

    def contiguous(self):
        return self if self.flags.c_contiguous else self.copy()


class _Library:
    def __init__(self):
        self.selected, self._streams = [0], {}
        self.cached = []  # memory that its allocator keeps for later

    def current_stream(self):
        return self._streams.get(self.selected[-1]) or Stream(devices.device(self.selected[-1]))

    def _handle(self):
        handle = self.current_stream().handle
        return 0 if handle == devices.LEGACY_STREAM else handle

    def on_device(self, ordinal):
        return _Device(self, ordinal)

    @contextmanager
    def on_stream(self, stream):
        before, self._streams = self._streams, self._streams | {stream.device.ordinal: stream}
        yield
        self._streams = before

    def _adopted(self, memory):
        return self._viewing(memory, np.arange(memory.size).reshape(memory.shape))

    def _viewing(self, memory, places):
        _Array.__init__(array := object.__new__(self.kind), self, memory, places)
        return array

    def array(self, values):
        return self._adopted(upload(values, stream=self.current_stream()))

    def from_dlpack(self, array):
        with self.on_device(array.__dlpack_device__()[1]):
            stream = self.current_stream()
        return self._adopted(
            DeviceArray.borrowed(array.__dlpack__(stream=stream.handle), stream, "")
        )


class _CuPyStream:
    """CuPy destroys a stream along with this object."""

    def __init__(self, ptr):
        self.ptr = ptr


class CuPy(_Library):
    def __init__(self):
        super().__init__()
        self.cuda = SimpleNamespace(
            Device=self.on_device,
            get_current_stream=lambda: _CuPyStream(self._handle()),
            alloc=lambda size: _Storage(self.current_stream(), size),
        )
        library = self

        class ndarray(_Array):
            def __init__(self, shape, dtype, memptr):
                memory = DeviceArray(memptr.ptr, shape, dtype, memptr.stream, memptr)
                super().__init__(library, memory, np.arange(memory.size).reshape(shape))

        self.kind = self.ndarray = ndarray

    def get_default_memory_pool(self):
        return SimpleNamespace(free_all_blocks=self.cached.clear)


class Torch(_Library):
    kind = Tensor = _Tensor
    strided = "strided"
    autograd = SimpleNamespace(
        graph=SimpleNamespace(increment_version=lambda tensor: None),
        forward_ad=SimpleNamespace(unpack_dual=lambda tensor: SimpleNamespace(tangent=None)),
    )
    compiler = SimpleNamespace(is_compiling=lambda: False, is_dynamo_compiling=lambda: False)
    _C = SimpleNamespace(
        _functorch=SimpleNamespace(is_functorch_wrapped_tensor=lambda _: False),
        _is_tracing=lambda: False,
        _len_torch_dispatch_stack=lambda: 0,
        _get_dispatch_mode=lambda key: None,
        _TorchDispatchModeKey=SimpleNamespace(PROXY="proxy"),
    )

    def __init__(self):
        super().__init__()
        self.cuda = SimpleNamespace(
            device=lambda device: device,
            empty_cache=self.cached.clear,
            current_stream=self._current_stream_of,
        )
        vars(self).update({name: np.dtype(name) for name in ("float32", "int64")})

    def _current_stream_of(self, ordinal):
        with self.on_device(ordinal):
            return SimpleNamespace(cuda_stream=self._handle())

    def _stream_on(self, device):
        with self.on_device(int(device.removeprefix("cuda:"))):
            return self.current_stream()

    def UntypedStorage(self, size, *, device):
        return _Storage(self._stream_on(device), size)

    def empty(self, size, *, dtype, device):
        return self._adopted(DeviceArray(0, (size,), dtype, self._stream_on(device), None))


class Streamless:
    """An array of an unknown library that works on `stream`, and tells that to nobody."""

    def __init__(self, values, stream):
        self._memory = upload(values, stream=stream)

    def get(self):
        return self._memory.numpy()

    def __dlpack_device__(self):
        return self._memory.__dlpack_device__()

    def __dlpack__(self, *, stream=None):
        own = self._memory.stream
        Stream(own.device, stream or devices.LEGACY_STREAM).wait_for(own)
        described = dlpack.Description(self._memory.address, self._memory.shape, self._memory.dtype)
        return dlpack.write(described, own.device.ordinal, self._memory)


class Versioned:
    """An array of a library that has DLPack's flags, and so only its versioned capsules."""

    def __init__(self, values, flags=0, major=1):
        self.memory, self._header = upload(values), (major, flags)

    def __dlpack_device__(self):
        return self.memory.__dlpack_device__()

    def __dlpack__(self, *, stream=None, max_version=None):
        if max_version is None:
            raise BufferError("an unversioned capsule has no flags")
        self._plain = self.memory.__dlpack__(stream=stream)
        tensor = ctypes.string_at(dlpack.open_capsule(self._plain, b"dltensor"), 48)
        major, flags = self._header
        self._managed = struct.pack("IIPPQ", major, 0, 0, 0, flags) + tensor
        return _new_capsule(self._managed, _VERSIONED, None)


class _JaxArray:
    """Its work is on a stream that it tells nobody, and it may not be donated while it is lent."""

    def __init__(self, library, memory):
        self._library, self._memory = library, memory
        self.shape, self.ndim, self.dtype = memory.shape, memory.ndim, memory.dtype
        self.loans = weakref.WeakSet()

    def devices(self):
        return [SimpleNamespace(platform="gpu")]

    def copy(self):
        own = Allocation.of_size(self._library.stream, self._memory.nbytes)
        copy = dataclasses.replace(self._memory, address=own.address, owner=own)
        copy.copy_from(self._memory)
        return _JaxArray(self._library, copy)

    def block_until_ready(self):
        self._library.stream.synchronize()
        return self

    def get(self):
        return self._memory.numpy()

    def __dlpack_device__(self):
        return self._memory.__dlpack_device__()

    def __dlpack__(self, *, stream):
        Stream(self._library.stream.device, stream).wait_for(self._library.stream)
        self.loans.add(loan := dataclasses.replace(self._memory))
        return dlpack.write(dlpack.Description(loan.address, self.shape, self.dtype), 0, loan)


class Jax:
    Array = _JaxArray
    config = SimpleNamespace(jax_enable_x64=True)
    core = SimpleNamespace(Tracer=())
    dtypes = SimpleNamespace(canonicalize_dtype=lambda dtype: dtype)
    ensure_compile_time_eval = nullcontext

    def __init__(self):
        self.stream, self._for_imports, self.dlpack = new_stream(), new_stream(), self

    def array(self, values):
        return _JaxArray(self, upload(values, stream=self.stream))

    def from_dlpack(self, array):
        capsule = array.__dlpack__(stream=self._for_imports.handle)
        self.stream.wait_for(self._for_imports)
        return _JaxArray(self, DeviceArray.borrowed(capsule, self.stream, ""))
