"""Arrays in and out. Those of other libraries are viewed as NumPy's or as a `DeviceArray`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from mlirops import dtypes, limits
from mlirops.dtypes import Array
from mlirops.errors import AllocationError, ArgumentError, ArgumentTypeError, Error
from mlirops.runtime import meanings
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.runtime.libraries import TORCH, Tracked, is_mutable, library_of, strides_on_gpu

_P = ParamSpec("_P")
_R = TypeVar("_R")

_ARRAY_PROTOCOLS = "__array__", "__array_interface__", "__array_struct__", "__dlpack__"
_ARRAY_LIKE = "shape", "to_numpy"
_BARE = frozenset([bool, int, float, complex, np.ndarray, DeviceArray])


def as_array(value: object, what: str) -> Array:
    """`value` as an ndarray of a supported dtype, in any layout, or as its like on a GPU.

    An array that is more than its values, as one with a unit or a mask is, raises.
    """
    array: Array = value if type(value) is np.ndarray else _read(value, what, False)
    dtypes.of(array, what)
    return array


def as_plain_array(value: object, what: str) -> Array:
    """`as_array` for a traced function, which also refuses one with operators of its own."""
    array: Array = value if type(value) is np.ndarray else _read(value, what, True)
    dtypes.of(array, what)
    return array


def as_input(value: object, what: str) -> Array:
    """`as_plain_array` for an input of `jit`, or a `Tracked` if a framework must see the call."""
    tracked: Any = None if type(value) in _BARE else library_of(value).tracked(value, what)
    return as_plain_array(value, what) if tracked is None else tracked


def is_staged(inputs: Sequence[object]) -> bool:
    return Tracked in map(type, inputs)


def _read(value: object, what: str, is_strict: bool) -> Array:
    if type(value) is DeviceArray:
        return cast(Array, value)
    try:
        _refuse_more_than_values(value, what, is_strict)
        array: Array = library_of(value).view(value, what)
    except (TypeError, ValueError, RuntimeError, BufferError, MemoryError) as error:
        if isinstance(error, Error):
            raise
        if isinstance(error, RecursionError):
            refuse_deep(value, what)
        # PyTorch's is a RuntimeError.
        if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
            raise AllocationError(f"{what} needs a copy that does not fit: {error}") from None
        kind = ArgumentError if isinstance(error, ValueError) else ArgumentTypeError
        raise kind(f"{what} cannot be read as an array: {error}") from None
    if type(array) not in (np.ndarray, DeviceArray):
        if array is not value:
            meanings.refuse(array, f"{what}, as an array,")
        array = np.asarray(array)
    if array.dtype == np.float64 and _is_sequence(value):
        _refuse_rounded_integers(value, array, what)
    elif array.dtype == object:
        return _from_objects(value, array, what)
    return array


def _from_objects(value: object, array: Array, what: str) -> Array:
    """NumPy reads pandas' Timestamps and Timedeltas as objects. They become its own times."""
    if meanings.is_pandas_time(value) or isinstance(value, list | tuple):
        known = [each for each in array.flat if not meanings.is_pandas_nat(each)] or array.flat[:1]
        if len(set(map(type, known))) == 1 and meanings.is_pandas_time(known[0]):
            for each in known:
                meanings.refuse(each, what)
            nat = np.array("NaT", known[0].to_numpy().dtype)
            times = [each.to_numpy() if each == each else nat for each in array.flat]
            return np.array(times).reshape(array.shape)
    if any(hasattr(type(value), name) for name in _ARRAY_LIKE):
        raise meanings.refusal(type(value), what, "an array that NumPy reads as objects")
    return array


def refuse_deep(value: object, what: str) -> None:
    """Refuses tuples, lists and dicts that nest too deeply to recurse over, or hold themselves."""
    level = [value]
    for _ in range(limits.MAX_NESTING + 1):
        nests = {id(each): each for each in level if isinstance(each, tuple | list | dict)}
        if not nests:
            return
        groups = (each.values() if isinstance(each, dict) else each for each in nests.values())
        level = [item for group in groups for item in group]
    raise ArgumentError(f"{what} is nested more than {limits.MAX_NESTING} deep") from None


