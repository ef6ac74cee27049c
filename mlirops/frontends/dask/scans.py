"""A scan is the total of each chunk, a scan of those, and one more pass over each chunk.

The totals are scanned by a chain of small tasks, and not by one that waits for them all. So a
chunk needs only those before it, and can be dropped long before the last one has been read.
A tree would be shallower, but would round sums so that they could fall from chunk to chunk.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import dask.array as da
import numpy as np
from dask.base import tokenize

from mlirops import dtypes
from mlirops.frontends.dask import chunks
from mlirops.frontends.dask.calls import Call
from mlirops.frontends.dask.chunk_scan import ChunkFlags, ChunkScan
from mlirops.frontends.dask.conversion import to_graph
from mlirops.frontends.dask.tasks import BlockId, Key, Task, Tasks, block_ids, task
from mlirops.ops import recurrences
from mlirops.ops.scan_plan import ScanPlan
from mlirops.trace import options


def _flattened(op: str, x: da.Array) -> da.Array:
    if x.ndim == 1:
        return x
    x = chunks.row_major(op, x)
    tasks = Tasks(op, tokenize(x.name, x.chunks))
    runs: dict[BlockId, Task] = {
        (n,): (np.ravel, tasks.chunk(x, block)) for n, block in enumerate(block_ids(x.chunks))
    }
    sizes = [math.prod(c[n] for c, n in zip(x.chunks, block)) for block in block_ids(x.chunks)]
    return tasks.array("ravel", runs, [tuple(sizes)], x.dtype)


def _source(x: da.Array, block: BlockId) -> BlockId:
    """The chunk of `x` that broadcasts to `block`."""
    return tuple(n if count > 1 else 0 for n, count in zip(block, x.numblocks))


def _broadcast(op: str, given: Sequence[da.Array]) -> list[da.Array]:
    """Arrays of one rank, in one shape and with the same chunks."""
    if len({tuple(size == 1 for size in x.shape) for x in given}) == 1:
        return chunks.aligned(op, given, given[0].ndim)
    if not all(chunks.is_known(x.size) for x in given):
        chunks.refuse_unknown(op, "to broadcast")
    shape = np.broadcast_shapes(*(x.shape for x in given))
    cuts = [
        chunks.common(*(x.chunks[dim] for x in given if x.shape[dim] == size))
        for dim, size in enumerate(shape)
    ]
    results = []
    for x in given:
        own = {dim: cuts[dim] if x.shape[dim] == size else (1,) for dim, size in enumerate(shape)}
        x, tasks = chunks.recut(op, x, own), Tasks(op, tokenize(x.name, x.chunks, cuts))
        blocks: dict[BlockId, Task] = {}
        for block in block_ids(cuts):
            sizes = [each[n] for each, n in zip(cuts, block)]
            blocks[block] = partial(np.broadcast_to, shape=sizes), tasks.chunk(x, _source(x, block))
        results.append(x if x.shape == shape else tasks.array("broadcast", blocks, cuts, x.dtype))
    return results


def _with_dims(op: str, x: da.Array, added: Sequence[int]) -> da.Array:
    """`np.expand_dims` chunk by chunk, so their sizes need not be known."""
    if not added:
        return x
    tasks, own = Tasks(op, tokenize(x.name, x.chunks, added)), iter(x.chunks)
    cuts = [(1,) if dim in added else next(own) for dim in range(x.ndim + len(added))]
    expand = partial(np.expand_dims, axis=tuple(added))
    pairs = zip(block_ids(cuts), block_ids(x.chunks))
    return tasks.array(
        "dims", {new: (expand, tasks.chunk(x, old)) for new, old in pairs}, cuts, x.dtype
    )


def _flags(op: str, ids: da.Array, axis: int, looks_ahead: bool) -> da.Array:
    """`segments.flags`. Each chunk gets the edge of the nearest one before it that is not empty."""
    work = ChunkFlags(axis, looks_ahead)
    tasks, cuts = Tasks(op, tokenize(ids.name, ids.chunks, *work)), ids.chunks
    blocks: dict[BlockId, Task] = {}
    for lane in block_ids(cuts[:axis] + cuts[axis + 1 :]):
        edge: Key | None = None
        for number in range(len(cuts[axis]))[:: -1 if looks_ahead else 1]:
            chunk = tasks.chunk(ids, block := (*lane[:axis], number, *lane[axis:]))
            blocks[block] = task(work.flags, edge, chunk)
            earlier = None if cuts[axis][number] > 0 else edge
            edge = tasks.add("edge", block, task(work.edge, earlier, chunk))
    return tasks.array("flags", blocks, cuts, np.dtype(bool))


def _plan(call: Call) -> ScanPlan:
    plan: ScanPlan = next(step for step in call.steps if step.emitter == "scans.emit").options[0]
    return plan


def scan(call: Call) -> list[da.Array]:
    op, plan, rank = call.op, _plan(call), call.inputs[0].ndim
    axis = options.axis_or_none(op, call.options["axis"], rank)
    inputs = chunks.aligned(op, [x for x in call.inputs if x.ndim == rank], rank)
    inputs += call.inputs[len(inputs) :]  # `segments` along the axis
    if axis is None:
        inputs, axis, rank = [_flattened(op, x) for x in inputs], 0, 1
    if "segments" in call.arrays:
        ids = inputs.pop()
        ids = _with_dims(op, ids, [dim for dim in range(rank) if dim != axis and ids.ndim < rank])
        inputs = _broadcast(op, [*inputs, _flags(op, ids, axis, plan.exclusive != plan.reverse)])
    return _scanned(call, plan, inputs, axis)


def recurrence(call: Call) -> list[da.Array]:
    op, [dtype] = call.op, call.dtypes
    given = {name: x for name, [x] in call.arrays.items()}
    for name in ("a", "b", "initial"):
        if (number := call.options.get(name)) is not None:
            given[name] = to_graph(
                da.from_array(np.array(number).astype(dtypes.accumulator(dtype)))
            )
    rank = max(given["a"].ndim, given["b"].ndim)
    axis = options.axis_of(op, call.options["axis"], rank)
    inputs = [_with_dims(op, x, range(rank - x.ndim)) for x in (given["a"], given["b"])]
    a, b = _broadcast(op, inputs)
    if (initial := given.get("initial")) is not None:
        initial = _with_dims(op, initial, range(rank - 1 - initial.ndim))
        lanes = enumerate(a.chunks[:axis] + a.chunks[axis + 1 :])
        wanted = {dim: (1,) if initial.shape[dim] == 1 else cuts for dim, cuts in lanes}
        initial = chunks.recut(op, initial, wanted)
    plan = recurrences.plan_of(a.dtype, b.dtype, dtype, _plan(call).reverse, True)
    return _scanned(call, plan, [a, b], axis, initial)


def _scanned(
    call: Call, plan: ScanPlan, inputs: list[da.Array], axis: int, initial: da.Array | None = None
) -> list[da.Array]:
    """`inputs` have the same chunks. `initial` lacks the axis, and seeds a recurrence."""
    work, tasks = ChunkScan.of(plan, axis), Tasks(call.op, call.token)
    cuts = list(inputs[0].chunks)
    across = cuts[:axis] + cuts[axis + 1 :]
    order = range(len(cuts[axis]))[:: -1 if plan.reverse else 1]
    if plan.totals and plan.combiner.identity is None and inputs[0].shape[axis] == 0:
        shape = [min(size, 1) if chunks.is_known(size) else 0 for size in inputs[0].shape]
        work.reduction(None, *(np.empty(shape, x.dtype) for x in inputs))  # raises if it is to

    scanned: dict[BlockId, Task] = {}
    totals: dict[BlockId, Task] = {}
    for lane in block_ids(across):
        prefix: Key | None = None
        for number in order:
            block = (*lane[:axis], number, *lane[axis:])
            chunk = [tasks.chunk(x, block) for x in inputs]
            is_first = number == order[0]
            if is_first and plan.seeded:
                start = [] if initial is None else [tasks.chunk(initial, _source(initial, lane))]
                prefix = tasks.add("seed", block, task(work.seed, chunk[0], *start))
            scanned[block] = task(partial(work.scanned, is_first), prefix, *chunk)
            if number != order[-1] or plan.totals:
                prefix = _next_prefix(tasks, work, block, prefix, chunk)
        totals[lane] = task(work.reduction, prefix, *chunk)

    grown = list(cuts[axis])
    grown[order[0]] += plan.include_initial
    cuts[axis], held = tuple(grown), call.dtypes[: plan.count]
    results = tasks.arrays("scan", scanned, cuts, held)
    return results + (tasks.arrays("reduction", totals, across, held) if plan.totals else [])


def _next_prefix(
    tasks: Tasks, work: ChunkScan, block: BlockId, prefix: Key | None, chunk: list[Task]
) -> Key:
    if prefix is None:
        return tasks.add("total", block, task(work.total, *chunk))
    if work.regroup == "never":
        return tasks.add("prefix", block, task(work.continued, prefix, *chunk))
    total = tasks.add("total", block, task(work.summary, *chunk))
    to_do_again = [] if work.regroup == "always" or work.is_float_sum else chunk
    return tasks.add("prefix", block, task(work.extended, prefix, total, *to_do_again))
