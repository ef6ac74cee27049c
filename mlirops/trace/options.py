"""Checks of the arguments that are not arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError, AxisError
from mlirops.runtime import arrays
from mlirops.trace.tracers import Dim, Traced, value_of


def flag(op: str, name: str, value: object) -> bool:
    if value is True or value is False:
        return value
    if not isinstance(value := value_of(value), int | np.bool | np.integer):
        raise ArgumentTypeError(f"{op}: `{name}` is {value!r}; expected True or False")
    return bool(value)


def integer(op: str, name: str, value: Any) -> int:
    if arrays.is_lazy(value):
        raise ArgumentTypeError(
            f"{op}: `{name}` is or holds a Dask collection; expected a value that is computed"
        )
    try:
        if isinstance(value, bool):
            raise TypeError
        return operator.index(value)
    except TypeError:
        arrays.refuse_deep(value, f"{op}: `{name}`")
        is_list = isinstance(value, Traced) and value.ndim == 1
        advice = ". A list given to jit is an array, so pass a tuple" * is_list
        problem = f"{op}: `{name}` is {value!r}; expected an integer{advice}"
        raise ArgumentTypeError(problem) from None


def size(op: str, name: str, value: object) -> int | Dim:
    """An int, or a `Dim` if it is known only when the program runs."""
    if isinstance(value, Traced) and not value.ndim and value.dtype.kind in "iu":
        return value.trace.dim_from(value)
    return value if isinstance(value, Dim) else integer(op, name, value)


def axis_of(op: str, axis: object, rank: int) -> int:
    checked = integer(op, "axis", axis)
    if not -rank <= checked < rank:
        raise AxisError(checked, rank, op)
    return checked % rank


def axis_or_none(op: str, axis: object, rank: int) -> int | None:
    """A checked axis, or None to flatten. A 0-d array is always flattened."""
    checked = None if axis is None else axis_of(op, axis, rank or 1)
    return checked if rank else None


def choice(op: str, name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        error = ArgumentError if isinstance(value, str) else ArgumentTypeError
        raise error(f"{op}: `{name}` is {value!r}; expected {' or '.join(map(repr, choices))}")
    return value


def number_dtype(op: str, what: str, spelling: object) -> DType:
    dtype = dtypes.resolve(spelling, f"{op}: {what}")
    if dtypes.is_time(dtype):
        raise ArgumentTypeError(f"{op}: {what} is {dtype}; expected bools or numbers")
    return dtype


def require_integers(op: str, name: str, dtype: DType) -> None:
    if dtype.kind not in "iu":
        raise ArgumentTypeError(f"{op}: the dtype of `{name}` is {dtype}; expected integers")


def require_order(what: str, dtype: DType) -> None:
    if dtype.kind == "c":
        raise ArgumentTypeError(f"{what} is {dtype}, which has no order; expected real numbers")


def number_as(op: str, name: str, value: object, dtype: DType) -> Array:
    """An option as a 0-d array of `dtype`. Only a float may be rounded."""
    if isinstance(value, Traced) and value.specialize is None:
        raise ArgumentTypeError(f"{op}: `{name}` is {value!r}; expected a number")
    concrete = value_of(value)
    array = arrays.on_host(arrays.as_array(concrete, f"{op}: `{name}`"))
    dtype = dtypes.resolve(dtype, name)
    if array.ndim or (dtypes.is_time(array.dtype) and array.dtype.kind != dtype.kind):
        raise ArgumentTypeError(f"{op}: `{name}` is {concrete!r}; expected one value of {dtype}")
    fits = dtype.kind == "c" or array.dtype.kind != "c"
    if fits and dtype.kind in "biu":
        limits = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = limits[0] <= array.item() <= limits[1] and array.item() % 1 == 0
    if not fits:
        raise ArgumentError(f"{op}: `{name}` is {concrete!r}; expected a value of {dtype}")
    with np.errstate(over="ignore"):
        return array.astype(dtype)
