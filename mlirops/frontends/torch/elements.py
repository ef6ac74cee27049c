"""PyTorch's elementwise functions and methods in a combiner, as NumPy's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlirops.errors import ArgumentTypeError
from mlirops.trace import element
from mlirops.trace.element import Element


def _clamp(input: Element, min: Any = None, max: Any = None) -> Element:
    """At a limit the input keeps its whole gradient, where `np.clip` would share it."""
    if min is not None:
        input = element.where((input < min) | (min != min), min, input)
    if max is not None:
        input = element.where((input > max) | (max != max), max, input)
    return input


def _converted(x: Element, dtype: object) -> Element:
    return x.astype(dtype.dtype if isinstance(dtype, Element) else dtype)


def _sigmoid(x: Element) -> Element:
    small = np.exp(element.where(x < 0, x, -x))
    return element.where(x < 0, small, 1) / (1 + small)


_RENAMED = """sub:subtract mul:multiply div:divide true_divide:divide pow:power neg:negative
lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal round:rint conj:conjugate
asin:arcsin acos:arccos atan:arctan atan2:arctan2 bitwise_not:invert max:maximum min:minimum
abs:absolute bitwise_left_shift:left_shift bitwise_right_shift:right_shift"""

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: ufunc
        for name, ufunc in vars(np).items()
        if type(ufunc) is np.ufunc and element.is_supported(ufunc) and name != "equal"
    },
    **{pair.split(":")[0]: getattr(np, pair.split(":")[1]) for pair in _RENAMED.split()},
    **dict.fromkeys(["clamp", "clip"], _clamp),
    "clamp_min": lambda input, min: _clamp(input, min),
    "clamp_max": lambda input, max: _clamp(input, None, max),
    "where": lambda condition, input, other: element.where(condition, input, other),
    "masked_fill": lambda input, mask, value: element.where(
        mask, element.convert(value, input.dtype), input
    ),
    "relu": lambda x, inplace=False: element.where(x <= 0, 0, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": _sigmoid,
    "sign": lambda x: element.where(x != x, element.constant(0, x.dtype), np.sign(x)),
    "addcmul": lambda input, tensor1, tensor2: input + tensor1 * tensor2,
    "lerp": lambda input, end, weight: input + weight * (end - input),
    "real": lambda x: x.real,
    "imag": lambda x: x.imag,
    "zeros_like": lambda x: element.constant(0, x.dtype),
    "ones_like": lambda x: element.constant(1, x.dtype),
    "full_like": lambda x, fill_value: element.convert(fill_value, x.dtype),
}

_METHODS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    **dict.fromkeys(["to", "type_as"], _converted),
    **{
        name: functools.partial(_converted, dtype=getattr(torch, name))
        for name in "bool int long half bfloat16 float double".split()
    },
    "where": lambda x, condition, other: element.where(condition, x, other),
    "clone": lambda x: x,
}


def _number(value: object) -> object:
    """Reads a constant such as `torch.tensor(0.0)`, which works under a tracer too."""
    if isinstance(value, Tensor) and not value.ndim and not value.requires_grad:
        return value.item()
    return value


def _apply(name: str, ours: Callable[..., Any] | None, /, *given: object, **named: object) -> Any:
    is_other = (
        named or len(given) != ours.nin if isinstance(ours, np.ufunc) else named.get("inplace")
    )
    if ours is None or is_other:
        raise ArgumentTypeError(f"this call of {name} is not supported in a combiner")
    return ours(*map(_number, given), **{key: _number(x) for key, x in named.items()})


def call(function: Callable[..., object], given: Sequence[object], named: dict[str, Any]) -> Any:
    """`Element.__torch_function__`"""
    name = function.__name__
    return _apply(f"torch.{name}", FUNCTIONS.get(name), *given, **named)


def method(x: Element, name: str) -> Callable[..., Any] | None:
    """`x.name`, if that is a method of tensors."""
    if not callable(getattr(Tensor, name, None)):
        return None
    return functools.partial(_apply, f"Tensor.{name}", _METHODS.get(name), x)
