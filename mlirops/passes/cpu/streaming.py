"""Hints for arrays that are larger than the cache: prefetched reads, and stores that pass it by."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import llvm

from mlirops.emit import control, machine, native, rewrite, tensors, types, vectors
from mlirops.emit.scalar import Scalar, select
from mlirops.emit.types import Value
from mlirops.passes.cpu import tuning

_PARTS = "memref.subview", "memref.cast"
_VIEWS = *_PARTS, "memref.expand_shape", "memref.collapse_shape"
_LOOPS = "scf.for", "scf.forall", "scf.while"
_READ, _WRITE = "vector.transfer_read", "vector.transfer_write"


def stream(module: ir.Module) -> None:
    """Adds the prefetches and nontemporal stores that the schedule's marks ask for."""
    loops = [(op, rewrite.marks_of(op)) for op in rewrite.find(module, *_LOOPS)]
    for loop in (loop for loop, marks in loops if "prefetch_stores" in marks):
        own = {alloc.result for alloc in rewrite.find(loop, "memref.alloc")}
        for op in rewrite.find(loop, "memref.store"):
            _, buffer, *at = op.operands
            if buffer not in own:
                with rewrite.before(op):
                    machine.prefetch(native.element_address(buffer, at) + machine.CACHE_LINE)
    for loop in (loop for loop, marks in loops if "prefetch" in marks):
        written = {_views(op)[-1] for op in rewrite.find(loop, _WRITE)}
        for op in _outer_transfers(loop, _READ):
            if _views(op)[-1] not in written:
                with rewrite.before(op):
                    _prefetch(op, rewrite.attribute(loop, "mlirops.prefetch"))
    for loop in (loop for loop, marks in loops if "stream_from" in marks):
        read = {_views(op)[-1] for op in rewrite.find(loop, _READ)}
        for op in _outer_transfers(loop, _WRITE):
            if (whole := _views(op)[-1]) not in read:
                with rewrite.before(loop):
                    size = tensors.byte_count(whole)
                    is_large = size >= rewrite.attribute(loop, "mlirops.stream_from")
                with rewrite.before(op):
                    _store_past_cache(op, is_large & _fills_lines(op))


def _views(transfer: ir.Operation) -> list[Value]:
    """The buffer of a transfer, the one that it is a view of, and so on."""
    chain = [vectors.array_of(transfer)]
    while view := rewrite.produced_by(chain[-1], *_VIEWS):
        chain.append(view.operands[0])
    return chain


def _outer_transfers(loop: ir.Operation, name: str) -> list[ir.Operation]:
    """Those of contiguous vectors, in buffers that outlive `loop`."""
    own = {alloc.result for alloc in rewrite.find(loop, "memref.alloc")}
    plain = (op for op in rewrite.find(loop, name) if vectors.stride_of(op) == 1)
    return [op for op in plain if _views(op)[-1] not in own]


def _element_bytes(buffer: Value) -> int:
    return types.byte_size(tensors.element_type(buffer))


def _row_bytes(transfer: ir.Operation) -> Scalar:
    """The bytes in a row of the array that a transfer's buffer is a part of."""
    rows = next(view for view in _views(transfer) if not rewrite.produced_by(view, *_PARTS))
    return tensors.dim(rows, -1) * _element_bytes(rows)


def _address(transfer: ir.Operation) -> Scalar:
    buffer, *at = vectors.array_and_indices(transfer)
    return native.element_address(buffer, at)


def _prefetch(read: ir.Operation, min_bytes: int) -> None:
    """Prefetches ahead of `read` along a scan's axis: for columns, at least the next row."""
    views = _views(read)
    ahead = native.word(min_bytes)
    if columns := [view for view in views if tensors.rank(view) == 3]:
        ahead = ahead.max(native.word(tensors.dim(columns[-1], 2)) * _element_bytes(views[0]))
    slices = filter(None, (rewrite.produced_by(view, "memref.subview") for view in views))
    if any(-1 in ir.DenseI64ArrayAttr(op.attributes["static_strides"]) for op in slices):
        # Short rows are each read backwards, but the next one lies ahead.
        row_bytes = native.word(_row_bytes(read))
        is_short = (row_bytes < 4 * min_bytes) & (not columns)
        ahead = select(is_short, ahead.max(2 * row_bytes), -ahead)
    first = _address(read) + ahead
    for line in range(0, types.byte_size(read.result.type), machine.CACHE_LINE):
        machine.prefetch(first + line)


def _fills_lines(write: ir.Operation) -> Scalar:
    """Whether rows are whole vectors, or long. A line that takes both kinds of store is slow."""
    row_bytes = _row_bytes(write)
    is_even = (row_bytes % types.byte_size(write.operands[0].type)).eq(0)
    return is_even | (row_bytes >= tuning.host().stream_odd_rows_from_bytes)


def _store_past_cache(write: ir.Operation, is_profitable: Scalar) -> None:
    """Makes `write` a nontemporal store where it is aligned, as such a store must be."""
    value = write.operands[0]
    width = types.byte_size(value.type)
    if width < 16 or width.bit_count() != 1:
        return
    address, alignment = _address(write), min(width, machine.CACHE_LINE)

    def streamed() -> None:
        lowered = native.reinterpret(value, native.lowered_type(value.type))
        llvm.store(lowered, native.to_pointer(address), alignment=alignment, nontemporal=True)

    def cached() -> None:
        ir.InsertionPoint.current.block.append(write)

    # One instruction tests both, since no address is 0.
    is_cached = (address & select(is_profitable, native.word(alignment - 1), -1)).ne(0)
    control.branch(~machine.likely(is_cached), streamed, cached)  # memory hides a jump
