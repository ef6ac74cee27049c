"""`torch.compile(model, backend="mlirops")`"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.partitioners import default_partition
from torch._guards import TracingContext
from torch.fx import GraphModule

from mlirops.frontends.torch import associative, costs, rewrites
from mlirops.frontends.torch.plan import Plan
from mlirops.frontends.torch.rules.context import value_of

_log = logging.getLogger(__package__)


def compile_module(
    module: GraphModule, example_inputs: Sequence[object], settings: dict[str, object]
) -> Callable[..., object]:
    """Splits Dynamo's graph into a forward and a backward one, and compiles each.

    Where together they gain less than that costs, Dynamo's graph runs as it is.
    """
    if settings:  # `mode` or `options`, which tune Inductor
        _log.warning("the mlirops backend has no modes or options, and ignores %s", settings)
    has_rerolled = associative.reroll(module)
    backward: list[GraphModule] = []
    gains: list[costs.Gain] = []
    cost = -math.inf

    def may_pay() -> bool:
        return sum(gain.most for gain in gains) > cost

    def always_pays() -> bool:
        return sum(gain.most for gain in gains if gain.is_static) > cost

    def split(*given: Any, **named: Any) -> tuple[GraphModule, GraphModule]:
        graphs: tuple[GraphModule, GraphModule] = default_partition(*given, **named)
        backward.append(graphs[1])
        return graphs

    def compile_forward(forward: GraphModule, _: Sequence[object]) -> object:
        nonlocal cost
        gains.extend((plan := Plan(forward)).gains)
        if not has_rerolled:  # else Dynamo's graph is no longer as it was written
            cost = _cost_of_tracing(forward)
        if not always_pays():
            gains.extend(gain for graph in backward for gain in Plan(graph).gains)
        if not may_pay():
            plan.leave_all("running the traced graph costs more than its programs gain")
        return make_boxed_func(plan.build())

    def compile_backward(graph: GraphModule, _: Sequence[object]) -> object:
        return make_boxed_func(Plan(graph).build())

    compile = aot_autograd(
        fw_compiler=compile_forward, bw_compiler=compile_backward, partition_fn=split
    )
    with rewrites.own_scans(module):
        compiled: Callable[..., object] = compile(module, example_inputs)
    if always_pays():
        return compiled
    if not may_pay():
        _log.info("left to PyTorch: the whole graph, which runs as it was written")
        return module.forward
    inputs = [node.meta.get("example_value") for node in module.graph.find_nodes(op="placeholder")]
    pays, as_written = costs.test_for_graph(gains, cost, inputs), module.forward
    return lambda *given: (compiled if pays(given) else as_written)(*given)


def _cost_of_tracing(forward: GraphModule) -> float:
    metadata = getattr(TracingContext.try_get(), "fw_metadata", None)
    inputs = zip(forward.graph.find_nodes(op="placeholder"), getattr(metadata, "input_info", ()))
    changed = (value_of(node) for node, use in inputs if use.mutates_data)
    return costs.of_tracing(
        sum(node.op == "call_function" for node in forward.graph.nodes), changed
    )
