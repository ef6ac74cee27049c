"""PyTorch, eager."""

from collections.abc import Callable
from functools import partial

import torch

from benchmarks.contestants import Call, Spellings
from benchmarks.problem import Array, Shape
from benchmarks.workloads import in_torch


def describe() -> str:
    return f"{torch.__version__}, threads: {torch.get_num_threads()}"


def _tensor(x: Array) -> torch.Tensor:
    """In PyTorch's own memory, unless that would lose the strides."""
    return torch.tensor(x) if x.flags.c_contiguous else torch.from_numpy(x)


def scan(x: Array, op: str, axis: int, dtype: str, reverse: bool, exclusive: bool) -> Spellings:
    tensor, function = _tensor(x), getattr(torch, op)
    kind = getattr(torch, dtype)

    def rearranged() -> torch.Tensor:
        source = tensor.flip(axis) if reverse else tensor
        if exclusive:
            out, n = torch.empty_like(source, dtype=kind), x.shape[axis] - 1
            out.select(axis, 0).zero_()
            function(source.narrow(axis, 0, n), axis, out=out.narrow(axis, 1, n))
        else:
            out = function(source, axis, dtype=kind)
        return out.flip(axis) if reverse else out

    if reverse or exclusive:
        return {op: rearranged}
    if op == "cummax":
        return {op: lambda: function(tensor, axis).values}
    if dtype == "int32":
        return {op: lambda: function(tensor, axis, dtype=kind)}
    return {op: lambda: function(tensor, axis)}


def search(table: Array, keys: Array, sorter: Array | None = None) -> Spellings:
    t, k = torch.tensor(table), _tensor(keys)
    order = None if sorter is None else torch.tensor(sorter)
    return {"searchsorted": lambda: torch.searchsorted(t, k, sorter=order)}


def _flat(data: Array, indices: torch.Tensor) -> torch.Tensor:
    return (
        indices[0] if len(indices) == 1 else torch.add(indices[1], indices[0], alpha=data.shape[1])
    )


def gather(data: Array, indices: Array) -> Spellings:
    tensor, tuples = torch.tensor(data), torch.tensor(indices)
    table, columns = tensor.flatten(0, len(indices) - 1), tuple(tuples)
    spellings: Spellings = {
        "indexing": lambda: tensor[columns],
        "index_select": lambda: table.index_select(0, _flat(data, tuples)),
    }
    if table.ndim == 1:
        spellings["take"] = lambda: table.take(_flat(data, tuples))
        spellings["gather"] = lambda: table.gather(0, _flat(data, tuples))
    return spellings


def scatter_add(data: Array, indices: Array, updates: Array) -> Spellings:
    tensor, tuples, source = map(torch.tensor, (data, indices, updates))
    table, columns = tensor.flatten(0, len(indices) - 1), tuple(tuples)

    def spread() -> torch.Tensor:
        return _flat(data, tuples).view(-1, *[1] * (source.ndim - 1)).expand_as(source)

    return {
        "index_add": lambda: table.index_add(0, _flat(data, tuples), source).view(data.shape),
        "scatter_add": lambda: table.scatter_add(0, spread(), source).view(data.shape),
        "index_put": lambda: tensor.index_put(columns, source, accumulate=True),
    }


def collapse(x: Array, target: Shape, axes: Shape) -> Spellings:
    tensor = _tensor(x)
    if tensor.dtype == torch.int32:
        return {"sum": lambda: tensor.sum(axes, dtype=torch.int32).reshape(target)}
    return {"sum_to_size": lambda: tensor.sum_to_size(target)}


def argwhere(x: Array) -> Spellings:
    return {"nonzero": torch.tensor(x).nonzero}


def compress(mask: Array, x: Array) -> Spellings:
    keep, tensor = torch.tensor(mask), torch.tensor(x)
    return {"masked_select": lambda: tensor.masked_select(keep), "indexing": lambda: tensor[keep]}


def argsort(x: Array, has_ties: bool) -> Spellings:
    tensor = torch.tensor(x)
    return {"argsort": lambda: tensor.argsort(stable=has_ties)}


def unique_values(x: Array) -> Spellings:
    return {"unique": torch.tensor(x).unique}


def unique(x: Array) -> Spellings:
    tensor = torch.tensor(x)
    return {"unique": lambda: tensor.unique(return_inverse=True)}


def sort(x: Array) -> Spellings:
    tensor = torch.tensor(x)
    return {"sort": lambda: tensor.sort().values}


def reduce(x: Array, op: str, axis: int) -> Spellings:
    """PyTorch's median is the lower of the middle two."""
    name = {"max": "amax"}.get(op, op)
    return {} if op == "median" else {name: partial(getattr(torch, name), _tensor(x), axis)}


def pooled(x: Array, ids: Array, op: str) -> Spellings:
    table, picks, function = _tensor(x), _tensor(ids), getattr(torch, {"max": "amax"}.get(op, op))
    spellings: Spellings = {op: lambda: function(table[picks], ids.ndim - 1)}
    if x.ndim == ids.ndim == 2:
        bag = partial(torch.nn.functional.embedding_bag, picks, table, mode=op)
        spellings["embedding_bag"] = bag
    return spellings


def top_k(x: Array, k: int) -> Spellings:
    tensor = torch.tensor(x)
    return {"topk": lambda: tensor.topk(k).values}


def repeat(x: Array, counts: Array) -> Spellings:
    return {"repeat_interleave": partial(torch.tensor(x).repeat_interleave, torch.tensor(counts))}


def bincount(x: Array, weights: Array | None = None) -> Spellings:
    terms = None if weights is None else torch.tensor(weights)
    return {"bincount": partial(torch.tensor(x).bincount, terms)}


def with_gradients(function: Callable[..., torch.Tensor], a: Array, b: Array, g: Array) -> Call:
    leaves, cotangent = [torch.tensor(x, requires_grad=True) for x in (a, b)], torch.tensor(g)

    def both_ways() -> tuple[torch.Tensor, ...]:
        h = function(*leaves)
        return h.detach(), *torch.autograd.grad(h, leaves, cotangent)

    return both_ways


def recurrence_gradient(a: Array, b: Array, g: Array) -> Spellings:
    """PyTorch has no differentiable scan of its own on the CPU, so its users write a loop."""

    def stepwise(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        states = [torch.zeros_like(b[:, 0])]
        for gain, term in zip(a.unbind(1), b.unbind(1)):
            states.append(torch.addcmul(term, gain, states[-1]))
        return torch.stack(states[1:], 1)

    return {"a loop": with_gradients(stepwise, a, b, g)}


def workload(name: str, **saved: Array) -> Spellings:
    given = {key: torch.tensor(x) if x.ndim else x.item() for key, x in saved.items()}
    eager = getattr(in_torch, name)
    forms = {} if name in in_torch.EAGER_ONLY else {"torch.compile": torch.compile(eager)}
    return {label: partial(form, **given) for label, form in (forms | {"eager": eager}).items()}
