"""The calls in NumPy's installed tests, under jit: each gives NumPy's answer, or raises."""

import collections
import contextlib
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import numpy_calls
import pytest
from expressions import assert_nearly_same

import mlirops as mo

pytestmark = [pytest.mark.exhaustive, pytest.mark.filterwarnings("ignore")]
PROGRAMS = int(os.environ.get("NUMPY_TEST_PROGRAMS", 10))  # compiled for each function, at most


def recorded(source, folder):
    chosen, names = numpy_calls.SOURCES[source]
    path = folder / "calls"
    variables = {"CALLS_FILE": str(path), "CALLS_OF": names, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    variables["PYTHONPATH"] = str(Path(numpy_calls.__file__).parent)
    options = "-p", "numpy_calls", "-p", "no:cacheprovider", "-m", "not slow", "-k", chosen
    command = sys.executable, "-m", "pytest", *options, "--pyargs", f"numpy.{source}"
    subprocess.run(command, env=os.environ | variables, cwd=folder, capture_output=True)
    calls = []
    with path.open("rb") as file, contextlib.suppress(EOFError):
        while True:
            calls.append(pickle.load(file))
    return calls


def is_plain(value):
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biufcmM" and value.dtype.char not in "gG"
    return type(value) in (bool, int, float, complex, str, slice, type, type(None))


def under_jit(function, given, named):
    """The arrays are arguments, and so is the first list. All else is a constant."""
    values = dict(enumerate(given)) | named
    if type(values.get(0)) is list and function not in (np.select, np.dstack):
        values[0] = np.array(values[0])
    arrays = {key: x for key, x in values.items() if type(x) is np.ndarray}

    def call(*tracers):
        merged = values | dict(zip(arrays, tracers))
        return function(*[merged.pop(n) for n in range(len(given))], **merged)

    return mo.jit(call)(*arrays.values())


def outcome(run, *given):
    try:
        return run(*given)
    except Exception as error:
        return error


def complaint(name, given, named):
    function = getattr(*numpy_calls.owner_of(name))
    got = outcome(under_jit, function, given, named)
    expected = outcome(lambda: function(*given, **named))
    if function is np.isin and isinstance(expected, RuntimeError):  # too wide for NumPy's table
        expected = function(*given, **named | {"kind": "sort"})
    if isinstance(got, mo.Error) and isinstance(got, TypeError):  # a refusal, which `-s` shows
        return None if isinstance(expected, Exception) else print("refused:", got)
    if isinstance(got, Exception) or isinstance(expected, Exception):
        return None if isinstance(got, type(expected)) else f"{got!r}; expected {expected!r}"
    if type(expected) is list and type(got) is list:
        got, expected = tuple(got), tuple(expected)
    return outcome(assert_nearly_same, got, expected)


@pytest.mark.parametrize("source", numpy_calls.SOURCES)
def test_calls(source, tmp_path, compilations):
    calls, spent, wrong = recorded(source, tmp_path), collections.Counter(), []
    random.Random(0).shuffle(calls)
    for name, given, named in calls:
        if spent[name] < PROGRAMS and "out" not in named and is_plain([given, *named.values()]):
            before, shown = len(compilations), f"np.{name}{given} {named}"
            if (problem := complaint(name, given, named)) is not None:
                wrong.append(f"{shown[:500]}: {str(problem)[:500]}")
            spent[name] += len(compilations) - before
    print(*wrong, sep="\n")
    assert spent and not wrong
