"""Cuts arrays into the chunks that an op needs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NoReturn

import dask
import dask.array as da

from mlirops.errors import ArgumentError
from mlirops.frontends.dask.conversion import to_graph

Cuts = tuple[Any, ...]  # the sizes of the chunks along one dim; NaN where unknown


def is_known(size: float) -> bool:
    return not math.isnan(size)


def refuse_unknown(op: str, purpose: str) -> NoReturn:
    raise ArgumentError(
        f"{op}: the sizes of some chunks are unknown; expected them known {purpose}. "
        "Call compute_chunk_sizes() first"
    )


def recut(op: str, x: da.Array, wanted: dict[int, Cuts]) -> da.Array:
    """Rechunks `x` along the dims in `wanted`.

    Chunks of unknown sizes cannot be rechunked, so they stay, and the kernels check that they fit.
    """
    changes = {}
    for axis, cuts in wanted.items():
        if not is_known(sum(cuts) + x.shape[axis]):
            if len(cuts) != x.numblocks[axis]:
                refuse_unknown(op, f"to rechunk dim {axis}")
        elif cuts != x.chunks[axis]:
            changes[axis] = cuts
    if changes and not all(x.shape):  # `rechunk` leaves an empty array as it is
        chunks = tuple(changes.get(axis, cuts) for axis, cuts in enumerate(x.chunks))
        return to_graph(da.empty(x.shape, dtype=x.dtype, chunks=chunks))
    # On a cluster Dask would choose "p2p", whose buffers are not spilled and kill small workers.
    method = dask.config.get("array.rechunk.method", None) or "tasks"
    # With the smallest limit, no chunk on the way is larger than those at the two ends.
    return x.rechunk(changes, block_size_limit=1, method=method) if changes else x


def common(*given: Cuts) -> Cuts:
    """Cuts wherever any of these does, so that no chunk grows."""
    if len(set(given)) == 1 or not is_known(sum(map(sum, given))):
        return given[0]
    ends = sorted({0}.union(*map(itertools.accumulate, given)))
    return tuple(end - start for start, end in itertools.pairwise(ends)) or (0,)


def aligned(op: str, given: Sequence[da.Array], dims: int) -> list[da.Array]:
    """Rechunks the arrays to have the same chunks in their first `dims` dims."""
    wanted = {axis: common(*(x.chunks[axis] for x in given)) for axis in range(dims)}
    return [recut(op, x, wanted) for x in given]


def row_major(op: str, x: da.Array) -> da.Array:
    """Rechunks `x` so that each chunk holds a run of `x.ravel()`, and none grows."""
    last = max((axis for axis in range(x.ndim) if x.numblocks[axis] > 1), default=0)
    if all(size <= 1 for cuts in x.chunks[:last] for size in cuts):
        return x
    if not is_known(x.shape[0]):  # so only its other dims can be joined
        return recut(op, x, {axis: (x.shape[axis],) for axis in range(1, x.ndim)})
    if not is_known(x.size):
        refuse_unknown(op, "to put the elements in order")
    if not x.size:
        return recut(op, x, {axis: (size,) for axis, size in enumerate(x.shape)})
    room, wanted = math.prod(x.chunksize), {}
    for axis, cuts in enumerate(x.chunks):
        step = int(room // math.prod(x.shape[axis + 1 :]))
        if step:
            wanted[axis] = tuple(
                min(step, size - start) for size in cuts for start in range(0, size, step)
            )
            wanted |= {later: (x.shape[later],) for later in range(axis + 1, x.ndim)}
            break
        wanted[axis] = (1,) * x.shape[axis]
    return recut(op, x, wanted)
