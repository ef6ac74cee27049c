"""Reshapes of buffers. Upstream aborts on a dim that is split into two dynamic ones."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import memref

from mlirops.emit import rewrite, tensors, types
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.types import Value


def lower_reshapes(module: ir.Module) -> None:
    """Turns each memref.expand_shape into a view with explicit sizes and strides."""
    for op in rewrite.find(module, "memref.expand_shape"):
        with rewrite.before(op):
            rewrite.replace(op, [_explicit_view(op)])


def _explicit_view(op: ir.Operation) -> Value:
    source, [sizes] = op.operands[0], tensors.mixed_lists(op, 1, "static_output_shape")
    groups = rewrite.attribute(op, "reassociation")
    base, offset, *layout = memref.ExtractStridedMetadataOp(source).results
    strides = [index(1)] * len(sizes)
    for group, stride in zip(groups, layout[len(groups) :]):
        for axis in group:
            strides[axis] = Scalar(stride) * tensors.product(sizes[axis + 1 : group[-1] + 1])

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
