"""Scans, searches, and the ops of mlirops itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

import mlirops as mo
from mlirops.frontends.torch import operators, staged
from mlirops.frontends.torch.rules.context import (
    RULES,
    Context,
    Role,
    Rule,
    Value,
    cast,
    decline_if,
    rule,
    value_of,
)
from mlirops.frontends.torch.rules.indexing import require_nonnegative
from mlirops.trace.tracers import Dim, Traced
from mlirops.transforms.replay import Replay

_central = functools.partial(rule, Role.CENTRAL)

_DOUBLED = {torch.float32: torch.float64, torch.complex64: torch.complex128}


def _own(name: str, _: Context, *given: object) -> object:
    return operators.apply(name, *given)


for _name in operators.OPERATORS:
    RULES[operators.overload(_name)] = Rule(Role.CENTRAL, functools.partial(_own, _name))


def _recorded(
    _: Context, key: str, arrays: Sequence[Traced], sizes: Sequence[int | Dim]
) -> Sequence[Traced]:
    """A jitted function or a gradient. Its steps join those of the program."""
    trace: Any = arrays[0].trace
    numbers = [trace.lift(size) for size in sizes]
    for number, size in zip(numbers, sizes):
        number.as_size = size if isinstance(size, Dim) else None
    function, operands = staged.recorded_call(key, arrays, numbers)
    return Replay(trace, function.graph, operands).run()


RULES[operators.overload("call")] = Rule(Role.CENTRAL, lambda *given: _recorded(*given)[0])
RULES[operators.overload("call_many")] = Rule(Role.CENTRAL, _recorded)


def _from_zero(sums: Traced) -> Traced:
    """Turns -0.0 into 0.0, since PyTorch's sums start from 0.0."""
    return sums if sums.dtype.kind in "biu" else sums + 0.0


def carried_as(result: torch.Tensor) -> torch.dtype:
    """The dtype in which PyTorch's kernel scans: on a CPU, single precision is carried in double.

    16-bit floats are carried in float32, there and here.
    """
    return _DOUBLED.get(result.dtype, result.dtype) if result.is_cpu else result.dtype


def _scan(
    name: str, reverse: bool, context: Context, x: Traced, dim: int, dtype: object = None
) -> Traced:
    """Scans in the dtype that PyTorch carries. Naming it makes integers wrap, as PyTorch's do."""
    decline_if(context.dtype.kind == "b")
    x = cast(x, context.dtype)
    if not x.ndim:
        return x
    carried = carried_as(value_of(context.node))
    result = getattr(mo, name)(x, dim, carried, reverse=reverse)
    return cast(_from_zero(result) if name == "cumsum" else result, context.dtype)


def _from_the_end(name: str) -> Callable[..., object]:
    """The target of a node that stands for a scan between two flips."""

    def reverse_scan(x: torch.Tensor, dim: int) -> object:
        return getattr(x.flip(dim), name)(dim).flip(dim)

    RULES[reverse_scan] = Rule(Role.CENTRAL, functools.partial(_scan, name, True))
    return reverse_scan


for _name in "cumsum", "cumprod", "logcumsumexp":
    _central(_name)(functools.partial(_scan, _name, False))
REVERSED = {
    getattr(torch.ops.aten, name).default: _from_the_end(name)
    for name in ("cumsum", "logcumsumexp")
}


@_central("searchsorted.Tensor searchsorted.Scalar")
def _searchsorted(
    context: Context,
    table: Traced,
    keys: Value,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Traced | None = None,
) -> object:
    """Unlike our own search, PyTorch's rounds the keys and the table to one dtype."""
    dtype = context.common_dtype()
    decline_if(dtype.kind == "b" or (right and side == "left"))
    side = side or ("right" if right else "left")
    if sorter is not None:
        decline_if(sorter.dtype != np.int64)
        sorter = require_nonnegative("searchsorted", "sorter", sorter)
    return mo.searchsorted(
        cast(table, dtype), cast(keys, dtype), side, sorter=sorter, dtype=context.dtype
    )


@_central("bucketize.Tensor bucketize.Scalar")
def _bucketize(context: Context, keys: Value, boundaries: Traced, **options: Any) -> object:
    decline_if(boundaries.ndim != 1)
    return _searchsorted(context, boundaries, keys, **options)