def refuses_deep(what: str) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Blames a function's RecursionError on an argument that nests too deeply, if one does."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def guarded(*given: _P.args, **named: _P.kwargs) -> _R:
            try:
                return function(*given, **named)
            except RecursionError:
                refuse_deep((*given, *named.values()), what)
                raise

        return guarded

    return decorate


def is_lazy(value: object) -> bool:
    """Whether it is a Dask collection, which any look at its values would compute."""
    if not hasattr(type(value), "__dask_graph__"):
        return False
    # A wrapper has the method whatever it wraps. Without Dask it wraps nothing of Dask's.
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(value))


def _is_sequence(value: Any) -> bool:
    """Whether NumPy reads it item by item."""
    if isinstance(value, list | tuple):
        return True
    has_items = hasattr(type(value), "__getitem__") and hasattr(type(value), "__len__")
    if not has_items or isinstance(value, str | dict | range):
        return False
    if any(hasattr(value, name) for name in _ARRAY_PROTOCOLS):
        return False
    try:
        len(value)  # a sparse matrix has the method only to refuse
    except TypeError:
        return False
    try:
        memoryview(value)
    except TypeError:
        return True
    return False


def _refuse_more_than_values(value: Any, what: str, is_strict: bool) -> None:
    if type(value) in _BARE or isinstance(value, np.generic):
        return
    if type(value) not in (list, tuple):
        if is_lazy(value):
            raise ArgumentTypeError(
                f"{what} is or holds a Dask collection, and this call has no Dask form; "
                "expected an array in memory"
            )
        meanings.refuse(value, what, is_strict)
    if _is_sequence(value) and not set(map(type, value)) <= _BARE:
        for item in value:
            _refuse_more_than_values(item, what, is_strict)
            if hasattr(type(item), "__array__") and not hasattr(type(item), "dtype"):
                meanings.refuse(np.asanyarray(item), f"{what}, as an array,")


def _refuse_rounded_integers(items: object, array: Array, what: str) -> None:
    large = (abs(array) >= 2**53) & np.isfinite(array)
    if large.any() and list(map(int, np.array(items, object)[large])) != array[large].tolist():
        raise ArgumentTypeError(f"{what} mixes numbers that no one dtype holds exactly")


def is_on_gpu(array: object) -> bool:
    return type(array) is DeviceArray


def on_host(array: Array | DeviceArray) -> Array:
    """The array as an ndarray, which is a copy if it is on a GPU."""
    return array.numpy() if isinstance(array, DeviceArray) else array


def memory_order(inputs: Sequence[Array]) -> list[int]:
    """The order of axes that makes all `inputs` contiguous, if there is one."""
    axes = list(range(inputs[0].ndim))
    if any(map(is_on_gpu, inputs)):
        return axes
    order = sorted(axes, key=lambda axis: -inputs[0].strides[axis])
    return order if all(x.transpose(order).flags.c_contiguous for x in inputs) else axes


def inverse(order: Sequence[int]) -> list[int]:
    """The axes that undo a transpose by `order`."""
    return sorted(range(len(order)), key=order.__getitem__)


def _is_writable(array: Array | DeviceArray) -> bool:
    return array.is_writable if isinstance(array, DeviceArray) else array.flags.writeable


def writable(out: Any, what: str) -> Array:
    """A view through which a result reaches the caller's `out`."""
    if not is_mutable(out):
        raise ArgumentTypeError(f"{what} is a {type(out).__name__}; expected a writable array")
    array = as_array(out, what)
    lazily_changed = library_of(out) is TORCH and (out.is_conj() or out.is_neg())
    if lazily_changed or not _is_writable(array):
        raise ArgumentError(f"{what} is read-only; expected a writable array")
    strides = strides_on_gpu(out) if is_on_gpu(array) else array.strides
    if array.size and any(n > 1 and not step for n, step in zip(array.shape, strides)):
        raise ArgumentError(f"{what} is broadcast; expected memory for each of its elements")
    return array


def written(out: _R) -> _R:
    """Returns `out`, after bumping a tensor's version so that autograd knows of the write."""
    if type(out) is not np.ndarray and library_of(out) is TORCH:
        sys.modules["torch"].autograd.graph.increment_version(out)
    return out


def target_for(given: Sequence[object]) -> str:
    """The target "cuda" if any of the arrays is on a GPU, and otherwise "cpu"."""
    return "cuda" if DeviceArray in map(type, given) else "cpu"
