"""An `if`, an `assert` and a dim of 1 that broadcasts: each call gets its own outcome."""

import random

import numpy as np
import pytest
from support import assert_same, raises

import mlirops as mo
from mlirops import limits

X = np.array([3.0, 1.0, 4.0, 1.0, 4.0])


def plain(text):
    """A function whose `assert` pytest has not rewritten."""
    names = {"np": np, "random": random}
    exec(text, names)
    return names["f"]


def test_conditions_on_sizes_and_numbers(traces, compilations):
    def function(x, k, scale):
        if not len(x) or k - 1 > x.size:
            return x
        return x[k:] * scale if scale > 0.5 and x.shape != (2,) else -x

    jitted = mo.jit(function)
    for n, k, scale in [(5, 1, 2.0), (0, 1, 2.0), (4, 9, 1.0), (2, 1, 3.0), (3, 0, 0.1)]:
        for more in (0, 1):
            given = X[:n], k + more, scale + more / 8
            assert_same(jitted(*given), function(*given))
    assert len(traces) == 5 >= len(compilations)


@pytest.mark.parametrize("effect", ["pass", "random.random()"])
def test_conditions_on_values(effect, traces):
    function = plain(f"def f(x):\n {effect}\n return x[x.argmax() + 5] if x[:1] < 0 else x * 2")
    jitted, low = mo.jit(function), -np.arange(1.0, 9)
    for x in (X, low, X + 1, low * 2):
        assert_same(jitted(x), function(x))
    assert len(traces) == (2 if effect == "pass" else 4)
    with raises(IndexError, "holds 5"):
        jitted(-X[[1, 0]])
    with raises(ValueError, "ambiguous"):
        jitted(X[:0])


def test_a_failed_assert_is_the_users_own(compilations):
    text = """def f(x):
        assert (x > 0).all(), f"{(x <= 0).sum()} of {len(x) + 0} are not positive"
        if len(x) < 2:
            raise KeyError("only %d, of sum %.1f" % (len(x), x.sum()))
        assert len(x) < 9, (x.shape, x[0].item())
        return x + 1"""
    jitted = mo.jit(plain(text))
    assert_same(jitted(X), X + 1)
    assert len(compilations) == 1  # it is guessed to hold
    for _ in range(2):
        with pytest.raises(AssertionError, match=r"^2 of 5 are not positive$"):
            jitted(X - 1)
        assert_same(jitted(X[1:]), X[1:] + 1)
    with pytest.raises(KeyError, match=r"only 1, of sum 3\.0"):
        jitted(X[:1])
    with pytest.raises(AssertionError, match=r"^\(\(9,\), 1\.0\)$"):
        jitted(np.ones(9))


def count_up(x):
    at = 0
    while at < len(x):
        at += 1
    return x


def halve(x):
    while x[0] > 1:
        x = x / 2
    return x


def test_outcomes_are_bounded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PATHS", 2)
    monkeypatch.setattr(limits, "MAX_CONDITIONS_ON_VALUES", 2)
    counted, advice = mo.jit(count_up), "mo.scan or mo.linear_recurrence"
    for n in (2, 3, 2):
        assert_same(counted(X[:n]), X[:n])
    for call in (lambda: counted(X), lambda: mo.jit(count_up)(np.ones(99))):
        with raises(TypeError, advice):
            call()
    assert_same(mo.jit(halve)(X - 1), halve(X - 1))
    with raises(TypeError, advice):
        mo.jit(halve)(X * 99)


def test_a_loop_over_a_number_is_unrolled():
    function = plain("def f(x, k):\n while k > 0: k -= 1\n return x + k")
    assert_same(mo.jit(function)(X, 50), X)


def test_build_has_no_call_to_take_an_outcome_from():
    with raises(TypeError, "use mo.jit, or write np.where"):
        mo.build(halve, mo.Tensor([None]))


def test_a_computed_dim_of_one_broadcasts(traces):
    function = lambda v: v - v[v == v.max()]  # noqa: E731
    jitted = mo.jit(function)
    for v in (X[:4], np.ones(3), X[:3], X[:1], np.ones(2)):
        assert_same(jitted(v), function(v))
    assert len(traces) == 3
    with raises(ValueError, "is 2; expected 5"):
        jitted(X)


@pytest.mark.parametrize("shapes", [[(1, 1), (4, 3), (1, 3)], [(4, 3), (4, 1), (1, 1)]])
def test_a_dim_of_one_costs_nothing_unless_it_broadcasts(shapes, traces, compilations):
    function = lambda x, y: np.where(x > 0, x, y) - x[:, :1]  # noqa: E731
    jitted = mo.jit(function)
    for shape in shapes:
        assert_same(jitted(np.ones(shape), np.ones(shape)), np.zeros(shape))
    assert len(traces) == len(compilations) == 1
    for n, m in [(4, 1), (1, 1), (4, 4), (5, 1), (0, 1)]:
        x, y = -np.ones((n, 2)), np.arange(2.0 * m).reshape(m, 2)
        assert_same(jitted(x, y), function(x, y))
    assert len(traces) == len(compilations) == 2


def test_other_calls_that_take_a_dim_of_one():
    def function(x, one, at):
        y = x.copy()
        y[at], y[1:3] = one, one
        picked = np.take_along_axis(x[None][: len(one)], np.stack([at, at]), 1)
        return y, picked, x[:, None][:, : len(one)].squeeze(), mo.repeat(x, at[: len(one)])

    at = np.array([2, 4])
    expected = [3, 7, 7, 1, 7], [[4, 4]] * 2, X, X.repeat(2)
    assert_same(
        mo.jit(function)(X, np.array([7.0]), at), tuple(np.array(x, float) for x in expected)
    )
    assert_same(mo.jit(lambda x: sorted(x)[0] * len(range(len(x))))(X[:1]), X[0])
