"""Vector accesses to reversed views, which upstream would do one element at a time."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import memref

from mlirops.emit import rewrite, tensors, types, vectors
from mlirops.emit.scalar import Index, Scalar
from mlirops.emit.types import Value


def flip_transfers(module: ir.Module) -> None:
    """Turns a transfer with stride -1 into one with stride 1 and a shuffle."""
    for op in rewrite.find(module, "vector.transfer_read", "vector.transfer_write"):
        operands = list(op.operands)
        written = Scalar(operands.pop(0)) if op.name == "vector.transfer_write" else None
        buffer, at = operands[0], operands[1:]
        shape = ir.VectorType((op.result if written is None else written).type).shape
        if vectors.stride_of(op) != -1:
            continue
        [lanes], flipped = shape, range(shape[0] - 1, -1, -1)
        with rewrite.before(op):
            view = _forward_view(buffer, list(map(Scalar, at[: tensors.rank(buffer)])), lanes)
            origin = [0] * tensors.rank(buffer)
            if written is None:
                rewrite.replace(op, [vectors.shuffle(vectors.load(view, origin, lanes), flipped)])
            else:
                vectors.store(vectors.shuffle(written, flipped), view, origin)
                op.erase()


def _forward_view(buffer: Value, at: list[Scalar], lanes: int) -> Value:
    """The `lanes` elements from `at` on, last first."""
    strides, _ = ir.MemRefType(buffer.type).get_strides_and_offset()
    ones = [1] * (len(at) - 1)
    layout = ir.StridedLayoutAttr.get(types.DYNAMIC, [*strides[:-1], 1])
    view = ir.MemRefType.get([*ones, lanes], tensors.element_type(buffer), layout)
    start: list[Index] = [*at[:-1], at[-1] + (lanes - 1)]
    offsets, static = tensors.split_static(start)
    return types.result(
        memref.SubViewOp(view, buffer, offsets, [], [], static, view.shape, [*ones, -1])
    )
