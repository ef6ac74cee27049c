"""gather_nd: each chunk of `data` gathers the tuples that fall in it, and the parts are joined."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import broadcast_to

from mlirops import dtypes
from mlirops.dtypes import Array
from mlirops.frontends.dask import chunks
from mlirops.frontends.dask.calls import Call
from mlirops.frontends.dask.tasks import Tasks, block_ids, run, task
from mlirops.ops import index_tuples, selections
from mlirops.ops.indexing import Indexing, gather_nd, scatter_nd
from mlirops.trace import options
from mlirops.trace.tracers import Traced


def _gather(how: Indexing, fill: Array, data: Array, indices: Array) -> Array:
    return np.asarray(
        gather_nd(
            data,
            indices,
            how.batch_dims,
            how.index_rank,
            index_axis=how.index_axis,
            bounds=how.bounds,
            fill_value=fill,
        )
    )


def _pick_traced(
    how: Indexing, data: Traced, indices: Traced, corner: Traced, sizes: Traced
) -> object:
    """`_pick`'s kernel. `data` is (batch, *indexed dims, slice); each batch has its tuples."""
    local, inside = [], True
    for axis in range(how.index_rank):
        index = index_tuples.widened(indices[..., axis] if how.index_axis else indices[axis])
        index = np.where(index < 0, index + sizes[axis], index)
        if how.bounds == "clip":
            index = np.clip(index, 0, sizes[axis] - 1)
        local.append(index - corner[axis])
        inside &= (local[-1] >= 0) & (local[-1] < data.shape[1 + axis])
    hits = np.reshape(inside, -1)
    [rows] = selections.nonzero(hits)
    tuples = [selections.compress(hits, index) for index in local]
    return rows, gather_nd(data, (rows // local[0].shape[1], *tuples), bounds="clip")


def _pick(
    how: Indexing, data: Array, indices: Array, corner: list[int], sizes: list[int]
) -> list[Array]:
    """The numbers of the tuples that name a slice of this chunk, and those slices."""
    batch, leading = how.batch_dims, how.batch_dims + how.index_rank
    listed = (
        math.prod(how.outer_shape(indices)[:batch]),
        math.prod(how.outer_shape(indices)[batch:]),
    )
    tuples = (*listed, how.index_rank) if how.index_axis else (how.index_rank, *listed)
    table = math.prod(data.shape[:batch]), *data.shape[batch:leading]
    flat = data.reshape(*table, math.prod(data.shape[leading:])), indices.reshape(tuples)
    rows, slices = run(
        _pick_traced,
        [*flat, np.array(corner, np.int64), np.array(sizes, np.int64)],
        how._replace(batch_dims=1),
    )
    batches = np.array(data.shape[:batch], np.int64)
    return [rows, slices.reshape(len(rows), *data.shape[leading:]), batches]


def _assemble(
    how: Indexing, fill: Array, indices: Array, sizes: list[int], picks: Sequence[list[Array]]
) -> Array:
    """Scatters the slices that each chunk picked into one chunk of the result."""
    _, slices, batches = picks[0]
    # With slices of no elements, the op checks every index and needs no data.
    _gather(how, fill, np.empty((*batches, *sizes, 0), fill.dtype), indices)
    result = np.full((math.prod(how.outer_shape(indices)), *slices.shape[1:]), fill)
    target = _as_integers(result)
    for rows, slices, _ in picks:
        scatter_nd(target, rows[None], _as_integers(slices), out=target)
    return result.reshape(how.outer_shape(indices) + result.shape[1:])


def _as_integers(x: Array) -> Array:
    return x.view(np.int64) if dtypes.is_time(x.dtype) else x


def _stack(op: str, *parts: Array) -> Any:
    return index_tuples.read(op, parts, 0)[0] if parts[0].ndim else index_tuples.stack(*parts)


def _stacked(call: Call) -> da.Array:
    """A tuple of index arrays as one array."""
    parts, tasks = call.arrays["indices"], Tasks(call.op, call.token)
    if len({repr(part.shape) for part in parts}) > 1:
        if not all(chunks.is_known(part.size) for part in parts):
            chunks.refuse_unknown(call.op, "to broadcast `indices`")
        shape = np.broadcast_shapes(*(part.shape for part in parts))
        parts = [broadcast_to(part, shape) for part in parts]
    parts = chunks.aligned(call.op, parts, parts[0].ndim)
    blocks = {
        (0, *block_id): task(partial(_stack, call.op), *(tasks.chunk(x, block_id) for x in parts))
        for block_id in block_ids(parts[0].chunks)
    }
    dtype = index_tuples.stack(*(np.empty(0, part.dtype) for part in parts)).dtype
    return tasks.array("stack", blocks, [(len(parts),), *parts[0].chunks], dtype)


def gather(call: Call) -> list[da.Array]:
    [how], [dtype], op, data = call.steps[-1].options, call.dtypes, call.op, call.inputs[0]
    indices = _stacked(call) if "indices" in call.tuples else call.inputs[1]
    fill = np.zeros((), dtype)
    if how.bounds == "fill":
        fill = options.number_as(op, "fill_value", call.options["fill_value"], dtype)
    batch, leading = how.batch_dims, how.batch_dims + how.index_rank
    first = 0 if how.index_axis else 1  # the dim of `indices` at which its tuples' places start
    batches = [chunks.common(data.chunks[n], indices.chunks[first + n]) for n in range(batch)]
    data = chunks.recut(op, data, dict(enumerate(batches)))
    whole = {how.index_axis % indices.ndim: (how.index_rank,)}
    indices = chunks.recut(op, indices, dict(enumerate(batches, first)) | whole)

    tasks, sources = Tasks(op, call.token), block_ids(data.chunks[batch:leading])
    edges = [tasks.edges(data, axis) for axis in range(batch, leading)]
    sizes, listed = [each[-1] for each in edges], indices.ndim - 1
    cuts, blocks = (*indices.chunks[first : first + listed], *data.chunks[leading:]), {}
    for block_id in block_ids(cuts):
        at, rest = block_id[:listed], block_id[listed:]
        tuples = tasks.chunk(indices, (*at, 0) if how.index_axis else (0, *at))
        parts = [tasks.chunk(data, (*at[:batch], *source, *rest)) for source in sources]
        if len(parts) == 1:
            blocks[block_id] = task(partial(_gather, how, fill), parts[0], tuples)
            continue
        picks = []
        for source, part in zip(sources, parts):
            corner = [starts[n] for starts, n in zip(edges, source)]
            pick = task(partial(_pick, how), part, tuples, corner, sizes)
            picks.append(tasks.add("pick", block_id + source, pick))
        blocks[block_id] = task(partial(_assemble, how, fill), tuples, sizes, picks)
    return [tasks.array("gather", blocks, cuts, dtype)]
