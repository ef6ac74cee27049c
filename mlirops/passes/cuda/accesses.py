"""Wide loads and stores. They fault unless aligned, which is known only when a kernel runs."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence

from mlir import ir
from mlir.dialects import memref, vector

from mlirops.emit import control, gpu, native, rewrite, tensors, types, vectors
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import DYNAMIC, Value

_READ, _WRITE = "vector.transfer_read", "vector.transfer_write"
_FREE_OF_EFFECTS = ("arith.", "math.", "affine.", "ub.", "memref.subview", "vector.shuffle")


class _Access:
    def __init__(self, op: ir.Operation) -> None:
        self.op, self._writes = op, op.name == _WRITE
        self._buffer, *at = list(op.operands)[self._writes :]
        self._at = at[: tensors.rank(self._buffer)]
        self._value = op.operands[0] if self._writes else op.result
        self._alignment = min(gpu.WIDEST_ACCESS, types.byte_size(self._value.type))

    def misalignment(self) -> Scalar:
        return native.element_address(self._buffer, self._at) & self._alignment - 1

    def wide(self) -> list[Value]:
        """Through a view of its own, as folding a subview into the access drops its alignment."""
        [lanes] = ir.VectorType(self._value.type).shape
        layout = ir.StridedLayoutAttr.get(DYNAMIC, [1])
        type_ = ir.MemRefType.get([lanes], tensors.element_type(self._buffer), layout)
        offset = native.element_offset(self._buffer, self._at).value
        view = memref.reinterpret_cast(
            type_, self._buffer, [offset], [], [], [DYNAMIC], [lanes], [1]
        )
        where, how = (view, [index(0).value]), {"alignment": self._alignment}
        if self._writes:
            vector.store(self._value, *where, **how)
            return []
        return [vector.load(self._value.type, *where, **how)]

    def one_by_one(self) -> list[Scalar]:
        """LLVM would merge an unaligned vector access with the wide one, and split both."""
        *outer, first = map(Scalar, self._at)
        positions = [[*outer, first + n] for n in range(ir.VectorType(self._value.type).shape[0])]
        if not self._writes:
            return [vectors.from_lanes([tensors.load(self._buffer, *at) for at in positions])]
        for number, at in enumerate(positions):
            tensors.store(vectors.lane(Scalar(self._value), number), self._buffer, *at)
        return []


def widen(module: ir.Module) -> None:
    """Gives each run of vector transfers an aligned form, and one for any other address."""
    blocks = dict.fromkeys(op.block for op in rewrite.find(module, _READ, _WRITE))
    for run in [run for block in blocks for run in _runs(block)]:
        _version(list(map(_Access, run)))


def _is_contiguous(op: ir.Operation) -> bool:
    if op.name not in (_READ, _WRITE) or vectors.stride_of(op) != 1:
        return False
    moved = op.operands[0] if op.name == _WRITE else op.result
    return types.byte_size(moved.type).bit_count() == 1


def _runs(block: ir.Block) -> Iterator[list[ir.Operation]]:
    """Transfers that can all wait for the last of them. One branch keeps them all in flight."""
    run: list[ir.Operation] = []
    for op in (each.operation for each in block.operations):
        can_join = _is_contiguous(op)
        needs_run = any(op in rewrite.users(result) for each in run for result in each.results)
        passes = op.name == run[0].name and can_join if run else False
        if run and (needs_run or not (passes or op.name.startswith(_FREE_OF_EFFECTS))):
            yield run
            run = []
        if can_join:
            run.append(op)


def _version(run: list[_Access]) -> None:
    def each(form: Callable[[_Access], Sequence[control.Carried]]) -> control.Body:
        return lambda: [value for access in run for value in form(access)]

    with rewrite.before(run[-1].op):
        is_aligned = functools.reduce(operator.or_, map(_Access.misalignment, run)).eq(0)
        loaded = iter(control.branch(is_aligned, each(_Access.wide), each(_Access.one_by_one)))
    for access in run:
        rewrite.replace(access.op, [next(loaded) for _ in access.op.results])
