"""Each op as an operator of PyTorch's dispatcher, `torch.ops.mlirops.<name>`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef
from torch.utils import _pytree as pytree

import mlirops as mo
from mlirops.api.staged import Staged
from mlirops.frontends.torch import staged, versions
from mlirops.runtime.libraries import TORCH
from mlirops.trace import graph
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Dim, Traced

CUMULATIVE = "cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"

# The names are those of the ops' own parameters.
_SCHEMAS = {
    **dict.fromkeys(
        CUMULATIVE,
        "(Tensor x, int? axis, ScalarType? dtype, bool exclusive, bool reverse,"
        " bool include_initial) -> Tensor",
    ),
    "scan": "(str combine, Tensor x, int? axis, Scalar? identity, bool exclusive, bool reverse,"
    " bool return_reduction, ScalarType? dtype) -> Tensor[]",
    "searchsorted": "(Tensor seq, Tensor values, str side, bool? right, Tensor? sorter,"
    " ScalarType dtype) -> Tensor",
    "bucketize": "(Tensor values, Tensor boundaries, bool right, ScalarType dtype) -> Tensor",
    "digitize": "(Tensor x, Tensor bins, bool right) -> Tensor",
    "gather_nd": "(Tensor data, Tensor indices, int batch_dims, int? index_rank, int index_axis,"
    " str bounds, Scalar fill_value) -> Tensor",
    "scatter_nd": "(Tensor data, Tensor indices, Tensor updates, str mode, int index_axis,"
    " str bounds, bool ordered) -> Tensor",
    "collapse_sum": "(Tensor x, SymInt[] shape, ScalarType? dtype=None) -> Tensor",
    "argwhere": "(Tensor x) -> Tensor",
    "nonzero": "(Tensor x) -> Tensor[]",
    "compress": "(Tensor mask, Tensor x, int? axis) -> Tensor",
    **dict.fromkeys(["sort", "argsort"], "(Tensor x, int? axis, bool descending) -> Tensor"),
    "unique": "(Tensor x, bool return_index, bool return_inverse, bool return_counts, int? axis,"
    " bool equal_nan, bool sorted) -> Tensor[]",
    "get_valid_counts": "(Tensor boxes, Tensor score_threshold, int id_index, int score_index)"
    " -> Tensor[]",
}


def plain(op: str) -> Callable[..., Any]:
    """The op without its dispatch to this frontend."""
    function: Callable[..., Any] = getattr(mo, op).__wrapped__
    return function


def overload(name: str) -> Any:
    return getattr(torch.ops.mlirops, name).default


def parameters(name: str) -> Any:
    return overload(name)._schema.arguments


def apply(name: str, *given: object) -> Any:
    """The operator on tensors, or on traced arrays."""
    op = plain(name)
    result = op(**{parameter.name: value for parameter, value in zip(parameters(name), given)})
    if not _SCHEMAS[name].endswith("[]"):
        return result
    return list(result) if type(result) is tuple else [result]


def _fake(name: str, *given: object) -> object:
    """The fake kernel: empty results, whose shapes and dtypes come from tracing the op."""
    leaves, nesting = pytree.tree_flatten(given)
    positions = [
        n for n, each in enumerate(leaves) if isinstance(each, torch.Tensor | torch.SymInt)
    ]
    # A symbolic size goes in as the length of an array.
    examples = [
        x if isinstance(x := leaves[n], torch.Tensor) else SimpleNamespace(shape=[x], dtype=bool)
        for n in positions
    ]
    devices = [each.device for each in leaves if isinstance(each, torch.Tensor)]
    device = next((each for each in devices if each.type != "cpu"), devices[0])
    trace, results = Trace(TORCH), []

    def traced(*tracers: Traced) -> object:
        for position, array, example in zip(positions, tracers, examples):
            leaves[position] = array if isinstance(example, torch.Tensor) else array.shape[0]
            for dim, size in zip(array.shape, example.shape):
                if isinstance(dim, Dim):
                    dim.specialize = functools.partial(int, size)
        results.append(apply(name, *pytree.tree_unflatten(leaves, nesting)))
        return results

    @functools.cache
    def size_of(size: graph.Size | int) -> Any:
        if isinstance(size, int):
            return size
        rule, left, right = trace.rules[size.number]
        if rule in graph.ARITHMETIC:
            return graph.ARITHMETIC[rule](size_of(left), size_of(right))
        if isinstance(left, int) and isinstance(right, int) and left < len(examples):
            return examples[left].shape[right]
        return torch.library.get_ctx().new_dynamic_size()

    def empty(result: Traced) -> torch.Tensor:
        shape = [size_of(n.size) if isinstance(n, Dim) else n for n in result.shape]
        return torch.empty(shape, dtype=getattr(torch, result.dtype.name), device=device)

    shapes = ([n if isinstance(n, int) else None for n in x.shape] for x in examples)
    trace.run(traced, [mo.Tensor(shape, x.dtype) for shape, x in zip(shapes, examples)])
    return pytree.tree_map(empty, results[0])


@functools.lru_cache(512)
def _staged(name: str, *described: Any) -> Staged:
    """The operator's graph, for options and for the `mo.Tensor`s in place of its tensors."""

    def traced(*tracers: Traced) -> list[Traced]:
        arrays = iter(tracers)
        given = [next(arrays) if isinstance(each, mo.Tensor) else each for each in described]
        if name == "collapse_sum":
            sizes = given[0].shape[given[0].ndim - len(given[1]) :]
            given[1] = [1 if is_summed else size for is_summed, size in zip(given[1], sizes)]
        return staged.as_list(apply(name, *given))

    traced.__name__ = name
    return Staged(Trace(TORCH).run(traced, [x for x in described if isinstance(x, mo.Tensor)]))


def _described(named: dict[str, Any], key: str) -> object:
    """An argument for `_staged`. Only the sizes that decide the graph are static."""
    if key == "shape":
        return tuple(isinstance(size, int) and size == 1 for size in named[key])
    if not isinstance(x := named[key], torch.Tensor):
        return x
    dims: list[int | None] = [None] * x.ndim
    if key == "updates":
        dims = [1 if isinstance(size, int) and size == 1 else None for size in x.shape]
    elif key == "indices":
        axis = -1 if named["index_axis"] else 0
        dims[axis] = int(x.shape[axis])
    return mo.Tensor(dims, x.dtype)


def _save(name: str, ctx: Any, inputs: Sequence[object], output: object) -> None:
    named = {parameter.name: value for parameter, value in zip(parameters(name), inputs)}
    function = _staged(name, *(_described(named, key) for key in named))
    ctx.are_tensors = [isinstance(each, torch.Tensor) for each in inputs]
    tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
    staged.save(ctx, function, tensors, staged.as_list(output))


def _backward(ctx: Any, given: object) -> tuple[torch.Tensor | None, ...]:
    found = iter(staged.gradients(ctx, staged.as_list(given)))
    return tuple(next(found) if is_tensor else None for is_tensor in ctx.are_tensors)


def _define(name: str) -> CustomOpDef:
    def run(*given: object) -> object:
        return pytree.tree_map(torch.Tensor.contiguous, apply(name, *given))

    defined = versions.custom_op(name, run, _SCHEMAS[name])
    defined.register_fake(functools.partial(_fake, name))
    defined.register_autograd(_backward, setup_context=functools.partial(_save, name))
    return defined


OPERATORS: dict[str, CustomOpDef] = {name: _define(name) for name in _SCHEMAS}
