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

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentTypeError
from mlirops.frontends.dask.chunks import Cuts, is_known
from mlirops.ops import eager
from mlirops.runtime import arrays, caching_allocator, threads

Place = tuple[int, ...]  # of a chunk in its array
Task = tuple[Any, ...]

_CACHE_FRACTION = 16


@dataclass(frozen=True)
class _Kernel:
    function: Callable[..., Any]
    options: tuple[Any, ...]

    def __call__(self, *inputs: Any) -> Any:
        return self.function(*self.options, *inputs)


def run(function: Callable[..., Any], inputs: Sequence[Any], *options: Any) -> list[Array]:
    """`function(*options, *inputs)`, compiled. Unlike `jit`, one program serves dims of 1 too."""
    contiguous = [packing.contiguous(np.asarray(x)) for x in inputs]
    return eager.run_for_list(_Kernel(function, options), contiguous)


def _ufunc(name: str, *inputs: Any) -> Any:
    return getattr(np, name)(*inputs)


def elementwise(ufunc: np.ufunc, a: Array, b: Array) -> Array:
    """Compiled, for arrays of one shape."""
    return run(_ufunc, [a.reshape(-1), b.reshape(-1)], ufunc.__name__)[0].reshape(a.shape)


def _fit_worker() -> None:
    """A worker cannot spill the memory that is kept for later calls, and dies at its limit."""
    if (module := sys.modules.get("distributed.worker")) is None:
        return
    try:
        limit = module.get_worker().memory_manager.memory_limit
    except ValueError:  # a local scheduler runs this task
        return
    if limit:
        caching_allocator.lower_default(limit // _CACHE_FRACTION)


def _alone(function: Callable[..., Any], *given: Any) -> Any:
    """Dask has already given each core a task."""
    _fit_worker()
    with threads.unshared():
        return function(*given)


def task(function: Callable[..., Any], *keys: Any) -> Task:
    return partial(_alone, function), *keys


def places(chunks: Sequence[Cuts]) -> list[Place]:
    return list(itertools.product(*(range(len(cuts)) for cuts in chunks)))


def _checked(what: str, declared: DType, chunk: Any) -> Array:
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

    def chunk(self, x: da.Array, place: Place) -> Task:
        """For use as an argument of a task."""
        self._inputs[x.name] = x
        what = f"{self._op}: a chunk"
        return partial(_checked, what, dtypes.resolve(x.dtype, what)), (x.name, *place)

    def add(self, stage: str, place: Place, work: Task) -> Any:
        """Returns the task's key."""
        self._work[key := (self._name(stage), *place)] = work
        return key

    def edges(self, x: da.Array, axis: int) -> list[Any]:
        """Where each chunk starts along `axis`, and where the last ends: numbers, or else keys."""
        if is_known(x.shape[axis]):
            return [0, *map(int, itertools.accumulate(x.chunks[axis]))]
        edges: list[Any] = [0]
        for number in range(x.numblocks[axis]):
            place = tuple(number if each == axis else 0 for each in range(x.ndim))
            end = partial(_end, axis), edges[-1], self.chunk(x, place)
            edges.append(self.add("edge", (axis, number), end))
        return edges

    def merged(self, merge: Callable[..., Any], place: Place, parts: Sequence[Task]) -> Task:
        """Merges the results of `parts` in pairs, then the pairs, and so on."""
        level = 0
        while len(parts) > 1:
            stage = "merge" if level else "part"
            keys = [self.add(stage, (*place, level, n), part) for n, part in enumerate(parts[:-1])]
            if len(parts) % 2 == 0:
                keys.append(self.add(stage, (*place, level, len(keys)), parts[-1]))
            pairs = [task(merge, *pair) for pair in zip(keys[::2], keys[1::2])]
            parts, level = [*pairs, *parts[len(keys) :]], level + 1
        return parts[0]

    def array(
        self, stage: str, blocks: dict[Place, Task], chunks: Sequence[Cuts], dtype: DType
    ) -> da.Array:
        name, shared = self._name(stage), self._name(f"for-{stage}")
        inputs: list[Any] = list(self._inputs.values())
        graph = HighLevelGraph.from_collections(shared, dict(self._work), inputs)
        graph = HighLevelGraph(
            {**graph.layers, name: {(name, *place): work for place, work in blocks.items()}},
            {**graph.dependencies, name: {shared, *graph.dependencies[shared]}},
        )
        return GraphArray(graph, name, tuple(chunks), meta=np.empty((0,) * len(chunks), dtype))

    def arrays(
        self, stage: str, blocks: dict[Place, Task], chunks: Sequence[Cuts], held: Sequence[DType]
    ) -> list[da.Array]:
        """Each of `blocks` gives a chunk of every array."""
        if len(held) > 1:
            blocks = {place: self.add(stage, place, work) for place, work in blocks.items()}
        return [
            self.array(
                f"{stage}{number}",
                {place: (operator.itemgetter(number), work) for place, work in blocks.items()},
                chunks,
                dtype,
            )
            for number, dtype in enumerate(held)
        ]
