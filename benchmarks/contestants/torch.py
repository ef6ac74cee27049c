"""PyTorch, eager."""

import torch

from benchmarks.cases import Array
from benchmarks.contestants import Spellings


def describe() -> str:
    return f"{torch.__version__}, threads: {torch.get_num_threads()}"


def scan(x: Array, op: str, axis: int, dtype: str, reverse: bool, exclusive: bool) -> Spellings:
    tensor, function = torch.tensor(x), getattr(torch, op)

    def rearranged() -> torch.Tensor:
        source = tensor.flip(axis) if reverse else tensor
        if exclusive:
            out, n = torch.empty_like(source), x.shape[axis] - 1
            out.select(axis, 0).zero_()
            function(source.narrow(axis, 0, n), axis, out=out.narrow(axis, 1, n))
        else:
            out = function(source, axis)
        return out.flip(axis) if reverse else out

    if reverse or exclusive:
        return {op: rearranged}
    if op == "cummax":
        return {op: lambda: function(tensor, axis).values}
    if dtype == "int32":
        return {op: lambda: function(tensor, axis, dtype=torch.int32)}
    return {op: lambda: function(tensor, axis)}


def search(table: Array, keys: Array, sorter: Array | None = None) -> Spellings:
    t, k = torch.tensor(table), torch.tensor(keys)
    order = None if sorter is None else torch.tensor(sorter)
    return {"searchsorted": lambda: torch.searchsorted(t, k, sorter=order)}
