"""Work on each element, in the dtype that PyTorch promotes its operands to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.frontends.torch.rules.context import (
    Context,
    Role,
    Value,
    cast,
    converted,
    decline_if,
    is_16_bit_float,
    rule,
)
from mlirops.numpy import arithmetic
from mlirops.trace.element import BOOL, Element
from mlirops.trace.tracers import Traced

Formula = Callable[..., Any]


def _each(context: Context, formula: Formula, dtype: DType, *given: Value) -> Traced:
    """Applies `formula` to elements of `dtype`. 16-bit floats use float32, and round once."""
    wide = dtypes.accumulator(dtype)

    def on_elements(*operands: Element | complex) -> Element:
        held = (converted(x, dtype) if isinstance(x, Element) else x for x in operands)
        return converted(formula(*(converted(x, wide) for x in held)), context.dtype)

    return arithmetic.each_element(str(context.node.target), on_elements, *given)


def _arithmetic(formula: Formula, kinds: str) -> Formula:
    def convert(context: Context, *given: Value) -> Traced:
        decline_if(dtypes.accumulator(context.dtype).kind not in kinds)
        return _each(context, formula, context.dtype, *given)

    return convert


def _scaling(formula: Formula, kinds: str) -> Formula:
    """The rule for mul or div, which do not round a scalar factor to 16 bits."""

    def convert(context: Context, x: Value, factor: Value) -> Traced:
        wide = dtypes.accumulator(context.dtype)
        decline_if(wide.kind not in kinds)
        factor = factor if not getattr(factor, "ndim", 0) else cast(factor, context.dtype)
        return _each(context, formula, wide, cast(x, context.dtype), factor)

    return convert


def _test(formula: Formula, dtype_of: Callable[[Context], DType]) -> Formula:
    def convert(context: Context, *given: Value) -> Traced:
        dtype = dtype_of(context)
        rounded = (cast(each, dtype) for each in given)
        return _each(context, formula, dtype, *rounded)

    return convert


def _own_dtype(context: Context) -> DType:
    return dtypes.resolve(context.example(0).dtype, "an operand's dtype")


def _sigmoid(x: Element) -> Any:
    return 1 / (1 + np.exp(-x))


def _both(*names: str) -> str:
    return " ".join(f"{name}.Tensor {name}.Scalar" for name in names)


_ON_REALS: dict[str, Formula] = {
    "abs": np.abs,
    "sign sgn": lambda x: np.where(x == x, np.sign(x), 0),
    "relu": lambda x: np.maximum(x, 0),
    "maximum clamp_min clamp_min.Tensor": np.maximum,
    "minimum clamp_max clamp_max.Tensor": np.minimum,
    "threshold_backward": lambda gradient, x, threshold: np.where(x <= threshold, 0, gradient),
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc")},
}
_ON_FLOATS: dict[str, Formula] = {
    **{
        name: getattr(np, name)
        for name in "exp exp2 expm1 log log2 log10 log1p sqrt sin cos tanh reciprocal".split()
    },
    "round": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "leaky_relu": lambda x, slope=0.01: np.where(x > 0, x, x * slope),
    "leaky_relu_backward": lambda gradient, x, slope, _: np.where(
        x > 0, gradient, gradient * slope
    ),
    "sigmoid_backward": lambda gradient, y: gradient * (1 - y) * y,
    "tanh_backward": lambda gradient, y: gradient * (1 - y * y),
    "pow.Tensor_Tensor": np.power,
}
_ON_BITS: dict[str, Formula] = {
    "bitwise_not": np.invert,
    **{_both(f"bitwise_{name}"): getattr(np, f"bitwise_{name}") for name in ("and", "or", "xor")},
}
_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}

for _kinds, _table in {
    "iuf": _ON_REALS,
    "f": _ON_FLOATS,
    "biu": _ON_BITS,
}.items():
    for _names, _formula in _table.items():
        rule(Role.AROUND, _names)(_arithmetic(_formula, _kinds))
rule(Role.AROUND, "neg")(_arithmetic(np.negative, "iufc"))
rule(Role.AROUND, _both("mul"))(_scaling(np.multiply, "biufc"))
rule(Role.AROUND, _both("div"))(_scaling(np.divide, "f"))
for _name, _formula in _COMPARISONS.items():
    rule(Role.AROUND, _both(_name))(_test(_formula, Context.common_dtype))
for _name in "logical_and", "logical_or", "logical_xor", "logical_not":
    rule(Role.AROUND, _name)(_test(getattr(np, _name), lambda _: BOOL))
for _name in "isnan", "isinf":
    rule(Role.AROUND, _name)(_test(getattr(np, _name), _own_dtype))


def _with_alpha(formula: Formula) -> Formula:
    """The rule for add or sub. On a CPU, PyTorch first rounds a scalar to the 16-bit float."""

    def convert(context: Context, x: Value, other: Value, alpha: Value = 1) -> Traced:
        is_scaled = not (type(alpha) is int and alpha == 1)
        if context.is_cpu and is_16_bit_float(context.dtype):
            x, other, alpha = (cast(each, context.dtype) for each in (x, other, alpha))
        if not is_scaled:
            return _each(context, lambda a, b: formula(a, b, lambda y: y), context.dtype, x, other)
        return _each(
            context, lambda a, b, c: formula(a, b, lambda y: c * y), context.dtype, x, other, alpha
        )

    return convert


rule(Role.AROUND, _both("add"))(_with_alpha(lambda a, b, scaled: a + scaled(b)))
rule(Role.AROUND, _both("sub"))(_with_alpha(lambda a, b, scaled: a - scaled(b)))
rule(Role.AROUND, _both("rsub"))(_with_alpha(lambda a, b, scaled: b - scaled(a)))


def _by_a_constant(context: Context, formula: Formula, x: Value, divisor: Value) -> Traced:
    """Declines integers unless the divisor is a positive constant, since PyTorch raises on 0."""
    decline_if(context.dtype.kind in "iu" and not (type(divisor) is int and divisor > 0))
    return _each(context, formula, context.dtype, x, cast(divisor, context.dtype))


@rule(Role.AROUND, _both("remainder"))
def _remainder(context: Context, x: Value, other: Value) -> Traced:
    def formula(a: Element, b: Element) -> object:
        """A zero keeps the sign of `a`, where NumPy's takes that of `b`."""
        rest = np.fmod(a, b)
        return np.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)

    return _by_a_constant(context, formula, x, other)


