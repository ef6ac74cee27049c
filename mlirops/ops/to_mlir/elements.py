"""A scalar expression as arith and math ops. A bool is an i1 inside it, and an i8 at its ends."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np
from mlir import ir
from mlir.dialects import complex as complex_

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.emit import scalar, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, call_math, select
from mlirops.ops.to_mlir.emitted import Emitted, as_they_lie
from mlirops.runtime.arrays import inverse
from mlirops.trace import element
from mlirops.trace.scalar_expr import ScalarExpr, Step

_STEPS: dict[str, Callable[..., Scalar]] = {
    **{name: getattr(operator, f"__{name}__") for name in "add sub mul neg abs".split()},
    **{name: getattr(operator, f"__{name}__") for name in "and or xor lt le".split()},
    **{name: getattr(Scalar, name) for name in ("eq", "ne", "min", "max")},
    "div": lambda a, b: a / b if a.is_float else a // b,
    "rem": operator.mod,
    "not": operator.invert,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "select": select,
    "real": lambda z: Scalar(complex_.re(z.value)),
    "imag": lambda z: Scalar(complex_.im(z.value)),
    "complex": lambda a, b: Scalar(complex_.create_(ir.ComplexType.get(a.type), a.value, b.value)),
}


def _held_as(dtype: DType) -> ir.Type:
    return types.integer(1) if dtype.kind == "b" else types.storage(dtype)


def number(literal: bytes, dtype: DType) -> float:
    value: float = np.frombuffer(literal, dtype)[0].item()
    return value


def _to_float(x: Scalar, target: ir.Type) -> Scalar:
    single = types.real(32)
    if x.is_float and x.bits == 16:
        x = x.to(single)
    if types.bits(target) > 16:
        return x.to(target)
    if x.type == single or x.bits <= 16:
        return x.to(single).to(target)
    # Two roundings equal one if the first goes to an odd last bit wherever it is inexact.
    x = x.to(types.real(64))
    nearest = x.to(single)
    back, raw = nearest.to(x.type), nearest.bitcast(types.integer(32))
    odd = select(abs(back) > abs(x), raw - 1, raw) | 1
    return select(back.eq(x) | x.is_nan(), nearest, odd.bitcast(single)).to(target)


def _truncated(x: Scalar, bits: int) -> Scalar:
    """The least integer for NaN and for a float beyond `bits`, where LLVM would give poison."""
    lowest = -(2.0 ** (bits - 1))
    return select(abs(x) < -lowest, x, lowest).to(types.integer(bits))


def _to_integer(x: Scalar, dtype: DType) -> Scalar:
    """Converts to an integer. A float that does not fit gives what NumPy gives on x86-64."""
    if x.is_float:
        x = x.to(types.real(max(x.bits, 32)))
        if dtype.itemsize < 4 or dtype == "int32":
            x = _truncated(x, 32)
        elif dtype.kind == "i":
            x = _truncated(x, 64)
        else:
            bits = 8 * dtype.itemsize
            is_high = x >= (half := 2.0 ** (bits - 1))
            low = _truncated(select(is_high, x - half, x), bits)
            x = select(is_high, low ^ -(1 << bits - 1), low)
    return x.to(types.storage(dtype))


def _emit(step: Step, operands: list[Scalar]) -> Scalar:
    if step.name == "constant":
        return scalar.constant(number(step.literal, step.dtype), _held_as(step.dtype))
    if step.name in _STEPS:
        return _STEPS[step.name](*operands)
    if step.name == "bitcast":
        return operands[0].bitcast(types.storage(step.dtype))
    if step.name != "cast":
        return call_math(step.name, *operands)
    if step.dtype.kind == "b":
        return operands[0].ne(0)
    if dtypes.is_float(step.dtype):
        return _to_float(operands[0], types.storage(step.dtype))
    return _to_integer(operands[0], step.dtype)


def play(expr: ScalarExpr, arguments: Sequence[Scalar]) -> list[Scalar]:
    """Emits the steps of `expr` on `arguments`."""
    values = [
        given.ne(0) if dtype.kind == "b" else given.as_unsigned(dtype.kind == "u")
        for given, dtype in zip(arguments, expr.arguments, strict=True)
    ]
    for step in expr.steps:
        result = _emit(step, [values[operand] for operand in step.operands])
        values.append(result.as_unsigned(step.dtype.kind in "bu"))
    returned = zip(expr.results, expr.result_dtypes)
    return [values[number].to(types.storage(dtype)) for number, dtype in returned]


def apply(expr: ScalarExpr, inputs: Sequence[Emitted]) -> list[Emitted]:
    """Emits `expr` elementwise over arrays that have one shape."""
    # An op takes in a broadcast number only through a map that also reads an array.
    if expr.changes_nothing and len({x.is_uniform for x in inputs}) < 2:
        return list(inputs)
    inputs, order = as_they_lie(inputs)
    first = inputs[0]
    inits = [tensors.empty(first.shape, types.storage(d)) for d in expr.result_dtypes]
    values = structured.elementwise([x.value for x in inputs], inits, lambda *at: play(expr, at))
    results = (Emitted(*pair, first.shape) for pair in zip(values, expr.result_dtypes))
    return [each.transposed(inverse(order)) for each in results]


def broadcast(
    inputs: Sequence[Emitted], op: str, expr: ScalarExpr, shape: Sequence[Index]
) -> list[Emitted]:
    """Emits `expr` elementwise over `shape`, to which the inputs broadcast."""
    [dtype], rank = expr.result_dtypes, len(shape)
    views = [x.viewed(op, range(rank - x.ndim, rank), shape) for x in inputs]
    views, order = as_they_lie(views) if views else ([], tuple(range(rank)))
    sizes = views[0].shape if views else shape
    ins, init = [x.access() for x in views], tensors.empty(sizes, types.storage(dtype))
    loops = structured.loops_of(init)
    [value] = structured.generic(loops, ins, [(init, loops)], lambda *at: play(expr, at[:-1]))
    return [Emitted(value, dtype, shape, order)]


def converted(array: Emitted, dtype: DType) -> Emitted:
    given = element.argument(array.dtype)
    return apply(ScalarExpr.between([given], [given.astype(dtype)]), [array])[0]
