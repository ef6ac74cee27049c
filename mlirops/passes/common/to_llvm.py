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
from mlirops.passes.common.c_interface import PASSED_ON

_FAILURES = "mlirops.failures"
_AS_SCHEDULED = "#llvm.loop_annotation<disableNonforced = true>"


def seal_kernels(module: ir.Module) -> None:
    """Keeps LLVM from vectorizing or unrolling kernels again, which only costs compile time."""
    for function in signature.functions(module):
        if "mlirops.autovectorize" in function.attributes:
            continue
        for loop in rewrite.find(function, "scf.for"):
            if _is_fill(loop):
                continue
            # A host loop that reads no memory only works out a few sizes.
            if "mlirops.kernel" in function.attributes or not rewrite.find(loop, "memref.load"):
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
    for function in signature.functions(module):
        for block in list(function.regions[0].blocks):
            _split_at_checks(function, block, listed)
    module.operation.attributes[_FAILURES] = rewrite.to_attribute(
        [[each.error, each.message, *["unsigned"] * each.unsigned] for each in listed]
    )


def failures(module: ir.Module) -> tuple[abi.Failure, ...]:
    """What each status from 1 on means."""
    listed = rewrite.attribute(module.operation, _FAILURES)
    return tuple(abi.Failure(error, tuple(texts), bool(more)) for error, texts, *more in listed)


def _split_at_checks(function: ir.Operation, head: ir.Block, listed: list[abi.Failure]) -> None:
    block = head
    for op in rewrite.ops_of(head):
        if op.name != Require.name:
            if block is not head:
                block.append(op)
            continue
        rest, failed = block.create_after(), function.regions[0].blocks.append()
        with ir.InsertionPoint(failed), op.location:
            func.ReturnOp([_status(function, Require(op), listed).value])
        with ir.InsertionPoint(op if block is head else block), op.location:
            cf.CondBranchOp(op.operands[0], [], [], rest, failed)
        op.erase()
        block = rest


def _status(function: ir.Operation, check: Require, listed: list[abi.Failure]) -> Scalar:
    """Lists the failure, and leaves its details in the call's record."""
    is_entry = rewrite.attribute(function, "sym_name").startswith(abi.ENTRY_PREFIX)
    if not (is_entry or "mlirops.subroutine" in function.attributes):
        raise error_at(check.operation, "must be in a host function that has the C interface")
    if check.failure.error == PASSED_ON:
        return native.word(Scalar(check.details[0]))
    call = native.Record(abi.Call, Scalar(rewrite.body(function).arguments[0 if is_entry else -1]))
    for number, detail in enumerate(check.details):
        call.details[number].set(Scalar(detail))
    listed.append(check.failure)
    return native.word(len(listed))
