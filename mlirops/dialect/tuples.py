"""Several tensors as one value of tuple type, for an op whose arrays differ in type."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir
from mlir.dialects import builtin

from mlirops.emit import rewrite, types
from mlirops.emit.types import Value

CAST = "builtin.unrealized_conversion_cast"


def type_of(members: Sequence[ir.Type]) -> ir.Type:
    return members[0] if len(members) == 1 else ir.TupleType.get_tuple(list(members))


def member_types(type_: ir.Type) -> list[ir.Type]:
    if not isinstance(type_, ir.TupleType):
        return [type_]
    return [type_.get_type(number) for number in range(type_.num_types)]


def pack(values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    packed = type_of([value.type for value in values])
    return types.result(builtin.UnrealizedConversionCastOp([packed], list(values)))


def unpack(value: Value) -> list[Value]:
    if not isinstance(value.type, ir.TupleType):
        return [value]
    return list(builtin.UnrealizedConversionCastOp(member_types(value.type), [value]).results)


def members(value: Value) -> list[Value] | None:
    """The tensors that were packed into `value` or are unpacked from it; None if it is not so."""
    if not isinstance(value.type, ir.TupleType):
        return [value]
    users = rewrite.users(value)
    found: list[Value] = []
    if packer := rewrite.produced_by(value, CAST):
        found = list(packer.operands)
    elif len(users) == 1 and users[0].name == CAST and len(users[0].operands) == 1:
        found = list(users[0].results)
    return found if found and [v.type for v in found] == member_types(value.type) else None
