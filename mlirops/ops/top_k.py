"""top_k: a threshold from the maxima of blocks, a selection, and a sort of the few that pass."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.frozen import Frozen
from mlirops.ops import arranging, eager, elementwise, indexing, scans, searches, selections
from mlirops.ops.arranging import max_size, min_size
from mlirops.ops.elementwise import iota
from mlirops.ops.entry import entry
from mlirops.ops.reductions import reduce
from mlirops.trace import operands, options
from mlirops.trace.element import Element, where
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Dim, Traced

_OP = "top_k"
# With this many blocks for each wanted element, few others pass the threshold on random data.
_BLOCKS_PER_RESULT = 4
# At worst k whole blocks pass, so they are not long. With shorter ones it is faster to sort it all.
_SHORTEST_BLOCK, _LONGEST_BLOCK = 4, 128
_EDGES = 3  # blocks that cover what a row does not rank: one at its start, and two at its end
_VECTOR = 16  # elements; a block of whole vectors has no masked tail


def _sorted(keys: Traced) -> list[Traced]:
    """Each row's keys from the largest, and where they were. Equal ones keep their order."""
    results = (keys.dtype, keys.shape), (INDEX, keys.shape)
    return keys.trace.record("sorts.sort", [keys], [1, True, True], *results)


def _take(table: Traced, indices: Traced, batch_dims: int = 0) -> Traced:
    taken: Traced = indexing.gather_nd(table, indices[None], batch_dims, bounds="clip")
    return taken


