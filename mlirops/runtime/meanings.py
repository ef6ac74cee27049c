"""Whether an array is more than its values, going by its protocols and not by its library.

An op is defined on values, so it refuses an array whose values do not stand for themselves. A
traced function runs NumPy's operators and methods in place of the array's, so the strict form of
the rule also refuses an array that has its own. Only a column of Arrow's is let in, since it has no
labels, and is refused where the function uses one of those.
"""

from __future__ import annotations

import datetime
import functools
from typing import Any

import numpy as np

from mlirops.dtypes import DType
from mlirops.errors import ArgumentTypeError
from mlirops.runtime import arrow
from mlirops.runtime.libraries import NUMPY, TORCH, base_classes, library_of

_BINARY = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift".split()
_OPERATORS = frozenset(f"__{form}{name}__" for name in _BINARY for form in ("", "r", "i"))
_HOOKS = frozenset(["__array_function__", "__torch_function__", "__torch_dispatch__"])
_ARITHMETIC = _OPERATORS | {"__array_ufunc__", "sum", "prod", "cumsum", "cumprod"}
_LAYOUT = frozenset(["shape", "ndim", "size", "dtype", "itemsize", "nbytes", "data", "device"])
_BEHAVIOUR = (
    _ARITHMETIC
    | {f"__{name}__" for name in "eq ne lt le gt ge neg pos abs invert bool".split()}
    | {f"__{name}__" for name in "getitem iter contains array_wrap".split()}
    | {name for name in dir(np.ndarray) if not name.startswith("_")} - _LAYOUT
)
UNTRACEABLE = "an array whose own operators and methods cannot be traced"
_MISSING = "an array with missing values"
_WAYS_OUT = {
    "toarray": "x.toarray()",
    "todense": "x.todense()",
    "as_subclass": "x.as_subclass(torch.Tensor)",
    "filled": "x.filled(value) or np.asarray(x)",
    "to_value": "x.to(unit).value or np.asarray(x)",
    "magnitude": "x.to(unit).magnitude or np.asarray(x)",
    "to_numpy": "x.to_numpy() or np.asarray(x, dtype)",
}


def refusal(kind: type, what: str, meaning: str) -> ArgumentTypeError:
    """The error for a value that `meaning` describes, with how to get plain values from it."""
    way_out = next((way for name, way in _WAYS_OUT.items() if hasattr(kind, name)), "np.asarray(x)")
    return ArgumentTypeError(
        f"{what} is {meaning} ({kind.__module__.partition('.')[0]}.{kind.__name__}); "
        f"expected a plain array. If its values alone are meant, pass {way_out}"
    )


def refuse(value: object, what: str, is_strict: bool = False) -> None:
    """Raises if `value` has a meaning that would be lost. It does not look into lists."""
    if meaning := _of(value, is_strict):
        raise refusal(type(value), what, meaning)


def is_column(kind: type | None) -> bool:
    """Whether it is one of Arrow's columns and no more: not a table, and without labels."""
    exports = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    return exports and not (hasattr(kind, "columns") or hasattr(kind, "reindex"))


def is_pandas_time(value: object) -> bool:
    """Whether it is a Timestamp, a Timedelta or NaT. Its `unit` is only its resolution."""
    is_time = isinstance(value, datetime.datetime | datetime.timedelta)
    return is_time and hasattr(type(value), "to_numpy")


def is_pandas_nat(value: object) -> bool:
    """Whether it is pandas' NaT, which stands for a date or for a duration."""
    return is_pandas_time(value) and value != value


