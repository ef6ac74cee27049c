"""The last steps before LLVM: early returns, and what LLVM's optimizer is told."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import cf, func

from mlirops import abi
from mlirops.dialect import signature
from mlirops.dialect.require import Require
from mlirops.emit import native, rewrite
from mlirops.emit.context import error_at, run_upstream
from mlirops.emit.scalar import Scalar

_FAILURES = "mlirops.failures"
_AS_SCHEDULED = "#llvm.loop_annotation<disableNonforced = true>"


def seal_kernels(module: ir.Module) -> None:
    """Keeps LLVM from vectorizing or unrolling kernels again, which only costs compile time."""
    for function in signature.functions(module):
        if "mlirops.autovectorize" in function.attributes:
            continue
        is_scheduled = not {"kernel", "routine"}.isdisjoint(rewrite.marks_of(function))
        for loop in rewrite.find(function, "scf.for"):
            if _is_fill(loop):
                continue
            # A host loop that reads no memory only works out a few sizes.
            if is_scheduled or not rewrite.find(loop, "memref.load"):
                loop.attributes["loop_annotation"] = ir.Attribute.parse(_AS_SCHEDULED)
    for function in set(signature.functions(module)) - set(signature.public_functions(module)):
        if len(function.regions[0].blocks):
            native.make_internal(function)


def _is_fill(loop: ir.Operation) -> bool:
    """Whether the loop only stores. LLVM may vectorize those, since no schedule does."""
    return [op.name for op in rewrite.ops_of(rewrite.body(loop))] == ["memref.store", "scf.yield"]


def lower_require(module: ir.Module) -> None:
    """Turns structured control flow into branches, and each check into an early return."""
    run_upstream(module.operation, "convert-scf-to-cf")
    listed: list[abi.Failure] = []
    shared = (f for f in signature.functions(module) if "mlirops.subroutine" in f.attributes)
    subroutines = {rewrite.attribute(function, "sym_name") for function in shared}
    for function in signature.functions(module):
        calls = rewrite.find(function, "func.call")
        calls = [op for op in calls if rewrite.attribute(op, "callee") in subroutines]
        ends = {*calls, *rewrite.find(function, Require.name)}
        heads = {op.block for op in ends}
        for block in [each for each in function.regions[0].blocks if each in heads]:
            _split_at_checks(function, block, listed, ends)
    module.operation.attributes[_FAILURES] = rewrite.to_attribute(
        [[each.error, each.message, *["unsigned"] * each.unsigned] for each in listed]
    )


def failures(module: ir.Module) -> tuple[abi.Failure, ...]:
    """What each status from 1 on means."""
    listed = rewrite.attribute(module.operation, _FAILURES)
    return tuple(abi.Failure(error, tuple(texts), bool(more)) for error, texts, *more in listed)


def _split_at_checks(
    function: ir.Operation, head: ir.Block, listed: list[abi.Failure], ends: set[ir.Operation]
) -> None:
    """A check ends its block, and so does the call of a subroutine, whose status is passed on."""
    block = head
    for op in rewrite.ops_of(head):
        if block is not head:
            block.append(op)
        if op not in ends:
            continue
        is_call = op.name == "func.call"
        rest, failed = block.create_after(), function.regions[0].blocks.append()
        with ir.InsertionPoint(failed), op.location:
            status = Scalar(op.result) if is_call else _status(function, Require(op), listed)
            func.ReturnOp([status.value])
        with ir.InsertionPoint.after(op), op.location:
            holds = status.eq(0).value if is_call else op.operands[0]
            cf.CondBranchOp(holds, [], [], rest, failed)
        if not is_call:
            op.erase()
        block = rest


def _status(function: ir.Operation, check: Require, listed: list[abi.Failure]) -> Scalar:
    """Lists the failure, and leaves its details in the call's record."""
    is_entry = rewrite.attribute(function, "sym_name").startswith(abi.ENTRY_PREFIX)
    if not (is_entry or "mlirops.subroutine" in function.attributes):
        raise error_at(check.operation, "must be in a host function that has the C interface")
    call = native.Record(abi.Call, Scalar(rewrite.body(function).arguments[0 if is_entry else -1]))
    for number, detail in enumerate(check.details):
        call.details[number].set(Scalar(detail))
    listed.append(check.failure)
    return native.word(len(listed))
