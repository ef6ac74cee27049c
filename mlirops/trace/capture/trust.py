"""The values that cannot change, and the code that reads nothing but its arguments."""

from __future__ import annotations

import datetime
import enum
import re
import sys
import types
from typing import Any

import numpy as np

_PURE_PACKAGES = frozenset(
    """builtins numpy mlirops ml_dtypes math cmath operator _operator itertools functools _functools
    collections _collections abc _abc contextlib enum typing types numbers bisect _bisect heapq
    _heapq string re fractions statistics json""".split()
)
_IMPURE_MODULES = "numpy.random", "numpy.testing", "numpy.ctypeslib"
_IMPURE_NAMES = frozenset(
    """print input open eval exec globals locals vars dir id memoryview
    breakpoint chdir redirect_stdout
    load loadtxt genfromtxt fromfile fromregex memmap open_memmap save savez savez_compressed
    savetxt geterr seterr get_printoptions set_printoptions rand randn
    get_num_threads set_num_threads release_memory""".split()
)

# PyTorch's elementwise functions, which a combiner may call: these, and those named as a ufunc is.
_PURE_IN_TORCH = frozenset(
    """where clamp clip clamp_min clamp_max max min sub mul div neg lt le gt ge eq ne round relu
    rsqrt sigmoid addcmul lerp real imag zeros_like ones_like full_like tensor""".split()
)

_VALUES = (
    *(type(None), type(...), type(NotImplemented), int, float, complex, str, bytes, range),
    *(np.number, np.bool, np.datetime64, np.dtype, re.Pattern, types.CodeType),
    *(datetime.date, datetime.timedelta),
)
C_METHODS = types.WrapperDescriptorType, types.MethodDescriptorType, types.ClassMethodDescriptorType
MISSING = object()


def is_pure_module(name: object) -> bool:
    return (name := str(name)).partition(".")[0] in _PURE_PACKAGES and not name.startswith(
        _IMPURE_MODULES
    )


def _is_pure(definition: Any, module: object) -> bool:
    if module == "torch" and type(definition) is types.BuiltinFunctionType:
        name = definition.__name__
        return name in _PURE_IN_TORCH or type(vars(np).get(name)) is np.ufunc
    return is_pure_module(module) and definition.__name__ not in _IMPURE_NAMES


def is_wrapper(function: types.FunctionType) -> bool:
    """Whether it is a closure that may hold the user's objects, though a pure package made it."""
    is_own = "<locals>" not in function.__qualname__ and is_pure_module(function.__module__)
    return bool(function.__closure__) and not is_own


def is_pure_function(function: types.FunctionType) -> bool:
    return not is_wrapper(function) and _is_pure(function, function.__globals__.get("__name__"))


def class_entry(kind: type, name: str, after: type | None = None) -> Any:
    """What a class or a base of it holds as `name`, with no descriptor applied."""
    bases = kind.__mro__ if after is None else kind.__mro__[kind.__mro__.index(after) + 1 :]
    for base in bases:
        if name in (entries := base.__dict__):
            return entries[name]
    return MISSING


def content_of(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def has_own_code(kind: type) -> bool:
    """Whether a method or a property of it would have to be watched."""
    for base in kind.__mro__:
        for entry in () if is_pure_module(base.__module__) else vars(base).values():
            code = entry.fget if type(entry) is property else getattr(entry, "__func__", entry)
            if type(code) is not types.FunctionType or is_pure_function(code):
                continue
            if not str(code.__globals__.get("__name__")).startswith("namedtuple_"):
                return True
    return False


def _is_numpys_sentinel(value: object) -> bool:
    kind = type(value)
    is_bare = kind.__bases__ == (object,) and str(kind.__module__).startswith("numpy._")
    return is_bare and getattr(value, "__dict__", None) == {}


def is_constant(value: Any) -> bool:
    """Whether a function that reads it again and again always gets the same."""
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return is_constant(value._value_) and not has_own_code(kind)
    decimal = sys.modules.get("decimal")
    if issubclass(kind, (_VALUES, getattr(decimal, "Decimal", ()))):
        return not has_own_code(kind)
    if kind is object or _is_numpys_sentinel(value):
        return True
    if kind is tuple or kind is frozenset:
        return all(map(is_constant, value))
    if kind is slice:
        return is_constant((value.start, value.stop, value.step))
    if issubclass(kind, type):  # `except` takes nothing but the class itself
        return issubclass(value, BaseException) or _is_pure(value, value.__module__)
    if kind is types.FunctionType:
        return is_pure_function(value)
    if kind is np.ufunc:
        return "vectorized" not in value.__name__
    if kind is types.BuiltinFunctionType and not isinstance(value.__self__, types.ModuleType):
        owner = value.__self__
        return _is_pure(value, value.__module__) if owner is None else is_constant(owner)
    if kind is types.BuiltinFunctionType or kind is type(np.sum):
        return _is_pure(value, value.__module__)
    return kind in C_METHODS and is_constant(value.__objclass__)


def is_same(value: object, constant: object) -> bool:
    """Equality that also tells 1 from 1.0, and 0.0 from -0.0."""
    if type(value) is not type(constant) or value != constant:
        return False
    return type(value) in (int, str, bytes) or repr(value) == repr(constant)
