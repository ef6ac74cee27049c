"""Runs each kind of kernel once, at a small size, and checks it against the CPU target.

It needs only NumPy and the driver, so a sanitizer sees no other library's kernels. Exits with 1 if
an answer differs.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import mlirops as mo
from benchmarks.problem import Array
from mlirops.passes.cuda.tuning import TUNING

# A name, a function, and the arguments of each call. Their shapes choose the variants.
Check = tuple[str, Callable[..., Any], list[tuple[Array, ...]]]

_random = np.random.default_rng(0)
_CHAINED = 20_001  # several tiles, of which the last is ragged


def _numbers(*shape: int, dtype: str = "float32", below: int = 4) -> Array:
    """Small integers, whose sums are the same in any order."""
    return _random.integers(-below, below, shape).astype(dtype)


def _places(count: int, below: int = 50) -> Array:
    return _numbers(1, count, dtype="int64", below=below)


def _recurrence(scales: Array, terms: Array) -> Any:
    def combine(left: Any, right: Any) -> Any:
        return left[0] * right[0], left[1] * right[0] + right[1]

    return mo.scan(combine, (scales, terms), identity=(1, 0), return_reduction=True)


def _scans() -> Iterator[Check]:
    rows = [(70, 5), (3, 701), (2, _CHAINED)]
    yield "rows", partial(mo.cumsum, axis=1), [(_numbers(*shape),) for shape in rows]
    columns = [(70, TUNING.thread_from_columns + 1), (_CHAINED, 3)]
    yield "columns", partial(mo.cumsum, axis=0), [(_numbers(*shape),) for shape in columns]
    backwards = partial(mo.cumsum, axis=1, exclusive=True, reverse=True)
    yield "backwards", backwards, [(_numbers(*shape, dtype="int8"),) for shape in rows]
    finite = [(np.sign(_numbers(*shape)), _numbers(*shape)) for shape in rows]
    overflowing = np.full((2, 100), 1e30, "float32"), np.ones((2, 100), "float32")
    yield "recurrence", _recurrence, [*finite, overflowing]


def _indexing() -> Iterator[Check]:
    sizes = [(100, 333), (TUNING.index_from_length + 1, TUNING.index_from_keys + 1)]
    searches = [(np.sort(_numbers(n, below=999)), _numbers(k, below=999)) for n, k in sizes]
    yield "searchsorted", mo.searchsorted, searches
    points = [(_numbers(50), _places(333, below)) for below in (50, 60)]  # the second must raise
    yield "gather of points", mo.gather_nd, points
    rows = [(_numbers(50, width), _places(333, 60)) for width in (7, 8)]
    yield "gather of rows", partial(mo.gather_nd, bounds="fill", fill_value=9), rows

    def scatters(dtype: str) -> list[tuple[Array, ...]]:
        sizes = [(TUNING.rank_sort_up_to - 1, 7), (2 * TUNING.sort_tile + 1, 8)]
        return [
            (_numbers(300, width, dtype=dtype), _places(n, 310), _numbers(n, width, dtype=dtype))
            for n, width in sizes
        ]

    scatter = partial(mo.scatter_nd, bounds="drop")
    yield "ordered add", partial(scatter, mode="add"), scatters("float32")
    yield "atomic add", partial(scatter, mode="add", ordered=False), scatters("float32")
    yield "atomic max", partial(scatter, mode="max"), scatters("int32")


def _others() -> Iterator[Check]:
    sums = [((300, 301), (1, 301)), ((30, 1001), (30, 1)), ((50, 3), (50, 1)), ((9, 9), (9, 9))]
    yield "collapse_sum", mo.collapse_sum_like, [(_numbers(*a), _numbers(*b)) for a, b in sums]
    yield "argwhere", mo.argwhere, [(_numbers(50, 77),)]
    yield "compress", partial(mo.compress, axis=1), [(_numbers(50) > 0, _numbers(3, 50, 5))]
    yield "get_valid_counts", mo.get_valid_counts, [(_numbers(3, 201, 5),)]
    lengths = TUNING.rank_sort_up_to - 1, 2 * TUNING.sort_tile + 1
    yield "argsort", mo.argsort, [(_numbers(2, n, dtype="int16", below=999),) for n in lengths]


def _declared(arrays: tuple[Array, ...]) -> mo.Tensor:
    """A dim is dynamic unless it is 1 in every call, as the length of an index tuple is."""
    dims = zip(*(array.shape for array in arrays))
    return mo.Tensor(tuple(1 if set(sizes) == {1} else None for sizes in dims), arrays[0].dtype)


def _flat(results: Any) -> list[Array]:
    if isinstance(results, tuple):
        return [array for each in results for array in _flat(each)]
    return [results]


def _outcome(program: mo.Program, arguments: tuple[Array, ...]) -> Any:
    try:
        return [(each.dtype, each.shape, each) for each in _flat(program(*arguments))]
    except IndexError as error:
        return str(error)


def main() -> int:
    status = 0
    for name, function, calls in [*_scans(), *_indexing(), *_others()]:
        module = mo.build(function, *map(_declared, zip(*calls)))
        on_gpu, on_cpu = mo.compile(module, "cuda"), mo.compile(module, "cpu")
        for arguments in calls:
            verdict = "ok"
            try:
                np.testing.assert_equal(_outcome(on_gpu, arguments), _outcome(on_cpu, arguments))
            except AssertionError as error:
                verdict, status = f"differs from the CPU:{error}", 1
            print(name, *(each.shape for each in arguments), verdict, flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