class _TopK(Frozen):
    largest: bool

    def __call__(self, x: Traced, k: Traced) -> list[Traced]:
        """For an eager call, on (outer, axis) or (outer, axis, inner)."""
        return self.along(x, options.size(_OP, "k", k), 1)

    def along(self, x: Traced, k: int | Dim, axis: int) -> list[Traced]:
        length, lanes = x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :]
        _require_k(k, length)
        rows = arranging.reshaped(arranging.moveaxis(x, axis, -1), (math.prod(lanes), length))
        indices = self._indices(rows, k)
        results = (
            arranging.reshaped(each, (*lanes, k)) for each in (_take(rows, indices, 1), indices)
        )
        return [arranging.moveaxis(each, -1, axis) for each in results]

    def _key(self, x: Element) -> Element:
        """An integer that is larger for a better `x`. All NaNs are equal, and so are zeros."""
        key = x.astype(np.uint8) if x.dtype.kind == "b" else x
        if dtypes.is_float(x.dtype):
            bits = elementwise.bits_of(x)
            size = bits & (most := np.iinfo(bits.dtype).max)
            key = where(np.isnan(x), most, where(bits < 0, -size, size))
        return key if self.largest else ~key

    def _indices(self, x: Traced, k: int | Dim) -> Traced:
        """One program serves every k. It branches by sizes: each way takes all rows or none."""
        rows, length = x.shape
        block = min_size(length // max_size(_BLOCKS_PER_RESULT * k, 1), _LONGEST_BLOCK)
        block = max_size(block // _VECTOR * _VECTOR, min_size(block, _VECTOR))
        prunes = min_size(block // _SHORTEST_BLOCK, 1)
        if any(isinstance(size, int) and not size for size in (prunes, rows, length)):
            return _sorted(elementwise.apply(_OP, self._key, x))[1][:, :k]
        pruned, sorted_whole = rows * prunes, rows * (1 - prunes)
        keys, columns = self._candidates(x, pruned, max_size(k, 1), max_size(block, 1))
        width = max_size(keys.shape[1], max_size(k, length * (1 - prunes)))
        whole = elementwise.apply(_OP, self._key, _corner(x, sorted_whole, length))
        parts = [
            arranging.reshaped(each, (n, width))
            for each, n in ((keys, pruned), (whole, sorted_whole))
        ]
        order = _corner(_sorted(arranging.concatenate(parts))[1], rows, k)
        found = [_take(columns, _corner(order, pruned, k), 1), _corner(order, sorted_whole, k)]
        return arranging.reshaped(arranging.concatenate(found), (rows, k))

    def _candidates(
        self, x: Traced, rows: int | Dim, k: int | Dim, block: int | Dim
    ) -> tuple[Traced, Traced]:
        """The keys and the columns of some elements of each of the first rows, with its best `k`.

        They keep their order, and shorter rows are padded with the worst key.
        """
        length, flat = x.shape[1], arranging.ravel(x)
        threshold, ties_end, block_starts = self._best_blocks(flat, rows, length, k, block)
        row_starts = (iota(x.trace, rows) * length)[:, None]
        read = block_starts[:, :, None] + iota(x.trace, block)
        read = arranging.reshaped(read, (rows, width := (k + _EDGES) * block))

        def passes(
            x: Element, at: Element, start: Element, end: Element, limit: Element, ties: Element
        ) -> Element:
            key = self._key(x)
            return where(key == limit, at < ties, key > limit) & (at >= start) & (at < end)

        each = _take(flat, read), read, row_starts, row_starts + length, threshold, ties_end
        [found] = selections.nonzero(arranging.ravel(elementwise.apply(_OP, passes, *each)))
        edges = searches.searchsorted(found, iota(x.trace, rows + 1) * width).astype(INDEX)
        starts, ends = (_window(edges, n, rows)[:, None] for n in (0, 1))
        _, most = scans.scan("max", ends - starts, None, identity=0, return_reduction=True)
        slots = starts + iota(x.trace, max_size(options.size(_OP, "k", most), 0))
        places = _take(arranging.ravel(read), _take(found, slots))

        def padded(x: Element, slot: Element, end: Element) -> Element:
            key = self._key(x)
            return where(slot < end, key, np.iinfo(key.dtype).min)

        keys = elementwise.apply(_OP, padded, _take(flat, places), slots, ends)
        return keys, places - row_starts

    def _best_blocks(
        self, flat: Traced, rows: int | Dim, length: int | Dim, k: int | Dim, block: int | Dim
    ) -> tuple[Traced, Traced, Traced]:
        """For each row: the maximum of its k-th best block, its end, and the blocks to read.

        The best of each of k blocks is above that or ties before there, so the top k do too. The
        blocks cut the flat array, which needs no copy, and a row ranks some that lie within it.
        It reads the best k of those, and the ones that cover its two ends.
        """
        count = rows * length // block
        blocks = arranging.reshaped(_window(flat, 0, count * block), (count, block))
        maxima = reduce("max", elementwise.apply(_OP, self._key, blocks), 1)
        row_starts = (iota(flat.trace, rows) * length)[:, None]
        first = (row_starts + (block - 1)) // block
        ranked = max_size(length // block - 1, k)
        own = _take(maxima, first + iota(flat.trace, ranked))
        best, which = (_window(each, k - 1, 1, axis=1) for each in _sorted(own))

        def is_read(
            key: Element, n: Element, count: Element, best: Element, which: Element
        ) -> Element:
            return where(key == best, n <= which, key > best) | (n < 0) | (n >= count)

        numbers = iota(flat.trace, ranked + _EDGES) - 1
        each = _take(maxima, first + numbers), numbers, flat.trace.lift(ranked), best, which
        [read] = selections.nonzero(arranging.ravel(elementwise.apply(_OP, is_read, *each)))
        read = _take(arranging.ravel(first + numbers), arranging.reshaped(read, (rows, k + _EDGES)))
        return best, (first + which + 1) * block, read * block


def _window(x: Traced, start: int | Dim, size: int | Dim, axis: int = 0) -> Traced:
    """A slice that is known to lie within `x`, so that its size is `size` itself."""
    windows = [(start, size, 1) if dim == axis else (0, n, 1) for dim, n in enumerate(x.shape)]
    shape = [n for _, n, _ in windows]
    return x.trace.record("shapes.sliced", [x], [windows], (x.dtype, shape))[0]


def _corner(x: Traced, rows: int | Dim, columns: int | Dim) -> Traced:
    return _window(_window(x, 0, rows), 0, columns, axis=1)


def _require_k(k: int | Dim, length: int | Dim) -> None:
    arranging.require_between(k, 0, length, f"{_OP}: `k` is ", k, "; expected 0 to ", length)


@entry(1)
def top_k(x: object, k: object, axis: int | None = -1, *, largest: bool = True) -> tuple[Any, Any]:
    """The `k` largest elements along `axis`, or the smallest, and their int64 indices.

    They are the first `k` of the stable sort: ties keep their order, and NaN is the largest.
    """
    array = operands.read_numbers(_OP, "x", x)
    options.require_order(f"{_OP}: `x`", array.dtype)
    axis, count = options.axis_or_none(_OP, axis, array.ndim), options.size(_OP, "k", k)
    plan = _TopK(options.flag(_OP, "largest", largest))
    if (trace := operands.trace_among(_OP, [array, count])) is not None:
        traced = trace.lift(array)
        values, indices = plan.along(
            arranging.ravel(traced) if axis is None else traced, count, axis or 0
        )
        return arranging.copy(values), arranging.copy(indices)
    array, at = operands.concrete(array), axis or 0
    shape = (array.size,) if axis is None else array.shape
    _require_k(count, shape[at])
    inputs = [
        packing.contiguous(array).reshape(eager.around_axis(shape, at)),
        np.array(count, INDEX),
    ]
    wrap, shape = operands.library_among([x]).wrap, (*shape[:at], int(count), *shape[at + 1 :])
    values, indices = (wrap(each.reshape(shape)) for each in eager.run_for_list(plan, inputs))
    return values, indices
