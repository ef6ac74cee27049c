"""Sizes, elements, slices and reshapes of tensors and buffers."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mlir import ir
from mlir.dialects import bufferization, memref, scf, tensor

from mlirops.emit import rewrite, types
from mlirops.emit.control import Body, unwrap, wrap
from mlirops.emit.rewrite import Mark
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.types import DYNAMIC, Value


def static_shape(array: Value) -> list[int]:
    return list(ir.ShapedType(array.type).shape)


def rank(array: Value) -> int:
    return len(static_shape(array))


def element_type(array: Value) -> ir.Type:
    return types.element_of(array.type)


def any_complex(arrays: Iterable[Value]) -> bool:
    """Whether any array has complex elements, which no vector can hold."""
    return any(types.is_complex(array.type) for array in arrays)


def _dialect(array: Value) -> Any:
    return memref if isinstance(array.type, ir.MemRefType) else tensor


def dim(array: Value, axis: int) -> Scalar:
    return Scalar(_dialect(array).dim(array, index(axis % rank(array)).value))


def shape(array: Value) -> list[Index]:
    """Static sizes as ints, the others as values."""
    sizes = enumerate(static_shape(array))
    return [dim(array, axis) if size == DYNAMIC else size for axis, size in sizes]


def product(sizes: Sequence[Index]) -> Scalar:
    return functools.reduce(operator.mul, map(index, sizes)) if sizes else index(1)


def static_product(sizes: Sequence[Index]) -> Index:
    """The product of `sizes`, as an int if they are all static."""
    known = [size for size in sizes if isinstance(size, int)]
    return math.prod(known) if len(known) == len(sizes) else product(sizes)


def unravel(position: Scalar, sizes: Sequence[Scalar]) -> list[Scalar]:
    """The coordinates of a position in row-major order."""
    rest, coordinates = position.as_unsigned(), []
    for size in sizes[:0:-1]:
        coordinates.append(rest % size)
        rest //= size
    return [each.as_unsigned(False) for each in [rest, *reversed(coordinates)]][: len(sizes)]


def last_stride(buffer: Value) -> int:
    return int(ir.MemRefType(buffer.type).get_strides_and_offset()[0][-1])


def byte_count(array: Value) -> Scalar:
    return product([*shape(array), types.byte_size(element_type(array))])


def static_sizes(sizes: Sequence[Index | str | None]) -> list[int]:
    """As a type holds them: the ints, with a gap for each of the others."""
    return [DYNAMIC if isinstance(size, Scalar | str | None) else size for size in sizes]


def split_static(sizes: Sequence[Index]) -> tuple[list[Value], list[int]]:
    """MLIR's form of a mixed list: the values, and the ints with a gap for each value."""
    values = [index(size).value for size in sizes if isinstance(size, Scalar)]
    return values, static_sizes(sizes)


def join_static(values: Iterable[Value], static: Iterable[int]) -> list[Index]:
    """Undoes `split_static`."""
    given = iter(values)
    return [Scalar(next(given)) if size == DYNAMIC else size for size in static]


def mixed_lists(op: ir.Operation, first_operand: int, *names: str) -> list[list[Scalar]]:
    """Each attribute's ints, with the next operand in each of its gaps."""
    values = iter(list(op.operands)[first_operand:])
    lists = (ir.DenseI64ArrayAttr(op.attributes[name]) for name in names)
    return [list(map(index, join_static(values, each))) for each in lists]


def empty(sizes: Sequence[Index], element: ir.Type) -> Value:
    """An undefined tensor that tiling may shrink to a tile."""
    return types.result(
        tensor.EmptyOp([s.value if isinstance(s, Scalar) else s for s in sizes], element)
    )


def allocate(sizes: Sequence[Index], element: ir.Type) -> Value:
    """An undefined tensor with memory of its own, which no pass merges with another."""
    values, static = split_static(sizes)
    return types.result(bufferization.AllocTensorOp(types.tensor(static, element), values))


def buffer(sizes: Sequence[Index], element: ir.Type) -> Value:
    values, static = split_static(sizes)
    return types.result(memref.AllocOp(ir.MemRefType.get(static, element), values, []))


def as_buffer(array: Value) -> Value:
    """The memory of a contiguous tensor, to read only."""
    type_ = ir.MemRefType.get(static_shape(array), element_type(array))
    return types.result(bufferization.ToBufferOp(type_, array, read_only=True))


def as_view(array: Value) -> Value:
    """The memory of any tensor, where it lies, to read only."""
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()
    layout = ir.StridedLayoutAttr.get(unknown, [unknown] * rank(array))
    type_ = ir.MemRefType.get(static_shape(array), element_type(array), layout)
    return types.result(bufferization.ToBufferOp(type_, array, read_only=True))


