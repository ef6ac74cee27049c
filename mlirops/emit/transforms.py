"""Transform-dialect ops, so that a schedule reads like the list of its steps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from mlir import ir
from mlir.dialects import transform
from mlir.dialects.transform import loop, memref, structured, tensor, vector

from mlirops.emit import rewrite

Handle: TypeAlias = Any


def _any_op() -> ir.Type:
    handle: ir.Type = transform.AnyOpType.get()
    return handle


@contextmanager
def sequence(name: str) -> Iterator[Handle]:
    readonly: Any = [{"transform.readonly": ir.UnitAttr.get()}]
    op = transform.NamedSequenceOp(name, [_any_op()], [], arg_attrs=readonly)
    with ir.InsertionPoint(op.body):
        yield op.bodyTarget
        transform.YieldOp()


def include(name: str, target: Handle) -> None:
    transform.IncludeOp([], name, transform.FailurePropagationMode.Propagate, [target])


@contextmanager
def each(targets: Handle) -> Iterator[Handle]:
    op = transform.ForeachOp([], [targets])
    with ir.InsertionPoint(op.body):
        yield op.bodyTargets[0]
        transform.YieldOp()


def match(root: Handle, attribute: str, value: rewrite.Mark = True) -> Handle:
    wanted = ir.DictAttr.get({attribute: rewrite.to_attribute(value)})
    return structured.MatchOp(_any_op(), root, op_attrs=wanted).result


def match_name(root: Handle, name: str) -> Handle:
    return structured.MatchOp.match_op_names(root, name).result


def producer(target: Handle, operand: int) -> Handle:
    return transform.GetProducerOfOperand(_any_op(), target, operand).result


def parent(target: Handle, name: str) -> Handle:
    return transform.GetParentOp(_any_op(), target, op_name=name).result


def annotate(target: Handle, name: str, value: rewrite.Mark) -> None:
    parameter = transform.ParamConstantOp(transform.AnyParamType.get(), rewrite.to_attribute(value))
    transform.AnnotateOp(target, name, param=parameter.result)


def mark(target: Handle, name: str, value: int | None = None) -> None:
    """Sets the attribute mlirops.`name`, for a later pass to act on."""
    parameter = None
    if value is not None:
        number: Any = rewrite.to_attribute(value)
        parameter = transform.ParamConstantOp(transform.ParamType.get(number.type), number).result
    transform.AnnotateOp(target, f"mlirops.{name}", param=parameter)


def parallelize(target: Handle, sizes: Sequence[int]) -> tuple[Handle, Handle]:
    """Returns the tile and its scf.forall."""
    op = structured.TileUsingForallOp(target, tile_sizes=list(sizes))
    return op.tiled_op, op.forall_op


def parallelize_with_producers(target: Handle, sizes: Sequence[int]) -> tuple[Handle, Handle]:
    op = structured.FuseOp(target, tile_sizes=list(sizes), use_forall=True)
    return op.results[0], op.results[1]


def fuse_into(producer: Handle, containing: Handle) -> Handle:
    """Returns the producer's tile."""
    return structured.FuseIntoContainingOp(producer, containing).fused_op


def tile(target: Handle, sizes: Sequence[int]) -> tuple[Handle, Handle]:
    """Returns the tile and its innermost scf.for."""
    op = structured.TileUsingForOp(target, sizes=list(sizes))
    return op.results[0], op.results[len(op.results) - 1]


def load_ahead(target: Handle, operand: int) -> None:
    """Copies an operand into scratch before the op begins."""
    value = transform.GetOperandOp(transform.AnyValueType.get(), target, [operand]).result
    structured.PromoteTensorOp(value)


def peel(target: Handle) -> Handle:
    """Returns the loop over the whole iterations."""
    return split_off_last(target)[0]


def split_off_last(target: Handle) -> list[Handle]:
    """Returns a loop over the whole iterations, and one for the last, partial one."""
    typed = transform.CastOp(transform.OperationType.get("scf.for"), target).result
    return list(loop.LoopPeelOp(_any_op(), _any_op(), typed).results)


def unroll(target: Handle, factor: int) -> None:
    loop.LoopUnrollOp(target, factor=factor)


def vectorize(target: Handle, lanes: int) -> None:
    structured.VectorizeOp(target, [lanes], vectorize_nd_extract=True)


def lower_masks(target: Handle) -> None:
    """Lowers each vector.mask now, since upstream aborts if a constant is folded into one."""
    with ir.InsertionPoint(transform.ApplyPatternsOp(target).patterns):
        vector.ApplyLowerMaskedTransfersPatternsOp()


def fold_slices(target: Handle) -> None:
    """Has vector transfers go straight to the arrays that their slices are part of."""
    with ir.InsertionPoint(transform.ApplyPatternsOp(target).patterns):
        tensor.ApplyFoldTensorSubsetOpsIntoVectorTransfersPatternsOp()


def keep_in_registers(target: Handle) -> None:
    """Moves out of a loop the vector transfers that are the same in each iteration."""
    with ir.InsertionPoint(transform.ApplyPatternsOp(target).patterns):
        memref.ApplyResolveRankedShapedTypeResultDimsPatternsOp()
        vector.ApplyLowerMaskedTransfersPatternsOp()
        tensor.ApplyFoldTensorSubsetOpsIntoVectorTransfersPatternsOp()
        transform.ApplyCanonicalizationPatternsOp()
    deduplicate(target)
    transform.ApplyLoopInvariantCodeMotionOp(target)
    loop.HoistLoopInvariantSubsetsOp(target)


def deduplicate(target: Handle) -> None:
    transform.ApplyCommonSubexpressionEliminationOp(target)


def simplify(target: Handle, drop_unit_dims: bool = False) -> None:
    with ir.InsertionPoint(transform.ApplyPatternsOp(target).patterns):
        transform.ApplyCanonicalizationPatternsOp()
        tensor.ApplyFoldTensorEmptyPatternsOp()
        if drop_unit_dims:
            structured.ApplyFoldUnitExtentDimsViaSlicesPatternsOp()
