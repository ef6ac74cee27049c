"""argwhere, compress and get_valid_counts: a bit for each position, a scan of the counts of each
word of bits, and then a thread for each element to move."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirops.dialect import argwhere, fusion
from mlirops.dialect.compress import Compress
from mlirops.dialect.get_valid_counts import PADDING, GetValidCounts
from mlirops.dialect.scan import offsets_of
from mlirops.emit import control, gpu, structured, tensors, types
from mlirops.emit.gpu import WARP
from mlirops.emit.scalar import Index, Scalar, call_math, constant, index, select
from mlirops.emit.types import Value

_LOADS_IN_FLIGHT = 8


class _Selection:
    """Which positions of each row are kept. The input is read once, so no count can go stale."""

    def __init__(self, rows: Index, length: Scalar, keeps: Callable[..., Scalar]) -> None:
        self._words = words = length.ceil_div(WARP)
        bits = tensors.buffer([index(rows), words], types.integer(32))
        with gpu.each("warp", "flags", rows, words.ceil_div(_LOADS_IN_FLIGHT)) as (row, tile):
            first, own = tile * _LOADS_IN_FLIGHT, constant(0, types.integer(32))
            positions = [(first + n) * WARP + gpu.lane() for n in range(_LOADS_IN_FLIGHT)]
            flags = [keeps(row, at.min(length - 1)) & (at < length) for at in positions]
            for number, flag in enumerate(flags):
                own = select(gpu.lane().eq(number), gpu.ballot(flag), own)
            with control.when(gpu.lane() < (words - first).min(_LOADS_IN_FLIGHT)):
                tensors.store(own, bits, row, first + gpu.lane())
        self._bits = tensors.as_tensor(bits)
        init = tensors.empty(tensors.shape(bits), types.integer(64))
        [counts] = structured.elementwise(
            [self._bits], [init], lambda word: [call_math("ctpop", word).to(types.integer(64))]
        )
        self._offsets = offsets_of(counts, are_few=False)

    def total(self, row: Index = 0) -> Scalar:
        return index(tensors.load(self._offsets, row, self._words))

    def slot(self, row: Index, position: Scalar) -> tuple[Scalar, Scalar]:
        """Whether `position` is kept, and how many before it are."""
        number, bit = position.as_unsigned() // WARP, position & WARP - 1
        word = tensors.load(self._bits, row, number)
        before = index(tensors.load(self._offsets, row, number)) + gpu.count_below(word, bit)
        return (word >> bit.to(word.type) & 1).ne(0), before


def _nonzero(reader: fusion.Elementwise, sources: Sequence[Value], length: Scalar) -> _Selection:
    def keeps(_: Scalar, position: Scalar) -> Scalar:
        return reader.load(sources, position).is_nonzero()

    return _Selection(1, length, keeps)


class _ArgWhere(argwhere.ArgWhere):
    def _emit(
        self, reader: fusion.Elementwise, sources: Sequence[Value], sizes: Sequence[Scalar]
    ) -> list[Value]:
        length = tensors.dim(sources[0], 0)
        kept = _nonzero(reader, sources, length)
        results = self.result_buffers(kept.total(), len(sizes))
        with gpu.each("thread", "argwhere", length) as (position,):
            is_kept, slot = kept.slot(0, position)
            with control.when(is_kept):
                self.store(tensors.unravel(position, sizes), results, slot)
        return list(map(tensors.as_tensor, results))


class _Compress(Compress):
    def _emit(
        self, source: Value, reader: fusion.Elementwise, masks: Sequence[Value]
    ) -> list[Value]:
        outer, length, *inner = map(index, tensors.shape(source))
        used = self.used_length(length, reader, masks)
        kept = _nonzero(reader, masks, used)
        result = tensors.buffer([outer, kept.total(), *inner], tensors.element_type(source))
        with gpu.each("thread", "compress", outer, used, *inner) as (row, at, *column):
            is_kept, slot = kept.slot(0, at)
            with control.when(is_kept):
                tensors.store(tensors.load(source, row, at, *column), result, row, slot, *column)
        return [tensors.as_tensor(result)]


class _GetValidCounts(GetValidCounts):
    def _emit(self, boxes: Value, threshold: Value) -> list[Value]:
        batches, length, width = sizes = list(map(index, tensors.shape(boxes)))
        valid = _Selection(
            batches, length, lambda *at: self.is_valid(boxes, tensors.load(threshold), *at)
        )
        element, counter = tensors.element_type(boxes), types.integer(32)
        moved, indices = tensors.buffer(sizes, element), tensors.buffer(sizes[:2], counter)
        with gpu.each("thread", "get_valid_counts", batches, length, width) as (batch, at, field):
            # Each box that is dropped pads one position, after those that are kept.
            is_kept, before = valid.slot(batch, at)
            slot = select(is_kept, before, valid.total(batch) + at - before)
            value = select(is_kept, tensors.load(boxes, batch, at, field), PADDING)
            tensors.store(value, moved, batch, slot, field)
            with control.when(field.eq(0)):
                tensors.store(select(is_kept, at, PADDING).to(counter), indices, batch, slot)
        return [self.counts(batches, valid.total), *map(tensors.as_tensor, (moved, indices))]


FORMS = _ArgWhere, _Compress, _GetValidCounts
