"""An eager call is a program of one op, found by a key that needs no IR."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirops.api.program import build, compile, native_function
from mlirops.api.symbolic import Tensor
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError

CACHED_PROGRAMS = 512


@functools.lru_cache(CACHED_PROGRAMS)
def program(emit: Callable[..., Any], *types: tuple[DType, int]) -> Callable[..., Any]:
    """The native function for arrays of these dtypes and ranks."""
    arguments = [Tensor([None] * rank, dtype) for dtype, rank in types]
    return native_function(compile(build(emit, *arguments)))


def run(emit: Callable[..., Any], inputs: Sequence[Array], *offers: Array | None) -> Any:
    """Runs what `emit` builds on contiguous arrays. A result may go into its offer."""
    return program(emit, *[(each.dtype, each.ndim) for each in inputs])(*inputs, *offers)


def run_into(
    op: str,
    emit: Callable[..., Any],
    inputs: Sequence[Array],
    out: Array,
    shape: tuple[int, ...],
    flat_shape: tuple[int, ...],
) -> None:
    """Fills `out` with a result of `shape`, which the program makes as `flat_shape`."""
    if out.shape != shape:
        raise ArgumentError(f"{op}: `out` has shape {out.shape}; expected {shape}")
    is_direct = out.flags.c_contiguous and not any(np.may_share_memory(out, x) for x in inputs)
    offer = out.reshape(flat_shape) if is_direct else None
    result = run(emit, inputs, offer)
    if result is not offer:
        np.copyto(out, result.reshape(shape), "equiv")
