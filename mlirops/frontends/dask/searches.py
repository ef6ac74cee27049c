"""Searches. A position counts the table's elements before a key, so it adds up over chunks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import dask.array as da
import numpy as np

from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError
from mlirops.frontends.dask import chunks
from mlirops.frontends.dask.calls import Call
from mlirops.frontends.dask.tasks import BlockId, Task, Tasks, block_ids, elementwise, task
from mlirops.ops import searches


def _search(
    plan: tuple[str, DType, bool], table: Array, keys: Array, sorter: Array | None = None
) -> Array:
    side, dtype, is_digitize = plan
    if is_digitize:
        return np.asarray(searches.digitize(keys, table, right=side == "left"))
    return np.asarray(searches.searchsorted(table, keys, side, sorter=sorter, dtype=dtype))


def _ends(bins: Array) -> Array:
    return np.concatenate([bins[:1], bins[-1:]])


def _outermost(ends: list[Array]) -> Array:
    """The first and the last of all the bins, if their chunks are in order."""
    joined = np.concatenate(ends)
    searches.digitize(joined, joined)
    return _ends(joined)


def _between(outermost: Array, bins: Array) -> Array:
    """Puts the outermost bins around a chunk's, so that equal bins know if they rise or fall."""
    return np.concatenate([outermost[:1], bins, outermost[1:]])


def _search_between(search: Callable[[Array, Array], Array], padded: Array, keys: Array) -> Array:
    return elementwise(np.subtract, search(padded, keys), search(_ends(padded), keys))


def _require_countable(op: str, length: int, positions: Array | None = None) -> Array | None:
    if length > np.iinfo(np.int32).max:
        raise ArgumentError(f"{op}: the table has {length} elements; int32 cannot count them")
    return positions


def search(call: Call) -> list[da.Array]:
    [plan], tasks = call.steps[-1].options, Tasks(call.op, call.token)
    rows = call.inputs[0].ndim - 1
    table, keys, *sorter = chunks.aligned(call.op, call.inputs, rows)
    pieces = table.numblocks[-1]
    if sorter and pieces > 1:
        raise ArgumentError(
            f"{call.op}: `sorter` has no Dask form for a `seq` of {pieces} chunks along its last "
            "dim; expected one chunk, or put `seq` in order with gather_nd first"
        )
    sorter = [chunks.recut(call.op, each, {rows: table.chunks[-1]}) for each in sorter]
    find = partial(_search, (plan.side, plan.dtype, plan.monotonic))
    parts = {block_id: tasks.chunk(table, block_id) for block_id in block_ids(table.chunks)}
    if plan.monotonic and pieces > 1:
        find, parts = partial(_search_between, find), _padded(tasks, parts)
    length = tasks.edges(table, rows)[-1] if plan.dtype == np.int32 else 0
    if isinstance(length, int):
        _require_countable(call.op, length)

    blocks = {}
    for block_id in block_ids(keys.chunks):
        row = block_id[:rows]
        others = [tasks.chunk(keys, block_id), *(tasks.chunk(each, (*row, 0)) for each in sorter)]
        counts = [task(find, parts[(*row, piece)], *others) for piece in range(pieces)]
        blocks[block_id] = tasks.merged(partial(elementwise, np.add), block_id, counts)
        if not isinstance(length, int):
            blocks[block_id] = partial(_require_countable, call.op), length, blocks[block_id]
    return [tasks.array("search", blocks, keys.chunks, plan.dtype)]


def _padded(tasks: Tasks, parts: dict[BlockId, Task]) -> dict[BlockId, Task]:
    ends = [tasks.add("ends", block_id, (_ends, bins)) for block_id, bins in parts.items()]
    outermost = tasks.add("outermost", (0,), task(_outermost, ends))
    return {at: tasks.add("bins", at, (_between, outermost, bins)) for at, bins in parts.items()}
