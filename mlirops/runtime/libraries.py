"""The libraries whose arrays come in and go out. None of them is imported here."""

from __future__ import annotations

import dataclasses
import functools
import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.runtime.cuda import devices, dlpack
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.runtime.cuda.devices import Allocation, Allocator, Stream

if TYPE_CHECKING:
    from torch import Tensor


class Tracked:
    """An array that its framework differentiates, batches or traces, and so must see used.

    `jit` traces with its shape and dtype, and hands the graph to the `frontend`.
    """

    def __init__(
        self, value: Any, shape: tuple[int, ...], what: str, frontend: str, concrete: object
    ) -> None:
        """`concrete` has the values, and is None unless the call will run at once on just those."""
        self.value, self.shape, self.frontend = value, shape, frontend
        self.dtype = dtypes.resolve(value.dtype, f"{what}'s dtype")
        self.ndim, self.size = len(shape), math.prod(shape)
        self._concrete, self.has_values = concrete, concrete is not None
        self._had_gradient = frontend == "torch" and _needs_gradient(value)

    @property
    def is_under_no_grad(self) -> bool:
        """Whether the function that it was given to has turned autograd off."""
        return self._had_gradient and not _needs_gradient(self.value)

    def values(self) -> Any:
        """The array itself, for a function that tests a value."""
        if self.has_values:
            return library_of(self._concrete).view(self._concrete, "an argument")
        raise ArgumentTypeError(
            f"the function needs a value in Python, but {self.frontend} is tracing or batching "
            "its arguments; write np.where for `if`"
        )


class Library:
    """NumPy, and the base of the other libraries whose arrays come in and go out."""

    def __init__(self, signed: str = "int64", unsigned: str = "uint64") -> None:
        self._widest = {"b": np.dtype(signed), "i": np.dtype(signed), "u": np.dtype(unsigned)}

    def promote(self, dtype: DType) -> DType:
        """The dtype of sums and products of `dtype`."""
        return self._widest.get(dtype.kind, dtype) if dtype.itemsize < 4 else dtype

    def narrowed(self, index: DType) -> DType:
        """The dtype in which the library can hold indices of dtype `index`."""
        return min(index, self._widest["i"], key=lambda dtype: dtype.itemsize)

    def is_tracked(self, array: Any) -> bool:
        """Whether autograd, a compiler or a transform has to see what is done with `array`."""
        return False

    def tracked(self, array: Any, what: str) -> Tracked | None:
        return None

    def view(self, array: Any, what: str) -> Any:
        """The library's array as an ndarray in any layout, or as a `DeviceArray`."""
        return np.asanyarray(array)

    def wrap(self, result: Any) -> Any:
        """A result, which is an ndarray or a `DeviceArray`, as the library's array."""
        if type(result) is DeviceArray:
            result = result.numpy()
        return result if result.ndim else result[()]


def _borrow(
    array: Any, dense: Any, stream: Stream, its_device: AbstractContextManager[object], what: str
) -> DeviceArray:
    """Views `dense`, which is `array` or its contiguous copy, from a library that works on
    `stream`.

    The view's `write_back` copies a write to the copy into `array`.
    """

    def write_back() -> None:
        with its_device:
            array[...] = dense

    borrowed = DeviceArray.borrowed(dense.__dlpack__(stream=dlpack.NO_WAIT), stream, what)
    return borrowed if dense is array else dataclasses.replace(borrowed, write_back=write_back)


def _storage_of(result: DeviceArray, allocator: Allocator, current: Callable[[int], Stream]) -> Any:
    """The library's own memory with `result` in it, to which its rules for streams apply.

    It is a copy if the call ran on another library's stream.
    """
    memory = result.owner
    if (
        isinstance(memory, Allocation)
        and memory.storage is not None
        and memory.stream.allocator is allocator
    ):
        return memory.storage
    device = result.stream.device
    with device:
        stream = current(device.ordinal)
        stream.refuse_capture()
        address, storage = allocator(device.ordinal, result.nbytes)
    DeviceArray(address, result.shape, result.dtype, stream, storage).copy_from(result)
    return storage


class _DlpackOnGpu(Library):
    """A GPU library that is known only through DLPack.

    Its streams are unknown, so it is asked to order its work before that of our own.
    """

    def view(self, array: Any, what: str) -> Any:
        if type(array) is DeviceArray:
            return array
        device = devices.device(array.__dlpack_device__()[1])
        stream = Stream(device, device.stream.handle, is_callers=False)
        borrowed = DeviceArray.borrowed(dlpack.export(array, stream.handle), stream, what)
        # DLPack has no way to make the library wait for a write, so the host does.
        return dataclasses.replace(borrowed, write_back=stream.synchronize)

    def wrap(self, result: Any) -> Any:
        if type(result) is not DeviceArray:
            return result
        if result.stream.is_callers and result.stream.allocator is None:
            return result
        own = dataclasses.replace(result.stream, is_callers=True, allocator=None)
        return dataclasses.replace(result, stream=own)


