"""As much of CuPy and of PyTorch's CUDA side as mlirops uses, over nothing but the driver.

Like the real ones, they queue all work on the current stream, and refuse another device's array.
"""

import ctypes
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from gpu.memory import upload
from mlirops.runtime.cuda import devices, dlpack, driver
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.runtime.cuda.devices import Stream

_NON_BLOCKING = 1


def new_stream(ordinal=0):
    """One that does not wait for the default stream, so that a missing wait shows."""
    device, handle = devices.device(ordinal), ctypes.c_void_p()
    with device:
        assert ctypes.CDLL(driver._LIBRARY).cuStreamCreate(ctypes.byref(handle), _NON_BLOCKING) == 0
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
        return type(self)(self._library, self.memory, view(self._places))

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


class _Tensor(_Array):
    is_cpu, is_cuda, requires_grad, layout = False, True, False, "strided"

    def detach(self):
        return self

    resolve_conj = resolve_neg = detach

    def is_conj(self):
        return False

    is_neg = is_conj

    def stride(self):
        return self.strides

    def contiguous(self):
        return self if self.flags.c_contiguous else self.copy()


class _Library:
    def __init__(self):
        self.selected, self._streams = [0], {}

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
        return self.kind(self, memory, np.arange(memory.size).reshape(memory.shape))

    def array(self, values):
        return self._adopted(upload(values, stream=self.current_stream()))

    def from_dlpack(self, array):
        with self.on_device(array.__dlpack_device__()[1]):
            stream = self.current_stream()
        return self._adopted(
            DeviceArray.borrowed(array.__dlpack__(stream=stream.handle), stream, "")
        )


class CuPy(_Library):
    kind = ndarray = _Array

    def __init__(self):
        super().__init__()
        self.cuda = SimpleNamespace(
            Device=self.on_device, get_current_stream=lambda: SimpleNamespace(ptr=self._handle())
        )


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
            current_stream=lambda: SimpleNamespace(cuda_stream=self._handle()),
        )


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
