"""The built-ins and NumPy's constructors, which never ask a tracer, work on one all the same."""

import math
import random

import numpy
import numpy as np
import pytest
from expressions import assert_nearly_same
from numpy import r_ as join
from numpy import zeros as blank
from support import assert_same, exhaustive_but, raises

import mlirops as mo

X = np.array([3.5, -1.25, 4.0, 1.0, 5.5], "float32")


def new_arrays(x, k):
    n = len(x)
    return (
        *(np.zeros(n), np.ones((n, 2), int), np.full(n + k, 7, "int8"), np.empty(x.shape).shape[0]),
        *(np.arange(n), np.arange(1, n + 1) / (n + 1), np.arange(k, stop=n, dtype=float)),
        *(np.linspace(0, 1, n), np.linspace(x.sum(), 9, k, endpoint=False)),
        *(np.linspace(-k, 7, n, dtype=int), np.linspace(x, 2 * x, 3, axis=1)),
        *(np.r_[0, x, n], np.r_[True, x > 1], np.r_[:n, 0.5, [1, 2]], np.r_[0:k:3j]),
        *(np.array([n, k]), np.array([[x.sum(), 1], [2, k]], "f4"), np.array(x, float, ndmin=2)),
        *(np.asarray(x) is x, np.asarray(k) * x, np.atleast_1d(x.sum()), np.atleast_1d([n, 1])),
    )


def numbers(x, k):
    n, total = len(x), x.sum()
    return (
        *(int(total), x * float(total), x * int(n * 0.7), float(k) * x, int(-k / 2), abs(k - n)),
        *(x[: min(n, k)], max(n, 2, k), max(x.shape), min(total, -total), max(k / 2, 1.5) * x),
        *(max(total * np.nan, total), max(total, total * np.nan), max(len(y) for y in (x, x[1:]))),
        *(isinstance(int(total), int), isinstance(float(n), float), type(n) is int),
        *(x.astype(int), {int: 1, float: 2}[float], int.from_bytes(b"a", "big"), int("7")),
        *(int(n if x.ndim else k), round(total), math.ceil(n / 2), total.item() * x),
        *(max(np.r_[0, x, np.nan]), min(np.r_[np.nan, x]), all(x < 9), any(x > 9)),
    )


@pytest.mark.parametrize("function", [new_arrays, numbers])
def test_one_trace_serves_every_size(function, traces):
    jitted = mo.jit(function)
    for n, k in [(5, 2), (2, 7), (0, 1), (3, 0)]:
        assert_same(jitted(X[:n], k), function(X[:n], k))
    assert len(traces) == 1


def helper(x):
    return join[blank(len(x), int), numpy.arange(int(len(x) / 2))]


def test_helpers_under_any_name_however_the_function_is_traced():
    inner = lambda x: helper(x) + len(x)  # noqa: E731
    function = lambda x: inner(x)  # noqa: E731
    program = mo.compile(mo.build(function, mo.Tensor([None])))
    for call in (mo.jit(function), mo.jit(lambda x: (random.random(), inner(x))[1]), program):
        assert_same(call(X), function(X))


def test_an_unwatched_function_stores_no_replacement():
    kept = []
    mo.jit(lambda x: kept.extend([random.random(), len, int, np, helper]) or x)(X)
    assert kept[1:] == [len, int, np, helper]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: (np.arange(9) ** 2)[x.astype(int)],
        lambda x, k: np.array([0.5, 2.0])[(x > 1).astype(int)],
        lambda x, k: x[0] * np.convolve(np.ones(k), np.arange(3)),
        lambda x, k: sum(x * math.factorial(i) for i in np.arange(int(k))),
    ],
)
def test_known_arrays_are_real_or_traced_as_the_function_needs(function):
    assert_same(mo.jit(function)(X, 2), function(X, 2))


def of_math(x, k):
    first, _, last = np.stack([x, -x, x * k])
    n, total = len(x), float(first.sum() + last[0])
    return (
        *(x * math.sqrt(n), math.log(total), math.ceil(math.log2(n)), math.log(total, n)),
        *(math.isnan(x[0]), math.exp(k * total), math.atan2(n, k), 4.0 in x, k in range(n)),
    )


def test_pythons_math_and_its_errors():
    jitted = mo.jit(of_math)
    for x, k in [(X, 2), (X[:2], 3), (X[:4], -0.5)]:
        assert_nearly_same(jitted(x, k), of_math(x, k))
    for x, k, builtin in [(-X, 1, ValueError), (X, 99, OverflowError)]:
        with pytest.raises(builtin):
            of_math(x, k)
        with raises(builtin, "math (domain|range) error"):
            jitted(x, k)


def test_a_dim_is_unpacked():
    @mo.jit
    def area(corners):
        x, y = corners.T
        return x * y

    assert area(np.array([[2, 3]] * 4)).tolist() == [6] * 4
    with raises(ValueError, "3 values to unpack; expected 2"):
        area(np.ones((4, 3)))


def test_only_a_call_gets_a_swap():
    known = {np.mean: 1, np.float32: 2, math.sqrt: 3, np.add: 4, range: 5}
    function = lambda x: x * sum(known[f] for f in (np.mean, np.float32, math.sqrt, np.add, range))  # noqa: E731
    assert_same(mo.jit(function)(X), X * 15)


@pytest.mark.parametrize("mode", exhaustive_but(["full", "same", "valid"], "valid"))
def test_the_length_of_a_kernel_is_an_outcome(mode):
    jitted = mo.jit(function := lambda a, v: (np.convolve(a, v, mode), np.correlate(a, v, mode)))
    for n, m in [(5, 4), (2, 4), (3, 4), (4, 4), (5, 3), (2, 3)][: 4 if mode == "valid" else 6]:
        assert_same(jitted(X[:n], X[-m:]), function(X[:n], X[-m:]))
    with raises(TypeError, "at most 64 elements"):
        jitted(X, np.ones(65, "float32"))


def test_int_raises_as_pythons_does():
    jitted = mo.jit(lambda x: int(x[0]))
    for value, builtin in [(np.nan, ValueError), (np.inf, OverflowError)]:
        with raises(builtin, "NaN|does not fit"):
            jitted(np.full(2, value))


def test_extremes_of_a_dim_and_an_int_at_the_end_of_int64():
    def function(x):
        return max(len(x), -(2**63)), min(-(2**63), len(x)), min(len(x), 2**70)

    assert mo.jit(function)(X) == function(X)
    with raises(ValueError, "or more apart"):
        mo.jit(lambda x: np.arange(-(2**63), len(x)))(X)
