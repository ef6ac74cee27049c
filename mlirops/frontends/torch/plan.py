"""Which groups of a graph's nodes become programs, and why the others do not."""

from __future__ import annotations

import functools
import logging
import operator
from collections.abc import Callable, Iterable

import torch
from torch.fx import Graph, GraphModule, Node

from mlirops.frontends.torch import costs, fused, rewrites
from mlirops.frontends.torch.partition import partition
from mlirops.frontends.torch.rules import RULES, Role
from mlirops.frontends.torch.rules.context import value_of

_log = logging.getLogger(__package__)


def _role(node: Node) -> Role | None:
    return RULES[node.target].role if node.target in RULES else None


def _listed(nodes: Iterable[Node]) -> str:
    return ", ".join(str(node.target) for node in nodes if node.target is not operator.getitem)


class _Group:
    """Connected nodes. `obstacle` says why PyTorch runs them, if it does."""

    def __init__(self, nodes: list[Node], inputs: list[Node], outputs: list[Node]) -> None:
        self.nodes, self.inputs, self.outputs = nodes, inputs, outputs
        examples = list(map(value_of, inputs))
        self.gain = costs.Gain(inputs, nodes, outputs, filter(fused.is_copied, examples))
        self.is_central = any(_role(node) is Role.CENTRAL for node in nodes)
        self.obstacle: str | None = None
        if not self.is_central:
            self.obstacle = "it only arranges elements, or works on each"
        elif not outputs or not any(isinstance(each, torch.Tensor) for each in examples):
            self.obstacle = "it reads no tensor, or nothing reads it"
        elif self.gain.most <= 0:
            self.obstacle = f"a program would be about {-self.gain.most / 1000:.0f} µs slower"


class Plan:
    """A program reads through views, but returns none, so that they keep PyTorch's aliasing."""

    def __init__(self, module: GraphModule) -> None:
        rewrites.reverse_scans(module.graph)
        rewrites.scale_after_topk(module.graph)
        rewrites.pick_results_early(module.graph)
        self._module = module
        self._obstacle = functools.cache(self._find_obstacle)
        self._sources = functools.cache(self._find_sources)
        steps = partition(module.graph.nodes, self._joins, self._sources)
        needed: set[Node] = set()
        for step in steps:
            if isinstance(step, list):
                needed.update(self._inputs_of(step))
            elif not self._is_view(step):
                needed.update(self._sources(step))
        self._steps = [
            _Group(step, self._inputs_of(step), [node for node in step if node in needed])
            if isinstance(step, list)
            else step
            for step in steps
        ]

    def _find_obstacle(self, node: Node) -> str | None:
        if node.target is operator.getitem:
            return self._obstacle(node.all_input_nodes[0])
        return fused.obstacle(node)

    def _is_view(self, node: Node) -> bool:
        return _role(node) is Role.VIEW and not self._obstacle(node)

    def _joins(self, node: Node) -> bool:
        return not self._obstacle(node) and not self._is_view(node)

    def _find_sources(self, node: Node) -> list[Node]:
        """The nodes that `node` reads, through any views."""
        found = (self._sources(x) if self._is_view(x) else [x] for x in node.all_input_nodes)
        return [source for each in found for source in each]

    def _inputs_of(self, group: list[Node]) -> list[Node]:
        return list(dict.fromkeys(x for n in group for x in self._sources(n) if x not in group))

    def _programs(self) -> list[_Group]:
        return [step for step in self._steps if isinstance(step, _Group) and not step.obstacle]

    @property
    def gains(self) -> list[costs.Gain]:
        return [group.gain for group in self._programs()]

    def leave_all(self, reason: str) -> None:
        for group in self._programs():
            group.obstacle = reason

    def build(self) -> Callable[..., object]:
        """The graph, with a call in place of each group that gets a program."""
        graph, copies = Graph(), dict[Node, Node]()

        def copy(node: Node) -> Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy)
            return copies[node]

        for step in self._steps:
            if isinstance(step, Node):
                if _role(step) is Role.CENTRAL:
                    _log.info("left to PyTorch: %s: %s", step.target, self._obstacle(step))
                if not self._is_view(step):
                    copy(step)
            elif step.obstacle:
                level = logging.INFO if step.is_central else logging.DEBUG
                _log.log(level, "left to PyTorch: %s: %s", _listed(step.nodes), step.obstacle)
                for node in step.nodes:
                    copy(node)
            else:
                gains = None if step.gain.is_static else step.gain.is_positive
                limit = " in calls that are large enough to gain" if gains else ""
                _log.info("one program for %s%s", _listed(step.nodes), limit)
                program = fused.Fused(step.inputs, step.nodes, step.outputs, gains)
                results = graph.call_function(program, tuple(map(copy, step.inputs)))
                for number, node in enumerate(step.outputs):
                    copies[node] = graph.call_function(operator.getitem, (results, number))
        return GraphModule(self._module, graph).forward
