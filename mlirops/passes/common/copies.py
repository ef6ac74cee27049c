"""Copies of contiguous memory, as memmove."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import llvm

from mlirops.emit import control, native, rewrite, tensors
from mlirops.emit.types import Value


def lower_copies(module: ir.Module) -> None:
    """Turns contiguous copies into memmove, and skips those of a result that is made in place."""
    for op in rewrite.find(module, "linalg.copy"):
        source, target = op.operands
        if is_plain(op):
            with rewrite.before(op):
                taken, put = (native.element_address(each) for each in (source, target))
                with control.when(taken.ne(put)):
                    pointers = map(native.to_pointer, (put, taken))
                    llvm.intr_memmove(
                        *pointers, native.word(tensors.byte_count(source)).value, False
                    )
            op.erase()


def is_plain(copy: ir.Operation) -> bool:
    """Whether a linalg.copy moves one block of bytes."""
    elements = {tensors.element_type(each) for each in copy.operands}
    return len(elements) == 1 and all(map(_is_contiguous, copy.operands))


def _is_contiguous(array: Value) -> bool:
    type_ = array.type
    if not isinstance(type_, ir.MemRefType):
        return False
    is_identity = type_.affine_map == ir.AffineMap.get_identity(type_.rank)
    return is_identity or type_.get_strides_and_offset()[0] == [1]
