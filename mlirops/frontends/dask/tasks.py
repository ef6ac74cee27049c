"""The graph of one call. A task is Dask's tuple of a function and the keys that it takes."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import Array as GraphArray
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import ArrayLike

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentTypeError
from mlirops.frontends.dask.chunks import Cuts, is_known
from mlirops.ops import eager
from mlirops.runtime import arrays, caching_allocator, threads
from mlirops.trace.tracers import Traced

BlockId = tuple[int, ...]  # the index of a chunk in its array
Key = tuple[str | int, ...]
Task = tuple[object, ...]

_CACHE_FRACTION = 16


@dataclass(frozen=True)
class _Kernel:
    function: Callable[..., object]
    options: tuple[object, ...]

    def __call__(self, *inputs: Traced) -> object:
        return self.function(*self.options, *inputs)


def run(
    function: Callable[..., object], inputs: Sequence[ArrayLike], *options: object
) -> list[Array]:
    """`function(*options, *inputs)`, compiled. Unlike in `jit`, a dim of 1 is not specialized."""
    contiguous = [packing.contiguous(np.asarray(x)) for x in inputs]
    return eager.run_for_list(_Kernel(function, options), contiguous)


def _ufunc(name: str, *inputs: Traced) -> object:
    return getattr(np, name)(*inputs)


def elementwise(ufunc: np.ufunc, a: Array, b: Array) -> Array:
    """`ufunc(a, b)`, compiled, for arrays of one shape."""
    return run(_ufunc, [a.reshape(-1), b.reshape(-1)], ufunc.__name__)[0].reshape(a.shape)


def _limit_block_cache() -> None:
    """Caps the caching allocator on a worker, which cannot spill it and dies at its limit."""
    if (module := sys.modules.get("distributed.worker")) is None:
        return
    try:
        limit = module.get_worker().memory_manager.memory_limit
    except ValueError:  # a local scheduler runs this task
        return
    if limit:
        caching_allocator.lower_default(limit // _CACHE_FRACTION)


def _run_serially(function: Callable[..., object], *given: object) -> object:
    """Runs a task without the thread pool, since Dask has already given each core a task."""
    _limit_block_cache()
    with threads.unshared():
        return function(*given)


def task(function: Callable[..., object], *keys: object) -> Task:
    return partial(_run_serially, function), *keys


def block_ids(chunks: Sequence[Cuts]) -> list[BlockId]:
    return list(itertools.product(*(range(len(cuts)) for cuts in chunks)))


def _checked(what: str, declared: DType, chunk: object) -> Array:
    array = arrays.as_array(chunk, what)
    if dtypes.of(array, what) != declared:
        raise ArgumentTypeError(f"{what} is {array.dtype}; expected {declared}, as its array says")
    return array


def _end(axis: int, start: int, chunk: Array) -> int:
    return start + int(chunk.shape[axis])


class Tasks:
    def __init__(self, op: str, token: str) -> None:
        self._op, self._token = op, token
        self._inputs: dict[str, da.Array] = {}
        self._work: dict[Any, Task] = {}

    def _name(self, stage: str) -> str:
        return f"{self._op}-{stage}-{self._token}"

    def chunk(self, x: da.Array, block_id: BlockId) -> Task:
        """A task that gives a chunk of `x` after checking its dtype, to nest in other tasks."""
        self._inputs[x.name] = x
        what = f"{self._op}: a chunk"
        return partial(_checked, what, dtypes.resolve(x.dtype, what)), (x.name, *block_id)

    def add(self, stage: str, block_id: BlockId, work: Task) -> Key:
        """Adds a task to the graph, and returns its key."""
        key: Key = (self._name(stage), *block_id)
        self._work[key] = work
        return key

    def edges(self, x: da.Array, axis: int) -> list[int | Key]:
        """Where each chunk starts along `axis`, and where the last ends: numbers, or else keys."""
        if is_known(x.shape[axis]):
            return [0, *map(int, itertools.accumulate(x.chunks[axis]))]
        edges: list[int | Key] = [0]
        for number in range(x.numblocks[axis]):
            block_id = tuple(number if each == axis else 0 for each in range(x.ndim))
            end = partial(_end, axis), edges[-1], self.chunk(x, block_id)
            edges.append(self.add("edge", (axis, number), end))
        return edges

    def merged(
        self, merge: Callable[..., object], block_id: BlockId, parts: Sequence[Task]
    ) -> Task:
        """Merges the results of `parts` in pairs, then the pairs, and so on."""
        level = 0
        while len(parts) > 1:
            stage = "merge" if level else "part"
            keys = [
                self.add(stage, (*block_id, level, n), part) for n, part in enumerate(parts[:-1])
            ]
            if len(parts) % 2 == 0:
                keys.append(self.add(stage, (*block_id, level, len(keys)), parts[-1]))
            pairs = [task(merge, *pair) for pair in zip(keys[::2], keys[1::2])]
            parts, level = [*pairs, *parts[len(keys) :]], level + 1
        return parts[0]

    def array(
        self, stage: str, blocks: dict[BlockId, Task], chunks: Sequence[Cuts], dtype: DType
    ) -> da.Array:
        name, shared = self._name(stage), self._name(f"for-{stage}")
        inputs: list[Any] = list(self._inputs.values())
        graph = HighLevelGraph.from_collections(shared, dict(self._work), inputs)
        graph = HighLevelGraph(
            {**graph.layers, name: {(name, *block_id): work for block_id, work in blocks.items()}},
            {**graph.dependencies, name: {shared, *graph.dependencies[shared]}},
        )
        return GraphArray(graph, name, tuple(chunks), meta=np.empty((0,) * len(chunks), dtype))

    def arrays(
        self, stage: str, blocks: dict[BlockId, Task], chunks: Sequence[Cuts], held: Sequence[DType]
    ) -> list[da.Array]:
        """One array for each dtype in `held`. Each of `blocks` gives a chunk of every array."""
        if len(held) > 1:
            blocks = {
                block_id: self.add(stage, block_id, work) for block_id, work in blocks.items()
            }
        return [
            self.array(
                f"{stage}{number}",
                {
                    block_id: (operator.itemgetter(number), work)
                    for block_id, work in blocks.items()
                },
                chunks,
                dtype,
            )
            for number, dtype in enumerate(held)
        ]
