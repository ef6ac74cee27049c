"""argwhere and nonzero, on chunks that follow each other in row-major order."""

from __future__ import annotations

import math
from functools import partial

import dask.array as da
import numpy as np

from mlirops.dtypes import Array
from mlirops.frontends.dask import chunks
from mlirops.frontends.dask.calls import Call
from mlirops.frontends.dask.tasks import Tasks, block_ids, run, task
from mlirops.ops import selections
from mlirops.trace.tracers import Traced


def _coordinates(split: bool, x: Traced, corner: Traced) -> object:
    if split:
        return [found + corner[axis] for axis, found in enumerate(selections.nonzero(x))]
    return selections.argwhere(x) + corner


def _find(split: bool, chunk: Array, corner: list[int]) -> list[Array]:
    return run(_coordinates, [chunk, np.array(corner, np.int64)], split)


def argwhere(call: Call) -> list[da.Array]:
    [split], tasks = call.steps[-1].options, Tasks(call.op, call.token)
    x = chunks.row_major(call.op, call.inputs[0])
    edges, column = [tasks.edges(x, axis) for axis in range(x.ndim)], () if split else (0,)
    blocks = {}
    for number, block_id in enumerate(block_ids(x.chunks)):
        corner = [starts[n] for starts, n in zip(edges, block_id)]
        blocks[(number, *column)] = task(partial(_find, split), tasks.chunk(x, block_id), corner)
    cuts = [(math.nan,) * len(blocks), *[(x.ndim,)] * len(column)]
    return tasks.arrays("find", blocks, cuts, call.dtypes)
