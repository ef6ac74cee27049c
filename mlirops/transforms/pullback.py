"""The backward pass of a graph as a graph of its own, for a framework that calls it later."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

from mlirops.abi import ArrayType
from mlirops.runtime.libraries import NUMPY
from mlirops.trace import pruning
from mlirops.trace.graph import Graph
from mlirops.trace.recorder import INDEX, Trace
from mlirops.trace.tracers import Dim, Tensor, Traced
from mlirops.transforms import building
from mlirops.transforms.replay import Replay, decoded, recorded
from mlirops.transforms.reverse import Tape

_Axis = tuple[int, int]  # the number of an array, and one of its axes


class Pullback(NamedTuple):
    """The arguments, the results and the given cotangents of the forward graph are numbered so.

    `graph` takes the arrays `reads`, and then the sizes of the dims `measures`. It gives the
    gradients of the arguments `gives`; the others are 0. It computes anything else again.
    """

    graph: Graph
    reads: tuple[int, ...]
    measures: tuple[_Axis, ...]
    gives: tuple[int, ...]


def _declared(array: ArrayType) -> Tensor:
    return Tensor([n if isinstance(n, int) else None for n in array.shape], array.dtype)


class _Backward:
    """Traces both passes. It takes all that might be needed."""

    def __init__(
        self, forward: Graph, wanted: Sequence[bool], given: Sequence[bool], as_jax: bool
    ) -> None:
        self._forward, self._wanted, self._given = forward, wanted, given
        self._as_jax = as_jax
        self._turned = building.conjugate if as_jax else lambda x: x
        self.saved: dict[int, int] = {}  # for a result, the array that holds it already
        self.equal: dict[_Axis, _Axis] = {}  # for a dim of an argument, the same of a cotangent
        self.gives: list[int] = []

    def __call__(self, trace: Trace, *arrays: Traced) -> list[Traced]:
        forward, count = self._forward, len(self._wanted)
        primals, results = list(arrays[:count]), arrays[count : count + len(self._given)]
        chosen = list(itertools.compress(range(count), self._wanted))
        tape = Tape([primals[number] for number in chosen])
        for number, x in zip(chosen, tape.inputs):
            primals[number] = x
        replay, holders = Replay(trace, forward, primals), dict(zip(forward.returned, results))
        for step in forward.steps:
            for x in replay.record(step, *decoded((step.options, step.results), replay.size)):
                if (holder := holders.get(len(replay.arrays))) is not None:
                    self.saved[x.number] = building.viewed(holder, range(x.ndim), x.shape).number
                replay.arrays.append(x)
        ends = [replay.arrays[n] for n in itertools.compress(forward.returned, self._given)]
        seeds = list(zip(ends, arrays[count + len(results) :]))
        for (y, g), (number, x) in itertools.product(seeds, enumerate(arrays[:count])):
            for (axis, size), (own, dim) in itertools.product(*map(enumerate, (y.shape, x.shape))):
                if size is dim:
                    self.equal[number, own] = g.number, axis
        found = tape.pull_back([(y, self._turned(g)) for y, g in seeds], self._as_jax)
        self.gives = [number for number, g in zip(chosen, found) if g is not None]
        trace.optional_steps.clear()  # the saved results come first
        return [self._turned(g) for g in found if g is not None]


class _Narrowed(Replay):
    """A replay without some arguments, whose dims come from elsewhere."""

    dims: dict[_Axis, int | Dim]

    def dim(self, array: int, axis: int) -> int | Dim:
        return self.dims[array, axis] if (array, axis) in self.dims else super().dim(array, axis)


def pullback(
    forward: Graph, wanted: Sequence[bool], given: Sequence[bool], as_jax: bool
) -> Pullback:
    """The gradients of the `wanted` arguments, from cotangents of the `given` results.

    They are PyTorch's, which end at a Python number. JAX's do not, and are their conjugates.
    """
    name, arguments, results, *_ = forward.signature
    types = list(map(_declared, (*arguments, *results, *itertools.compress(results, given))))
    backward, name = _Backward(forward, wanted, given, as_jax), f"{name}_backward"
    whole = recorded(Trace(NUMPY), name, backward, types)
    steps = [
        step._replace(inputs=tuple(backward.saved.get(n, n) for n in step.inputs))
        for step in whole.steps
    ]
    graph = pruning.pruned(whole._replace(steps=tuple(steps)), range(len(steps)))
    equal, read = backward.equal, pruning.live(graph, ()).arrays
    reads = [number for number in range(len(types)) if number in read]
    dims = [cast(_Axis, rule[1:]) for rule in graph.sizes if rule.name == "dim"]
    lacking = [each for each in dims if each[0] < len(types) and each[0] not in read]
    measures = [each for each in lacking if each not in equal or equal[each][0] not in read]

    def narrowed(trace: Trace, *taken: Traced) -> list[Traced]:
        arrays = dict(zip(reads, taken))
        replay = _Narrowed(trace, graph, [arrays.get(n, taken[0]) for n in range(len(types))])
        replay.dims = dict(zip(measures, map(trace.dim_from, taken[len(reads) :])))
        for each in set(lacking) - set(measures):
            replay.dims[each] = arrays[equal[each][0]].shape[equal[each][1]]
        return replay.run()

    if backward.gives:
        taken = [*(types[number] for number in reads), *[Tensor((), INDEX)] * len(measures)]
        graph = recorded(Trace(NUMPY), name, narrowed, taken)
    return Pullback(graph, tuple(reads), tuple(measures), tuple(backward.gives))
