"""Times the CPU's ops on 1 to 16 threads, beside NumPy, and prints a Markdown table.

Exits with 1 if a result differs from NumPy's.
"""

import argparse
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import mlirops as mo
from benchmarks import filters
from benchmarks.problem import Array

_THREADS, _ROUNDS = (1, 2, 4, 8, 16), 5

Call = Callable[[], Array]


def _cases(count: int) -> Iterator[tuple[str, Call, Call]]:
    """Names, our calls and NumPy's. The terms are small integers, so sums are exact."""
    random = np.random.default_rng(0)
    x = random.integers(-3, 4, count, np.int8).astype("float32")
    grid, keys = x.reshape(-1, 1024), random.random(count // 8, "float32")
    table, at = np.sort(keys[: 1 << 16]), random.integers(len(grid), size=len(keys))

    def add_at() -> Array:
        result = grid[:, 0].copy()
        np.add.at(result, at, x[: len(at)])
        return result

    def twins(name: str, *arguments: object) -> tuple[Call, Call]:
        return partial(getattr(mo, name), *arguments), partial(getattr(np, name), *arguments)

    yield "cumsum of a vector", *twins("cumsum", x)
    for axis in (0, 1):
        yield f"cumsum along axis {axis}", *twins("cumsum", grid, axis)
    yield "searchsorted", *twins("searchsorted", table, keys)
    rows = at[: len(grid)]
    yield "gather_nd of rows", partial(mo.gather_nd, grid, rows[None]), lambda: grid[rows]
    column = grid[:, 0].copy()
    yield "scatter_nd add", partial(mo.scatter_nd, column, at[None], x[: len(at)], "add"), add_at
    yield "collapse_sum", partial(mo.collapse_sum, grid, (1024,)), partial(grid.sum, 0)
    yield "argwhere", *twins("argwhere", x > 2)
    yield "sort", *twins("sort", keys)


def _milliseconds(call: Call) -> float:
    return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=_ROUNDS))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.threads", description=__doc__)
    filters.add_to(parser)
    parser.add_argument(
        "--size", type=int, choices=range(10, 31), default=26, metavar="N", help="2^N elements"
    )
    options = parser.parse_args()
    counts = [count for count in _THREADS if count <= mo.get_num_threads()]
    print(f"Milliseconds, the median of {_ROUNDS} calls, and the speed beside one thread's.\n")
    print("| Case | NumPy |", *(f"{count} |" for count in counts))
    print("| --- " * (len(counts) + 2) + "|")
    status = 0
    for name, ours, numpys in _cases(1 << options.size):
        if not filters.admit(options, name):
            continue
        expected, times = numpys(), []
        for count in counts:
            mo.set_num_threads(count)
            if not np.array_equal(ours(), expected):
                print(f"{name} is wrong on {count} threads")
                status = 1
            times.append(_milliseconds(ours))
        cells = (f"{time:.2f} ({times[0] / time:.1f}x) |" for time in times)
        print(f"| {name} | {_milliseconds(numpys):.2f} |", *cells, flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
