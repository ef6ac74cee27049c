"""sort, partition and lexsort by the stable sort, and its parts without all of that sort."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frozen import Frozen
from mlirops.numpy import arguments, arithmetic, creation, dates, reductions, subscripts
from mlirops.ops import arranging, indexing, scans, searches, selections, sorts, top_k
from mlirops.trace import operands, options
from mlirops.trace.tracers import Dim, Traced

# More splitters make the search deeper, and fewer leave more to sort.
_SPLITTERS, _SHORTEST_BUCKET = 255, 32


def sort(a: Traced, axis: int | None = -1) -> Traced:
    return dates.from_key(sorts.sort(dates.sort_key(a), axis), a.dtype)


def argsort(a: Traced, axis: int | None = -1) -> Traced:
    return arguments.array(sorts.argsort(dates.sort_key(a), axis))


def take_or_nan(rows: Traced, indices: Traced) -> Traced:
    """Gathers along the last axis. Beyond it there is NaN or NaT, or 0 among integers."""
    nan = np.array("NaT" if dtypes.is_time(rows.dtype) else math.nan)
    fill = 0 if rows.dtype.kind in "biu" else nan.astype(rows.dtype)
    return arguments.array(
        indexing.gather_nd(rows, indices[None], rows.ndim - 1, bounds="fill", fill_value=fill)
    )


def select(x: Traced, ranks: Traced) -> Traced:
    """`np.sort(x)[ranks]` for vectors, by sample select.

    A sorted sample splits the elements into buckets, and only those that hold a rank are sorted.
    """
    keys, length = dates.sort_key(x), x.shape[0]
    count = arranging.min_size(length // _SHORTEST_BUCKET, _SPLITTERS)
    sample = creation.positions(count) * (length // arranging.max_size(count, 1))
    splitters = sorts.sort(subscripts.take(keys, sample, mode="clip"))
    buckets = searches.searchsorted(splitters, keys, dtype=np.int32)
    sizes = indexing.scatter_nd(creation.full(count + 1, 0), buckets[None], 1, "add", bounds="drop")
    holders = searches.searchsorted(scans.cumsum(sizes), ranks, "right")
    is_kept = indexing.scatter_nd(
        creation.full(count + 1, False), holders[None], True, bounds="drop"
    )
    kept = selections.compress(subscripts.take(is_kept, buckets, mode="clip"), x)
    dropped = subscripts.take(scans.cumsum(sizes * ~is_kept), holders, mode="clip")
    return take_or_nan(sort(kept), ranks - dropped)


class _Partition(Frozen):
    """The origin of a partition of `values`. Most code reads only one end of it, or one element."""

    number: int  # of the partition's values, which a change in place replaces
    values: Traced
    axis: int
    gives_indices: bool

    def end(self, count: int | Dim, is_last: bool) -> Traced:
        """The first or the last `count` of the stable sort, whose last has its ties last."""
        keys, flipped = dates.sort_key(self.values), [self.axis] * is_last
        found, indices = top_k.top_k(
            subscripts.flip(keys, flipped), count, self.axis, largest=is_last
        )
        if self.gives_indices:
            return subscripts.flip(
                keys.shape[self.axis] - 1 - indices if is_last else indices, flipped
            )
        return subscripts.flip(dates.from_key(found, self.values.dtype), flipped)


def selected(x: Traced, key: object, result: Traced) -> Traced:
    """Returns `result`, which is `x[key]`. Of a partition, it is selected without the sort."""
    if not isinstance(origin := x.origin, _Partition) or origin.number != x.number:
        return result
    items, _ = subscripts.items_of(x, key)
    if x.ndim == 1 and not result.ndim and not origin.gives_indices:
        rank = arguments.integers("an index", "it", items[0]) % x.shape[0]
        return result.computed_as(select(origin.values, rank[None])[0])
    parts = [item for item in items if isinstance(item, slice)]
    if len(parts) == len(items):
        part, parts[origin.axis] = parts[origin.axis], slice(None)
        if part.step is None and (part.start is None) != (part.stop is None):
            end = origin.end(result.shape[origin.axis], part.stop is None)
            return result.computed_as(arranging.reshaped(end[tuple(parts)], result.shape))
    return result


def _partition(op: str, order: Callable[[Traced, int], Traced]) -> Callable[..., Traced]:
    """A sorted array is partitioned at every index, so `kth` is only checked."""

    def function(
        a: Traced, kth: object, axis: int | None = -1, kind: str = "introselect"
    ) -> Traced:
        options.choice(op, "kind", kind, ("introselect",))
        values, at = arguments.axis_or_flat(op, a, axis)
        given = arguments.array(subscripts.typed(kth))
        if given.ndim > 1 or given.dtype.kind == "b":
            raise ArgumentError(f"{op}: `kth` is {kth!r}; expected an integer or a vector of them")
        indices, length = arguments.integers(op, "kth", given), values.shape[at]
        is_within = ((indices >= -length) & (indices < length)) | (values.size == 0)
        arguments.require_all(is_within, f"{op}: `kth` is out of bounds for a dim of size ", length)
        result = order(values, at)
        result.origin = _Partition(result.number, values, at, order is argsort)
        return result

    return function


def _packed(keys: list[Traced]) -> tuple[Traced, Traced]:
    """Integer keys as the digits of one number, and whether they fit. If not, it is the first."""
    packed, capacity = arguments.array(np.uint64(0)), arguments.array(1.0)
    for key in reversed(keys):
        low, high = (
            reductions.by_scan("", name, key, [0], False).astype(np.uint64)
            for name in ("min", "max")
        )
        digit = key.astype(np.uint64) - low
        packed, capacity = packed * (high - low + 1) + digit, capacity * (high - low + 1.0)
    fits = capacity < 2.0**63
    return arithmetic.where(fits, packed, digit), fits


def _refined(order: Traced, keys: list[Traced], axis: int) -> Traced:
    """Sorts by each key in turn. The sort is stable, so the last key matters most."""
    for key in keys:
        moves = argsort(subscripts.take_along_axis(key, order, axis), axis)
        order = subscripts.take_along_axis(order, moves, axis)
    return order


def lexsort(keys: object, axis: int = -1) -> Traced:
    op = "np.lexsort"
    columns = list(map(arguments.array, arguments.items(op, "keys", keys)))
    if not columns or not arguments.is_sequence(keys):
        raise ArgumentTypeError(f"{op}: `keys` is {keys!r}; expected at least one key")
    first, *others = columns
    for key in others:
        if not operands.may_agree(key.shape, first.shape):
            raise ArgumentError(
                f"{op}: keys have shapes {first.shape} and {key.shape}; expected one"
            )
        arranging.require_same_shape(op, "keys", key.shape, first.shape)
    if not first.ndim:
        return arguments.array(0)
    axis = options.axis_of(op, axis, first.ndim)
    if first.ndim > 1 or not others or any(key.dtype.kind not in "biu" for key in columns):
        return _refined(argsort(first, axis), others, axis)
    # If the keys fit in one, the other sorts get no elements. So the program needs no branch.
    packed, fits = _packed(columns)
    order, length = argsort(packed), first.shape[0]
    again = options.size(op, "", length * ~fits)
    parts = arguments.sliced(order, 0, 0, again), arguments.sliced(order, 0, again, length - again)
    joined = arranging.concatenate([_refined(parts[0], others, 0), parts[1]])
    return arranging.copy(arranging.reshaped(joined, first.shape))


FUNCTIONS: dict[str, Callable[..., object]] = {
    "partition": _partition("np.partition", sort),
    "argpartition": _partition("np.argpartition", argsort),
    "lexsort": lexsort,
}
