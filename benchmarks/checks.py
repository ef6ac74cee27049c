"""What the checks cost: a checked sum beside one that wraps, and a guard beside an argument."""

from __future__ import annotations

import random
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import mlirops as mo

Call = Callable[[], Any]


def best_times(*calls: Call) -> list[float]:
    """The least of 15 interleaved rounds of about 20 ms each, in seconds."""
    for call in calls * 3:
        call()
    counts = [max(int(0.02 / timeit.timeit(call, number=3) * 3), 1) for call in calls]
    rounds = [[timeit.timeit(c, number=n) / n for c, n in zip(calls, counts)] for _ in range(15)]
    return [min(times) for times in zip(*rounds)]


def overflow() -> None:
    scans = [((2**16,), 0), ((2**24,), 0), ((4096, 4096), 0), ((4096, 4096), 1), ((5000, 40), 1)]
    sums = [
        ((2**24,), ()),
        ((4096, 4096), (4096,)),
        ((4096, 4096), (4096, 1)),
        ((2**20, 3), (2**20, 1)),
    ]
    print("| int32 | Checked time over wrapping time |\n| --- | ---: |")
    for op, cases in [(mo.cumsum, scans), (mo.collapse_sum, sums)]:
        for shape, how in cases:
            x = np.random.default_rng(0).integers(0, 50, shape, "int32")
            checked, wrapping = best_times(partial(op, x, how), partial(op, x, how, "int32"))
            print(f"| `{op.__name__}` of {shape}, {how} | {checked / wrapping:.2f} |")


class Model:
    def __init__(self, weights: Any) -> None:
        self.weights, self.scale = weights, 2.0

    @mo.jit
    def apply(self, x: Any) -> Any:
        return x * self.weights * self.scale


def guards() -> None:
    x, weights = np.ones(16), np.ones(16)
    calls = {
        "takes them as an argument": partial(mo.jit(lambda x, w: x * w * 2.0), x, weights),
        "captures them": partial(mo.jit(lambda x: x * weights * 2.0), x),
        "reads them and a float from `self`": partial(Model(weights).apply, x),
        "captures them, and draws a number": partial(
            mo.jit(lambda x: x * weights * random.random()), x
        ),
    }
    print("\n| A jitted product with 16 weights | Warm call |\n| --- | ---: |")
    for name, seconds in zip(calls, best_times(*calls.values())):
        print(f"| {name} | {seconds * 1e6:.1f} µs |")


if __name__ == "__main__":
    overflow()
    guards()
