"""Changes to PyTorch's graphs that make the gradients of its scans into scans."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from mlirops.errors import ArgumentTypeError
from mlirops.frontends.torch import fused, operators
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


_OWN = {"cumsum": _cumsum, torch.cumsum: _cumsum, "cumprod": _cumprod, torch.cumprod: _cumprod}


def use_own_gradients(module: GraphModule) -> None:
    """Gives cumsum and cumprod our gradients.

    PyTorch's specialize on the length: for cumprod it unrolls a loop over it.
    """
    for part in module.modules():
        if isinstance(part, GraphModule):
            for node in part.graph.nodes:
                if node.op in ("call_function", "call_method") and node.target in _OWN:
                    node.op, node.target = "call_function", _OWN[node.target]
            part.recompile()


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
        if value_of(before).dtype == result.dtype and fused.converts(scan):
            after.target, after.args = REVERSED[scan.target], (before.args[0], dim)
            graph.erase_node(scan)
            if not before.users:
                graph.erase_node(before)
