"""Changes to PyTorch's graphs so that its scans, and their gradients, become ours."""

from __future__ import annotations

import contextlib
import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch.fx import Graph, GraphModule, Interpreter, Node

import mlirops as mo
from mlirops.errors import ArgumentTypeError
from mlirops.frontends.torch import costs, elements, fused, operators
from mlirops.frontends.torch.rules.central import REVERSED, carried_as
from mlirops.frontends.torch.rules.context import value_of
from mlirops.runtime.libraries import TORCH
from mlirops.trace.element import Element

_log = logging.getLogger(__package__)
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


class _OnElements(Interpreter):
    """Runs the graph of a combiner on single elements."""

    def call_method(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if target in ("clone", "contiguous"):
            return args[0]
        if target == "where":
            args = args[1], args[0], *args[2:]
        if (function := getattr(torch, target, None)) is None:
            raise ArgumentTypeError(f"the method {target} is not supported in a combiner")
        return elements.call(function, args, kwargs)


def _associative_scan(
    combine: GraphModule, xs: Sequence[torch.Tensor], captured: Sequence[object]
) -> object:
    """Ours takes a combiner of elementwise work, where PyTorch's promotion has nothing to do."""

    def combiner(so_far: tuple[Element, ...], new: tuple[Element, ...]) -> tuple[Element, ...]:
        return tuple(_OnElements(combine).run(*so_far, *new))

    reason = "its combiner captures a value, or mixes dtypes"
    if not captured and len({x.dtype for x in xs} - {torch.bool}) < 2:
        try:
            return mo.scan(combiner, tuple(xs), 0)
        except (mo.Error, TypeError, AttributeError) as error:
            reason = str(error).partition("\n")[0]
    _log.info("left to PyTorch: associative_scan: %s", reason)
    return torch.ops.higher_order.associative_scan(combine, xs, captured)


_OWN: dict[object, Callable[..., object]] = {
    **dict.fromkeys(["cumsum", torch.cumsum], _cumsum),
    **dict.fromkeys(["cumprod", torch.cumprod], _cumprod),
    associative_scan_op: _associative_scan,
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
