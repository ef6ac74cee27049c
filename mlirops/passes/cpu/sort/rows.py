"""Sorts of rows by quicksort: each row as a task, or one after another by samplesort."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir
from mlir.dialects import arith

from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, boolean, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.sort import entries, quicksort
from mlirops.passes.cpu.sort.entries import Entries, Keys
from mlirops.passes.cpu.sort.quicksort import Range
from mlirops.passes.cpu.tuning import Tuning

_GOLDEN = 0x9E3779B1  # multiples of it have no period in common with the data


def bucket_bits(length: Scalar, tuning: Tuning) -> Scalar:
    """A samplesort has as many tiles as buckets, and each tile has a piece of each bucket."""
    bits = (length - 1).bit_length()
    return (bits - tuning.bucket_size_bits).min(bits - tuning.piece_size_bits >> 1).max(2)


class Rows:
    """Sorts the rows of `flat` into `values` and `order`, of which one may not be wanted."""

    def __init__(
        self,
        flat: Value,
        rows: Scalar,
        length: Scalar,
        values: Value | None,
        order: Value | None,
        keys: Keys,
        tuning: Tuning,
    ) -> None:
        self._flat, self._rows, self._length = flat, rows, length
        self._values, self._order, self._keys, self._tuning = values, order, keys, tuning
        self._type = (
            types.integer(64) if order else entries.Values.type_for(tensors.element_type(flat))
        )
        self._on_stack = tuning.sort_stack_bytes // types.byte_size(self._type)
        self._work = self._work_buffer()

    def _work_buffer(self) -> Value:
        """Where the entries are sorted. That is a result, if its elements are wide enough."""
        result = self._order or self._values
        assert result is not None
        if types.bits(result.type) != types.bits(self._type):
            return tensors.buffer(tensors.shape(result), self._type)
        as_integers = ir.MemRefType.get([types.DYNAMIC], self._type)
        return result if result.type == as_integers else arith.bitcast(as_integers, result)

    def _row(self, number: Scalar, array: Value) -> Value:
        return Window([number * self._length], [self._length]).of(array)

    def _entries(self, number: Scalar, bounds: list[Scalar]) -> Entries:
        row = self._row(number, self._flat)
        values = self._values and self._row(number, self._values)
        if self._order is None and values is not None:
            return entries.Values(row, values, self._keys, self._tuning)
        return entries.Order(row, values, self._keys, bounds, self._tuning)

    def _scratch(self, size: Scalar, heap: Value, start: Index) -> Value:
        """The task's stack is in cache, so a part of `heap` serves only what does not fit there."""
        own = Window([index(0)], [size]).of(tensors.buffer([self._on_stack], self._type))
        scratch: Value = arith.select(
            (size <= self._on_stack).value, own, Window([start], [size]).of(heap)
        )
        return scratch

    def each_as_a_task(self) -> None:
        length, tuning = self._length, self._tuning
        heap = tensors.buffer([select(length > self._on_stack, self._rows * length, 0)], self._type)

        def sort_row(number: Scalar) -> None:
            row = self._row(number, self._flat)
            form = self._entries(
                number, entries.extremes(row, self._keys, tuning) if self._order else []
            )
            work, scratch = (
                self._row(number, self._work),
                self._scratch(length, heap, number * length),
            )
            is_lossy = form.encode(0, work)
            quicksort.sort(work, scratch, form.payload_bits, tuning)
            form.decode(work, 0, is_lossy, scratch)
            form.finish(is_lossy)

        tensors.forall([self._rows], [], sort_row, variant="quicksort")

    def each_by_samplesort(self) -> None:
        """Tiles are partitioned by common splitters. Then each bucket is joined and sorted."""
        length, tuning = self._length, self._tuning
        tiles = 1 << (bits := bucket_bits(length, tuning))
        pieces, heap = (tensors.buffer([length], self._type) for _ in range(2))
        splitters = tensors.buffer([tiles], self._type)
        edges = tensors.buffer([tiles, tiles + 1], types.index())  # of each bucket in each tile
        losses = tensors.buffer([tiles], types.integer(8))

        def tile(number: Scalar) -> tuple[Scalar, Window]:
            start, end = ((number + n) * length >> bits for n in (0, 1))
            return start, Window([start], [end - start])

        def partition_tile(number: Scalar) -> None:
            def settle(part: Range) -> Scalar:
                with control.when(is_bucket := part.low.eq(part.high)):
                    structured.copy(part.source, part.target)
                    tensors.store(part.end, edges, number, part.low + 1)
                return is_bucket

            def split(part: Range) -> tuple[Scalar, Scalar]:
                middle = part.low + part.high + 1 >> 1
                return middle, tensors.load(splitters, middle - 1)

            start, window = tile(number)
            tensors.store(
                form.encode(start, own := window.of(pieces)).to(types.integer(8)), losses, number
            )
            tensors.store(index(0), edges, number, 0)
            scratch = self._scratch(tensors.dim(own, 0), work, start)
            quicksort.descend(own, scratch, (index(0), buckets - 1), settle, split, tuning)

        def or_tile(number: Scalar, is_lossy: Scalar) -> list[Scalar]:
            return [is_lossy | tensors.load(losses, number).ne(0)]

        def sort_bucket(bucket: Scalar) -> None:
            def ends_in(number: Scalar) -> list[Scalar]:
                return [tensors.load(edges, number, bucket + n) for n in (0, 1)]

            def add(number: Scalar, *sums: Scalar) -> list[Scalar]:
                return [total + edge for total, edge in zip(sums, ends_in(number))]

            def join(number: Scalar, slot: Scalar) -> list[Scalar]:
                first, past = ends_in(number)
                piece = Window([tile(number)[0] + first], [past - first]).of(pieces)
                structured.copy(piece, Window([slot], [past - first]).of(work))
                return [slot + past - first]

            start, end = control.fold(0, tiles, [0, 0], add)
            control.fold(0, tiles, [start], join)
            own, scratch = (
                Window([start], [end - start]).of(work),
                self._scratch(end - start, heap, start),
            )
            quicksort.sort(own, scratch, form.payload_bits, tuning)
            form.decode(own, start, is_lossy, scratch)

        with control.loop(0, self._rows) as row:
            bounds = self._bounds(self._row(row, self._flat), tiles, tile) if self._order else []
            form, work = self._entries(row, bounds), self._row(row, self._work)
            buckets = self._pick_splitters(form, splitters, pieces) + 1
            tensors.forall([tiles], [], partition_tile, variant="samplesort")
            [is_lossy] = control.fold(0, tiles, [boolean(False)], or_tile)
            tensors.forall([buckets], [], sort_bucket, variant="samplesort")
            form.finish(is_lossy)

    def _bounds(
        self, row: Value, tiles: Scalar, tile: Callable[[Scalar], tuple[Scalar, Window]]
    ) -> list[Scalar]:
        if types.bits(row.type) < 64:
            return entries.extremes(row, self._keys, self._tuning)
        word = types.integer(64)
        found = tensors.buffer([tiles, 2], word)

        def of_tile(number: Scalar) -> None:
            for n, bound in enumerate(
                entries.extremes(tile(number)[1].of(row), self._keys, self._tuning)
            ):
                tensors.store(bound, found, number, n)

        def widen(number: Scalar, lowest: Scalar, highest: Scalar) -> list[Scalar]:
            low, high = (tensors.load(found, number, n).as_unsigned() for n in (0, 1))
            return [low.min(lowest), high.max(highest)]

        tensors.forall([tiles], [], of_tile, variant="samplesort")
        return list(control.fold(0, tiles, [constant(-1, word), constant(0, word)], widen))

    def _pick_splitters(self, form: Entries, splitters: Value, room: Value) -> Scalar:
        """From a sorted sample. Gives their number. A common key gets a bucket of its own.

        That takes two splitters for twice a bucket's samples, so there are fewer than tiles.
        """
        each = self._tuning.samples_per_bucket
        count = tensors.dim(splitters, 0) * each
        sample, scratch = (Window([at], [count]).of(room) for at in (index(0), count))
        gap = self._length // count
        with control.loop(0, count) as number:
            at = number * gap + ((number * _GOLDEN & 0xFFFFFFFF) * gap >> 32)
            tensors.store(form.entry(tensors.load(form.row, at), at.to(form.type)), sample, number)
        quicksort.sort(sample, scratch, form.payload_bits, self._tuning)

        def cut(at: Scalar, found: Scalar, start: Scalar) -> list[Scalar]:
            places = at - 1, at, (at + 2 * each - 1).min(count - 1)
            before, own, later = (tensors.load(sample, n) >> form.payload_bits for n in places)
            is_common = own.eq(later) & (at + 2 * each <= count)
            cuts = (own > before) & (is_common | (at - start >= each))
            key = select(is_common, own, before + 1)
            tensors.store(key << form.payload_bits, splitters, found)
            return [found + index(cuts), select(cuts, at, start)]

        found: Scalar = control.fold(1, count, [0, 0], cut)[0]
        return found
