"""Math functions as arithmetic, since upstream calls libm once for each lane, and a GPU has none.

Vectors and scalar remainders get the same code, so they give the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

from mlir import ir
from mlir.dialects import vector

from mlirops.emit import rewrite, types
from mlirops.emit.functions import arcs, exponentials, logarithms, powers, rounding, trigonometry
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value

_Formulas: TypeAlias = Mapping[str, Callable[..., Scalar]]

_EVERYWHERE: _Formulas = {
    "math.exp": exponentials.exp,
    "math.expm1": exponentials.expm1,
    "math.log": logarithms.log,
    "math.log1p": logarithms.log1p,
    "math.sin": trigonometry.sin,
    "math.cos": trigonometry.cos,
    "math.tanh": exponentials.tanh,
}
_WITHOUT_LIBM: _Formulas = {
    "arith.remf": rounding.fmod,
    "math.round": rounding.round_half_away,
    "math.powf": powers.power,
    "math.fpowi": powers.integer_power,
    "math.rsqrt": powers.rsqrt,
    "math.exp2": exponentials.exp2,
    "math.sinh": exponentials.sinh,
    "math.cosh": exponentials.cosh,
    "math.log2": logarithms.log2,
    "math.log10": logarithms.log10,
    "math.tan": trigonometry.tan,
    "math.asin": arcs.asin,
    "math.acos": arcs.acos,
    "math.atan": arcs.atan,
    "math.atan2": arcs.atan2,
}


def expand_math(module: ir.Module) -> None:
    """Expands exp, expm1, log, log1p, sin, cos and tanh into arithmetic, on scalars or vectors."""
    _expand(module.operation, _EVERYWHERE)


def expand_libm(module: ir.Module) -> None:
    """Expands, inside GPU modules, the math that the CPU leaves to libm."""
    for gpu_module in rewrite.find(module, "gpu.module"):
        expand_libm_in(gpu_module)


def expand_libm_in(root: ir.Operation) -> None:
    """What `expand_libm` does to a GPU module, for any op."""
    _expand(root, _WITHOUT_LIBM)


def _expand(root: ir.Operation, formulas: _Formulas) -> None:
    for op in rewrite.find(root, *formulas):
        type_ = op.result.type
        if types.bits(type_) in (16, 32, 64):
            with rewrite.before(op):
                result = formulas[op.name](*map(_as_argument, op.operands))
                rewrite.replace(op, [_reshaped(result.to(types.element_of(type_)), type_)])


def _as_argument(operand: Value) -> Scalar:
    """The formulas take floats of 32 bits or more, and vectors of one dim."""
    x = Scalar(operand)
    if isinstance(x.type, ir.VectorType):
        x = _reshaped(x, ir.VectorType.get([math.prod(x.type.shape)], x.type.element_type))
    return x.to(types.real(max(x.bits, 32))) if x.is_float else x


def _reshaped(x: Scalar, type_: ir.Type) -> Scalar:
    return x if x.type == type_ else Scalar(vector.shape_cast(type_, x.value))
