"""MLIR types, and how NumPy's dtypes are stored in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from mlir import ir

from mlirops import dtypes

# An SSA value of any type. The stubs of ir.Value take that type as a parameter.
Value: TypeAlias = "ir.Value[Any]"

DYNAMIC = ir.ShapedType.get_dynamic_size()


def result(op: Any) -> Value:
    """The one result of what an untyped builder returns."""
    value: Value = op.result
    return value


def index() -> ir.Type:
    return ir.IndexType.get()


def integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def real(bits: int) -> ir.Type:
    return {16: ir.F16Type.get, 32: ir.F32Type.get, 64: ir.F64Type.get}[bits]()


def tensor(shape: Sequence[int], element: ir.Type) -> ir.RankedTensorType:
    return ir.RankedTensorType.get(list(shape), element)


def element_of(type_: ir.Type) -> ir.Type:
    return type_.element_type if isinstance(type_, ir.ShapedType) else type_


def shaped_like(type_: ir.Type, element: ir.Type) -> ir.Type:
    """`element`, in a vector if `type_` is one."""
    return ir.VectorType.get(type_.shape, element) if isinstance(type_, ir.VectorType) else element


def is_float(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), ir.FloatType)


def is_complex(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), ir.ComplexType)


def bits(type_: ir.Type) -> int:
    element = element_of(type_)
    if isinstance(element, ir.ComplexType):
        return 2 * bits(element.element_type)
    return element.width if isinstance(element, (ir.IntegerType, ir.FloatType)) else 64


def byte_size(type_: ir.Type) -> int:
    """Of a number or a vector."""
    lanes = math.prod(type_.shape) if isinstance(type_, ir.VectorType) else 1
    return lanes * -(-bits(type_) // 8)


def storage(dtype: dtypes.DType) -> ir.Type:
    """Integers are signless, as arith wants them, and a bool is an i8."""
    if dtype.name == "bfloat16":
        return ir.BF16Type.get()
    if dtype.kind == "c":
        return ir.ComplexType.get(real(4 * dtype.itemsize))
    return (real if dtype.kind == "f" else integer)(8 * dtype.itemsize)


def default_dtype(element: ir.Type) -> dtypes.DType | None:
    """The dtype that an element type stands for unless told otherwise; None if it has none."""
    names = {f"i{n}": f"int{n}" for n in (8, 16, 32, 64)}
    names |= {f"f{n}": f"float{n}" for n in (16, 32, 64)}
    names |= {"bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"}
    return dtypes.resolve(names[str(element)], "dtype") if str(element) in names else None
