"""PyTorch's elementwise functions in a combiner, as NumPy's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from mlirops.errors import ArgumentTypeError
from mlirops.trace import element
from mlirops.trace.element import Element


def _clamp(input: Element, min: object = None, max: object = None) -> Any:
    return np.clip(input, min, max)  # type: ignore[call-overload]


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
    "relu": lambda x: element.where(x <= 0, 0, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": _sigmoid,
    "addcmul": lambda input, tensor1, tensor2: input + tensor1 * tensor2,
    "lerp": lambda input, end, weight: input + weight * (end - input),
    "real": lambda x: x.real,
    "imag": lambda x: x.imag,
    "zeros_like": lambda x: element.constant(0, x.dtype),
    "ones_like": lambda x: element.constant(1, x.dtype),
    "full_like": lambda x, fill_value: element.convert(fill_value, x.dtype),
}


def _number(value: object) -> object:
    """Reads a constant such as `torch.tensor(0.0)`, which works under a tracer too."""
    if isinstance(value, Tensor) and not value.ndim and not value.requires_grad:
        return value.item()
    return value


def call(function: Callable[..., object], given: Sequence[object], named: dict[str, Any]) -> Any:
    """`Element.__torch_function__`"""
    name = function.__name__
    ours = FUNCTIONS.get(name)
    if ours is None or (isinstance(ours, np.ufunc) and (named or len(given) != ours.nin)):
        raise ArgumentTypeError(f"this call of torch.{name} is not supported in a combiner")
    return ours(*map(_number, given), **{key: _number(x) for key, x in named.items()})
