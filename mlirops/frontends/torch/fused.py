"""A group of a graph's nodes as one program."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import optimization_hint

import mlirops as mo
from mlirops.api.program import Runnable, run_as
from mlirops.errors import BoundsError, RangeError
from mlirops.frontends.torch.rules import RULES, Role
from mlirops.frontends.torch.rules.context import Context, DeclinedError, cast, value_of
from mlirops.ops import arranging
from mlirops.ops.emission import program_of
from mlirops.runtime.arrays import inverse
from mlirops.runtime.libraries import TORCH
from mlirops.trace.graph import Graph
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Dim, Traced

_NUMBERS = {torch.SymInt: "int64", int: "int64", torch.SymFloat: "float64", float: "float64"}


class TorchError(mo.Error, RuntimeError):
    """PyTorch raises a RuntimeError where NumPy raises a ValueError or a MemoryError."""


class TorchBoundsError(BoundsError, RuntimeError):
    """Some of PyTorch's ops raise an IndexError for a bad index, and some a RuntimeError."""


def _hint(size: int | torch.SymInt) -> int | None:
    """The size in the call that is being compiled, unless it depends on the data."""
    return size if isinstance(size, int) else size.node.hint


def _memory_order(value: object) -> list[int]:
    """A tensor's dims from the outermost to the innermost. Those of size 1 do not move."""
    if not isinstance(value, torch.Tensor):
        return []
    moving = [dim for dim, size in enumerate(value.shape) if str(size) != "1"]
    strides = [optimization_hint(n) for n in value.stride()]
    moved = iter(sorted(moving, key=lambda dim: -strides[dim] or -np.inf))
    return [next(moved) if dim in moving else dim for dim in range(value.ndim)]


def _is_dense(value: torch.Tensor) -> bool:
    count = 1
    for dim in reversed(_memory_order(value)):
        if (size := optimization_hint(value.shape[dim])) != 1:
            if optimization_hint(value.stride(dim)) != count:
                return False
            count *= size
    return not value.storage_offset()


def _permuted(x: Any, order: list[int]) -> Any:
    if order == sorted(order):
        return x
    return np.transpose(x, order) if isinstance(x, Traced) else x.permute(order)


def _trace(inputs: Sequence[Node], nodes: Sequence[Node], outputs: Sequence[Node]) -> Graph:
    """Traces `nodes` into a graph whose arguments and results have their dims in memory order.

    Sizes that PyTorch knows to be equal share a dim.
    """
    names: dict[str, str] = {}

    def declared(value: object) -> mo.Tensor:
        if not isinstance(value, torch.Tensor):
            return mo.Tensor((), _NUMBERS[type(value)])
        sizes = [str(value.shape[dim]) for dim in _memory_order(value)]
        dims = [1 if n == "1" else names.setdefault(n, f"d{len(names)}") for n in sizes]
        return mo.Tensor(dims, value.dtype)

    def compiled_graph(*tracers: Traced) -> list[Traced]:
        sizes: dict[str, int | Dim] = {"1": 1}
        made: dict[Node, Traced | int | Dim] = {}

        def learn(node: Node, array: Traced) -> None:
            made[node] = array
            for size, dim in zip(value_of(node).shape, array.shape, strict=True):
                sizes.setdefault(str(size), dim)
                if isinstance(size, int) and isinstance(dim, Dim):
                    dim.specialize = functools.partial(int, size)

        for node, array in zip(inputs, tracers):
            if isinstance(value := value_of(node), torch.Tensor):
                learn(node, _permuted(array, inverse(_memory_order(value))))
        for node, number in zip(inputs, tracers):
            if node not in made and number.dtype.kind == "i":
                made[node] = sizes.setdefault(str(value_of(node)), number.trace.dim_from(number))
            made.setdefault(node, number)

        def make(node: Node) -> Any:
            if node not in made:
                given, named = map_arg((node.args, node.kwargs), make)
                learn(node, _converted(Context(node, sizes), given, named))
            return made[node]

        for node in nodes:
            make(node)
        return [_permuted(made[node], _memory_order(value_of(node))) for node in outputs]

    return Trace(TORCH).run(compiled_graph, [declared(value_of(node)) for node in inputs])


def _converted(context: Context, given: Sequence[object], named: Mapping[str, object]) -> Traced:
    rule = RULES[context.node.target].convert
    try:
        inspect.signature(rule).bind(context, *given, **named)
    except TypeError:
        raise DeclinedError from None
    result = cast(rule(context, *given, **named), context.dtype)
    # Only a static 1 broadcasts.
    pairs = zip(value_of(context.node).shape, result.shape, strict=True)
    shape = tuple(1 if str(size) == "1" else dim for size, dim in pairs)
    is_known = all(
        isinstance(b, Dim) or not isinstance(a, Dim) for a, b in zip(result.shape, shape)
    )
    return result if is_known else arranging.reshaped(result, shape)


def converts(node: Node) -> bool:
    """Whether a program can compute `node` as PyTorch does. It finds out by tracing it alone."""
    if node.target not in RULES or not isinstance(value_of(node), torch.Tensor):
        return False
    if node.kwargs.get("pin_memory"):
        return False
    values = [value_of(each) for each in (node, *node.all_input_nodes)]
    tensors = [each for each in values if type(each) not in _NUMBERS]
    if not all(isinstance(x, torch.Tensor) and x.layout == torch.strided for x in tensors):
        return False
    if len({x.device for x in tensors}) > 1 or tensors[0].device.type not in ("cpu", "cuda"):
        return False
    # An empty tensor needs no work, and PyTorch may have broadcast a symbol that is 1.
    if any(str(size) != "1" and _hint(size) in (0, 1) for x in tensors for size in x.shape):
        return False
    if RULES[node.target].role is not Role.VIEW and not _is_dense(value_of(node)):
        return False
    try:
        _trace(node.all_input_nodes, [node], [node])
    except (DeclinedError, mo.Error):
        return False
    return True


class Fused:
    """Computes `outputs` from `inputs`, with the strides that PyTorch would give them."""

    __name__ = "mlirops_program"

    def __init__(
        self, inputs: Sequence[Node], nodes: Sequence[Node], outputs: Sequence[Node]
    ) -> None:
        recorded = _trace(inputs, nodes, outputs)
        target = value_of(outputs[0]).device.type
        self._program = Runnable(program_of(recorded, lambda: recorded, target))
        self._input_orders = [_memory_order(value_of(node)) for node in inputs]
        self._output_orders = [inverse(_memory_order(value_of(node))) for node in outputs]

    def __call__(self, *given: torch.Tensor | float) -> list[torch.Tensor]:
        try:
            with torch.no_grad():
                results = run_as(
                    self._program, TORCH, list(map(_permuted, given, self._input_orders))
                )
        except RangeError:  # only an op of our own raises it, and does so outside a graph too
            raise
        except mo.Error as error:
            kind = TorchBoundsError if isinstance(error, BoundsError) else TorchError
            raise kind(*error.args) from None
        return list(map(_permuted, results, self._output_orders))
