"""From tensors to buffers."""

from __future__ import annotations

import math

from mlir import ir

from mlirops.dialect import signature
from mlirops.emit import rewrite, structured, tensors
from mlirops.emit.context import run_upstream
from mlirops.emit.types import DYNAMIC, Value
from mlirops.passes.common import ranges

_ONE_SHOT = (
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map}"
)


def bufferize(module: ir.Module) -> None:
    """Gives each tensor a buffer, in place where it can, and never writes to an argument."""
    ranges.expand(module)  # of a pipeline that applies no schedule
    for function in signature.public_functions(module):
        _protect_arguments(function)
    # Tiles are written back by copies onto themselves, which only CSE reveals as such.
    run_upstream(module.operation, f"{_ONE_SHOT},canonicalize,cse,canonicalize")
    if undone := list(filter(_undoes_collapse, rewrite.find(module, "memref.expand_shape"))):
        for op in undone:
            rewrite.replace(op, [op.operands[0].owner.operands[0]])
        run_upstream(module.operation, "canonicalize")
    for cast in rewrite.find(module, "memref.cast"):
        if _hides_gaps(cast):
            with rewrite.before(cast):
                view = cast.operands[0]
                packed = tensors.buffer(tensors.shape(view), tensors.element_type(view))
                cast.operands[0] = structured.copy(view, packed)
    for copy in rewrite.find(module, "memref.copy"):
        with rewrite.before(copy):  # a strided memref.copy would need MLIR's runner library
            structured.copy(*copy.operands)
        copy.erase()


def _undoes_collapse(expand: ir.Operation) -> bool:
    """Whether it undoes a collapse_shape. Upstream misses several dynamic dims, and then copies."""
    collapse = rewrite.produced_by(expand.operands[0], "memref.collapse_shape")
    if collapse is None or (whole := collapse.operands[0]).type != expand.result.type:
        return False
    axes = (axis for axis, size in enumerate(tensors.static_shape(whole)) if size == DYNAMIC)
    return all(_is_size_of(whole, *each) for each in zip(axes, list(expand.operands)[1:]))


def _hides_gaps(cast: ir.Operation) -> bool:
    """Whether it casts a strided view to a contiguous type, as upstream may at a call or return."""
    view = cast.operands[0]
    return _is_identity(cast.result) and not _is_identity(view) and not _is_whole_rows(view)


def _is_identity(array: Value) -> bool:
    return isinstance(ir.MemRefType(array.type).layout, ir.AffineMapAttr)


def _is_whole_rows(view: Value) -> bool:
    strides, _ = ir.MemRefType(view.type).get_strides_and_offset()
    inner = tensors.static_shape(view)[1:]
    if DYNAMIC not in inner:
        return list(strides) == [math.prod(inner[axis:]) for axis in range(len(strides))]
    part = rewrite.produced_by(view, "memref.subview")
    if part is None or not _is_identity(whole := part.operands[0]):
        return False
    offsets, sizes, steps = (
        list(rewrite.attribute(part, f"static_{name}")) for name in ("offsets", "sizes", "strides")
    )
    given = iter(list(part.operands)[1 + offsets.count(DYNAMIC) :])
    sizes = [next(given) if size == DYNAMIC else size for size in sizes]
    are_full = (_is_size_of(whole, axis, sizes[axis]) for axis in range(1, len(sizes)))
    return set(steps) == {1} and all(are_full)


def _is_size_of(array: Value, axis: int, size: Value | int) -> bool:
    static = tensors.static_shape(array)
    if isinstance(size, int) or static[axis] != DYNAMIC:
        return isinstance(size, int) and size == static[axis]
    if alloc := rewrite.produced_by(array, "memref.alloc"):
        return bool(size == alloc.operands[static[:axis].count(DYNAMIC)])
    dim = rewrite.produced_by(size, "memref.dim")
    number = dim and rewrite.produced_by(dim.operands[1], "arith.constant")
    return bool(
        dim and number and dim.operands[0] == array and rewrite.attribute(number, "value") == axis
    )


def _protect_arguments(function: ir.Operation) -> None:
    count = len(rewrite.body(function).arguments)
    attrs = [
        {attr.name: attr.attr for attr in each} | {"bufferization.writable": ir.BoolAttr.get(False)}
        for each in rewrite.attribute(function, "arg_attrs", [[]] * count)
    ]
    function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(each) for each in attrs])
