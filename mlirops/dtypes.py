"""The element types that mlirops computes with, as NumPy dtypes."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from mlirops.errors import ArgumentTypeError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, Any]

NOT_A_TIME = -(1 << 63)
SHRINK = 2.0**-64  # scaled by it, no number of finite terms of a sum can overflow

_NUMBERS = frozenset(
    ["bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)
_known: dict[Any, DType] = {}


def resolve(spelling: Any, what: str) -> DType:
    """The native-order dtype for NumPy's, PyTorch's or JAX's spelling; `what` names the source."""
    try:
        return _known[spelling]
    except (KeyError, TypeError):
        pass
    name = spelling
    if type(spelling).__module__ == "torch":
        name = str(spelling).removeprefix("torch.")
    if isinstance(name, str) and name == "bfloat16":
        import ml_dtypes  # noqa: F401  (teaches NumPy the name)
    try:
        dtype = None if name is None else np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or not (dtype.name in _NUMBERS or is_time(dtype)):
        raise ArgumentTypeError(
            f"{what} is {spelling if dtype is None else dtype!s}; expected bool, an integer of "
            "8 to 64 bits, a float of 16 to 64 bits, complex64, complex128, or a date or duration"
        )
    _known[spelling] = np.dtype(dtype.name)
    return _known[spelling]


def of(array: Array, what: str) -> DType:
    try:
        return _known[array.dtype]
    except KeyError:
        return resolve(array.dtype, f"{what}'s dtype")


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def is_time(dtype: DType) -> bool:
    return dtype.kind in "mM"


def accumulator(dtype: DType) -> DType:
    """The type that sums and scans of `dtype` are carried in."""
    return np.dtype(np.float32) if is_float(dtype) and dtype.itemsize == 2 else dtype


def can_assign(source: DType, target: DType) -> bool:
    """NumPy's same_kind rule, with bfloat16 as one more float."""
    return bool(np.can_cast(accumulator(source), accumulator(target), "same_kind"))