def flat_buffer(array: Value) -> Value:
    flat = ir.MemRefType.get([DYNAMIC], element_type(array))
    return types.result(memref.CollapseShapeOp(flat, array, [list(range(rank(array)))]))


def with_rows_joined(array: Value) -> Value | None:
    """A buffer whose last two dims are one, if its type shows them to be contiguous."""
    (*outer, row, step), offset = ir.MemRefType(array.type).get_strides_and_offset()
    *sizes, rows, width = static_shape(array)
    if (row, step) != (width, 1) or width == DYNAMIC:
        return None
    is_view = isinstance(ir.MemRefType(array.type).layout, ir.StridedLayoutAttr)
    layout = ir.StridedLayoutAttr.get(offset, [*outer, 1]) if is_view else None
    sizes.append(rows if rows == DYNAMIC else rows * width)
    joined = ir.MemRefType.get(sizes, element_type(array), layout)
    return types.result(memref.CollapseShapeOp(joined, array, _runs([*[1] * len(outer), 2])))


def as_tensor(array: Value) -> Value:
    """Views a buffer as a tensor. All writes to the buffer must be done."""
    type_ = types.tensor(static_shape(array), element_type(array))
    return types.result(bufferization.ToTensorOp(type_, array, restrict=True, writable=True))


def load(array: Value, *at: Index) -> Scalar:
    read = memref.load if _dialect(array) is memref else tensor.extract
    return Scalar(read(array, unwrap(map(index, at))))


def store(value: Scalar, array: Value, *at: Index) -> Value:
    """Returns the updated tensor, or the same buffer."""
    if _dialect(array) is tensor:
        return types.result(tensor.InsertOp(value.value, array, unwrap(map(index, at))))
    memref.store(value.value, array, unwrap(map(index, at)))
    return array


def generate(size: Scalar, element: ir.Type, at: Callable[[Scalar], Scalar]) -> Value:
    """A small 1-D tensor that is computed once, since tiling does not fuse it."""
    op = tensor.GenerateOp(types.tensor([DYNAMIC], element), [size.value])
    with ir.InsertionPoint(block := op.body.blocks.append(types.index())):
        tensor.YieldOp(at(Scalar(block.arguments[0])).value)
    return types.result(op)


class Window:
    """A strided box inside an array."""

    def __init__(
        self, offsets: Sequence[Index], sizes: Sequence[Index], strides: Sequence[Index] = ()
    ) -> None:
        self.sizes = list(sizes)
        parts = [split_static(part) for part in (offsets, sizes, strides or [1] * len(sizes))]
        self._operands: list[Any] = [values for values, _ in parts] + [ints for _, ints in parts]

    def of(self, array: Value) -> Value:
        """A slice of a tensor, or of a 1-D buffer."""
        if _dialect(array) is memref:
            layout = ir.StridedLayoutAttr.get(DYNAMIC, [1])
            view = ir.MemRefType.get(static_sizes(self.sizes), element_type(array), layout)
            return types.result(memref.SubViewOp(view, array, *self._operands))
        sliced = types.tensor(static_sizes(self.sizes), element_type(array))
        return types.result(tensor.ExtractSliceOp(sliced, _sliceable(array), *self._operands))

    def put(self, part: Value, array: Value) -> Value:
        whole = types.result(tensor.InsertSliceOp(part, _sliceable(array), *self._operands))
        return cast(whole, static_shape(array))

    def put_in_parallel(self, part: Value, array: Value) -> None:
        tensor.ParallelInsertSliceOp(part, array, *self._operands)


Part = tuple[Value, Window]


def _sliceable(array: Value) -> Value:
    """Makes the dims dynamic if one is 0, since upstream refuses even an empty slice of that."""
    return forget_sizes(array) if 0 in static_shape(array) else array


def tile_of(number: Scalar, size: Index, total: Index) -> tuple[Scalar, Scalar]:
    """The start and the length of one of the tiles that cover `total`."""
    start = number * size
    return start, (total - start).min(size)


def forall(
    counts: Sequence[Index], shared: Sequence[Value], body: Body, **marks: Mark
) -> list[Value]:
    """A parallel loop. `body(*indices, *shared)` gives a `Part` for each shared tensor."""
    rank = len(counts)
    op = scf.ForallOp([0] * rank, unwrap(map(index, counts)), [1] * rank, list(shared))
    for name, value in marks.items():
        rewrite.mark(op, name, value)
    with ir.InsertionPoint(op.body):
        parts = body(*wrap(op.body.arguments)) or []
        with ir.InsertionPoint(scf.InParallelOp().block):
            for (part, window), whole in zip(parts, list(op.body.arguments)[rank:], strict=True):
                window.put_in_parallel(part, whole)
    return list(op.results)


