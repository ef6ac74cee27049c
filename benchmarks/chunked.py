"""Races the ops on Dask arrays against dask.array's own, and prints a Markdown table.

Inputs and results are chunks in memory, under the threaded scheduler. A time covers building the
graph and running it. Exits with 1 if a result is wrong. A missed goal is only reported.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.system import CPU_COUNT

import mlirops as mo

GOAL = 1.5
OURS = "mlirops"


class Case(NamedTuple):
    name: str
    contestants: dict[str, Callable[[], da.Array]]
    expected: np.ndarray


def _cumsum(rng: np.random.Generator, dtype: str, shape: tuple, chunks: tuple, axis: int) -> Case:
    # Whole numbers whose sums stay small, so that no grouping rounds and results compare exactly.
    x = rng.integers(-3, 4, shape, np.int8).astype(dtype)
    lazy = da.from_array(x, chunks, name=False).persist()
    methods = ("sequential", "blelloch")
    peers = {method: partial(da.cumsum, lazy, axis, method=method) for method in methods}
    return Case(
        f"`cumsum` of {dtype} {_sizes(shape)}, axis {axis}, chunks of {_sizes(chunks)}",
        {OURS: partial(mo.cumsum, lazy, axis), **peers},
        np.cumsum(x, axis),
    )


def _search(rng: np.random.Generator, length: int, pieces: int, count: int, chunk: int) -> Case:
    table, keys = np.sort(rng.random(length, np.float32)), rng.random(count, np.float32)
    lazy = [
        da.from_array(x, size, name=False).persist()
        for x, size in [(table, length // pieces), (keys, chunk)]
    ]
    return Case(
        f"`searchsorted`, {_size(count)} keys in chunks of {_size(chunk)}, "
        f"table of {_size(length)} in {pieces}",
        {OURS: partial(mo.searchsorted, *lazy), "searchsorted": partial(da.searchsorted, *lazy)},
        np.searchsorted(table, keys),
    )


def _size(n: int) -> str:
    return f"2^{n.bit_length() - 1}" if n > 8192 and n.bit_count() == 1 else str(n)


def _sizes(shape: tuple[int, ...]) -> str:
    return " x ".join(map(_size, shape))


def _cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield _cumsum(rng, "float32", (2**26,), (2**22,), 0)
    yield _cumsum(rng, "int64", (2**25,), (2**22,), 0)
    yield _cumsum(rng, "float64", (2**24,), (2**17,), 0)
    yield _cumsum(rng, "float32", (8192, 4096), (2048, 2048), 0)
    yield _cumsum(rng, "float32", (8192, 4096), (2048, 2048), 1)
    yield _search(rng, 2**16, 1, 2**22, 2**19)
    yield _search(rng, 2**22, 4, 2**21, 2**19)


def _median_seconds(case: Case, rounds: int) -> dict[str, float]:
    for name, call in case.contestants.items():  # which also compiles
        result = call().compute()
        if result.dtype != case.expected.dtype or not np.array_equal(result, case.expected):
            raise SystemExit(f"{case.name}: the result of {name} is wrong")
    seconds: dict[str, list[float]] = {name: [] for name in case.contestants}
    names = list(case.contestants)
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            start = time.perf_counter()
            case.contestants[name]().persist()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chunked", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="turns each gets (default: 7)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error(f"--rounds is {rounds}; expected at least 1")

    print(f"Dask {dask.__version__}, NumPy {np.__version__}, {CPU_COUNT} threads.", end=" ")
    print(f"Medians of {rounds} interleaved rounds; the goal is {GOAL}x Dask's best.\n")
    print("| Case | mlirops | dask.array | Speed | Goal |\n| --- | --- | --- | --- | --- |")
    with dask.config.set(scheduler="threads"):
        for case in _cases():
            peers = _median_seconds(case, rounds)
            ours = peers.pop(OURS)
            each = ", ".join(f"{name} {t * 1e3:.0f} ms" for name, t in peers.items())
            speed = min(peers.values()) / ours
            verdict = "met" if speed >= GOAL else "missed"
            row = [case.name, f"{ours * 1e3:.0f} ms", each, f"{speed:.2f}x", verdict]
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
