"""argwhere, compress and get_valid_counts by tiles, on all threads. See `compaction`."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.dialect import fusion
from mlirops.dialect.argwhere import ArgWhere
from mlirops.dialect.compress import Compress
from mlirops.dialect.get_valid_counts import PADDING, GetValidCounts
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.selection.compaction import TILE, Selection, nonzero_flags


class TiledArgWhere(ArgWhere):
    def _emit(
        self, reader: fusion.Elementwise, sources: Sequence[Value], sizes: Sequence[Scalar]
    ) -> list[Value]:
        kept = Selection(1, tensors.dim(sources[0], 0), nonzero_flags(reader, sources))
        rank = len(sizes)
        results = self.result_buffers(kept.total(), rank)

        def visit(slot: Scalar, position: Scalar, *line: Scalar) -> Sequence[Scalar]:
            # Dividing is slow, so the leading coordinates last until the end of their line.
            if rank > 1:
                stays = position - line[0] < sizes[-1]
                line = control.branch(stays, lambda: line, lambda: _line_of(position, sizes))
            self.store([*line[1:], position - line[0]], results, slot)
            return line

        if rank:
            start = [index(0)] * rank
            tensors.forall(
                [kept.tiles],
                [],
                lambda n: kept.each_kept(index(0), n, start, visit),
                variant="tiles",
            )
        return list(map(tensors.as_tensor, results))


def _line_of(position: Scalar, sizes: Sequence[Scalar]) -> list[Scalar]:
    """Where the line of a flat position starts, and its coordinates but for the last."""
    line = position.as_unsigned() // sizes[-1]
    return [line * sizes[-1], *tensors.unravel(line, sizes[:-1])]


class TiledCompress(Compress):
    def _emit(
        self, source: Value, reader: fusion.Elementwise, masks: Sequence[Value]
    ) -> list[Value]:
        outer, length, *inner = map(index, tensors.shape(source))
        used = self.used_length(length, reader, masks)
        width = tensors.product(inner)
        tile = (TILE // width.max(1)).max(1)
        kept = Selection(1, used, nonzero_flags(reader, masks), tile)
        sizes = [outer, count := kept.total(), *inner]
        flat = tensors.as_buffer(tensors.flatten(source))
        result = tensors.buffer([tensors.product(sizes)], tensors.element_type(source))

        def scatter(row: Scalar, number: Scalar) -> None:
            def visit(slot: Scalar, position: Scalar) -> None:
                slot, position = row * count + slot, row * length + position
                if inner:
                    taken, put = (Window([at * width], [width]) for at in (position, slot))
                    structured.copy(taken.of(flat), put.of(result))
                else:
                    tensors.store(tensors.load(flat, position), result, slot)

            kept.each_kept(index(0), number, [], visit)

        tensors.forall([outer * width.min(1), kept.tiles], [], scatter, variant="tiles")
        return [tensors.unflatten(tensors.as_tensor(result), sizes)]


class TiledValidCounts(GetValidCounts):
    def _emit(self, boxes: Value, threshold: Value) -> list[Value]:
        batches, length, width = map(index, tensors.shape(boxes))
        element, counter = tensors.element_type(boxes), types.integer(32)
        min_score = tensors.load(threshold)

        def flags(batch: Scalar, start: Scalar, init: Value) -> Value:
            def flag() -> list[Scalar]:
                position = start + structured.position(0)
                return [self.is_valid(boxes, min_score, batch, position).to(types.integer(8))]

            return structured.elementwise([], [init], flag)[0]

        valid = Selection(batches, length, flags)
        moved = tensors.buffer([batches, length, width], element)
        indices = tensors.buffer([batches, length], counter)

        def scatter(batch: Scalar, number: Scalar) -> None:
            def move(slot: Scalar, position: Scalar) -> None:
                tensors.store(position.to(counter), indices, batch, slot)
                with control.loop(0, width) as field:
                    tensors.store(
                        tensors.load(boxes, batch, position, field), moved, batch, slot, field
                    )

            valid.each_kept(batch, number, [], move)
            start, size = valid.span(number)
            with control.loop(start.max(valid.total(batch)), start + size) as slot:
                tensors.store(constant(PADDING, counter), indices, batch, slot)
                with control.loop(0, width) as field:
                    tensors.store(constant(PADDING, element), moved, batch, slot, field)

        tensors.forall([batches, valid.tiles], [], scatter, variant="tiles")
        return [self.counts(batches, valid.total), *map(tensors.as_tensor, (moved, indices))]


FORMS = TiledArgWhere, TiledCompress, TiledValidCounts