def _cupy_allocate(ordinal: int, size: int) -> tuple[int, object]:
    cuda = sys.modules["cupy"].cuda
    with cuda.Device(ordinal):
        memory = cuda.alloc(size)
    return memory.ptr, memory


def _cupy_stream(ordinal: int) -> Stream:
    cuda = sys.modules["cupy"].cuda
    with cuda.Device(ordinal):
        own = cuda.get_current_stream()
    return Stream.named(devices.device(ordinal), own.ptr, own, _cupy_allocate)


class _CuPy(Library):
    def view(self, array: Any, what: str) -> Any:
        with array.device:
            dense = array if array.flags.c_contiguous else array.copy()
            return _borrow(array, dense, _cupy_stream(array.device.id), array.device, what)

    def wrap(self, result: Any) -> Any:
        cupy, memory = sys.modules["cupy"], _storage_of(result, _cupy_allocate, _cupy_stream)
        with cupy.cuda.Device(result.stream.device.ordinal):
            return cupy.ndarray(result.shape, result.dtype, memory)


def _torch_allocate(ordinal: int, size: int) -> tuple[int, object]:
    storage = sys.modules["torch"].UntypedStorage(size, device=f"cuda:{ordinal}")
    return storage.data_ptr(), storage


@functools.lru_cache(256)
def _named_by_torch(ordinal: int, handle: int) -> Stream:
    return Stream.named(devices.device(ordinal), handle, None, _torch_allocate)


def _torch_stream(ordinal: int) -> Stream:
    return _named_by_torch(ordinal, sys.modules["torch"].cuda.current_stream(ordinal).cuda_stream)


def _is_transformed(array: Tensor) -> bool:
    return bool(sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(array))


def memory_of(tensor: Tensor, dtype: dtypes.DType) -> dtypes.Array:
    """The memory of a plain tensor on the CPU. `Tensor.numpy` would forbid ever resizing it."""
    strides = None if tensor.is_contiguous() else [n * dtype.itemsize for n in tensor.stride()]
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), False),
        "shape": tuple(tensor.shape),
        "strides": strides and tuple(strides),
        "typestr": f"V{dtype.itemsize}",
    }
    return np.asarray(SimpleNamespace(owner=tensor, __array_interface__=interface)).view(dtype)


def _needs_gradient(array: Tensor) -> bool:
    return array.requires_grad and bool(sys.modules["torch"].is_grad_enabled())


class _Torch(Library):
    def is_tracked(self, array: Tensor) -> bool:
        return _needs_gradient(array) or self.is_traced() or _is_transformed(array)

    def tracked(self, array: Tensor, what: str) -> Tracked | None:
        if not self.is_tracked(array) or sys.modules["torch"]._C._is_tracing():
            return None
        if not _is_transformed(array):
            self.check(array, what, has_gradient=True)
        # A symbol is never 0 or 1. The frontend guards on whatever else the trace asks of it.
        shape = (n if isinstance(n, int) else n.node.hint or 2 for n in array.shape)
        concrete = None if self.is_traced() or _is_transformed(array) else array.detach()
        return Tracked(array, tuple(map(int, shape)), what, "torch", concrete)

    def is_traced(self) -> bool:
        """Whether a compiler, a tracer or any other mode is at work."""
        torch = sys.modules["torch"]
        has_mode = torch._C._len_torch_dispatch_stack() or self.is_recording()
        return bool(has_mode or torch.compiler.is_compiling())

    def check(self, array: Tensor, what: str, has_gradient: bool = False) -> None:
        """Refuses a tensor that has no plain memory, or whose derivative would be lost."""
        torch = sys.modules["torch"]
        if _is_transformed(array):
            raise ArgumentTypeError(f"{what} is under a torch.func transform, unlike this call")
        if array.requires_grad and not has_gradient and torch.is_grad_enabled():
            raise ArgumentTypeError(f"{what} requires a gradient, which would be lost; detach it")
        if not (array.is_cpu or array.is_cuda) or array.layout != torch.strided:
            got = f"a {array.layout} tensor on {array.device}"
            raise ArgumentTypeError(f"{what} is {got}; expected a dense one, on a CPU or CUDA")
        if torch.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise ArgumentTypeError(f"{what} has a tangent, which would be lost; use reverse mode")

    def is_recording(self) -> bool:
        """Whether torch.jit.trace or make_fx is at work."""
        core = sys.modules["torch"]._C
        proxy = core._TorchDispatchModeKey.PROXY
        return core._is_tracing() or core._get_dispatch_mode(proxy) is not None

    def view(self, array: Tensor, what: str) -> Any:
        torch = sys.modules["torch"]
        self.check(array, what)
        if self.is_recording():
            raise ArgumentTypeError(f"{what} is traced by PyTorch, which cannot record this call")
        dtype = dtypes.resolve(array.dtype, f"{what}'s dtype")
        if array.is_cuda:
            its_device, plain = torch.cuda.device(array.device), array.detach()
            with its_device:
                stream = _torch_stream(array.device.index)
                dense = plain.resolve_conj().resolve_neg().contiguous()
                return _borrow(plain, dense, stream, its_device, what)
        if not array.numel():
            return np.empty(array.shape, dtype)
        if array.is_conj() or array.is_neg() or not array.data_ptr():  # its values are implicit
            array = array.clone()
        return memory_of(array.detach(), dtype)

    def wrap(self, result: Any) -> Any:
        torch = sys.modules["torch"]
        if type(result) is DeviceArray:
            storage = _storage_of(result, _torch_allocate, _torch_stream)
            dtype, device = (
                getattr(torch, result.dtype.name),
                f"cuda:{result.stream.device.ordinal}",
            )
            return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, result.shape)
        if result.dtype.kind == "V":
            return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(result)


