"""What argwhere, compress and get_valid_counts share: count, exclusive scan and scatter, by tiles.

Only the counts are stored. The flags of a tile are computed again when it is scattered.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlirops.dialect import fusion
from mlirops.dialect.scan import offsets_of
from mlirops.emit import control, structured, tensors, types, vectors
from mlirops.emit.scalar import Index, Scalar, call_math, constant, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

TILE = 16384
_WORD = 64

# Given a row, the start of a tile in it and an init of the tile's length, it fills in 0 or 1.
Flags = Callable[[Scalar, Scalar, Value], Value]


def nonzero_flags(reader: fusion.Elementwise, sources: Sequence[Value]) -> Flags:
    """For one row, whose elements `reader` computes from `sources`."""

    def flag(*at: Scalar) -> list[Scalar]:
        return [reader.apply(at)[0].is_nonzero().to(types.integer(8))]

    def flags(_: Scalar, start: Scalar, init: Value) -> Value:
        tiles = [Window([start], tensors.shape(init)).of(source) for source in sources]
        return structured.elementwise(tiles, [init], flag, variant="flags")[0]

    return flags


class Selection:
    """Which positions are kept in each of `rows` rows. `tile` is at most TILE."""

    def __init__(self, rows: Index, length: Scalar, flags: Flags, tile: Index = TILE) -> None:
        self._length, self._flags, self._tile = length, flags, tile
        self.tiles = length.ceil_div(tile)

        def count(row: Scalar, number: Scalar) -> None:
            def add(_: Scalar, bits: Scalar, total: Scalar) -> list[Scalar]:
                return [total + call_math("ctpop", bits)]

            [total] = self._fold_words(row, number, [constant(0, types.integer(64))], add)
            tensors.store(total, counts, row, number)

        counts = tensors.buffer([index(rows), self.tiles], types.integer(64))
        tensors.forall([rows, self.tiles], [], count, variant="tiles")
        self._offsets = offsets_of(tensors.as_tensor(counts))

    def kept_before(self, row: Index, number: Index) -> Scalar:
        return index(tensors.load(self._offsets, row, number))

    def total(self, row: Index = 0) -> Scalar:
        return self.kept_before(row, self.tiles)

    def span(self, number: Scalar) -> tuple[Scalar, Scalar]:
        return tensors.tile_of(number, self._tile, self._length)

    def _fold_words(
        self, row: Scalar, number: Scalar, state: Sequence[control.Given], step: control.Body
    ) -> Any:
        """Folds `step(position, bits, *state)` over the flags of a tile, 64 at a time."""
        start, size = self.span(number)
        byte, used = types.integer(8), Window([0], [size])
        scratch = tensors.allocate([TILE + _WORD], byte)
        scratch = used.put(self._flags(row, start, used.of(scratch)), scratch)
        scratch = vectors.store(constant(0, byte).broadcast(_WORD), scratch, [size])

        def word(at: Scalar, *carried: Scalar) -> Any:
            return step(
                start + at, vectors.to_bits(vectors.load(scratch, [at], _WORD).ne(0)), *carried
            )

        return control.fold(0, size, state, word, step=_WORD)

    def each_kept(
        self, row: Scalar, number: Scalar, state: Sequence[control.Given], visit: control.Body
    ) -> None:
        """Folds `visit(slot, position, *state)` over a tile. `slot` counts those kept before."""
        first, end = (self.kept_before(row, each) for each in (number, number + 1))

        def word(base: Scalar, bits: Scalar, slot: Scalar, *carried: Scalar) -> list[Scalar]:
            def one(at: Scalar, rest: Scalar, *visited: Scalar) -> list[Scalar]:
                position = base + index(call_math("cttz", rest))
                return [rest & rest - 1, *(visit(at, position, *visited) or [])]

            # If another thread has changed the input since it was counted, the count holds.
            stop = (slot + index(call_math("ctpop", bits))).min(end)
            return [stop, *control.fold(slot, stop, [bits, *carried], one)[1:]]

        with control.when(first < end):
            self._fold_words(row, number, [first, *state], word)
