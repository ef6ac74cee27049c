"""Batching: a graph for one example as a graph for many, which lie along a new first dim."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from mlirops.dtypes import DType
from mlirops.numpy import subscripts
from mlirops.ops import elementwise
from mlirops.ops.indexing import GatherPlan, ScatterPlan
from mlirops.runtime.libraries import NUMPY
from mlirops.trace.graph import Graph, Step
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Dim, Shape, Tensor, Traced
from mlirops.transforms import building
from mlirops.transforms.replay import Replay, recorded


class NoRuleError(Exception):
    """The examples have to run one by one, as when a size depends on their data."""


class _Batch:
    """The inputs of a step, of which some are batched, and what the step gave for one example."""

    def __init__(
        self,
        step: Step,
        size: int | Dim,
        inputs: Sequence[Traced],
        flags: Sequence[bool],
        types: Sequence[tuple[DType, Shape]],
    ) -> None:
        self.step, self.size, self.inputs, self.flags = step, size, inputs, flags
        self.types = [(dtype, (size, *shape)) for dtype, shape in types]

    def batched(self, number: int, rank: int = 0) -> Traced:
        """An input with the batch dim, and then with `rank` dims or more, as a broadcast adds."""
        x, flag = self.inputs[number], self.flags[number]
        own = x.shape[flag:]
        shape = (self.size, *(1,) * (rank - len(own)), *own)
        if building.is_same_shape(x.shape, shape) and flag:
            return x
        return building.viewed(x, [*[0] * flag, *range(len(shape) - len(own), len(shape))], shape)

    def flat(self, number: int) -> Traced:
        x = self.batched(number)
        return building.reshaped(x, (self.size, math.prod(x.shape[1:])))

    def all(self) -> list[Traced]:
        return list(map(self.batched, range(len(self.inputs))))

    def record(self, inputs: Sequence[Traced], *options: object) -> list[Traced]:
        return inputs[0].trace.record(self.step.emitter, inputs, options, *self.types)

    def tuples(self, index_axis: int) -> Traced:
        """The second input as index tuples, whose first outer dim is the batch."""
        x = self.batched(1)
        if index_axis:
            return x
        return building.viewed(x, [1, 0, *range(2, x.ndim)], (x.shape[1], self.size, *x.shape[2:]))


def _map(batch: _Batch, op: str, expr: object, shape: Shape) -> list[Traced]:
    inputs = enumerate(zip(batch.inputs, batch.flags))
    aligned = [batch.batched(n, len(shape)) if flag else x for n, (x, flag) in inputs]
    return batch.record(aligned, op, expr, (batch.size, *shape))


def _window(batch: _Batch, windows: Sequence[object]) -> list[Traced]:
    return batch.record(batch.all(), [(0, batch.size, 1), *windows])


def _sum(batch: _Batch, shape: Shape, plan: Any) -> list[Traced]:
    [x] = batch.all()
    padded = (batch.size, *(1,) * (x.ndim - 1 - len(shape)), *shape)
    return [building.reshaped(plan.collapse(x, padded), batch.types[0][1])]


def _along(batch: _Batch, axis: int | None) -> tuple[list[Traced], int]:
    if axis is None:
        return list(map(batch.flat, range(len(batch.inputs)))), 1
    return batch.all(), axis + 1


def _scan(batch: _Batch, plan: object, axis: int | None) -> list[Traced]:
    inputs, axis = _along(batch, axis)
    return batch.record(inputs, plan, axis)


def _sort(batch: _Batch, axis: int | None, *options: object) -> list[Traced]:
    return batch.record(*_along(batch, axis), *options)


def _search(batch: _Batch, plan: Any) -> list[Traced]:
    table, is_own = batch.inputs[0], batch.flags[0] or any(batch.flags[2:])
    if table.ndim - batch.flags[0] > 1:
        return batch.record(batch.all(), plan)
    if not is_own:
        return batch.record(batch.inputs, plan)
    if plan.monotonic:  # it takes one table
        raise NoRuleError
    found = plan.search(*map(batch.flat, range(len(batch.inputs))))
    return [building.reshaped(found, batch.types[0][1])]


def _gather(batch: _Batch, indexing: Any) -> list[Traced]:
    data, _, *fill = batch.inputs
    if batch.flags[0] or indexing.batch_dims:
        data, indexing = batch.batched(0), indexing._replace(batch_dims=indexing.batch_dims + 1)
    return [GatherPlan(indexing)(data, batch.tuples(indexing.index_axis), *fill)]


def _scatter(batch: _Batch, plan: ScatterPlan) -> list[Traced]:
    data, how = batch.batched(0), plan.indexing._replace(batch_dims=1)
    indices, indexing = building.without_batch_dims(batch.tuples(how.index_axis), how)
    rank, updates = len(indexing.addressed(data, indices)) - 1, batch.inputs[2]
    if batch.flags[2]:
        updates = batch.batched(2, rank)
        updates = building.reshaped(updates, (batch.size, *updates.shape[updates.ndim - rank :]))
    return [replace(plan, indexing=indexing)(data, indices, updates)]


def _interp(batch: _Batch) -> list[Traced]:
    if any(batch.flags[1:]):  # it takes one table
        raise NoRuleError
    return batch.record(batch.inputs)


def _repeat(batch: _Batch, total: int | Dim) -> list[Traced]:
    values, ends = batch.inputs
    if batch.flags[1]:
        raise NoRuleError
    numbers = elementwise.iota(ends.trace, ends.shape[0])
    [sources] = ends.trace.record(
        "repeats.emit", [numbers, ends], [total], (numbers.dtype, [total])
    )
    return [subscripts.gather_along(values, [sources], 1, "clip")]


@dataclass(frozen=True)
class _Batched:
    """A definition for `elementwise.defined_as`, on a batch."""

    definition: Callable[..., Traced]
    flags: tuple[bool, ...]

    def __call__(self, *inputs: Traced) -> Traced:
        types = [
            Tensor([n if isinstance(n, int) else None for n in x.shape[flag:]], x.dtype)
            for x, flag in zip(inputs, self.flags)
        ]
        graph = recorded(Trace(NUMPY), "definition", lambda _, *x: [self.definition(*x)], types)
        return _Batching(cast(Trace, inputs[0].trace), graph, inputs, self.flags).run()[0]


def _defined(batch: _Batch, definition: Callable[..., Traced]) -> list[Traced]:
    if any(x.dtype.kind in "iu" and flag for x, flag in zip(batch.inputs[1:], batch.flags[1:])):
        raise NoRuleError  # the definition may take a size from them
    on_batches = _Batched(definition, tuple(batch.flags[1:]))
    return [elementwise.defined_as(batch.batched(0), on_batches, *batch.inputs[1:])]


RULES: dict[str, Callable[..., list[Traced]]] = {
    "elements.broadcast": _map,
    "shapes.view": lambda batch, op, axes, shape: batch.record(
        batch.all(), op, [0, *(axis + 1 for axis in axes)], (batch.size, *shape)
    ),
    "shapes.reshaped": lambda batch, shape: batch.record(batch.all(), (batch.size, *shape)),
    "shapes.sliced": _window,
    "shapes.with_slice": _window,
    "shapes.concatenated": lambda batch, axis, shape: batch.record(
        batch.all(), axis + 1, (batch.size, *shape)
    ),
    "shapes.defined": _defined,
    "sums.emit": _sum,
    "scans.emit": _scan,
    "sorts.sort": _sort,
    "searches.emit": _search,
    "interpolation.emit": _interp,
    "repeats.emit": _repeat,
    "indexing.gather": _gather,
    "indexing.scatter": _scatter,
}


class _Batching(Replay):
    def __init__(
        self, trace: Trace, graph: Graph, arguments: Sequence[Traced], flags: Sequence[bool]
    ) -> None:
        super().__init__(trace, graph, arguments)
        self.flags, self._size = list(flags), arguments[list(flags).index(True)].shape[0]

    def dim(self, array: int, axis: int) -> int | Dim:
        return super().dim(array, axis + (array < len(self.flags) and self.flags[array]))

    def value(self, array: int) -> int | Dim:
        if self.flags[array]:
            raise NoRuleError
        return super().value(array)

    def record(
        self, step: Step, options: tuple[Any, ...], types: Sequence[tuple[DType, Shape]]
    ) -> Sequence[Traced]:
        flags = [self.flags[number] for number in step.inputs]
        self.flags += [any(flags)] * len(types)
        if not any(flags):
            return super().record(step, options, types)
        if step.emitter not in RULES:
            raise NoRuleError
        batch = _Batch(step, self._size, [self.arrays[n] for n in step.inputs], flags, types)
        found = RULES[step.emitter](batch, *options)
        return [building.spread(x, shape) for x, (_, shape) in zip(found, batch.types)]


def batched(graph: Graph, flags: Sequence[bool]) -> tuple[Graph, tuple[bool, ...]]:
    """`graph` for a batch of the arguments with these `flags`, and which results are batched."""
    are_batched: list[bool] = []

    def traced(trace: Trace, *arguments: Traced) -> list[Traced]:
        results = (replay := _Batching(trace, graph, arguments, flags)).run()
        are_batched.extend(replay.flags[number] for number in graph.returned)
        return results

    name, arguments, *_ = graph.signature
    dim = f"{name}_batch"  # a batch of batches has another name
    types = [Tensor([dim] * flag + list(x.shape), x.dtype) for x, flag in zip(arguments, flags)]
    return recorded(Trace(NUMPY), f"{name}_batched", traced, types), tuple(are_batched)
