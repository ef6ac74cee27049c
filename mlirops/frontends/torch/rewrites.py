"""Changes to PyTorch's graphs that give our ops more to gain."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch.fx import Graph, GraphModule, Node

from mlirops.errors import ArgumentTypeError
from mlirops.frontends.torch import associative, costs, fused, operators
from mlirops.frontends.torch.rules.central import REVERSED, carried_as
from mlirops.frontends.torch.rules.context import value_of
from mlirops.runtime.libraries import TORCH

_aten = torch.ops.aten


def _with_own_gradient(
    name: str, input: torch.Tensor, *given: object, **named: object
) -> torch.Tensor:
    result: torch.Tensor = getattr(torch, name)(input, *given, **named)
    if not result.requires_grad or not input.ndim:
        return result
    if name == "cumsum" and costs.is_too_small(name, input):
        return result
    try:
        TORCH.check(input, name, has_gradient=True)
    except ArgumentTypeError:  # another device, or a derivative that only PyTorch's op has
        return result
    dim = given[0] if given else named.get("dim", named.get("axis"))
    x, carried = input.to(result.dtype), carried_as(result)
    scanned: torch.Tensor = operators.OPERATORS[name](x, dim, carried, False, False, False)
    return (scanned + 0.0 if name == "cumsum" else scanned).to(result.dtype)  # no sum is -0.0


def _cumsum(input: torch.Tensor, *given: object, **named: object) -> torch.Tensor:
    return _with_own_gradient("cumsum", input, *given, **named)


def _cumprod(input: torch.Tensor, *given: object, **named: object) -> torch.Tensor:
    return _with_own_gradient("cumprod", input, *given, **named)


_OWN: dict[object, Callable[..., object]] = {
    "cumsum": _cumsum,
    torch.cumsum: _cumsum,
    "cumprod": _cumprod,
    torch.cumprod: _cumprod,
    associative_scan_op: associative.pointwise_scan,
}


@contextlib.contextmanager
def own_scans(module: GraphModule) -> Iterator[None]:
    """Puts our scans in Dynamo's graph for a while, so that they get our gradients.

    PyTorch's specialize on the length: for cumprod it unrolls a loop over it, and for
    associative_scan it makes a square matrix.
    """
    parts = [part for part in module.modules() if isinstance(part, GraphModule)]
    calls = (n for part in parts for n in part.graph.nodes if n.op.startswith("call_"))
    before = {node: (node.op, node.target) for node in calls if node.target in _OWN}

    def retarget(targets: dict[Node, tuple[str, Any]]) -> None:
        for node, (op, target) in targets.items():
            node.op, node.target = op, target
        for part in parts if targets else ():
            part.recompile()

    retarget({node: ("call_function", _OWN[node.target]) for node in before})
    try:
        yield
    finally:
        retarget(before)


def pick_results_early(graph: Graph) -> None:
    """Moves each node that picks one of several results to just after the node that has them."""
    for pick in graph.find_nodes(op="call_function", target=operator.getitem):
        if isinstance(source := pick.args[0], Node) and source.op == "call_function":
            source.append(pick)


def _keeps_order(node: object) -> bool:
    """Whether it scales floats by a constant that is positive and finite in every dtype."""
    if not isinstance(node, Node) or node.target not in (_aten.div.Tensor, _aten.mul.Tensor):
        return False
    x, factor = map(value_of, node.args)
    is_constant = type(factor) in (int, float) and 2**-14 <= factor <= 2**14
    return is_constant and isinstance(x, torch.Tensor) and x.is_floating_point()


def scale_after_topk(graph: Graph) -> None:
    """Replaces `topk(x / t)` by `topk(x) / t`, which scales only `k` elements.

    The values are the same. PyTorch leaves open which of equal ones it takes.
    """
    for top in graph.find_nodes(op="call_function", target=_aten.topk.default):
        scaled = top.all_input_nodes[0]
        if not _keeps_order(scaled) or len(scaled.users) > 1:
            continue
        top.replace_input_with(scaled, scaled.all_input_nodes[0])
        for values in [pick for pick in top.users if pick.args[1] == 0]:
            readers = list(values.users)
            with graph.inserting_after(values):
                late = graph.create_node(scaled.op, scaled.target, (values, scaled.args[1]))
            late.meta["val"] = value_of(values)
            for reader in readers:
                reader.replace_input_with(values, late)
        graph.erase_node(scaled)


def _flips(node: Any, dim: int, rank: int) -> bool:
    is_flip = isinstance(node, Node) and node.target is _aten.flip.default
    return is_flip and [each % rank for each in node.args[1]] == [dim % rank]


def reverse_scans(graph: Graph) -> None:
    """Replaces a scan between two flips by one reverse scan."""
    for scan in [node for node in graph.nodes if node.target in REVERSED and len(node.users) == 1]:
        (before, dim, *_), [after], result = scan.args, scan.users, value_of(scan)
        rank = result.ndim
        if not (rank and _flips(before, dim, rank) and _flips(after, dim, rank)):
            continue
        if value_of(before).dtype == result.dtype and not fused.obstacle(scan):
            after.target, after.args = REVERSED[scan.target], (before.args[0], dim)
            graph.erase_node(scan)
            if not before.users:
                graph.erase_node(before)
