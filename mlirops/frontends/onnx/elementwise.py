"""The nodes that work on each element, of an array or of a shape."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirops.dtypes import DType
from mlirops.frontends.onnx import broadcasting, reading, sizes, values
from mlirops.frontends.onnx.node import Converter, Node
from mlirops.frontends.onnx.sizes import Size, are_static, is_natural
from mlirops.frontends.onnx.values import Value, dtype_of
from mlirops.numpy.arithmetic import each_element
from mlirops.ops.arranging import max_size, min_size
from mlirops.trace import options
from mlirops.trace.element import Element

Formula = Callable[..., Any]

_BOOL = np.dtype(bool)


def _apply(
    node: Node, dtype: DType, formula: Formula, fold: Formula | None, *given: Value
) -> Value:
    """Computes `fold` of sizes at once if the operands are shapes, or else traces `formula`."""
    folded = fold and values.on_shapes(fold, *given)
    if folded is not None:
        return folded.astype(dtype) if folded.dtype != object else folded
    arrays = broadcasting.broadcast_operands(node, given)
    return each_element(node.label, lambda *each: formula(*each).astype(dtype), *arrays)


def _arithmetic(formula: Formula, fold: Formula | None = None) -> Converter:
    return lambda node, *given: _apply(node, dtype_of(given[0]), formula, fold, *given)


def _test(formula: Formula, fold: Formula | None = None) -> Converter:
    return lambda node, *given: _apply(node, _BOOL, formula, fold, *given)


def _chained(pair: Formula) -> Formula:
    return lambda *given: functools.reduce(pair, given)


def _on_naturals(function: Formula) -> Formula:
    """Folds only sizes that are not negative, whose quotients ONNX and Python round alike."""
    return lambda a, b: (
        function(a, b) if is_natural(a) and is_natural(b) and not sizes.same(b, 0) else None
    )


def _are_equal(a: Size, b: Size) -> bool | None:
    """Folds Equal where it can, or gives None. Exporters often ask whether a dim is -1."""
    if are_static(a, b) or a is b:
        return sizes.same(a, b)
    return (
        False
        if any(are_static(n) and n < 0 and is_natural(m) for n, m in [(a, b), (b, a)])
        else None
    )


def _divide(a: Element, b: Element) -> object:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _power(base: Element, exponent: Element) -> object:
    if base.dtype.kind != "i" or exponent.dtype.kind not in "iu":
        wide = base.dtype if base.dtype == exponent.dtype else np.float64
        return base.astype(wide) ** exponent.astype(wide)
    result, square = np.where(exponent & 1, base, 1), base
    for bit in range(1, 8 * exponent.dtype.itemsize):
        square = square * square
        result = np.where((exponent >> bit) & 1, result * square, result)
    return np.where((exponent < 0) & (abs(base) != 1), 0, result)


def power(node: Node, base: Value, exponent: Value) -> Value:
    is_square = isinstance(exponent, np.ndarray) and not exponent.ndim
    if is_square and sizes.same(exponent.item(), 2):
        return _apply(node, dtype_of(base), np.square, None, base)
    return _apply(node, dtype_of(base), _power, None, base, exponent)


def modulo(node: Node, a: Value, b: Value, fmod: int = 0) -> Value:
    formula = np.fmod if fmod else np.remainder
    return _apply(node, dtype_of(a), formula, _on_naturals(operator.mod), a, b)


def shift(node: Node, x: Value, count: Value, direction: str) -> Value:
    shifts = {"LEFT": np.left_shift, "RIGHT": np.right_shift}
    formula = shifts[options.choice(node.label, "direction", direction, tuple(shifts))]
    return _apply(node, dtype_of(x), formula, None, x, count)


def is_inf(node: Node, x: Value, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    def formula(each: Element) -> object:
        return np.isinf(each) & np.where(each < 0, bool(detect_negative), bool(detect_positive))

    return _apply(node, _BOOL, formula, None, x)


def where(node: Node, condition: Value, x: Value, y: Value) -> Value:
    return _apply(node, dtype_of(x), np.where, sizes.choose, condition, x, y)


def clip(
    node: Node, x: Value, min: Value | float | None = None, max: Value | float | None = None
) -> Value:
    for op, limit in (("Max", min), ("Min", max)):
        if limit is not None:
            limit = np.array(limit, dtype_of(x)) if isinstance(limit, float) else limit
            x = CONVERTERS[op](node, x, limit)
    return x


def _converted(x: Value, dtype: DType) -> Value:
    if dtype == dtype_of(x):
        return x
    is_folded = isinstance(x, np.ndarray) and {x.dtype.kind, dtype.kind} <= set("biu")
    return (x if is_folded else values.traced(x)).astype(dtype)


# `saturate` and `round_mode` bear only on 8-bit floats, which are refused.
def cast(node: Node, x: Value, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    return _converted(x, reading.dtype(to, "`to`"))


def cast_like(
    node: Node, x: Value, like: Value, saturate: int = 1, round_mode: str = "up"
) -> Value:
    return _converted(x, dtype_of(like))


def _sigmoid(x: Element) -> object:
    small = np.exp(-abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


_UFUNCS = {
    **{
        name: name.lower() for name in "Ceil Floor Sign Reciprocal Sqrt Exp Expm1 Log Log1p".split()
    },
    **{name: name.lower() for name in "Sin Cos Tan Sinh Cosh Tanh".split()},
    **{f"A{name}": f"arc{name}" for name in ("sin", "cos", "tan")},
    **{name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor", "Not")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor", "Not")},
    "Round": "rint",
}

CONVERTERS: dict[str, Converter] = {
    **{op: _arithmetic(getattr(np, name)) for op, name in _UFUNCS.items()},
    **dict.fromkeys(["Add", "Sum"], _arithmetic(_chained(np.add), _chained(operator.add))),
    "Sub": _arithmetic(np.subtract, operator.sub),
    "Mul": _arithmetic(np.multiply, operator.mul),
    "Div": _arithmetic(_divide, _on_naturals(operator.floordiv)),
    "Neg": _arithmetic(np.negative, operator.neg),
    "Abs": _arithmetic(np.abs, lambda size: max_size(size, -size)),
    "Max": _arithmetic(_chained(np.maximum), _chained(max_size)),
    "Min": _arithmetic(_chained(np.minimum), _chained(min_size)),
    "Relu": _arithmetic(lambda x: np.maximum(x, 0)),
    "Sigmoid": _arithmetic(_sigmoid),
    "Softplus": _arithmetic(lambda x: np.logaddexp(x, 0)),
    "Equal": _test(np.equal, _are_equal),
    "Less": _test(np.less),
    "LessOrEqual": _test(np.less_equal),
    "Greater": _test(np.greater),
    "GreaterOrEqual": _test(np.greater_equal),
    "IsNaN": _test(np.isnan),
    "IsInf": is_inf,
    "Pow": power,
    "Mod": modulo,
    "BitShift": shift,
    "Where": where,
    "Clip": clip,
    "Cast": cast,
    "CastLike": cast_like,
}
