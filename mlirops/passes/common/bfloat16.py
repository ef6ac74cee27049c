"""bfloat16 as 16 bits that are only ever moved, and float32 for all arithmetic.

LLVM takes even a select of two bfloat16s through float32. Unless the CPU converts them itself, that
calls a function which libgcc has only from version 13.
"""

from __future__ import annotations

from mlir import ir
from mlir.dialects import arith

from mlirops.emit import control, native, rewrite, types
from mlirops.emit.context import run_upstream
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value

# Their attributes hold the numbers, so they keep their type.
_CONSTANTS = ("arith.constant", "memref.get_global")
_SIGN = 1 << 15


def lower_bfloat16(module: ir.Module) -> None:
    """Computes on bfloat16 in float32, and stores and moves it as i16."""
    if "bf16" not in str(module.operation.get_asm(use_local_scope=True, assume_verified=True)):
        return
    for op in rewrite.walk(module):
        if op.name.startswith("math.") or op.name in ("arith.extf", "arith.truncf"):
            _through_float32(op)
    emulate = "arith-emulate-unsupported-floats{source-types=bf16 target-type=f32}"
    run_upstream(module.operation, emulate)
    for op in rewrite.find(module, "arith.truncf"):
        if _is_bfloat16(op.result):
            _keep_sign(op)
    run_upstream(module.operation, "arith-expand{include-bf16}")
    for op in rewrite.walk(module):
        (_cast_constant if op.name in _CONSTANTS else _retype)(op)


def _is_bfloat16(value: Value) -> bool:
    return isinstance(types.element_of(value.type), ir.BF16Type)


def _through_float32(op: ir.Operation) -> None:
    """Computes an op in float32. Upstream widens only arith's ops, and casts only via float32."""
    if not any(map(_is_bfloat16, [*op.operands, *op.results])):
        return
    single, given = types.real(32), [Scalar(value) for value in op.operands]
    with rewrite.before(op):
        wide = [x.to(single) if x.is_float else x for x in given]
        if op.name.startswith("math."):
            kinds = [wide[0].type if _is_bfloat16(each) else each.type for each in op.results]
            wide = control.wrap(ir.Operation.create(op.name, kinds, control.unwrap(wide)).results)
        rewrite.replace(op, [x.to(types.element_of(r.type)) for x, r in zip(wide, op.results)])


def _keep_sign(op: ir.Operation) -> None:
    """Restores the sign after rounding to bfloat16, since upstream makes every NaN positive."""
    users, bits = rewrite.users(op.result), types.integer(16)
    with ir.InsertionPoint.after(op), op.location:
        upper = (Scalar(op.operands[0]).bitcast(types.integer(32)) >> 16).to(bits)
        signed = Scalar(op.result).bitcast(bits) | upper & _SIGN
        rewrite.substitute(users, {op.result: signed.bitcast(ir.BF16Type.get()).value})


def _as_bits(type_: ir.Type) -> ir.Type:
    return ir.Type.parse(str(type_).replace("bf16", "i16"))


def _retype(op: ir.Operation) -> None:
    blocks = [block for region in op.regions for block in region.blocks]
    for value in [*op.results, *(argument for block in blocks for argument in block.arguments)]:
        value.set_type(_as_bits(value.type))
    if signature := rewrite.attribute(op, "function_type"):
        op.attributes["function_type"] = ir.TypeAttr.get(_as_bits(signature))


def _cast_constant(op: ir.Operation) -> None:
    if _is_bfloat16(number := op.result):
        users, bits = rewrite.users(number), _as_bits(number.type)
        with ir.InsertionPoint.after(op), op.location:
            is_buffer = isinstance(bits, ir.MemRefType)
            cast = native.reinterpret(number, bits) if is_buffer else arith.bitcast(bits, number)
        rewrite.substitute(users, {number: cast})
