"""A graph's steps as equations on tracers, which a transform records again in its own way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops.dtypes import DType
from mlirops.trace.graph import ARITHMETIC, Graph, Size, Step, needed_for
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Dim, Shape, Tensor, Traced


class Equation(NamedTuple):
    """A step, with tracers for its arrays and dims for its sizes."""

    emitter: str
    inputs: Sequence[Traced]
    options: tuple[Any, ...]
    results: Sequence[Traced]


def decoded(option: object, size: Callable[[Size], object]) -> Any:
    if type(option) is Size:
        return size(option)
    return tuple(decoded(each, size) for each in option) if type(option) is tuple else option


def equations_since(trace: Trace, first_step: int, first_array: int) -> Iterator[Equation]:
    """What `trace` has recorded since it had that many steps and arrays."""

    def array(number: int) -> Traced:
        dtype, shape = trace.types[number]
        return Traced(trace, number, dtype, decoded(shape, trace.dim_of))

    for step in trace.steps[first_step:]:
        results = range(first_array, first_array := first_array + len(step.results))
        options = decoded(step.options, trace.dim_of)
        yield Equation(step.emitter, [*map(array, step.inputs)], options, [*map(array, results)])


def recorded(
    trace: Trace, name: str, function: Callable[..., list[Traced]], types: Sequence[Tensor]
) -> Graph:
    """The graph of `function(trace, *arguments)`."""

    def traced(*arguments: Traced) -> list[Traced]:
        return function(trace, *arguments)

    traced.__name__ = name
    return trace.run(traced, types)


class Replay:
    """Records the steps of `graph` in `trace`, on `arguments`."""

    def __init__(self, trace: Trace, graph: Graph, arguments: Sequence[Traced]) -> None:
        self.trace, self.graph, self.arrays = trace, graph, list(arguments)
        self._sizes: dict[Size, int | Dim] = {}

    def dim(self, array: int, axis: int) -> int | Dim:
        if array == len(self.arrays):  # the step that is next tells it
            return self.trace.next_dim(axis)
        return self.arrays[array].shape[axis]

    def value(self, array: int) -> int | Dim:
        return self.trace.dim_from(self.arrays[array])

    def size(self, size: Size) -> int | Dim:
        for each in needed_for(size, self.graph.sizes, self._sizes):
            name, *operands = self.graph.sizes[each.number]
            left, right = decoded(tuple(operands), self._sizes.__getitem__)
            if name in ARITHMETIC:
                found = self.trace.calculate(name, left, right)
            else:
                found = self.dim(left, right) if name == "dim" else self.value(left)
            self._sizes[each] = found if isinstance(found, Dim) else int(found)
        return self._sizes[size]

    def record(
        self, step: Step, options: tuple[Any, ...], types: Sequence[tuple[DType, Shape]]
    ) -> Sequence[Traced]:
        if step.emitter == "shapes.number" and isinstance(options[0], int):
            return [self.trace.lift(np.int64(options[0]))]
        inputs = [self.arrays[number] for number in step.inputs]
        return self.trace.record(step.emitter, inputs, options, *types)

    def run(self) -> list[Traced]:
        for step in self.graph.steps:
            self.arrays += self.record(step, *decoded((step.options, step.results), self.size))
        return [self.arrays[number] for number in self.graph.returned]