class _Jax(Library):
    def is_tracked(self, array: Any) -> bool:
        return isinstance(array, sys.modules["jax"].core.Tracer)

    def tracked(self, array: Any, what: str) -> Tracked | None:
        if not self.is_tracked(array):
            return None
        if not all(isinstance(size, int) for size in array.shape):
            raise ArgumentTypeError(f"{what} has the shape {array.shape}; expected no symbols")
        concrete = array.to_concrete_value()  # as under `grad` alone
        if concrete is not None and self.is_tracked(sys.modules["jax"].lax.neg(np.int32(0))):
            concrete = None  # a `jit` further out records even the work on known values
        return Tracked(array, array.shape, what, "jax", concrete)

    def view(self, array: Any, what: str) -> Any:
        if self.is_tracked(array):
            raise ArgumentTypeError(f"{what} is traced by JAX; expected a concrete array")
        if all(device.platform == "cpu" for device in array.devices()):
            return np.asarray(array)
        if len(array.devices()) > 1 or not _is_on_gpu(array):
            raise ArgumentTypeError(f"{what} is on {array.devices()}; expected the CPU or one GPU")
        return _DLPACK_ON_GPU.view(array, what)

    def wrap(self, result: Any) -> Any:
        jax = sys.modules["jax"]
        held = jax.dtypes.canonicalize_dtype(result.dtype)
        is_on_gpu = type(result) is DeviceArray
        if held != result.dtype and held.kind in "iu":
            values = result.numpy() if is_on_gpu else result
            if (values.astype(held) != values).any():
                raise ArgumentError(f"a result does not fit in {held}; enable jax_enable_x64")
        if is_on_gpu:
            # JAX lets go of foreign memory while its own stream may still read it.
            with jax.ensure_compile_time_eval():
                return jax.dlpack.from_dlpack(result).copy().block_until_ready()
        return jax.device_put(result, jax.devices("cpu")[0])


class _AsGiven(Library):
    """For results that are a framework's arrays already."""

    def wrap(self, result: Any) -> Any:
        return result


NUMPY, AS_GIVEN = Library(), _AsGiven()
TORCH = _Torch(unsigned="int64")
_CUPY, _DLPACK_ON_GPU = _CuPy(), _DlpackOnGpu()
_JAX = {True: _Jax(), False: _Jax("int32", "uint32")}


def for_jax() -> Library:
    return _JAX[bool(sys.modules["jax"].config.jax_enable_x64)]


def library_of(value: object) -> Library:
    if type(value) is DeviceArray:
        return _DLPACK_ON_GPU
    if (torch := sys.modules.get("torch")) and isinstance(value, getattr(torch, "Tensor", ())):
        return TORCH
    if (jax := sys.modules.get("jax")) and isinstance(value, getattr(jax, "Array", ())):
        return for_jax()
    if (cupy := sys.modules.get("cupy")) and isinstance(value, getattr(cupy, "ndarray", ())):
        return _CUPY
    return _DLPACK_ON_GPU if _is_on_gpu(value) else NUMPY


def _is_on_gpu(value: object) -> bool:
    device_of = getattr(type(value), "__dlpack_device__", None)
    try:
        return device_of is not None and device_of(value)[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
    except (TypeError, BufferError):  # DLPack cannot describe it, as with Arrow's bools
        return False


def base_classes() -> tuple[type, ...]:
    """The classes whose operators and methods are known to act on plain values."""
    found: list[type] = [np.ndarray, np.generic, np.memmap, np.recarray, DeviceArray]
    if (torch := sys.modules.get("torch")) and hasattr(torch, "nn"):
        found += torch.Tensor, torch.nn.Parameter
    if (cupy := sys.modules.get("cupy")) and hasattr(cupy, "ndarray"):
        found.append(cupy.ndarray)
    return tuple(found)


def strides_on_gpu(value: Any) -> tuple[int, ...]:
    """The strides of the caller's own GPU array, whose `DeviceArray` may view a contiguous copy."""
    library = library_of(value)
    return tuple(value.stride() if library is TORCH else value.strides if library is _CUPY else ())


def is_mutable(value: object) -> bool:
    return isinstance(value, np.ndarray) or library_of(value) in (TORCH, _CUPY, _DLPACK_ON_GPU)
