"""The cases and their goals, and how each library spells them.

Whatever is summed is a small integer, so every order of additions gives the same bits, and answers
can be compared exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

import mlirops as mo

Shape = tuple[int, ...]
Spellings = dict[str, Callable[..., Any]]

PYTORCH, CUPY, COPY, BEST_PEER = "PyTorch", "CuPy", "copy", "the best peer"
DEVICE = "cuda"

# "raise" is the default, and makes the host wait for the check. No peer waits.
_BOUNDS = "raise", "clip"


@dataclass(frozen=True)
class Problem:
    """Each spelling takes the inputs as its library's arrays. CuPy's take the module first."""

    inputs: tuple[Tensor, ...]
    expected: Tensor
    ours: Spellings
    pytorch: Spellings
    cupy: Spellings = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    """`goals` has the least speed for mlirops, as a multiple of each rival's."""

    name: str
    make: Callable[[], Problem]
    goals: dict[str, float]
    deterministic: bool = False


def _terms(shape: Shape, dtype: torch.dtype = torch.float32) -> Tensor:
    """Their mean is 0, so the sum of any run stays far below 2^24."""
    return torch.randint(-3, 4, shape, dtype=dtype, device=DEVICE)


def cumsum(shape: Shape, axis: int, dtype: str) -> Problem:
    x = _terms(shape, getattr(torch, dtype))
    cupy_axis = axis if len(shape) > 1 else None  # only then does CuPy use CUB
    return Problem(
        (x,),
        x.cumsum(axis, dtype=torch.int64).to(x.dtype),
        ours={"": lambda x: mo.cumsum(x, axis)},
        pytorch={"cumsum": lambda x: x.cumsum(axis, dtype=x.dtype)},
        cupy={"cumsum": lambda cupy, x: cupy.cumsum(x, cupy_axis, x.dtype)},
    )


def search(length: int, count: int) -> Problem:
    table, keys = torch.rand(length, device=DEVICE).sort().values, torch.rand(count, device=DEVICE)
    return Problem(
        (table, keys),
        torch.searchsorted(table, keys),
        ours={"": mo.searchsorted},
        pytorch={"searchsorted": torch.searchsorted},
        cupy={"searchsorted": lambda cupy, table, keys: cupy.searchsorted(table, keys)},
    )


def _tuples(sizes: Shape, count: int) -> Tensor:
    return torch.stack([torch.randint(size, (count,), device=DEVICE) for size in sizes])


def _as_table(data: Tensor, tuples: Tensor) -> tuple[Tensor, Tensor]:
    """Most of PyTorch's spellings take one index. Computing it is part of their time."""
    if len(tuples) == 1:
        return data, tuples[0]
    return data.flatten(0, 1), torch.add(tuples[1], tuples[0], alpha=data.shape[1])


def gather(shape: Shape, index_rank: int, count: int) -> Problem:
    data, tuples = torch.rand(shape, device=DEVICE), _tuples(shape[:index_rank], count)

    def index_select(data: Tensor, tuples: Tensor) -> Tensor:
        table, rows = _as_table(data, tuples)
        return table.index_select(0, rows)

    return Problem(
        (data, tuples),
        data[tuple(tuples)],
        ours={bounds: partial(mo.gather_nd, bounds=bounds) for bounds in _BOUNDS},
        pytorch={"indexing": lambda x, tuples: x[tuple(tuples)], "index_select": index_select},
        cupy={"indexing": lambda cupy, x, tuples: x[tuple(tuples)]},
    )


def scatter_add(shape: Shape, index_rank: int, count: int, ordered: bool) -> Problem:
    """Every spelling leaves the data as it is, and so pays for a copy."""
    inputs = _terms(shape), _tuples(shape[:index_rank], count), _terms((count, *shape[index_rank:]))

    def index_add(data: Tensor, tuples: Tensor, updates: Tensor) -> Tensor:
        table, rows = _as_table(data, tuples)
        return table.index_add(0, rows, updates).view(shape)

    def index_put(data: Tensor, tuples: Tensor, updates: Tensor) -> Tensor:
        return data.index_put(tuple(tuples), updates, accumulate=True)

    def spread(data: Tensor, tuples: Tensor, updates: Tensor) -> Tensor:
        table, rows = _as_table(data, tuples)
        places = rows.view(-1, *[1] * (updates.ndim - 1)).expand_as(updates)
        return table.scatter_add(0, places, updates).view(shape)

    def add_at(cupy: Any, data: Any, tuples: Any, updates: Any) -> Any:
        result = data.copy()
        cupy.add.at(result, tuple(tuples), updates)
        return result

    ours = partial(mo.scatter_nd, mode="add", ordered=ordered)
    return Problem(
        inputs,
        index_add(*inputs),
        ours={bounds: partial(ours, bounds=bounds) for bounds in _BOUNDS},
        pytorch={"index_add": index_add, "index_put": index_put, "scatter_add": spread},
        cupy={} if ordered else {"add.at": add_at},  # it has only atomics
    )


def collapse(shape: Shape, axis: int) -> Problem:
    x, target = _terms(shape), (*shape[:axis], 1, *shape[axis + 1 :])
    return Problem(
        (x,),
        x.sum(axis, keepdim=True),
        ours={"": lambda x: mo.collapse_sum(x, target)},
        pytorch={"sum_to_size": lambda x: x.sum_to_size(target)},
        cupy={"sum": lambda cupy, x: x.sum(axis, keepdims=True)},
    )


def argwhere(shape: Shape, density: float) -> Problem:
    x = (torch.rand(shape, device=DEVICE) < density).float()
    return Problem(
        (x,),
        x.nonzero(),
        ours={"": mo.argwhere},
        pytorch={"nonzero": torch.nonzero},
        cupy={"argwhere": lambda cupy, x: cupy.argwhere(x)},
    )


_SQUARE = 16384, 16384
_INDEXED = {
    "2^20 rows of (2^20, 128)": ((1 << 20, 128), 1, 1 << 20),
    "2^24 points of (4096, 4096)": ((4096, 4096), 2, 1 << 24),
}

CASES = [
    *(
        Case(
            f"cumsum, 2^28 {dtype}",
            partial(cumsum, (1 << 28,), 0, dtype),
            {COPY: 0.85, BEST_PEER: 1},
        )
        for dtype in ("float32", "int32")
    ),
    *(
        Case(
            f"cumsum, {_SQUARE} along axis {axis}",
            partial(cumsum, _SQUARE, axis, "float32"),
            {PYTORCH: 1.5},
        )
        for axis in (0, 1)
    ),
    *(
        Case(f"searchsorted, 2^26 keys in 2^{n}", partial(search, 1 << n, 1 << 26), {PYTORCH: 1.5})
        for n in (16, 24)
    ),
    *(
        Case(f"gather_nd, {name}", partial(gather, *sizes), {PYTORCH: 1})
        for name, sizes in _INDEXED.items()
    ),
    *(
        Case(f"collapse_sum, {_SQUARE} to a {name}", partial(collapse, _SQUARE, axis), {PYTORCH: 1})
        for axis, name in enumerate(["row", "column"])
    ),
    Case(f"argwhere, 10% of {_SQUARE}", partial(argwhere, _SQUARE, 0.1), {PYTORCH: 1}),
    *(
        Case(
            f"scatter_nd, {order} add of {name}",
            partial(scatter_add, *sizes, ordered),
            {PYTORCH: 1},
            deterministic=ordered,
        )
        for order, ordered in {"unordered": False, "ordered": True}.items()
        for name, sizes in _INDEXED.items()
    ),
]
