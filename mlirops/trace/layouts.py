"""A graph for arguments that are transposed or sliced: it takes their parents, and views those."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mlirops import abi
from mlirops.compiler.strides import Layout
from mlirops.trace.graph import IN_C_ORDER, Graph, Size, SizeRule, Step

Order = tuple[int, ...]  # of an array's dims in memory, from the outermost


def common_order(rank: int, orders: Iterable[Sequence[int]]) -> Order:
    """One that agrees with all `orders`, each of which may lack dims. Else that of C."""
    listed = list(map(list, orders))
    longest = max(listed, key=len, default=[])
    moved = dict(zip(sorted(longest), longest))
    order = tuple(moved.get(axis, axis) for axis in range(rank))
    agrees = all(each == [axis for axis in order if axis in each] for each in listed)
    return order if agrees else tuple(range(rank))


def _numbered(graph: Graph) -> Iterator[tuple[Step, list[int]]]:
    """Each step with the numbers of its results."""
    unused = itertools.count(len(graph.signature.arguments))
    return ((step, list(itertools.islice(unused, len(step.results)))) for step in graph.steps)


def read_whole(graph: Graph) -> set[int]:
    """The arrays of which some step needs all as one block of memory, so a slice must be copied."""
    needed = set(graph.returned)
    for step, results in reversed(list(_numbered(graph))):
        if step.emitter in ("shapes.view", "shapes.reshaped"):
            needed.update(step.inputs if needed.intersection(results) else ())
        elif step.emitter in ("indexing.gather", "searches.emit"):
            needed.update(step.inputs[1:])
        elif step.emitter == "scans.emit":
            needed.update(() if step.options[0].combiner.reduction else step.inputs)
        elif step.emitter not in ("elements.broadcast", "sums.emit", "shapes.sliced"):
            needed.update(step.inputs)
    return needed


def _result_orders(graph: Graph) -> list[Order]:
    """Those of the arguments, through the steps that keep them. A wrong one costs a transpose."""
    orders: dict[int, list[int]] = defaultdict(list)  # without the dims that are 1 or repeat
    for number, argument in enumerate(graph.signature.arguments):
        orders[number] = [axis for axis, size in enumerate(argument.shape) if size != 1]
    ranks = [len(argument.shape) for argument in graph.signature.arguments]
    for step, results in _numbered(graph):
        for number, (_, shape) in zip(results, step.results):
            ranks.append(rank := len(shape))
            order: Iterable[int] = ()
            if step.emitter == "shapes.view" and step.options[0] != IN_C_ORDER:
                order = [step.options[1][axis] for axis in orders[step.inputs[0]]]
            elif step.emitter in ("elements.broadcast", "shapes.sliced", "scans.emit"):
                fitting = (each for each in step.inputs if ranks[each] <= rank)
                aligned = [[axis + rank - ranks[x] for axis in orders[x]] for x in fitting]
                order = common_order(rank, aligned) if any(aligned) else ()
            orders[number] = [axis for axis in order if shape[axis] != 1]
    return [common_order(ranks[number], [orders[number]]) for number in graph.returned]


def in_memory_order(graph: Graph) -> tuple[Graph, list[Order]]:
    """The graph with each result transposed to the order in which it is made, and those orders."""
    types = [each for step in graph.steps for each in step.results]
    first, steps = len(graph.signature.arguments), list(graph.steps)
    returned, results = list(graph.returned), list(graph.signature.results)
    for n, order in enumerate(orders := _result_orders(graph)):
        if order != tuple(range(len(order))):
            dtype, shape = types[returned[n] - first]
            types.append((dtype, moved := tuple(shape[axis] for axis in order)))
            options = "", tuple(map(order.index, range(len(order)))), moved
            steps.append(Step("shapes.view", (returned[n],), options, (types[-1],), "", 0))
            returned[n] = first + len(types) - 1
            results[n] = abi.ArrayType(dtype, tuple(results[n].shape[axis] for axis in order))
    signature = graph.signature._replace(results=tuple(results))
    return Graph(signature, graph.sizes, tuple(steps), tuple(returned)), orders


class _Viewing:
    """The steps from the parents to the views. Each slice's window is one more argument."""

    def __init__(self, graph: Graph, layouts: Sequence[Layout | None]) -> None:
        self.arguments, self.rules = list(graph.signature.arguments), list(graph.sizes)
        self.steps: list[Step] = []
        self.numbers = list(range(len(self.arguments)))  # of what stands for each old argument
        self.moved_dims: dict[SizeRule, SizeRule] = {}
        self._first = len(self.arguments) + sum(bool(each and each.steps) for each in layouts)
        for number, layout in enumerate(layouts):
            if layout is not None:
                self._view(number, layout)

    def _size(self, name: str, left: int | Size, right: int | Size) -> Size:
        self.rules.append(SizeRule(name, left, right))
        return Size(len(self.rules) - 1)

    def _add(
        self, emitter: str, number: int, shape: Iterable[int | Size], *options: object
    ) -> None:
        result = self.arguments[number].dtype, tuple(shape)
        self.steps.append(Step(emitter, (self.numbers[number],), options, (result,), "", 0))
        self.numbers[number] = self._first + len(self.steps) - 1

    def _view(self, number: int, layout: Layout) -> None:
        (dtype, declared), (rank, axes, steps) = self.arguments[number], layout
        window = len(self.arguments)
        shape: list[int | Size] = []
        for axis, size in enumerate(declared):
            old = SizeRule("dim", number, axis)
            moved = (window, 1 + axis) if steps else (number, axes.index(axis))
            self.moved_dims[old] = SizeRule("dim", *moved)
            shape.append(size if isinstance(size, int) else Size(self.rules.index(old)))
        whole = (None if steps else declared[axis] for axis in axes)
        self.arguments[number] = abi.ArrayType(dtype, tuple(whole))
        if steps:
            self.arguments.append(abi.ArrayType(np.dtype(bool), (None,) * (1 + rank + len(axes))))
            each = enumerate(zip(axes, steps), 1 + rank)
            windows = tuple(self._window(shape[axis], kind, window, n) for n, (axis, kind) in each)
            self._add("shapes.sliced", number, (shape[axis] for axis in axes), windows)
        self._add("shapes.view", number, shape, "", axes, tuple(shape))

    def _window(self, size: int | Size, kind: int, *dim: int) -> tuple[int | Size, ...]:
        """The start, the count and the step."""
        step = 1 if abs(kind) == 1 else self._size("dim", *dim)
        if kind > 0:
            return 0, size, step
        start = self._size("multiply", self._size("subtract", size, 1), step)
        return start, size, -1 if kind == -1 else self._size("subtract", 0, step)


def of_parents(graph: Graph, layouts: Sequence[Layout | None]) -> Graph:
    """It takes the parent of each argument that has a layout, and then the windows of those."""
    made, count = _Viewing(graph, layouts), len(graph.signature.arguments)
    shift = len(made.arguments) - count + len(made.steps)

    def moved(numbers: Iterable[int]) -> tuple[int, ...]:
        return tuple(made.numbers[n] if n < count else n + shift for n in numbers)

    for number, rule in enumerate(graph.sizes):
        if rule in made.moved_dims:
            made.rules[number] = made.moved_dims[rule]
        elif rule.name in ("dim", "value") and isinstance(rule.left, int):
            made.rules[number] = rule._replace(left=moved([rule.left])[0])
    steps = *made.steps, *(step._replace(inputs=moved(step.inputs)) for step in graph.steps)
    signature = graph.signature._replace(arguments=tuple(made.arguments))
    return Graph(signature, tuple(made.rules), steps, moved(graph.returned))