def bounds_of(loop: ir.Operation) -> list[tuple[Scalar, Scalar, Scalar]]:
    """(start, count, step) for each dim of an scf.forall or an scf.parallel."""
    if loop.name == "scf.forall":
        lists = mixed_lists(loop, 0, "staticLowerBound", "staticUpperBound", "staticStep")
    else:
        values, dims = wrap(loop.operands), len(rewrite.body(loop).arguments)
        lists = [values[first : first + dims] for first in range(0, 3 * dims, dims)]
    return [(start, (stop - start).max(0).ceil_div(by), by) for start, stop, by in zip(*lists)]


def cast(array: Value, sizes: Sequence[int]) -> Value:
    target = types.tensor(sizes, element_type(array))
    return array if array.type == target else tensor.CastOp(target, array).result


def forget_sizes(array: Value) -> Value:
    return cast(array, [DYNAMIC] * rank(array))


def _runs(lengths: Sequence[int]) -> list[list[int]]:
    ends = itertools.accumulate(lengths)
    return [list(range(end - length, end)) for length, end in zip(lengths, ends)]


def collapse(array: Value, lengths: Sequence[int]) -> Value:
    if len(lengths) == rank(array):
        return array
    sizes, runs = static_shape(array), _runs(lengths)
    groups = [[sizes[axis] for axis in run] for run in runs]
    merged = [DYNAMIC if DYNAMIC in g else math.prod(g) for g in groups]
    return types.result(
        tensor.CollapseShapeOp(types.tensor(merged, element_type(array)), array, runs)
    )


def expand(array: Value, lengths: Sequence[int], sizes: Sequence[Index]) -> Value:
    if len(sizes) == rank(array):
        return array
    values, static = split_static(sizes)
    target = types.tensor(static, element_type(array))
    return types.result(tensor.ExpandShapeOp(target, array, _runs(lengths), values, static))


def _with_unit_dims(lengths: Sequence[int]) -> tuple[list[int], list[int]]:
    """Where empty groups put their dims of size 1, and how those attach to the real dims."""
    starts = itertools.accumulate((max(length, 1) for length in lengths), initial=0)
    units = [start for start, length in zip(starts, lengths) if length == 0]
    real = [axis for axis in range(sum(lengths) + len(units)) if axis not in units]
    edges = [0, *real[1:], len(real) + len(units)] if real else []
    return units, [end - start for start, end in itertools.pairwise(edges)]


def runs_around(axis: int, rank: int) -> list[int]:
    """For `merge_dims`: (outer, axis, inner), or (outer, axis) for the last axis."""
    return [axis, 1, rank - axis - 1] if axis < rank - 1 else [axis, 1]


def merge_dims(array: Value, lengths: Sequence[int]) -> Value:
    """Merges each run of `lengths[i]` dims into one dynamic dim. An empty run has size 1."""
    units, attached = _with_unit_dims(lengths)
    array = forget_sizes(array)
    if units:
        sizes = shape(array)
        for axis in units:
            sizes.insert(axis, 1)
        array = expand(array, attached, sizes)
    return forget_sizes(collapse(array, [max(length, 1) for length in lengths]))


def split_dims(array: Value, lengths: Sequence[int], sizes: Sequence[Index]) -> Value:
    """Undoes `merge_dims`, given the sizes of the dims that it merged."""
    units, attached = _with_unit_dims(lengths)
    padded: list[Index] = [index(size) for size in sizes]
    for axis in units:
        padded.insert(axis, 1)
    array = cast(array, [DYNAMIC if length else 1 for length in lengths])
    array = expand(array, [max(length, 1) for length in lengths], padded)
    return cast(collapse(array, attached), static_sizes(sizes))


def drop_unit_dims(array: Value, dropped: Sequence[bool]) -> Value:
    """`dropped` says which dims go. They are 1 in the array's type."""
    kept = [axis for axis, goes in enumerate(dropped) if not goes]
    edges = [0, *kept[1:], len(dropped)] if kept else []
    return collapse(array, [end - start for start, end in itertools.pairwise(edges)])


def flatten(array: Value) -> Value:
    return merge_dims(array, [rank(array)])


def unflatten(flat: Value, sizes: Sequence[Index]) -> Value:
    return split_dims(flat, [len(sizes)], sizes)
