"""Run-time checks for the tensor ops that upstream's generate-runtime-verification leaves out."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mlir import ir

from mlirops.dialect.require import require
from mlirops.emit import rewrite, tensors, types
from mlirops.emit.context import diagnostic
from mlirops.emit.scalar import Scalar, index

# What must hold, and what to say if it does not.
Conditions = Iterator[tuple[Scalar, str]]


def _insert_slice(op: ir.Operation) -> Conditions:
    part, whole = op.operands[0], op.operands[1]
    offsets, sizes, strides = tensors.mixed_lists(
        op, 2, "static_offsets", "static_sizes", "static_strides"
    )
    for axis, (offset, size, stride) in enumerate(zip(offsets, sizes, strides)):
        first, count, step, limit = (
            each.to(types.integer(128)) for each in (offset, size, stride, tensors.dim(whole, axis))
        )
        last = first + (count - 1) * step
        inside = (count > 0) & (first.min(last) >= 0) & (first.max(last) < limit)
        yield count.eq(0) | inside, f"insert_slice runs out-of-bounds along dimension {axis}"
    # The source may lack dims of size 1, but its dynamic dims are those of the slice.
    given = [size for size in tensors.shape(part) if isinstance(size, Scalar)]
    static = ir.DenseI64ArrayAttr(op.attributes["static_sizes"])
    for size, expected in zip(given, (s for s, n in zip(sizes, static) if n == types.DYNAMIC)):
        yield size.eq(expected), "the source's shape is not that of the slice"


def _expand_shape(op: ir.Operation) -> Conditions:
    [sizes] = tensors.mixed_lists(op, 1, "static_output_shape")
    for axis, group in enumerate(rewrite.attribute(op, "reassociation")):
        left = tensors.dim(op.operands[0], axis)
        holds = tensors.product([sizes[n] for n in group]).eq(left)
        for n in group:  # these keep a product that wraps round from passing
            holds &= (sizes[n] >= 0) & (left.eq(0) | (sizes[n] <= left))
        yield holds, f"the output shape does not multiply to the size of dim {axis}"


def _concat(op: ir.Operation) -> Conditions:
    for axis, expected in enumerate(tensors.static_shape(op.result)):
        first, *others = (tensors.dim(array, axis) for array in op.operands)
        if axis == rewrite.attribute(op, "dim"):
            first, others = sum(others, first), []
        for size in others + [index(expected)] * (expected != types.DYNAMIC):
            yield first.eq(size), f"size mismatch of dim {axis}"


def _pad(op: ir.Operation) -> Conditions:
    pairs = zip(
        *tensors.mixed_lists(op, 1, "static_low", "static_high"), tensors.static_shape(op.result)
    )
    for axis, (low, high, expected) in enumerate(pairs):
        size = low + tensors.dim(op.operands[0], axis) + high
        yield low.min(high).min(size) >= 0, f"the padding of dim {axis} is negative or too large"
        if expected != types.DYNAMIC:
            yield size.eq(expected), f"size mismatch of dim {axis}"


_GUARDS: dict[str, Callable[[ir.Operation], Conditions]] = {
    "tensor.insert_slice": _insert_slice,
    "tensor.parallel_insert_slice": _insert_slice,
    "tensor.expand_shape": _expand_shape,
    "tensor.concat": _concat,
    "tensor.pad": _pad,
}


def require_at(op: ir.Operation, condition: Scalar, problem: str) -> None:
    """Emits a check whose message gives the place of `op` in the source."""
    require(condition, str(diagnostic(op.location, problem)))


def guard_tensor_ops(module: ir.Module) -> None:
    for op in rewrite.find(module, *_GUARDS):
        in_terminator = op.name == "tensor.parallel_insert_slice"
        with rewrite.before(op.parent if in_terminator else op):
            for condition, problem in _GUARDS[op.name](op):
                require_at(op, condition, problem)
