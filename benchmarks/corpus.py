"""Times everyday NumPy functions as they are written: `python -m benchmarks.corpus --help`.

Each compiler gets the same source, and JAX has `jax.numpy` in place of `np`. A dash means that it
refuses the function, and "wrong" that its result is not NumPy's.
"""

import argparse
import importlib.util
import statistics
import timeit
import types
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import mlirops as mo
from benchmarks import report
from tests import numpy_corpus, numpy_recipes

CASES = numpy_corpus.CASES | numpy_recipes.CASES
SIZES = 10**3, 3 * 10**4, 10**6
BATCH_SECONDS = 0.002  # long enough to hide the clock's own cost

Function = Callable[..., Any]
Call = Callable[[], Any]


def _jax(function: Function, given: tuple[Any, ...]) -> Call:
    """Python's ints are compiled in, since JAX needs them for shapes."""
    import jax

    jax.config.update("jax_enable_x64", True)
    ported = types.FunctionType(function.__code__, function.__globals__ | {"np": jax.numpy})
    static = [number for number, value in enumerate(given) if type(value) is int]
    placed = [jax.device_put(x) if isinstance(x, np.ndarray) else x for x in given]
    jitted = jax.jit(ported, static_argnums=static)
    return lambda: jax.block_until_ready(jitted(*placed))


def _numba(function: Function, given: tuple[Any, ...]) -> Call:
    import numba

    return partial(numba.njit(function), *given)


_COMPILERS: dict[str, Callable[[Function, tuple[Any, ...]], Call]] = {
    "mlirops": lambda function, given: partial(mo.jit(function), *given),
    "numba": _numba,
    "jax": _jax,
}


def _agrees(got: Any, expected: Any) -> bool:
    if isinstance(expected, tuple):
        return all(map(_agrees, got, expected))
    return np.shape(got) == np.shape(expected) and np.allclose(got, expected, equal_nan=True)


def _checked(make: Callable[[], Call], expected: Any) -> Call | str:
    """The compiled call, or what the table shows in place of its speed."""
    try:
        call = make()
        return call if _agrees(call(), expected) else "wrong"
    except Exception:
        return "-"


def _seconds(calls: dict[str, Call], rounds: int) -> dict[str, float]:
    """The median time of each call. They take turns, so that a disturbance hits all alike."""
    batches = {n: int(BATCH_SECONDS / timeit.timeit(f, number=1)) + 1 for n, f in calls.items()}
    samples = [
        {n: timeit.timeit(f, number=batches[n]) / batches[n] for n, f in calls.items()}
        for _ in range(rounds)
    ]
    return {name: statistics.median(each[name] for each in samples) for name in calls}


def _table(size: int, cases: list[str], compilers: list[str], rounds: int) -> str:
    rows, speeds = [], {name: list[float]() for name in compilers}
    for case in cases:
        function, make_arguments = CASES[case]
        given = make_arguments(size, np.random.default_rng(0))
        expected = function(*given)
        found = {n: _checked(partial(_COMPILERS[n], function, given), expected) for n in compilers}
        calls = {name: call for name, call in found.items() if not isinstance(call, str)}
        seconds = _seconds({"numpy": partial(function, *given), **calls}, rounds)
        for name in calls:
            speeds[name].append(seconds["numpy"] / seconds[name])
        cells = [f"{speeds[n][-1]:.2f}x" if n in calls else str(found[n]) for n in compilers]
        rows.append([case, f"{seconds['numpy'] * 1e6:,.1f} µs", *cells])
    means = [
        f"{statistics.geometric_mean(x):.2f}x of {len(x)}" if x else "-" for x in speeds.values()
    ]
    rows.append(["Geometric mean", "", *means])
    return report.table([f"{size:,} elements", "NumPy", *compilers], rows)


def main() -> None:
    installed = [name for name in _COMPILERS if importlib.util.find_spec(name)]
    parser = argparse.ArgumentParser(description="Prints each compiler's speed over NumPy's.")
    parser.add_argument(
        "cases", nargs="*", default=list(numpy_corpus.CASES), help="by default, the corpus"
    )
    parser.add_argument("--recipes", action="store_true", help="time tests/numpy_recipes.py")
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--compilers", nargs="+", choices=installed, default=installed)
    parser.add_argument("--rounds", type=int, default=7)
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers warn of what they then refuse
    for size in chosen.sizes:
        cases = list(numpy_recipes.CASES) if chosen.recipes else chosen.cases
        print(_table(size, cases, chosen.compilers, chosen.rounds), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
