"""Splits a graph into groups of nodes, which become programs, and the nodes that PyTorch keeps."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator

import torch
from torch.fx import Node

# With its result, each of a group's nodes and inputs may be a parameter of the program.
_MAX_PARAMETERS = 256


def _is_ordered(node: Node) -> bool:
    """Whether it draws random numbers or has a side effect, and so must not be reordered."""
    is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_random or (node.op != "placeholder" and node.is_impure())


class _Scheduler:
    """A group stays open until a node that would join a group needs what PyTorch makes of it."""

    def __init__(self, sources: Callable[[Node], list[Node]]) -> None:
        self._sources = sources
        self._open: dict[Node, list[Node]] = {}
        # PyTorch's nodes that cannot run yet, and the nodes of open groups that they wait for.
        self._held: dict[Node, set[Node]] = {}
        self._last_ordered: list[Node] = []
        self.steps: list[Node | list[Node]] = []

    def keep(self, node: Node) -> None:
        inputs = node.all_input_nodes
        if _is_ordered(node):
            inputs, self._last_ordered = inputs + self._last_ordered, [node]
        self._held[node] = {each for each in inputs if each in self._open}.union(
            *self._waits(inputs)
        )
        self.close([])

    def join(self, node: Node) -> None:
        sources = self._sources(node)
        self.close(set().union(*self._waits(sources)))
        group = [*(member for each in self._groups_of(sources) for member in each), node]
        if node.target is not operator.getitem and (
            len({each for member in group for each in (member, *self._sources(member))})
            > _MAX_PARAMETERS
        ):
            self.close(sources)
            group = [node]
        self._open |= dict.fromkeys(group, sorted(group))

    def close(self, nodes: Iterable[Node] | None = None) -> None:
        """Runs the open groups of `nodes`, or all, and then what waited only for them."""
        for group in self._groups_of(sorted(self._open if nodes is None else nodes)):
            self.steps.append(group)
            for member in group:
                del self._open[member]
        ready = [node for node, waits in self._held.items() if self._open.keys().isdisjoint(waits)]
        self.steps += ready
        for node in ready:
            del self._held[node]

    def _waits(self, nodes: Iterable[Node]) -> Iterator[set[Node]]:
        return (self._held[node] for node in nodes if node in self._held)

    def _groups_of(self, nodes: Iterable[Node]) -> list[list[Node]]:
        return list({id(self._open[n]): self._open[n] for n in nodes if n in self._open}.values())


def partition(
    nodes: Iterable[Node], joins: Callable[[Node], bool], sources: Callable[[Node], list[Node]]
) -> list[Node | list[Node]]:
    """Connected groups of the nodes that `joins`, among the others, in an order that can be run.

    Random numbers are drawn in the order that they had. What picks one of a node's several
    results must follow it at once, so that both are in one group.
    """
    scheduler = _Scheduler(sources)
    for node in nodes:
        if node.op == "output":
            scheduler.close()
        (scheduler.join if joins(node) else scheduler.keep)(node)
    return scheduler.steps
