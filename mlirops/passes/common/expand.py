"""From the mlirops dialect to linalg and scf, with every way to trap turned into a check."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from mlir import ir

from mlirops import dialect
from mlirops.dialect import guards, runnable, signature
from mlirops.dialect.argwhere import ArgWhere
from mlirops.dialect.collapse_sum import CollapseSum
from mlirops.dialect.compress import Compress
from mlirops.dialect.get_valid_counts import GetValidCounts
from mlirops.dialect.interp import Interp
from mlirops.dialect.op import Op
from mlirops.dialect.repeat import Repeat
from mlirops.dialect.require import Require
from mlirops.dialect.sort import Sort
from mlirops.emit import rewrite
from mlirops.emit.context import run_upstream
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Scalar, select
from mlirops.passes.common import duplicates, folds, fuse, isolate, schedule, sparse_search

# No tiling of the plain expansion of these gives their fast algorithm. Each has the number of
# the operand whose elementwise producers it takes in, if any.
_REPLACED_WHOLE = {
    ArgWhere: 0,
    CollapseSum: 0,
    Compress: 0,
    GetValidCounts: None,
    Interp: 0,
    Repeat: 0,
    Sort: None,
}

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
    guard_divisions(module)
    guards.guard_tensor_ops(module)
    for function in own_functions:
        fuse.resolve_dims(function)
        if schedule.knows_folds(module):
            sparse_search.search_views(function)
            folds.make_folds(function)
        if rewrite.find(function, "scf.for", "scf.while"):
            rewrite.mark(function, "own_loops")  # unlike an expansion's, they may iterate often
    for function in signature.public_functions(module):
        signature.require_named_dims(function)
    for op in dialect.ops_in(module, forms):
        if type(op) in _REPLACED_WHOLE:
            isolate.isolate(op)
    expand_ops(module, forms)
    for function in own_functions:
        fuse.resolve_dims(function)
        guards.guard_the_rest(function)
        _mark_maps(function)


def _mark_maps(function: ir.Operation) -> None:
    for work in filter(None, map(Map.unclaimed, rewrite.find(function, "linalg.generic"))):
        if work.rank:
            rewrite.mark(work.op, "map")


def expand_again(module: ir.Module, forms: Sequence[type[Op]], shares: bool) -> None:
    """Puts a target's `forms` in place of plain expansions, with the work that feeds them fused.

    With `shares`, equal ops are expanded once.
    """
    callers = isolate.restore_ops(module)
    for function in callers:
        for op in rewrite.marked(function, "map"):
            del op.attributes["mlirops.map"]
    if shares:
        callers += _share_equal_ops(module)
    expand_ops(module, forms)
    for function in callers:
        fuse.resolve_dims(function)
        run_upstream(function, "canonicalize,cse")
        guards.drop_checks_that_hold(function)
        _mark_maps(function)


def _share_equal_ops(module: ir.Module) -> list[ir.Operation]:
    """Moves each op that has others of its kind into a function, and returns those that differ."""
    ops = [op for op in dialect.ops_in(module) if type(op) in _REPLACED_WHOLE]
    counts = Counter(map(type, ops))
    if not (repeated := [op for op in ops if counts[type(op)] > 1]):
        return []
    for op in repeated:
        with rewrite.before(op.operation):
            isolate.with_producers(op, _REPLACED_WHOLE[type(op)])
    duplicates.merge(module, "shared")
    return rewrite.marked(module, "shared")


def expand_ops(module: ir.Module, forms: Sequence[type[Op]] = ()) -> None:
    """Expands the ops, and then those that their expansions hold, such as scans."""
    while ops := [op for op in dialect.ops_in(module, forms) if not isinstance(op, Require)]:
        for op in ops:
            with rewrite.before(op.operation):
                op.expand()


def guard_divisions(root: ir.Module | ir.Operation) -> None:
    """A division that would trap divides by 1. Combiners run on values that are thrown away."""
    for op in rewrite.find(root, *_SIGNED_DIVISIONS, *_UNSIGNED_DIVISIONS):
        dividend, divisor = map(Scalar, op.operands)
        with rewrite.before(op):
            traps = divisor.eq(0)
            if op.name in _SIGNED_DIVISIONS:
                traps |= divisor.eq(-1) & dividend.eq(1 << dividend.bits - 1)
            op.operands[1] = select(traps, 1, divisor).value
