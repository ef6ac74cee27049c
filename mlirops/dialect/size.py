"""Refuses a program that is beyond `mlirops.limits`, before any time is spent on it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable

from mlir import ir

from mlirops import limits
from mlirops.dialect.require import Require
from mlirops.dialect.scan import Scan
from mlirops.emit import rewrite, types
from mlirops.emit.context import error_at

_OPS, _DIALECT_OPS = "ops", "scans, searches and other mlirops ops"
_CONSTANT_BYTES = "bytes of constants"
_LIMITS = {
    _DIALECT_OPS: limits.MAX_DIALECT_OPS,
    _OPS: limits.MAX_OPS,
    _CONSTANT_BYTES: limits.MAX_CONSTANT_BYTES,
}


def _check(op: ir.Operation, count: int, what: str, limit: int) -> None:
    if count > limit:
        raise error_at(op, f"has {count} {what}; at most {limit} are supported")


def verify(functions: Iterable[ir.Operation]) -> None:
    """Each of `functions` comes after those that it calls."""
    inlined: dict[str, Counter[str]] = {}
    constant_bytes = 0  # inlining shares them
    for function in functions:
        counts = inlined[rewrite.attribute(function, "sym_name")] = Counter()
        for op in rewrite.walk(function):
            counts[_OPS] += 1
            if op.name == "func.call":
                counts.update(inlined[rewrite.attribute(op, "callee")])
            elif op.name == "arith.constant":
                constant_bytes += _tensor_bytes(op.result.type)
            elif op.name.startswith("mlirops.") and op.name != Require.name:
                counts[_DIALECT_OPS] += 1
                _verify_regions(op)
        for what, limit in _LIMITS.items():
            _check(function, {**counts, _CONSTANT_BYTES: constant_bytes}.get(what, 0), what, limit)


def _tensor_bytes(type_: ir.Type) -> int:
    if not isinstance(type_, ir.RankedTensorType):
        return 0
    return math.prod(type_.shape) * types.byte_size(type_.element_type)


def _verify_regions(op: ir.Operation) -> None:
    if len(op.regions):
        combiner = rewrite.body(op)
        _check(op, len(combiner.operations), "ops in its combiner", limits.MAX_COMBINER_OPS)
        if op.name == Scan.name:
            _check(op, len(combiner.arguments) // 2, "arrays", limits.MAX_SCAN_ARRAYS)
