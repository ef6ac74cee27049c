"""First calls with no disk cache, beside JAX's, once both compilers are loaded."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable
from types import FunctionType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import mlirops as mo
from benchmarks import report, workloads
from benchmarks.problem import Array
from mlirops.runtime import codegen

ROUNDS = 3
Function = Callable[..., Any]


def _first_call(jit: Function, function: Function, *given: Any, **named: Any) -> float:
    """The least of a few, each of a copy that neither compiler has seen."""
    times = []
    for _ in range(ROUNDS):
        jax.clear_caches()
        codegen.forget()
        copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        start = time.perf_counter()
        jax.block_until_ready(jit(copy)(*given, **named))
        times.append(time.perf_counter() - start)
    return min(times)


def small_programs() -> str:
    rng = np.random.default_rng(0)
    x, matrix = np.sort(rng.random(1000, "float32")), rng.random((100, 100), "float32")
    at = rng.integers(0, 100, 100, "int32")
    cases: dict[str, tuple[Function, Function, list[Array]]] = {
        "cumsum": (lambda x: x.cumsum(), lambda x: x.cumsum(), [x]),
        "cumsum of columns": (lambda x: x.cumsum(0), lambda x: x.cumsum(0), [matrix]),
        "searchsorted": (lambda *x: np.searchsorted(*x), lambda *x: jnp.searchsorted(*x), [x, x]),
        "gather of rows": (lambda x, i: x[i], lambda x, i: x[i], [matrix, at]),
        "scatter-add of rows": (
            lambda x, i: mo.scatter_nd(x, i[None], x, "add"),
            lambda x, i: x.at[i].add(x),
            [matrix, at],
        ),
        "sum": (lambda x: x.sum(), lambda x: x.sum(), [x]),
        "sort": (lambda x: np.sort(x), lambda x: jnp.sort(x), [x]),
        "nonzero": (lambda x: np.nonzero(x), lambda x: jnp.nonzero(x, size=1000), [x]),
        "`x * 2 + 1`": (lambda x: x * 2 + 1, lambda x: x * 2 + 1, [x]),
        "`x.cumsum() / x.sum()`": (*[lambda x: x.cumsum() / x.sum()] * 2, [x]),
    }
    rows, ratios = [], []
    for name, (ours, theirs, given) in cases.items():
        times = _first_call(mo.jit, ours, *given), _first_call(jax.jit, theirs, *given)
        ratios.append(times[0] / times[1])
        rows.append([name, *map(report.duration, times), f"{ratios[-1]:.1f}"])
    rows.append(["geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}"])
    return report.table(["First call", "mlirops", "JAX", "Ratio"], rows)


def _repeated(step: Function, count: int) -> Function:
    def steps(x: Array) -> Array:
        for _ in range(count):
            x = step(x)
        return x

    return steps


def whole_programs() -> str:
    x = np.random.default_rng(0).random(1000)
    times = {
        name: _first_call(mo.jit, workloads.ours(name).__wrapped__, **workloads.arguments(name))
        for name in workloads.NAMES
    }
    times["10 of `x / x.sum()`"] = _first_call(mo.jit, _repeated(lambda x: x / x.sum(), 10), x)
    clip = _repeated(lambda x: x[abs(x - x.mean()) < 3 * x.std()], 5)
    times["5 of sigma clipping"] = _first_call(mo.jit, clip, x)
    rows = [[name, report.duration(seconds)] for name, seconds in times.items()]
    return report.table(["First call", "mlirops"], rows)


def long_programs() -> str:
    x = np.random.default_rng(0).random(1000)
    steps: dict[str, Function] = {
        "cumsum": lambda x: x.cumsum(),
        "searchsorted": lambda x: np.searchsorted(x, x) * 1.0,
        "gather": lambda x: x[x.astype("int64")],
        "scatter": lambda x: mo.scatter_nd(x, x.astype("int64")[None], x, "max"),
        "sum": lambda x: x / x.sum(),
        "sort": lambda x: np.sort(x),
        "compress": lambda x: x[x > 0],
    }
    rows = []
    for name, step in steps.items():
        times = [_first_call(mo.jit, _repeated(step, count), x) for count in (10, 100)]
        rows.append([name, *map(report.duration, times), f"{times[1] / times[0]:.1f}"])
    return report.table(["Steps", "10", "100", "Ratio"], rows)


if __name__ == "__main__":
    os.environ["MLIROPS_CACHE_MIB"] = "0"
    for table in (small_programs, whole_programs, long_programs):
        print(table(), end="\n\n", flush=True)
