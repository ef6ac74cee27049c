"""For another compiler's module: mlirops ops become upstream's, and all else stays as it is."""

from __future__ import annotations

import itertools

from mlir import ir
from mlir.dialects import cf

from mlirops import dialect
from mlirops.dialect.require import Require
from mlirops.emit import rewrite, structured, tensors, types
from mlirops.emit.context import run_upstream
from mlirops.emit.scalar import Scalar, index
from mlirops.passes.common import expand
from mlirops.passes.common.isolate import isolate


def to_linalg(module: ir.Module) -> None:
    """Replaces mlirops ops by upstream ops, and their checks by cf.assert. Leaves all else."""
    ops = dialect.ops_in(module)
    for op in ops:
        op.verify()
    theirs = set(rewrite.find(module, "func.func"))
    calls = [isolate(op) for op in ops if not isinstance(op, Require)]
    for call in calls:
        expand.guard_divisions(rewrite.callee(call))
    expand.expand_ops(module)
    for check in rewrite.find(module, Require.name):
        with rewrite.before(check):
            cf.AssertOp(check.operands[0], "?".join(Require(check).failure.message))
        check.erase()
    added = [each for each in rewrite.find(module, "func.func") if each not in theirs]
    for function in added:
        _make_portable(function)
    for call in filter(_is_out_of_reach, calls):
        for function in _inline(call):
            function.erase()


def _is_out_of_reach(call: ir.Operation) -> bool:
    """Whether an op around it may have symbols of its own, which would hide the module's."""
    around = list(
        itertools.takewhile(lambda op: op.name != "builtin.module", rewrite.ancestors(call))
    )
    are_known = all(call.context.is_registered_operation(op.name) for op in around)
    return not are_known or around[-1].name != "func.func"


def _inline(call: ir.Operation) -> set[ir.Operation]:
    """Inlines it and the calls within. Returns the functions that it took their code from."""
    used = {function := rewrite.callee(call)}
    copies = rewrite.inline_call(call, function)
    return used.union(*map(_inline, [x for op in copies for x in rewrite.find(op, "func.call")]))


def _make_portable(function: ir.Operation) -> None:
    run_upstream(function, "canonicalize,cse")
    for op in rewrite.walk(function):
        for name in rewrite.marks_of(op):
            del op.attributes[f"mlirops.{name}"]
    for op in rewrite.find(function, "tensor.expand_shape"):
        _spell_as_copy(op)


def _spell_as_copy(op: ir.Operation) -> None:
    """Copies where one dim becomes several dynamic ones: expand-strided-metadata would abort."""
    shape = tensors.static_shape(op.result)
    groups = rewrite.attribute(op, "reassociation")
    if all([shape[axis] for axis in group].count(types.DYNAMIC) < 2 for group in groups):
        return

    def element() -> list[Scalar]:
        at = [index(0)] * len(groups)
        for own, group in enumerate(groups):
            for axis in group:
                at[own] = at[own] * sizes[axis] + structured.position(axis)
        return [tensors.load(op.operands[0], *at)]

    with rewrite.before(op):
        sizes = tensors.join_static(
            list(op.operands)[1:], ir.DenseI64ArrayAttr(op.attributes["static_output_shape"])
        )
        [copy] = structured.elementwise(
            [], [tensors.empty(sizes, tensors.element_type(op.result))], element
        )
        rewrite.replace(op, [tensors.cast(copy, shape)])
