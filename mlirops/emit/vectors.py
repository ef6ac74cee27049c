"""Loads, stores and shuffles of 1-D vectors."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir
from mlir.dialects import llvm, vector

from mlirops.emit import rewrite, tensors, types
from mlirops.emit.control import unwrap
from mlirops.emit.scalar import Index, Scalar, call_math, constant, index
from mlirops.emit.types import Value


def _last_dim(array: Value) -> ir.AffineMap:
    return ir.AffineMap.get_minor_identity(tensors.rank(array), 1)


def load(array: Value, at: Sequence[Index], lanes: int, mask: Scalar | None = None) -> Scalar:
    """`lanes` elements along the last dim. All that `mask` does not turn off must exist."""
    element = tensors.element_type(array)
    wide, start = ir.VectorType.get([lanes], element), unwrap(map(index, at))
    padding = constant(0, element).value  # a divisor must not be poison
    masked = {} if mask is None else {"mask": mask.value}
    return Scalar(
        vector.transfer_read(wide, array, start, _last_dim(array), padding, [True], **masked)
    )


def store(value: Scalar, array: Value, at: Sequence[Index], mask: Scalar | None = None) -> Value:
    """Returns the updated tensor, or the same buffer."""
    updated = array.type if isinstance(array.type, ir.RankedTensorType) else None
    start = unwrap(map(index, at))
    masked = {} if mask is None else {"mask": mask.value}
    op = vector.TransferWriteOp(
        updated, value.value, array, start, _last_dim(array), [True], **masked
    )
    return op.results[0] if updated else array


def array_of(transfer: ir.Operation) -> Value:
    return transfer.operands[transfer.name == "vector.transfer_write"]


def array_and_indices(transfer: ir.Operation) -> list[Value]:
    """The array that a vector transfer accesses, and then its indices."""
    first = transfer.name == "vector.transfer_write"
    return list(transfer.operands)[first:][: 1 + tensors.rank(array_of(transfer))]


def is_along_last_dim(transfer: ir.Operation) -> bool:
    """Whether it moves a 1-D vector that lies within a buffer's last dim."""
    buffer = array_of(transfer)
    return bool(
        isinstance(buffer.type, ir.MemRefType)
        and buffer.type.rank
        and rewrite.attribute(transfer, "in_bounds") == [True]
        and rewrite.attribute(transfer, "permutation_map") == _last_dim(buffer)
    )


def stride_of(transfer: ir.Operation) -> int | None:
    """The stride of an unmasked transfer along a buffer's last dim; else None."""
    has_mask = ir.DenseI32ArrayAttr(transfer.attributes["operandSegmentSizes"])[3]
    if has_mask or not is_along_last_dim(transfer):
        return None
    return tensors.last_stride(array_of(transfer))


def first_lanes(count: Scalar, lanes: int) -> Scalar:
    return Scalar(vector.create_mask(ir.VectorType.get([lanes], types.integer(1)), [count.value]))


def first_lanes_of(transfer: ir.Operation) -> Scalar | None:
    """How many lanes a transfer along a buffer's last dim takes, if `first_lanes` masks it."""
    mask = rewrite.produced_by(transfer.operands[-1], "vector.create_mask")
    return Scalar(mask.operands[0]) if mask and is_along_last_dim(transfer) else None


def shuffle(a: Scalar, picks: Sequence[int], b: Scalar | None = None) -> Scalar:
    """Picks lanes of `a`; numbers past its end pick from `b`."""
    return Scalar(vector.shuffle(a.value, (a if b is None else b).value, list(picks)), a.unsigned)


def interleave(parts: Sequence[Scalar]) -> Scalar:
    """The first lane of each part, then the second of each, and so on."""
    joined, lanes = parts[0], parts[0].lanes or 1
    for count, part in enumerate(parts[1:], 2):
        joined = shuffle(joined, range(count * lanes), part)
    return shuffle(joined, [n * lanes + at for at in range(lanes) for n in range(len(parts))])


def transpose(rows: Sequence[Scalar]) -> list[Scalar]:
    """The columns of a square whose side is a power of two. Each round interleaves its halves."""
    side, half = len(rows), len(rows) // 2
    low = [at + n * side for at in range(half) for n in (0, 1)]
    for _ in range(side.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:])
        rows = [shuffle(a, [at + n for at in low], b) for a, b in pairs for n in (0, half)]
    return list(rows)


def lane(value: Scalar, number: int) -> Scalar:
    return Scalar(vector.extract(value.value, [], [number]), value.unsigned)


def from_lanes(lanes: Sequence[Scalar]) -> Scalar:
    wide = ir.VectorType.get([len(lanes)], lanes[0].type)
    return Scalar(vector.from_elements(wide, unwrap(lanes)), lanes[0].unsigned)


def reduce(value: Scalar, kind: str) -> Scalar:
    """Combines the lanes, as by "minsi" or "add"."""
    how = vector.CombiningKind[kind.upper()]
    return Scalar(vector.reduction(types.element_of(value.type), how, value.value))


def to_bits(mask: Scalar) -> Scalar:
    """A vector of truths as one integer, with lane 0 lowest."""
    assert mask.lanes is not None
    packed = Scalar(llvm.bitcast(types.integer(mask.lanes), mask.value), unsigned=True)
    return packed.to(types.integer(64), unsigned=True)


def count(mask: Scalar) -> Scalar:
    return index(call_math("ctpop", to_bits(mask)))
