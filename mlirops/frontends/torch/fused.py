"""A group of a graph's nodes as one program."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import optimization_hint

import mlirops as mo
from mlirops.api.program import Runnable, run_as
from mlirops.dtypes import DType
from mlirops.errors import BoundsError, RangeError
from mlirops.frontends.torch.rules import RULES, Role
from mlirops.frontends.torch.rules.context import Context, DeclinedError, cast, value_of, values_of
from mlirops.ops import arranging
from mlirops.ops.emission import program_of
from mlirops.runtime.arrays import inverse
from mlirops.runtime.libraries import TORCH, memory_of
from mlirops.runtime.threads import OpenMP
from mlirops.trace.graph import Graph
from mlirops.trace.operands import is_one
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Dim, Traced

_NUMBERS = {torch.SymInt: "int64", int: "int64", torch.SymFloat: "float64", float: "float64"}
_OPENMP = OpenMP(torch._C.__file__)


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


def _is_dense(value: torch.Tensor, but: Sequence[int] = ()) -> bool:
    count = 1
    for dim in reversed(_memory_order(value)):
        if (size := optimization_hint(value.shape[dim])) != 1 and dim not in but:
            if optimization_hint(value.stride(dim)) != count:
                return False
            count *= size
    return True


def _permuted(x: Traced, order: list[int]) -> Traced:
    return x if order == sorted(order) else arranging.transpose(x, order)


def _expanded_dims(value: object) -> list[int]:
    """The dims along which a tensor repeats its memory."""
    if not isinstance(value, torch.Tensor):
        return []
    pairs = enumerate(zip(value.shape, value.stride()))
    return [dim for dim, (size, stride) in pairs if str(stride) == "0" and str(size) != "1"]


def _symbolic_expansions(inputs: Sequence[Node]) -> list[tuple[int, int]]:
    """The input and the dim of each expanded size that is a symbol. Programs take them last."""
    return [
        (number, dim)
        for number, value in enumerate(map(value_of, inputs))
        for dim in _expanded_dims(value)
        if not isinstance(value.shape[dim], int)
    ]


def _trace(inputs: Sequence[Node], nodes: Sequence[Node], outputs: Sequence[Node]) -> Graph:
    """Traces `nodes` into a graph whose arguments and results have their dims in memory order.

    Sizes that PyTorch knows to be equal share a dim. An expanded input comes as it was before.
    """
    names: dict[str, str] = {}
    examples = list(map(value_of, inputs))
    examples += [examples[number].shape[dim] for number, dim in _symbolic_expansions(inputs)]

    def declared(value: object) -> mo.Tensor:
        if not isinstance(value, torch.Tensor):
            return mo.Tensor((), _NUMBERS[type(value)])
        repeats = _expanded_dims(value)
        sizes = ["1" if dim in repeats else str(value.shape[dim]) for dim in _memory_order(value)]
        dims = [1 if n == "1" else names.setdefault(n, f"d{len(names)}") for n in sizes]
        return mo.Tensor(dims, value.dtype)

    def compiled_graph(*tracers: Traced) -> list[Traced]:
        sizes: dict[str, int | Dim] = {"1": 1}
        made: dict[Node, Any] = {}
        unexpanded: dict[object, Traced] = {}

        def learn(node: Node, array: Traced) -> None:
            made[node] = array
            for size, dim in zip(value_of(node).shape, array.shape, strict=True):
                if not is_one(dim):
                    sizes.setdefault(str(size), dim)
                if isinstance(size, int) and isinstance(dim, Dim):
                    dim.specialize = functools.partial(int, size)

        for node, array in zip(inputs, tracers):
            if isinstance(value := value_of(node), torch.Tensor):
                learn(node, _permuted(array, inverse(_memory_order(value))))
        for value, number in zip(examples, tracers):
            if not isinstance(value, torch.Tensor) and number.dtype.kind == "i":
                sizes.setdefault(str(value), number.trace.dim_from(number))
        for node, value, given in zip(inputs, examples, tracers):
            if node not in made:
                made[node] = sizes[str(value)] if given.dtype.kind == "i" else given
            elif _expanded_dims(value):
                unexpanded[node] = made[node]
                shape = tuple(sizes.get(str(size), size) for size in value.shape)
                made[node] = arranging.broadcast(made[node], shape, "expand")

        def make(node: Node) -> Any:
            if node not in made:
                given, named = map_arg((node.args, node.kwargs), make)
                made[node] = _converted(Context(node, sizes, unexpanded), given, named)
                if isinstance(made[node], Traced):
                    learn(node, made[node])
            return made[node]

        for node in nodes:
            make(node)
        return [_permuted(made[node], _memory_order(value_of(node))) for node in outputs]

    return Trace(TORCH).run(compiled_graph, list(map(declared, examples)))


def _converted(
    context: Context, given: Sequence[object], named: Mapping[str, object]
) -> Traced | list[Traced]:
    rule = RULES[context.node.target].convert
    try:
        inspect.signature(rule).bind(context, *given, **named)
    except TypeError:
        raise DeclinedError from None
    if isinstance(made := rule(context, *given, **named), tuple | list):
        return list(made)  # the nodes that pick them do the rest
    result = cast(made, context.dtype)
    # Only a static 1 broadcasts.
    pairs = zip(value_of(context.node).shape, result.shape, strict=True)
    shape = tuple(1 if str(size) == "1" else dim for size, dim in pairs)
    is_known = all(
        isinstance(b, Dim) or not isinstance(a, Dim) for a, b in zip(result.shape, shape)
    )
    return result if is_known else arranging.reshaped(result, shape)


def is_copied(value: object) -> bool:
    """Whether an input has gaps in memory, which a call must first close."""
    return isinstance(value, torch.Tensor) and not _is_dense(value, _expanded_dims(value))


def _is_plain(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def obstacle(node: Node) -> str | None:
    """Why no program can compute `node` as PyTorch does, if so. It traces it alone to see."""
    results = values_of(node)
    if node.target not in RULES or not results or not all(map(_is_plain, results)):
        return "it has no rule"
    tensors = results + [x for x in map(value_of, node.all_input_nodes) if type(x) not in _NUMBERS]
    if not all(map(_is_plain, tensors)) or node.kwargs.get("pin_memory"):
        return "a tensor is sparse or pinned"
    if len({x.device for x in tensors}) > 1 or tensors[0].device.type not in ("cpu", "cuda"):
        return "its tensors are not all on the CPU, or on one GPU"
    # An empty tensor needs no work, and PyTorch may have broadcast a symbol that is 1.
    if any(str(size) != "1" and _hint(size) in (0, 1) for x in tensors for size in x.shape):
        return "a tensor is empty, or a dynamic size is 1"
    if RULES[node.target].role is not Role.VIEW and any(
        x.storage_offset() or not _is_dense(x) for x in results
    ):
        return "its result has gaps in memory"
    picks = [node] if isinstance(value_of(node), torch.Tensor) else list(node.users)
    try:
        _trace(node.all_input_nodes, [node, *picks], picks)
    except DeclinedError:
        return "its rule does not cover these arguments"
    except mo.Error as error:
        return str(error)
    return None


class Fused:
    """Computes `outputs` from `inputs`, with the strides that PyTorch would give them.

    A call whose sizes do not `gain` runs PyTorch's own kernels.
    """

    __name__ = "mlirops_program"

    def __init__(
        self,
        inputs: Sequence[Node],
        nodes: Sequence[Node],
        outputs: Sequence[Node],
        gains: Callable[..., bool] | None,
    ) -> None:
        recorded = _trace(inputs, nodes, outputs)
        target = value_of(outputs[0]).device.type
        self._program = Runnable(program_of(recorded, lambda: recorded, target))
        self._gains, self._in_pytorch = gains, _module_of(inputs, nodes, outputs)
        examples = list(map(value_of, inputs))
        self._expansions = [(n, dim) for n, x in enumerate(examples) for dim in _expanded_dims(x)]
        self._dtypes = [each.dtype for each in recorded.signature.arguments]
        self._torch_dtypes = [getattr(torch, dtype.name) for dtype in self._dtypes]
        self._sizes = _symbolic_expansions(inputs)
        self._input_orders = _reordered(map(_memory_order, examples))
        self._output_orders = _reordered(inverse(_memory_order(value_of(n))) for n in outputs)

    def __call__(self, *given: Any) -> list[torch.Tensor]:
        if (self._gains and not self._gains(*given)) or _is_watched():
            return self._in_pytorch(*given)
        arguments = [*given, *(given[number].shape[dim] for number, dim in self._sizes)]
        for number, dim in self._expansions:
            if given[number].stride(dim):  # a kernel's result need not be laid out as its example
                return self._in_pytorch(*given)
            arguments[number] = arguments[number].narrow(dim, 0, min(given[number].shape[dim], 1))
        for number, order in self._input_orders:
            arguments[number] = arguments[number].permute(order)
        results = list(self._run(arguments))
        for number, order in self._output_orders:
            results[number] = results[number].permute(order)
        return results

    def _run(self, arguments: list[object]) -> Sequence[torch.Tensor]:
        _OPENMP.lend(torch.get_num_threads())
        try:
            results: Sequence[torch.Tensor] = run_as(
                self._program,
                TORCH,
                list(map(_as_array, arguments, self._torch_dtypes, self._dtypes)),
            )
        except RangeError:  # only an op of our own raises it, and does so outside a graph too
            raise
        except mo.Error as error:
            kind = TorchBoundsError if isinstance(error, BoundsError) else TorchError
            raise kind(*error.args) from None
        finally:
            _OPENMP.take_back()
        return results


def _is_watched() -> bool:
    """Whether a tracer or a transform is at work, which must see PyTorch's kernels."""
    is_transformed = torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    return is_transformed or TORCH.is_recording()


def _as_array(value: object, expected: object, dtype: DType) -> object:
    """The usual argument in the form that a program takes fastest."""
    if not isinstance(value, torch.Tensor):
        return np.array(value, dtype)
    is_plain = (
        value.is_cpu
        and value.dtype is expected
        and value.data_ptr()
        and not (value.is_conj() or value.is_neg())
    )
    return memory_of(value, dtype) if is_plain else value.detach()


def _reordered(orders: Iterable[list[int]]) -> list[tuple[int, list[int]]]:
    return [(number, order) for number, order in enumerate(orders) if order != sorted(order)]


def _module_of(
    inputs: Sequence[Node], nodes: Sequence[Node], outputs: Sequence[Node]
) -> Callable[..., list[torch.Tensor]]:
    """The nodes, and the views that they read through, as a function that PyTorch runs."""
    graph = torch.fx.Graph()
    copies = {node: graph.placeholder(node.name) for node in inputs}

    def copy(node: Node) -> Node:
        if node not in copies:
            copies[node] = graph.node_copy(node, copy)
        return copies[node]

    for node in nodes:
        copy(node)
    graph.output([copies[node] for node in outputs])
    return torch.fx.GraphModule({}, graph).forward
