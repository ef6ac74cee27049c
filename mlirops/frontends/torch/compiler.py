"""`torch.compile(model, backend="mlirops")`"""

from __future__ import annotations

import functools
import logging
import operator
from collections.abc import Callable, Iterable, Sequence

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch.fx import Graph, GraphModule, Node

from mlirops.frontends.torch import fused, rewrites
from mlirops.frontends.torch.partition import partition
from mlirops.frontends.torch.rules import RULES, Role
from mlirops.frontends.torch.rules.context import value_of

_log = logging.getLogger(__package__)


def compile_module(
    module: GraphModule, example_inputs: Sequence[object], settings: dict[str, object]
) -> Callable[..., object]:
    """Splits Dynamo's graph into a forward and a backward one, and compiles each."""
    if settings:  # `mode` or `options`, which tune Inductor
        _log.warning("the mlirops backend has no modes or options, and ignores %s", settings)
    rewrites.use_own_gradients(module)
    return aot_autograd(fw_compiler=_compile)(module, example_inputs)


def _compile(module: GraphModule, _: Sequence[object]) -> object:
    """Replaces each group of nodes that is worth compiling by a call of one program.

    A program reads through views, but returns none: those stay PyTorch's, with their aliasing.
    """
    rewrites.reverse_scans(module.graph)
    converts = functools.cache(fused.converts)

    def is_view(node: Node) -> bool:
        return converts(node) and RULES[node.target].role is Role.VIEW

    @functools.cache
    def sources(node: Node) -> list[Node]:
        found = (sources(each) if is_view(each) else [each] for each in node.all_input_nodes)
        return [source for each in found for source in each]

    def inputs_of(group: list[Node]) -> list[Node]:
        return list(dict.fromkeys(x for node in group for x in sources(node) if x not in group))

    steps: list[Node | list[Node]] = []
    for step in partition(module.graph.nodes, lambda n: converts(n) and not is_view(n), sources):
        if isinstance(step, list) and not _is_worth_compiling(step, inputs_of(step)):
            steps += step
        else:
            steps.append(step)

    needed: set[Node] = set()
    for step in steps:
        if isinstance(step, list):
            needed.update(inputs_of(step))
        elif not is_view(step):
            needed.update(sources(step))

    graph, copies = Graph(), dict[Node, Node]()

    def copy(node: Node) -> Node:
        if node not in copies:
            copies[node] = graph.node_copy(node, copy)
        return copies[node]

    for step in steps:
        if isinstance(step, Node):
            if not is_view(step):
                copy(step)
        elif outputs := [node for node in step if node in needed]:
            _log.info("one program for %s", ", ".join(str(node.target) for node in step))
            program = fused.Fused(inputs_of(step), step, outputs)
            results = graph.call_function(program, tuple(map(copy, inputs_of(step))))
            for number, node in enumerate(outputs):
                copies[node] = graph.call_function(operator.getitem, (results, number))
    return make_boxed_func(GraphModule(module, graph).forward)


def _is_worth_compiling(group: Iterable[Node], inputs: Iterable[Node]) -> bool:
    has_tensor = any(isinstance(value_of(node), torch.Tensor) for node in inputs)
    return has_tensor and any(RULES[node.target].role is Role.CENTRAL for node in group)
