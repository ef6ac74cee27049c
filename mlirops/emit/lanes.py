"""Moves between lanes inside a hot loop, where LLVM alone would choose slow instructions.

For AVX-512, LLVM splits a constant blend or permutation into several shuffles, which halves a
scan's speed. So the pattern is hidden from it, and becomes one masked op or one permute.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from mlir import ir
from mlir.dialects import llvm, vector

from mlirops.emit import machine, scalar, types, vectors
from mlirops.emit.scalar import Scalar, select

_WIDE, _BLOCK = 64, 16  # bytes of a register, and of the blocks within which shuffles are cheap
_PERMUTES = {32: "llvm.x86.avx512.permvar.si.512", 64: "llvm.x86.avx512.permvar.di.512"}


def _hidden(value: Scalar, register: str) -> Scalar:
    return Scalar(llvm.inline_asm(value.type, [value.value], "", f"={register},0"))


class LaneMoves:
    def __init__(self, before_loop: ir.InsertionPoint) -> None:
        self._before_loop, self._has_masks = before_loop, machine.vector_bytes() == _WIDE

    def blend(self, picks: Sequence[bool], picked: Scalar, other: Scalar) -> Scalar:
        """The lanes of `picked` where `picks` holds, and elsewhere those of `other`."""
        lanes = len(picks)
        if not self._has_masks or lanes not in (8, 16):
            return vectors.shuffle(other, [n + lanes * p for n, p in enumerate(picks)], picked)
        with self._before_loop:
            bits = sum(pick << n for n, pick in enumerate(picks))
            packed = _hidden(scalar.constant(bits, types.integer(lanes)), "r")
            mask = llvm.bitcast(ir.VectorType.get([lanes], types.integer(1)), packed.value)
        return select(Scalar(mask), picked, other)

    def permute(self, value: Scalar, picks: Sequence[int]) -> Scalar:
        block = 8 * _BLOCK // value.bits
        is_local = all(lane // block == pick // block for lane, pick in enumerate(picks))
        fills_register = types.byte_size(value.type) == _WIDE and value.bits in _PERMUTES
        if is_local or not (self._has_masks and fills_register):
            return vectors.shuffle(value, picks)
        integer = types.integer(value.bits)
        with self._before_loop:
            pattern = _hidden(vectors.from_lanes([scalar.constant(n, integer) for n in picks]), "v")
        operands = [value.bitcast(integer).value, pattern.value]
        moved = llvm.call_intrinsic(pattern.type, _PERMUTES[value.bits], operands, [], [])
        return Scalar(moved).bitcast(types.element_of(value.type), value.unsigned)

    def ends_of_halves(self, value: Scalar) -> list[Scalar]:
        """The last lane of the lower half in every lane, and likewise that of the upper."""
        assert value.lanes is not None
        lanes, half = value.lanes, value.lanes // 2
        has_two_blocks = types.byte_size(value.type) == machine.vector_bytes() == 2 * _BLOCK
        if not has_two_blocks or value.bits not in (32, 64):
            return [self.permute(value, [end - 1] * lanes) for end in (half, lanes)]
        # Two shuffles, of lanes and of blocks, take half as long on AMD as the one LLVM would use.
        ends = _hidden(vectors.shuffle(value, [lane | half - 1 for lane in range(lanes)]), "x")
        twin, picks = _hidden(ends, "x"), [*range(half), *range(lanes, lanes + half)]
        return [vectors.shuffle(ends, [n + pick for pick in picks], twin) for n in (0, half)]


def can_compress() -> bool:
    return machine.vector_bytes() > _BLOCK


def compress_both(value: Scalar, mask: Scalar) -> list[Scalar]:
    """The lanes where `mask` holds, moved to the front in order, and likewise the other lanes.

    AVX2 has no such instruction, so it looks a permutation up by the mask.
    """
    assert value.lanes is not None and can_compress()
    if machine.vector_bytes() == _WIDE:
        name, rest = "llvm.experimental.vector.compress", value.value
        given = ([value.value, each.value, rest] for each in (mask, ~mask))
        return [Scalar(llvm.call_intrinsic(value.type, name, each, [], [])) for each in given]
    words = ir.VectorType.get([8], types.integer(32))
    holds = np.arange(1 << value.lanes)[:, None] >> np.arange(8) * value.lanes // 8 & 1
    others, kept = (np.argsort(each, kind="stable").astype(np.int32) for each in (holds, 1 - holds))
    table = scalar.from_attribute(ir.DenseElementsAttr.get((kept | others << 8).data))
    picks = vectors.load(table.value, [vectors.to_bits(mask), 0], 8)
    source = vector.bitcast(words, value.value)
    moved = (
        llvm.call_intrinsic(words, "llvm.x86.avx2.permd", [source, each.value], [], [])
        for each in (picks, picks >> 8)
    )
    return [Scalar(vector.bitcast(value.type, each)) for each in moved]


def count_truths(mask: Scalar, bits: int) -> Scalar:
    """How many lanes hold, in a comparison of numbers of `bits` that may take several registers.

    Without mask registers, packing those in order takes four shuffles. A count needs no order, so
    one blend will do: of two registers, the low half of each lane comes from the first and the high
    half from the second.
    """
    assert mask.lanes is not None
    size = machine.vector_bytes()
    registers = mask.lanes * bits // (8 * size)
    if size == _WIDE or not 1 < registers <= bits // 8:
        return vectors.count(mask)

    def as_lanes_of(value: Scalar, bits: int) -> Scalar:
        lanes = 8 * types.byte_size(value.type) // bits
        return Scalar(vector.bitcast(ir.VectorType.get([lanes], types.integer(bits)), value.value))

    parts = as_lanes_of(mask.as_unsigned(False).to(types.integer(bits)), bits // registers)
    blended = vectors.shuffle(parts, [n % registers * mask.lanes + n for n in range(mask.lanes)])
    return vectors.count(as_lanes_of(blended, 8) < 0).as_unsigned() // (size // mask.lanes)
