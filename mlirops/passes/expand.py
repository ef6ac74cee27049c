"""From the mlirops dialect to linalg and scf, with every way to trap turned into a check."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from mlirops import dialect
from mlirops.dialect import guards, runnable, signature
from mlirops.dialect.op import Op
from mlirops.dialect.require import Require
from mlirops.emit import rewrite
from mlirops.emit.context import run_upstream
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Scalar, select
from mlirops.passes import fuse

_SIGNED_DIVISIONS = "arith.divsi", "arith.remsi", "arith.floordivsi", "arith.ceildivsi"
_UNSIGNED_DIVISIONS = "arith.divui", "arith.remui", "arith.ceildivui"


def verify(module: ir.Module) -> None:
    """Checks the ranks, shapes, attributes and regions of mlirops ops."""
    for op in dialect.ops_in(module):
        op.verify()
    runnable.verify(module)


def expand(module: ir.Module, forms: Sequence[type[Op]] = ()) -> None:
    """Replaces each mlirops op by a call of a function in serial linalg, with dynamic dims."""
    verify(module)
    own_functions = rewrite.find(module, "func.func")
    for function in own_functions:
        run_upstream(function, "lower-affine")  # its maps can divide too
    _guard_divisions(module)
    guards.guard_tensor_ops(module)
    for function in own_functions:
        fuse.resolve_dims(function)
        if rewrite.find(function, "scf.for", "scf.while"):
            rewrite.mark(function, "own_loops")  # unlike an expansion's, they may turn very often
    for function in signature.public_functions(module):
        signature.require_named_dims(function)
    # Some ops expand into scans.
    while ops := [op for op in dialect.ops_in(module, forms) if not isinstance(op, Require)]:
        for op in ops:
            with rewrite.before(op.operation):
                op.expand()
    for function in own_functions:
        fuse.resolve_dims(function)
        guards.guard_the_rest(function)
        for work in filter(None, map(Map.unclaimed, rewrite.find(function, "linalg.generic"))):
            if work.rank:
                rewrite.mark(work.op, "map")


def _guard_divisions(module: ir.Module) -> None:
    """A division that would trap divides by 1. Combiners run on values that are thrown away."""
    for op in rewrite.find(module, *_SIGNED_DIVISIONS, *_UNSIGNED_DIVISIONS):
        dividend, divisor = map(Scalar, op.operands)
        with rewrite.before(op):
            traps = divisor.eq(0)
            if op.name in _SIGNED_DIVISIONS:
                traps |= divisor.eq(-1) & dividend.eq(1 << dividend.bits - 1)
            op.operands[1] = select(traps, 1, divisor).value
