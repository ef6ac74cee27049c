"""Threads, warps and blocks, and what they do together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlir import ir
from mlir.dialects import gpu, llvm, memref, nvvm, scf

from mlirops.emit import control, rewrite, types
from mlirops.emit.scalar import Index, Scalar, call_math, constant, index
from mlirops.emit.types import Value

WARP = 32
BLOCK = 256
WARPS = BLOCK // WARP
WIDEST_ACCESS = 16  # bytes

# How many threads run each iteration of an scf.forall that is mapped to one of these.
TEAMS = {"thread": 1, "warp": WARP, "block": BLOCK}


def lanes_for(elements: Sequence[ir.Type]) -> int:
    """How many of the widest of `elements` one access can move. No vector holds complex ones."""
    if any(map(types.is_complex, elements)):
        return 1
    return WIDEST_ACCESS // max(map(types.byte_size, elements))


def mapping(unit: str, rank: int) -> ir.Attribute:
    dims = (f"#gpu.{unit}<linear_dim_{n}>" for n in reversed(range(rank)))
    return ir.ArrayAttr.get([ir.Attribute.parse(dim) for dim in dims])


def unit_of(loop: ir.Operation) -> str | None:
    shown = str(rewrite.attribute(loop, "mapping"))
    return next((unit for unit in TEAMS if f"#gpu.{unit}<" in shown), None)


@contextmanager
def each(unit: str, name: str, *counts: Index) -> Iterator[list[Scalar]]:
    """A kernel, as a loop whose iterations go to threads, warps or blocks."""
    rank = len(counts)
    op = scf.ForallOp([0] * rank, control.unwrap(map(index, counts)), [1] * rank, [])
    op.attributes["mapping"] = mapping(unit, rank)
    rewrite.mark(op, "name", name)
    with ir.InsertionPoint(op.body):
        yield control.wrap(op.body.arguments)
        scf.InParallelOp()


def thread() -> Scalar:
    """This thread's number in its block."""
    return Scalar(gpu.thread_id(gpu.Dimension.x, upper_bound=BLOCK))


def lane() -> Scalar:
    return thread() & WARP - 1


def warp() -> Scalar:
    return thread() >> WARP.bit_length() - 1


def shared(sizes: Sequence[int], element: ir.Type) -> Value:
    """Memory that the threads of a block have in common."""
    space = ir.Attribute.parse("#gpu.address_space<workgroup>")
    return types.result(
        memref.AllocOp(ir.MemRefType.get(list(sizes), element, memory_space=space), [], [])
    )


def barrier() -> None:
    gpu.barrier()


def _word(number: Index) -> Value:
    small = types.integer(32)
    return (number.to(small) if isinstance(number, Scalar) else constant(number, small)).value


def warp_barrier() -> None:
    nvvm.SyncWarpOp(_word(-1))


def sleep(nanoseconds: Scalar) -> None:
    llvm.inline_asm(None, [_word(nanoseconds)], "nanosleep.u32 $0;", "r", has_side_effects=True)


def stop_thread() -> None:
    nvvm.Exit()


def ballot(truth: Scalar) -> Scalar:
    """A bit for each lane of the warp."""
    voted = nvvm.VoteSyncOp(types.integer(32), _word(-1), truth.value, nvvm.VoteSyncKind.ballot)
    return Scalar(voted.result, unsigned=True)


def count_below(bits: Scalar, position: Scalar) -> Scalar:
    """How many of the `bits` under `position` are set."""
    return index(call_math("ctpop", bits & (1 << position.to(bits.type)) - 1))


def word_count(type_: ir.Type) -> int:
    return -(-types.bits(type_) // 32)


def to_words(value: Scalar) -> list[Scalar]:
    raw = value.bitcast(types.integer(value.bits), unsigned=True)
    return [(raw >> 32 * n).to(types.integer(32), True) for n in range(word_count(value.type))]


def from_words(words: Iterator[Scalar], type_: ir.Type) -> Scalar:
    """Takes as many `words` as a number of `type_` has."""
    integer = types.integer(types.bits(type_))
    parts = [next(words).as_unsigned().to(integer) << 32 * n for n in range(word_count(type_))]
    return (parts[0] | parts[-1]).bitcast(type_)


def from_lane(value: Scalar, source: Index) -> Scalar:
    """`value` as another lane of the warp has it. A shuffle moves 32 bits."""
    how = _word(source), _word(WARP), gpu.ShuffleMode.IDX
    moved = (Scalar(gpu.ShuffleOp(word.value, *how).shuffleResult) for word in to_words(value))
    return from_words(moved, value.type)
