"""Allocations inside a kernel, which go on its stack if their size has a bound."""

from __future__ import annotations

import math

from mlir import ir
from mlir.dialects import memref

from mlirops.emit import rewrite, types
from mlirops.emit.scalar import index
from mlirops.emit.types import Value


def upper_bound(size: Value) -> float:
    op = rewrite.producer(size)
    if op is not None and op.name == "arith.constant":
        return int(rewrite.attribute(op, "value"))
    if op is not None and op.name == "arith.minsi":
        return min(map(upper_bound, op.operands))
    if op is not None and op.name == "affine.min":
        results = rewrite.attribute(op, "map").results
        constants = [
            ir.AffineConstantExpr(r) for r in results if isinstance(r, ir.AffineConstantExpr)
        ]
        return min((constant.value for constant in constants), default=math.inf)
    return math.inf


def max_bytes(alloc: ir.Operation) -> float:
    type_ = ir.MemRefType(alloc.result.type)
    static = [size for size in type_.shape if size != types.DYNAMIC]
    count = math.prod([*static, *map(upper_bound, alloc.operands)])
    return count * types.byte_size(type_.element_type)


def move_to_stack(alloc: ir.Operation, size: int, entry: ir.Block) -> None:
    type_ = ir.MemRefType(alloc.result.type)
    if not type_.has_static_shape:
        type_ = ir.MemRefType.get([size], types.integer(8))
    with ir.InsertionPoint.at_block_begin(entry):
        space: Value = memref.alloca(type_, [], [], alignment=64)
    if len(alloc.operands):
        with rewrite.before(alloc):
            space = memref.view(alloc.result.type, space, index(0).value, list(alloc.operands))
    rewrite.replace(alloc, [space])
