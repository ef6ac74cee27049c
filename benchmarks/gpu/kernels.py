"""Runs each op and each kind of kernel once, at a small size, and checks it against the CPU target.

It needs only NumPy and the driver, so a sanitizer sees no other library's kernels. Exits with 1 if
an answer differs.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import mlirops as mo
from benchmarks.gpu import processes
from benchmarks.problem import Array
from mlirops.passes.cuda.tuning import TUNING

# A name, a function, and the arguments of each call. Their shapes choose the variants.
Check = tuple[str, Callable[..., Any], list[tuple[Array, ...]]]

_random = np.random.default_rng(0)
_CHAINED = 20_001  # several tiles, of which the last is ragged
_ROUNDED = "logcumsumexp", "interp"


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
    yield "linear_recurrence", mo.linear_recurrence, finite
    for op in (mo.cummax, mo.cummin, mo.logcumsumexp, mo.exclusive_scan):
        yield op.__name__, partial(op, axis=1), [(_numbers(*shape),) for shape in rows]
    yield "cumprod", partial(mo.cumprod, axis=1), [(np.sign(_numbers(*x) + 0.5),) for x in rows]
    segmented = [(_numbers(n), np.sort(_numbers(n, dtype="int32"))) for n in (701, _CHAINED)]
    yield "segments", lambda x, segments: mo.cumsum(x, segments=segments), segmented


def _indexing() -> Iterator[Check]:
    sizes = [(100, 333), (TUNING.index_from_length + 1, TUNING.index_from_keys + 1)]
    searches = [(np.sort(_numbers(n, below=999)), _numbers(k, below=999)) for n, k in sizes]
    yield "searchsorted", mo.searchsorted, searches
    yield "bucketize", lambda table, keys: mo.bucketize(keys, table), searches[:1]
    yield "digitize", lambda table, keys: mo.digitize(keys, table), searches[:1]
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
    yield "update", partial(scatter, mode="update"), scatters("int32")
    yield "atomic add", partial(scatter, mode="add", ordered=False), scatters("float32")
    yield "atomic max", partial(scatter, mode="max"), scatters("int32")


def _others() -> Iterator[Check]:
    sums = [((300, 301), (1, 301)), ((30, 1001), (30, 1)), ((50, 3), (50, 1)), ((9, 9), (9, 9))]
    yield "collapse_sum", mo.collapse_sum_like, [(_numbers(*a), _numbers(*b)) for a, b in sums]
    yield "argwhere", mo.argwhere, [(_numbers(50, 77),)]
    yield "nonzero", mo.nonzero, [(_numbers(50, 77),)]
    yield "compress", partial(mo.compress, axis=1), [(_numbers(50) > 0, _numbers(3, 50, 5))]
    yield "get_valid_counts", mo.get_valid_counts, [(_numbers(3, 201, 5),)]
    lengths = TUNING.rank_sort_up_to - 1, 2 * TUNING.sort_tile + 1
    yield "argsort", mo.argsort, [(_numbers(2, n, dtype="int16", below=999),) for n in lengths]
    yield "sort", mo.sort, [(_numbers(2, n, below=999),) for n in lengths]


def _composites() -> Iterator[Check]:
    x, counts = _numbers(3001, below=99), abs(_numbers(3001, dtype="int64"))
    yield "unique", lambda x: mo.unique(x, True, True, True), [(x,)]
    yield "top_k", lambda x: mo.top_k(x, 10), [(x,)]
    yield "bincount", mo.bincount, [(counts,)]
    yield "repeat", mo.repeat, [(x, counts)]
    yield "interp", mo.interp, [(x, np.arange(-90, 90, 3, "float32"), _numbers(60))]
    grids = [(_numbers(*shape, below=99),) for shape in [(3, 5001), (701, 5)]]
    yield "folds", lambda x: (x.argmax(1), x.min(0)), grids

    def loss(table: Any, places: Any) -> Any:
        return mo.cumsum(mo.gather_nd(table, places)).sum()

    yield "grad", mo.grad(loss), [(_numbers(50), _places(333))]


def declared(arrays: tuple[Array, ...]) -> mo.Tensor:
    """A dim is dynamic unless it is 1 in every call, as the length of an index tuple is."""
    dims = zip(*(array.shape for array in arrays))
    return mo.Tensor(tuple(1 if set(sizes) == {1} else None for sizes in dims), arrays[0].dtype)


def _flat(results: Any) -> list[Array]:
    if isinstance(results, tuple):
        return [array for each in results for array in _flat(each)]
    return [results]


def _is_same(got: Array, expected: Array, is_rounded: bool) -> bool:
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    if is_rounded:
        return np.allclose(got, expected, rtol=1e-4, atol=1e-5)
    return np.array_equal(got, expected, equal_nan=True)


def _outcome(program: mo.Program, arguments: tuple[Array, ...]) -> list[Array] | str:
    try:
        return _flat(program(*arguments))
    except IndexError as error:
        return str(error)


def _passes(check: Check) -> bool:
    name, function, calls = check
    module = mo.build(function, *map(declared, zip(*calls)))
    programs, verdicts = [mo.compile(module, target) for target in ("cuda", "cpu")], []
    for arguments in calls:
        got, expected = (_outcome(program, arguments) for program in programs)
        if isinstance(got, str) or isinstance(expected, str):
            verdicts.append(got == expected)
        else:
            verdicts.append(all(_is_same(*x, name in _ROUNDED) for x in zip(got, expected)))
        verdict = "ok" if verdicts[-1] else f"differs from the CPU:\n{got}\n{expected}"
        print(name, *(each.shape for each in arguments), verdict, flush=True)
    return all(verdicts)


def _pass_apart(names: list[str]) -> bool:
    failed = []
    outcomes = processes.run_each([["benchmarks.gpu.kernels", name] for name in names], 16)
    for name, outcome in zip(names, outcomes):
        print(outcome.output, end="", flush=True)
        if outcome.fault:
            failed.append(f"{name} {outcome.fault}")
    print(f"{len(names) - len(failed)} of {len(names)} passed", *failed, sep="\n")
    return not failed


def main() -> int:
    checks = {check[0]: check for check in [*_scans(), *_indexing(), *_others(), *_composites()]}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.kernels", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(checks)}")
    parser.add_argument("--apart", action="store_true", help="give each a process of its own")
    options = parser.parse_args()
    names = options.names or list(checks)
    if unknown := [name for name in names if name not in checks]:
        parser.error(f"got {unknown[0]!r}; expected {', '.join(checks)}")
    verdicts = [_pass_apart(names)] if options.apart else [_passes(checks[x]) for x in names]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
