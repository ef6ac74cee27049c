"""Arrays in and out. Those of other libraries are viewed as NumPy's, without a copy."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import Array, DType
from mlirops.errors import AllocationError, ArgumentError, ArgumentTypeError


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

    def view(self, array: Any, what: str) -> Array:
        return np.asarray(array)

    def wrap(self, result: Array) -> Any:
        return result if result.ndim else result[()]


class _Torch(Library):
    def view(self, array: Any, what: str) -> Array:
        torch = sys.modules["torch"]
        if array.requires_grad and torch.is_grad_enabled():
            raise ArgumentTypeError(f"{what} requires a gradient, which would be lost; detach it")
        if not array.is_cpu or array.layout != torch.strided:
            got = f"a {array.layout} tensor on {array.device}"
            raise ArgumentTypeError(f"{what} is {got}; expected a dense tensor on the CPU")
        dtype = dtypes.resolve(array.dtype, f"{what}'s dtype")
        if array.dtype == torch.bfloat16:
            array = array.view(torch.int16)
        viewed: Array = array.numpy(force=True).view(dtype)
        return viewed

    def wrap(self, result: Array) -> Any:
        torch = sys.modules["torch"]
        if result.dtype.kind == "V":
            return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(result)


class _Jax(Library):
    def view(self, array: Any, what: str) -> Array:
        if isinstance(array, sys.modules["jax"].core.Tracer):
            raise ArgumentTypeError(f"{what} is traced by JAX; expected a concrete array")
        if any(device.platform != "cpu" for device in array.devices()):
            raise ArgumentTypeError(f"{what} is on {array.devices()}; expected the CPU")
        return np.asarray(array)

    def wrap(self, result: Array) -> Any:
        jax = sys.modules["jax"]
        held = jax.dtypes.canonicalize_dtype(result.dtype)
        if held != result.dtype and held.kind in "iu" and (result.astype(held) != result).any():
            raise ArgumentError(f"a result does not fit in {held}; enable jax_enable_x64")
        return jax.device_put(result, jax.devices("cpu")[0])


NUMPY = Library()
_TORCH = _Torch(unsigned="int64")
_JAX = {True: _Jax(), False: _Jax("int32", "uint32")}


def library_of(value: Any) -> Library:
    if (torch := sys.modules.get("torch")) and isinstance(value, getattr(torch, "Tensor", ())):
        return _TORCH
    if (jax := sys.modules.get("jax")) and isinstance(value, getattr(jax, "Array", ())):
        return _JAX[bool(jax.config.jax_enable_x64)]
    return NUMPY


def as_array(value: Any, what: str) -> Array:
    """`value` as an ndarray of a supported dtype, in any layout."""
    if type(value) is not np.ndarray:
        try:
            _refuse_masked_or_lazy(value, what)
            array = library_of(value).view(value, what)
        except (TypeError, ValueError, RuntimeError) as error:
            if isinstance(error, ArgumentTypeError):
                raise
            kind = ArgumentError if isinstance(error, ValueError) else ArgumentTypeError
            raise kind(f"{what} cannot be read as an array: {error}") from None
        if isinstance(value, list | tuple) and array.dtype == np.float64:
            _refuse_rounded_integers(value, array, what)
        value = array
    dtypes.of(value, what)
    result: Array = value
    return result


def _refuse_masked_or_lazy(value: Any, what: str) -> None:
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())
    if isinstance(value, masked) or hasattr(value, "__dask_graph__"):
        raise ArgumentTypeError(f"{what} is a masked or lazy array; expected a plain one")
    if isinstance(value, list | tuple) and not set(map(type, value)) <= {bool, int, float}:
        for item in value:
            _refuse_masked_or_lazy(item, what)


def _refuse_rounded_integers(items: Any, array: Array, what: str) -> None:
    large = (abs(array) >= 2**53) & np.isfinite(array)
    if large.any() and list(map(int, np.array(items, object)[large])) != array[large].tolist():
        raise ArgumentTypeError(f"{what} mixes numbers that no one dtype holds exactly")


def memory_order(inputs: Sequence[Array]) -> list[int]:
    """The order of axes that makes all `inputs` contiguous, if there is one."""
    axes = list(range(inputs[0].ndim))
    order = sorted(axes, key=lambda axis: -inputs[0].strides[axis])
    return order if all(x.transpose(order).flags.c_contiguous for x in inputs) else axes


def contiguous(array: Array) -> Array:
    """`array` as compiled code reads it. Only another layout costs a copy."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    try:
        return np.array(array, array.dtype.newbyteorder("="), order="C")
    except (MemoryError, ValueError):
        raise AllocationError(
            f"cannot allocate a copy of an array of shape {array.shape}"
        ) from None


def writable(out: Any, what: str) -> Array:
    """A view through which a result reaches the caller's `out`."""
    if not isinstance(out, np.ndarray) and library_of(out) is not _TORCH:
        raise ArgumentTypeError(f"{what} is a {type(out).__name__}; expected a writable array")
    array = as_array(out, what)
    lazily_changed = library_of(out) is _TORCH and (out.is_conj() or out.is_neg())
    if not array.flags.writeable or lazily_changed:
        raise ArgumentError(f"{what} is read-only; expected a writable array")
    if array.size and any(n > 1 and not step for n, step in zip(array.shape, array.strides)):
        raise ArgumentError(f"{what} is broadcast; expected memory for each of its elements")
    return array


def written(out: Any) -> Any:
    """Returns `out`, once autograd knows that what it saved of it is gone."""
    if type(out) is not np.ndarray and library_of(out) is _TORCH:
        sys.modules["torch"].autograd.graph.increment_version(out)
    return out