@rule(Role.AROUND, "floor_divide div.Tensor_mode div.Scalar_mode")
def _floor_divide(
    context: Context, x: Value, other: Value, rounding_mode: str | None = "floor"
) -> Traced:
    decline_if(rounding_mode != "floor" or context.dtype.kind not in "iu")
    return _by_a_constant(context, np.floor_divide, x, other)


@rule(Role.AROUND, "pow.Tensor_Scalar")
def _power(context: Context, x: Value, exponent: Any) -> Traced:
    decline_if(type(exponent) not in (int, float) or context.dtype.kind in "bc")
    decline_if(context.dtype.kind in "iu" and not 0 <= exponent <= np.iinfo(context.dtype).max)
    # PyTorch takes roots, except of float16 on a CPU. They differ from powers at -0.0 and -inf.
    has_roots = context.dtype != np.float16 or not context.example(0).is_cpu
    exact: dict[float, Formula] = {2: np.square, 3: lambda x: x * x * x}
    exact |= {0.5: np.sqrt, -0.5: _ON_FLOATS["rsqrt"]} if has_roots else {}
    if exponent not in exact and is_16_bit_float(context.dtype):
        return _each(context, np.power, context.dtype, x, cast(exponent, context.dtype))
    return _each(context, exact.get(exponent, lambda x: x**exponent), context.dtype, x)


@rule(Role.AROUND, "pow.Scalar")
def _power_of_a_number(context: Context, base: Value, x: Value) -> Traced:
    decline_if(not dtypes.is_float(context.dtype))
    return _each(context, np.power, context.dtype, cast(base, context.dtype), x)


@rule(Role.AROUND, "clamp clamp.Tensor")
def _clamp(
    context: Context, x: Traced, min: Value | None = None, max: Value | None = None
) -> Traced:
    for formula, limit in (np.maximum, min), (np.minimum, max):
        x = x if limit is None else _each(context, formula, context.dtype, x, limit)
    return x


@rule(Role.AROUND, "where.self")
def _where(context: Context, condition: Traced, x: Value, other: Value) -> object:
    return np.where(condition, cast(x, context.dtype), cast(other, context.dtype))


@rule(Role.AROUND, _both("masked_fill"))
def _masked_fill(context: Context, x: Value, mask: Traced, value: Value) -> object:
    return _where(context, mask, value, x)
