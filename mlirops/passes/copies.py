"""Copies of contiguous memory, as memmove."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import llvm

from mlirops.emit import control, native, rewrite, tensors, types
from mlirops.emit.types import Value


def lower_copies(module: ir.Module) -> None:
    """Turns contiguous copies into memmove, and skips those of a result offered in place."""
    for op in rewrite.find(module, "linalg.copy"):
        source, target = op.operands
        element = tensors.element_type(source)
        if (
            _is_contiguous(source)
            and _is_contiguous(target)
            and element == tensors.element_type(target)
        ):
            with rewrite.before(op):
                size = tensors.product([*tensors.shape(source), types.byte_size(element)])
                taken, put = (native.element_address(each) for each in (source, target))
                with control.when(taken.ne(put)):
                    pointers = map(native.to_pointer, (put, taken))
                    llvm.intr_memmove(*pointers, native.word(size).value, False)
            op.erase()


def _is_contiguous(array: Value) -> bool:
    type_ = array.type
    if not isinstance(type_, ir.MemRefType):
        return False
    return type_.affine_map == ir.AffineMap.get_identity(
        type_.rank
    ) or type_.get_strides_and_offset()[0] == [1]
