"""Dead-code elimination on a graph, which the transforms rely on to drop what they do not need."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from mlirops.trace.graph import ARITHMETIC, HIDDEN_ARGUMENT, Graph, Size, SizeRule, needed_for


class Live(NamedTuple):
    steps: set[int]
    arrays: set[int]  # those whose elements are read, or that a step has to make for their dims
    sizes: set[Size]


def _sizes_in(option: object) -> Iterator[Size]:
    if type(option) is Size:
        yield option
    elif type(option) is tuple:
        for item in option:
            yield from _sizes_in(item)


def result_numbers(graph: Graph) -> list[range]:
    """The numbers of each step's results."""
    counts = (len(step.results) for step in graph.steps)
    edges = itertools.accumulate(counts, initial=len(graph.signature.arguments))
    return list(itertools.starmap(range, itertools.pairwise(edges)))


def live(graph: Graph, optional: Container[int]) -> Live:
    """What the results need. So do the checks, and the steps that are not `optional`."""
    found = Live(set(), set(graph.returned), set())
    for number, results in reversed(list(enumerate(result_numbers(graph)))):
        step = graph.steps[number]
        is_optional = results and number in optional and step.emitter != HIDDEN_ARGUMENT
        if is_optional and found.arrays.isdisjoint(results):
            continue
        found.steps.add(number)
        found.arrays.update(step.inputs)
        for size in _sizes_in((step.options, step.results)):
            found.sizes.update(needed := needed_for(size, graph.sizes, found.sizes))
            for name, array, _ in (graph.sizes[each.number] for each in needed):
                if name in ARITHMETIC or not isinstance(array, int):
                    continue
                if name == "value" or array >= len(graph.signature.arguments):
                    found.arrays.add(array)
    return found


def pruned(graph: Graph, optional: Container[int]) -> Graph:
    """`graph` with only what is `live`, and with all of its arguments."""
    kept, made = live(graph, optional), result_numbers(graph)
    steps = sorted(kept.steps)
    arrays = itertools.chain(range(len(graph.signature.arguments)), *(made[n] for n in steps))
    numbers = {old: new for new, old in enumerate(arrays)}
    sizes = {old: Size(new) for new, old in enumerate(sorted(kept.sizes))}

    def moved(option: object) -> Any:
        if type(option) is Size:
            return sizes[option]
        return tuple(map(moved, option)) if type(option) is tuple else option

    def moved_rule(name: str, left: Any, right: Any) -> SizeRule:
        return SizeRule(name, moved(left) if name in ARITHMETIC else numbers[left], moved(right))

    return Graph(
        graph.signature,
        tuple(moved_rule(*graph.sizes[size.number]) for size in sizes),
        tuple(
            step._replace(
                inputs=tuple(numbers[n] for n in step.inputs),
                options=moved(step.options),
                results=moved(step.results),
            )
            for step in (graph.steps[number] for number in steps)
        ),
        tuple(numbers[n] for n in graph.returned),
    )