def _of(value: object, is_strict: bool) -> str | None:
    """A phrase for what `value` means beyond its values, or None."""
    kind: type = type(value)
    if kind in (bases := base_classes()) or kind.__module__.startswith("mlirops."):
        return None
    if not issubclass(kind, bases) and library_of(value) is not NUMPY:
        return None  # JAX's, or known only through DLPack
    if library_of(value) is TORCH and TORCH.is_recording():
        return None  # a tensor of PyTorch's tracer, which the library refuses as such
    if is_pandas_time(value):
        return None if getattr(value, "tzinfo", None) is None else "a date with a time zone"
    dtype = getattr(value, "dtype", None) if hasattr(kind, "dtype") else None
    if _attribute(value, "nnz") is not None:
        return "a sparse array"
    if _attribute(value, "mask") is not None:
        return "a masked array"
    has_unit = _attribute(value, "unit") is not None or _attribute(value, "units") is not None
    if has_unit and getattr(dtype, "kind", None) not in ("m", "M"):  # their dtype has the unit
        return "a value with a unit"
    if meaning := _of_class(kind, False):
        return meaning
    is_container = hasattr(kind, "__array__") and not issubclass(kind, bases)
    return (is_container and _of_container(value, dtype)) or _of_class(kind, is_strict)


def _attribute(value: object, name: str) -> object:
    """The data attribute `name`, or None. Methods and what `__getattr__` makes up do not count."""
    if not hasattr(type(value), name) and name not in getattr(value, "__dict__", ()):
        return None
    found = getattr(value, name, None)
    return None if hasattr(found, "__self__") else found


@functools.lru_cache(256)
def _of_class(kind: type, is_strict: bool) -> str | None:
    bases = base_classes()
    # A mixin counts, but what the library's own array class inherits does not.
    plain = {each for base in bases if issubclass(kind, base) for each in base.__mro__}
    own = {name for each in kind.__mro__[:-1] if each not in plain for name in vars(each)}
    if hooks := own & _HOOKS:
        return f"an array with its own {min(hooks)}"
    if plain and own & _ARITHMETIC:
        return "an array with its own arithmetic"
    is_array = bool(plain) or hasattr(kind, "__array__") or "__array_ufunc__" in own
    if is_strict and is_array and own & _BEHAVIOUR and not is_column(kind):
        return UNTRACEABLE
    return None


def _has_nan(value: object, dtype: DType) -> bool:
    """Whether it holds a NaN or a NaT, which pandas and xarray skip as missing."""
    if dtype.kind not in "fcmM" or not (array := np.asarray(value)).size:
        return False
    minimum = array.min()  # which keeps a NaN, and needs no temporary
    return bool(minimum != minimum)


def _of_container(value: Any, dtype: Any) -> str | None:
    """The meaning that an object would drop in converting itself to an ndarray, if any."""
    inner = None if dtype is None else _attribute(value, "data")
    is_wrapper = hasattr(type(inner), "__array__") and type(inner) is not type(value)
    if is_wrapper and (meaning := _of(inner, False)):
        return f"a wrapper of {meaning}"
    if isinstance(dtype, np.dtype):
        return _MISSING if hasattr(type(value), "isnull") and _has_nan(value, dtype) else None
    if not hasattr(type(value), "isna"):
        return arrow.meaning(value)
    if dtype is None:  # a table
        if all(isinstance(each, np.dtype) for each in getattr(value, "dtypes", ())):
            return _MISSING if value.isna().to_numpy().any() else None
        return next(filter(None, (_of(column, False) for _, column in value.items())), None)
    if getattr(dtype, "kind", "O") not in "biufcmM" or getattr(dtype, "tz", None):
        return f"an array of dtype {dtype}"
    return _MISSING if value.isna().any() else None


def refuse_misaligned(op: str, first: object, second: object) -> None:
    """Raises if two operands have different labels.

    An op pairs their elements by position, where their library would go by label.
    """
    if type(first) is np.ndarray or type(second) is np.ndarray:
        return
    indices, names = ([_attribute(x, name) for x in (first, second)] for name in ("index", "dims"))
    equals: Any = getattr(indices[0], "equals", None)
    differ = equals is not None and hasattr(indices[1], "equals") and not equals(indices[1])
    if isinstance(names[0], tuple) and isinstance(names[1], tuple):
        differ |= any(a != b for a, b in zip(names[0][::-1], names[1][::-1]))
    if differ:
        raise refusal(
            type(second), f"{op}: an operand", "an array with other labels than its partner"
        )
