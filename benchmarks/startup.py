"""Times what compilation costs: a first call in a fresh process, and a stream of new sizes."""

import functools
import importlib.util
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import report, workloads
from benchmarks.timing import ROOT
from benchmarks.workloads import in_numpy

ROUNDS = 3
STREAM = 100

_SCRIPT = """
import pickle, sys, time
start = time.perf_counter()
import numpy
with_numpy = time.perf_counter()
from {module} import {name} as function
function(**pickle.load(sys.stdin.buffer))
print(with_numpy - start, time.perf_counter() - start)
"""


def _fresh_process(module: str, name: str, given: bytes, cache: str) -> list[float]:
    """Seconds until NumPy is imported, and until the first result."""
    command = [sys.executable, "-c", _SCRIPT.format(module=module, name=name)]
    environment = os.environ | {"MLIROPS_CACHE_DIR": cache}
    printed = subprocess.check_output(command, input=given, cwd=ROOT, env=environment)
    return list(map(float, printed.split()))


def _first_call(module: str, name: str, given: dict[str, Any]) -> list[str]:
    cold: list[list[float]] = []
    warm: list[list[float]] = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            for runs in (cold, warm):
                runs.append(_fresh_process(module, name, pickle.dumps(given), cache))
    times = (report.duration(statistics.median(run[1] for run in runs)) for runs in (cold, warm))
    return [name, *times, f"{statistics.median(whole / part for part, whole in warm):.2f}x"]


def first_calls() -> str:
    x = np.arange(1000, dtype="float32")
    calls = [("mlirops", "cumsum", {"x": x}), ("mlirops", "searchsorted", {"seq": x, "values": x})]
    calls += [(f"examples.{n}", n, workloads.arguments(n, 0.01)) for n in workloads.NAMES]
    titles = ["First result", "Cold cache", "Warm cache", "Warm, over `import numpy`"]
    return report.table(titles, [_first_call(*call) for call in calls])


def _stream(function: Callable[..., Any]) -> list[str]:
    """Making the inputs and checking the results are not timed."""
    times = []
    for number in range(STREAM):
        given = workloads.arguments("nerf_resample", 0.25 + 0.75 * number / STREAM)
        start = time.perf_counter()
        result = np.asarray(function(**given))
        times.append(time.perf_counter() - start)
        np.testing.assert_allclose(result, in_numpy.nerf_resample(**given), rtol=0, atol=1e-4)
    return list(map(report.duration, (times[0], statistics.median(times[1:]), sum(times))))


def new_sizes() -> str:
    functions = {"mlirops": workloads.ours("nerf_resample"), "NumPy": in_numpy.nerf_resample}
    if importlib.util.find_spec("jax"):
        import jax

        from benchmarks.workloads import in_jax

        functions["JAX"] = jax.jit(functools.partial(in_jax.nerf_resample, method="scan"))
    titles = [f"nerf_resample, {STREAM} sizes", "First", "Each later one", "All"]
    return report.table(titles, [[name, *_stream(each)] for name, each in functions.items()])


if __name__ == "__main__":
    os.environ["MLIROPS_CACHE_MIB"] = "512"
    print(first_calls(), end="\n\n")
    os.environ["MLIROPS_CACHE_MIB"] = "0"
    print(new_sizes())
