"""A scan is the total of each chunk, a scan of those, and one more pass over each chunk.

The totals are scanned by a chain of small tasks, and not by one that waits for them all. So a
chunk needs only those before it, and can be dropped long before the last one has been read.
A tree would be shallower, but would round sums so that they could fall from chunk to chunk.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from mlirops.frontends.dask import chunks
from mlirops.frontends.dask.calls import Call
from mlirops.frontends.dask.chunk_scan import ChunkScan
from mlirops.frontends.dask.tasks import BlockId, Task, Tasks, block_ids, task


def _flattened(op: str, x: da.Array) -> da.Array:
    if x.ndim == 1:
        return x
    x = chunks.row_major(op, x)
    tasks = Tasks(op, tokenize(x.name, x.chunks))
    runs: dict[BlockId, Task] = {
        (n,): (np.ravel, tasks.chunk(x, place)) for n, place in enumerate(block_ids(x.chunks))
    }
    sizes = [math.prod(c[n] for c, n in zip(x.chunks, place)) for place in block_ids(x.chunks)]
    return tasks.array("ravel", runs, [tuple(sizes)], x.dtype)


def scan(call: Call) -> list[da.Array]:
    plan, axis = call.step.options
    inputs = chunks.aligned(call.op, call.inputs, call.inputs[0].ndim)
    if axis is None:
        inputs, axis = [_flattened(call.op, x) for x in inputs], 0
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
        prefix: Any = None
        for number in order:
            place = (*lane[:axis], number, *lane[axis:])
            chunk = [tasks.chunk(x, place) for x in inputs]
            is_first = number == order[0]
            if is_first and plan.seeded:
                prefix = tasks.add("seed", place, task(work.seed, chunk[0]))
            scanned[place] = task(partial(work.scanned, is_first), prefix, *chunk)
            if number != order[-1] or plan.totals:
                prefix = _next_prefix(tasks, work, place, prefix, chunk)
        totals[lane] = task(work.reduction, prefix, *chunk)

    grown = list(cuts[axis])
    grown[order[0]] += plan.include_initial
    cuts[axis], held = tuple(grown), call.dtypes[: len(inputs)]
    results = tasks.arrays("scan", scanned, cuts, held)
    return results + (tasks.arrays("reduction", totals, across, held) if plan.totals else [])


def _next_prefix(
    tasks: Tasks, work: ChunkScan, place: BlockId, prefix: Any, chunk: list[Task]
) -> Any:
    if prefix is None:
        return tasks.add("total", place, task(work.total, *chunk))
    if work.regroup == "never":
        return tasks.add("prefix", place, task(work.continued, prefix, *chunk))
    total = tasks.add("total", place, task(work.summary, *chunk))
    to_do_again = [] if work.regroup == "always" or work.is_float_sum else chunk
    return tasks.add("prefix", place, task(work.extended, prefix, total, *to_do_again))
