"""The cases and their goals, and how each library spells them.

Whatever is summed is a small integer, so every order of additions gives the same bits, and answers
can be compared exactly. The few cases that round have a tolerance.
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
    tolerance: float = 0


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


def recurrence(shape: Shape, axis: int) -> Problem:
    """No peer has this op."""
    a, b = _terms(shape).sign(), _terms(shape)
    expected = b.clone()
    steps = expected.unbind(axis)
    for before, step, scale in zip(steps, steps[1:], a.unbind(axis)[1:]):
        step.addcmul_(scale, before)
    return Problem((a, b), expected, {"": partial(mo.linear_recurrence, axis=axis)}, {})


def _beside(
    ours: Callable[..., Any], pytorch: Callable[..., Tensor], *inputs: Tensor, tolerance: float = 0
) -> Problem:
    return Problem(inputs, pytorch(*inputs), {"": ours}, {"": pytorch}, tolerance=tolerance)


def _uniform(*shape: int) -> Tensor:
    return torch.rand(shape, device=DEVICE)


def _below(limit: int, count: int) -> Tensor:
    return torch.randint(limit, (count,), device=DEVICE)


def _interp(count: int) -> Problem:
    x, table = _uniform(count) * 1023, _uniform(1024)
    expected = torch.lerp(table[x.long()], table[(x.long() + 1).clamp(max=1023)], x.frac())
    inputs = x.double(), torch.arange(1024.0, device=DEVICE).double(), table.double()
    cupy = {"interp": lambda cupy, *arrays: cupy.interp(*arrays)}
    return Problem(inputs, expected.double(), {"": mo.interp}, {}, cupy, tolerance=1e-5)


def _logcumsumexp(count: int) -> Problem:
    x = _uniform(count)
    pytorch = {"logcumsumexp": lambda x: x.logcumsumexp(0)}
    expected = x.double().exp().cumsum(0).log().float()
    return Problem((x,), expected, {"": mo.logcumsumexp}, pytorch, tolerance=1e-3)


def _gradient(count: int) -> Problem:
    def pytorch(x: Tensor, weights: Tensor) -> Tensor:
        x = x.detach().requires_grad_()
        return torch.autograd.grad((x.cumsum(0) * weights).sum(), x)[0]

    ours = mo.grad(lambda x, weights: (mo.cumsum(x) * weights).sum())
    return _beside(ours, pytorch, _terms((count,)), _terms((count,)))


def _recurrence_with_nan(count: int) -> Problem:
    """With scales of 1 it is a sum, which PyTorch has."""
    b = _terms((count,))
    b[count // 2] = torch.nan
    return _beside(mo.linear_recurrence, lambda _, b: b.cumsum(0), torch.ones_like(b), b)


def _scatter(mode: str, places: Tensor, dtype: torch.dtype) -> Problem:
    def pytorch(data: Tensor, places: Tensor, updates: Tensor) -> Tensor:
        if mode == "update":
            return data.scatter(0, places[0], updates)
        return data.scatter_reduce(0, places[0], updates, f"a{mode}")

    data, updates = _terms(places.shape, dtype), _terms(places.shape, dtype)
    ours = partial(mo.scatter_nd, mode=mode, bounds="clip")
    return _beside(ours, pytorch, data, places[None], updates)


# Each takes its number of elements.
_OTHERS: dict[str, Callable[[int], Problem]] = {
    "sort": lambda n: _beside(mo.sort, lambda x: x.sort(stable=True).values, _uniform(n)),
    "unique": lambda n: _beside(mo.unique, torch.unique, _below(1 << 20, n)),
    "top_k, 16 of each 4096": lambda n: _beside(
        lambda x: mo.top_k(x, 16)[0], lambda x: x.topk(16).values, _uniform(n // 4096, 4096)
    ),
    "bincount in 4096 bins": lambda n: _beside(mo.bincount, torch.bincount, _below(4096, n)),
    "repeat": lambda n: _beside(mo.repeat, torch.repeat_interleave, _uniform(n), _below(4, n)),
    "the gradient of a cumsum": _gradient,
    "logcumsumexp": _logcumsumexp,
    "elementwise a * b": lambda n: _beside(
        mo.jit(lambda a, b: a * b), torch.mul, _uniform(n), _uniform(n)
    ),
    "argmax": lambda n: _beside(mo.jit(lambda x: x.argmax()), torch.argmax, _uniform(n)),
    "cumsum of 4 columns": lambda n: cumsum((n // 4, 4), 0, "float32"),
    "cumsum of 512 columns": lambda n: cumsum((n // 512, 512), 0, "float32"),
    "scatter_nd, update": lambda n: _scatter(
        "update", torch.randperm(n, device=DEVICE), torch.float32
    ),
    "scatter_nd, int32 max in 4096 places": lambda n: _scatter("max", _below(4096, n), torch.int32),
    "cumprod": lambda n: _beside(mo.cumprod, lambda x: x.cumprod(0), (_terms((n,)) + 0.5).sign()),
    "linear_recurrence with a NaN": _recurrence_with_nan,
}

_SQUARE, _TALL, _SEQUENCES = (16384, 16384), (131072, 2048), (8, 8192, 1536)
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
            f"cumsum, {shape} along axis {axis}",
            partial(cumsum, shape, axis, "float32"),
            {COPY: 0.85, BEST_PEER: 1},
        )
        for shape in (_SQUARE, _TALL)
        for axis in (0, 1)
    ),
    *(
        Case(
            f"linear_recurrence, {_SEQUENCES} along axis {axis}",
            partial(recurrence, _SEQUENCES, axis),
            {COPY: 0.75},
        )
        for axis in (1, 2)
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
    Case("cumsum, 2^10: the host's time", partial(cumsum, (1024,), 0, "float32"), {PYTORCH: 1}),
    Case("interp, 2^24 float64", partial(_interp, 1 << 24), {CUPY: 1}),
    *(Case(f"{name}, 2^24", partial(x, 1 << 24), {PYTORCH: 1}) for name, x in _OTHERS.items()),
    Case(
        "scatter_nd, ordered add of 2^20 points into one",
        partial(scatter_add, (1,), 1, 1 << 20, True),
        {PYTORCH: 1},
        deterministic=True,
    ),
]
