"""A traced graph under JAX's reverse mode, with results in the dtypes that JAX allows."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero

from mlirops.api.staged import Staged
from mlirops.dtypes import DType
from mlirops.frontends.jax import primitive
from mlirops.ops import arranging
from mlirops.runtime.libraries import NUMPY
from mlirops.trace import options
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Tensor, Traced
from mlirops.transforms.building import is_inexact
from mlirops.transforms.replay import Replay, recorded


def _converted(x: Traced, dtype: DType) -> Traced:
    narrow: Traced = x.astype(dtype, copy=False)
    if dtype != x.dtype and dtype.kind in "iu":
        misfits = options.size("", "", (narrow != x).any().astype(np.int64))
        problem = f"a result does not fit in {dtype}; enable jax_enable_x64"
        arranging.require_between(misfits, 0, 0, problem)
    return narrow


@functools.lru_cache(512)
def _narrowed(function: Staged, held: tuple[DType, ...]) -> Staged:
    def traced(trace: Trace, *arguments: Traced) -> list[Traced]:
        return list(map(_converted, Replay(trace, function.graph, arguments).run(), held))

    types = [Tensor(x.shape, x.dtype) for x in function.graph.signature.arguments]
    return Staged(recorded(Trace(NUMPY), function.name, traced, types))


def run(function: Staged, operands: Sequence[Any]) -> Sequence[Any]:
    own = tuple(each.dtype for each in function.graph.signature.results)
    if own != (held := tuple(map(jax.dtypes.canonicalize_dtype, own))):
        function = _narrowed(function, held)
    arrays, constants = primitive.split(operands)
    results: Sequence[Any] = _call(function, constants, *arrays)
    return results


@jax.tree_util.register_static
class _Seen:
    """What the backward pass needs of a call, apart from its arrays."""

    def __init__(self, wanted: tuple[bool, ...], values: Sequence[Any]) -> None:
        self.wanted, self.shapes = wanted, [getattr(x, "shape", ()) for x in values]
        self.constants = {n: x for n, x in enumerate(values) if not isinstance(x, jax.Array)}


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _call(function: Staged, constants: primitive.Constants, *arrays: Any) -> list[Any]:
    return list(primitive.bind(function, primitive.merged(arrays, constants)))


def _forward(function: Staged, constants: primitive.Constants, *primals: Any) -> tuple[Any, Any]:
    arrays = [each.value for each in primals]
    flags = [each.perturbed and is_inexact(each.value.dtype) for each in primals]
    wanted = tuple(primitive.merged(flags, constants, lambda _: False))
    results = _call(function, constants, *arrays)
    values = [*primitive.merged(arrays, constants), *results]
    every = tuple(is_inexact(each.dtype) for each in results)
    reads = function.pullback(wanted, every, True).reads if any(wanted) else ()
    saved = {n: x for n, x in enumerate(values) if n in reads and isinstance(x, jax.Array)}
    return results, (_Seen(wanted, values), saved)


def _backward(
    function: Staged, constants: primitive.Constants, residuals: Any, given: Sequence[Any]
) -> tuple[Any, ...]:
    seen, saved = residuals
    flags = tuple(not isinstance(g, SymbolicZero) and is_inexact(g.dtype) for g in given)
    found = {}
    if any(flags) and any(seen.wanted):
        cotangents = [g for g, flag in zip(given, flags) if flag]
        backward = function.pullback(seen.wanted, flags, True)
        found = backward(run, seen.constants | saved, seen.shapes, cotangents)
    return tuple(found.get(number) for number, each in enumerate(constants) if each is None)


_call.defvjp(_forward, _backward, symbolic_zeros=True)
