"""Reshapes that upstream aborts on: a split into two dynamic dims, and a merge with a dim of 0."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import memref

from mlirops.emit import rewrite, tensors, types
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.types import Value


def lower_reshapes(module: ir.Module) -> None:
    """Turns those reshapes into views with explicit sizes and strides."""
    for op in rewrite.find(module, "memref.expand_shape", "memref.collapse_shape"):
        is_split = op.name == "memref.expand_shape"
        if is_split or 0 in tensors.static_shape(op.operands[0]):
            with rewrite.before(op):
                rewrite.replace(op, [_expanded(op) if is_split else _collapsed_empty(op)])


def _expanded(op: ir.Operation) -> Value:
    [sizes] = tensors.mixed_lists(op, 1, "static_output_shape")
    groups = rewrite.attribute(op, "reassociation")
    base, offset, *layout = memref.ExtractStridedMetadataOp(op.operands[0]).results
    strides = [index(1)] * len(sizes)
    for group, stride in zip(groups, layout[len(groups) :]):
        for axis in group:
            strides[axis] = Scalar(stride) * tensors.product(sizes[axis + 1 : group[-1] + 1])
    return _view(op, base, offset, sizes, strides)


def _collapsed_empty(op: ir.Operation) -> Value:
    """Collapses an empty buffer, for which any strides will do."""
    base, offset, *layout = memref.ExtractStridedMetadataOp(op.operands[0]).results
    groups = rewrite.attribute(op, "reassociation")
    sizes = [tensors.product([Scalar(layout[axis]) for axis in group]) for group in groups]
    return _view(op, base, offset, sizes, [index(1)] * len(sizes))


def _view(
    op: ir.Operation, base: Value, offset: Value, sizes: list[Scalar], strides: list[Scalar]
) -> Value:
    view = ir.MemRefType(op.result.type)
    static_strides, static_offset = view.get_strides_and_offset()
    parts = [
        tensors.split_static(list(map(_static_if_known, static, computed)))
        for static, computed in (
            ([static_offset], [Scalar(offset)]),
            (view.shape, sizes),
            (static_strides, strides),
        )
    ]
    values, ints = zip(*parts)
    return types.result(memref.ReinterpretCastOp(view, base, *values, *ints))


def _static_if_known(static: int, computed: Scalar) -> Index:
    return computed if static == types.DYNAMIC else static
