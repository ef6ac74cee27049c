"""`is`, `match`, `try` and `np.errstate` do under jit what they do without it, or they raise."""

import contextlib
import random
import sys

import numpy as np
import pytest
from expressions import assert_nearly_same
from support import assert_same, exhaustive_but, raises

import mlirops as mo

X = np.array([3.0, 1.0, 4.0])
EFFECTS = pytest.mark.parametrize("effect", ["pass", "random.random()"], ids=["pure", "effects"])


def function_of(body, effect="pass"):
    names = {"np": np, "random": random, "contextlib": contextlib, "is_set": lambda x: x is True}
    exec(f"def f(x, k):\n {effect}\n " + body.replace("\n", "\n "), names)
    return names["f"]


def assert_alike(function, calls):
    jitted = mo.jit(function)
    for given in calls:
        try:
            expected = function(*given)
        except (ArithmeticError, LookupError, ValueError) as error:
            with pytest.raises(type(error)):
                jitted(*given)
        else:
            assert_nearly_same(jitted(*given), expected)


@EFFECTS
@pytest.mark.parametrize(
    "body",
    [
        "return x if (len(x) > k) is True else -x",
        "flag = k > 1\nreturn -x if flag is not False else x",
        "match k < len(x):\n case True: return x\n case False: return -x",
        "match k:\n case float(): return x\n case int(n) if n > 1: return x\nreturn -x",
        "ok = x.any()\nreturn x if ok is True or k is np.nan or k is None else -x",
        "return x if type(len(x) + k) is int and type(x[0]) is np.float64 else -x",
        "return x if hasattr(k, 'bit_length') and type(k > 1) is bool else -x",
    ],
)
def test_identity_and_type_tests(body, effect):
    assert_alike(function_of(body, effect), [(X, 1), (X, 7), (X, 0), (X, 2.5)])


@EFFECTS
@pytest.mark.parametrize(
    ("test", "k"),
    [
        ("is_set(len(x) > k)", 1),
        ("x.any() is np.True_", 1),
        ("[x.any()][0] is np.True_", 1),
        ("(k > 0) is (len(x) > 0)", 1),
        ("k is np.nan", np.nan),
        ("len(x) is k", 3),
    ],
)
def test_an_identity_test_that_would_go_wrong_raises(test, k, effect):
    body = f"try: return x if {test} else -x\nexcept TypeError: return x"
    with raises(TypeError, "`is` and `case True` cannot see"):
        mo.jit(function_of(body, effect))(X, k)


def test_also_under_a_debugger_which_is_put_back():
    before, debugger = sys.gettrace(), lambda *_: None
    sys.settrace(debugger)
    try:
        with raises(TypeError, "cannot see"):
            mo.jit(function_of("return is_set(k > 1)"))(X, 2)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)


def test_build_refuses_only_what_depends_on_a_tracer():
    vector, flags = mo.Tensor([None]), {"scales": True}
    mo.build(lambda x: x * (x.sum() > 0) if flags["scales"] is True else x, vector)
    with raises(TypeError, "use mo.jit"):
        mo.build(lambda x: x if (len(x) > 1) is True else -x, vector)


def test_a_list_is_not_taken_apart_by_match():
    function = function_of("match k:\n case [a, b]: return x * a\nreturn x")
    assert_alike(function, [(X, (2, 3)), (X, X[:2])])
    with raises(TypeError, "pass a tuple"):
        mo.jit(function)(X, [2, 3])


CAUGHT = {
    "index": "try: return x[k]\nexcept IndexError: return -x",
    "gather": "try: y = x[np.arange(k)]\nexcept IndexError: y = x[:1]\nreturn y + x[k - 3]",
    "empty": "try: return x[x > k].max()\nexcept ValueError: return x",
    "division": "try: return x * (6 / k)\nexcept ZeroDivisionError: return x",
    "shapes": "try: return x + np.ones(k)\nexcept ValueError: return x",
    "mask": "try: return np.compress(np.arange(k) >= 0, x)\nexcept IndexError: return x[x > 1]",
    "other type": "try: return x[k]\nexcept KeyError: return -x",
    "earlier": "y = x[np.arange(k)]\ntry: return y[y > 9].min()\nexcept Exception: return x",
    "helper": "g = lambda: x[k]\nwith contextlib.suppress(IndexError): return g()\nreturn x",
    "converted": "try:\n with np.errstate(all='ignore'): return x[k]\nexcept IndexError: {}[0]",
    "float": """try:\n with np.errstate(divide='raise'): return x / k
except FloatingPointError: return x""",
}


@EFFECTS
@pytest.mark.parametrize("name", exhaustive_but(CAUGHT, "index", "gather", "earlier", "float"))
def test_an_error_of_the_program_reaches_its_handler(name, effect):
    assert_alike(function_of(CAUGHT[name], effect), [(X, k) for k in (2, 5, 3, 0, 9, 2)])


def test_a_trace_that_has_caught_an_error_of_sizes_is_kept(traces):
    jitted = mo.jit(function := function_of(CAUGHT["index"]))
    for k in (1, 5):
        jitted(X, k)
    traces.clear()
    for k in (7, 0, -9, 2):
        assert_same(jitted(X, k), function(X, k))
    assert not traces


def test_a_try_costs_nothing_until_something_raises(compilations):
    mo.jit(function_of(CAUGHT["gather"]))(X, 2)
    assert len(compilations) == 1


ARITHMETIC = {
    "x / k": [(X, 2.0), (X, 0.0), (X * 0, 0.0), (X, 1e-308), (X / 1e9, 1e308), (X * np.inf, 0.0)],
    "np.sqrt(x) + np.log(x + k)": [(X, 0.0), (X, -1.0), (X - 2, 9.0), (X * np.nan, 0.0)],
    "np.divide(k, x, out=x * 0, where=x != 1)": [(X, 1.0), (X - 1, 1.0), (X - 3, 1.0)],
    "x.astype(int) // k": [(X, 2), (X, 0), (X * np.nan, 1), (X * 1e30, 1)],
    "x.astype('f4')": [(X, 0), (X * 1e300, 0), (X * 1e-300, 0), (X * np.inf, 0)],
    "x.astype(int)[0] * k": [(X, 2), (X, 2**62)],
    "x[:k].mean()": [(X, 2), (X, 0), (X * 4e307, 3), (X * np.nan, 3), ((X - 2) * np.inf, 3)],
    "np.nansum(x) + x.cumprod()": [(X, 0), (X * 1e200, 0), (X * 1e-200, 0), (X * np.inf, 0)],
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", exhaustive_but(["divide", "over", "under", "invalid"], "divide"))
@pytest.mark.parametrize("text", exhaustive_but(ARITHMETIC, "x / k"))
def test_errstate_inside(text, kind):
    body = f"with np.errstate(all='ignore', {kind}='raise'): return {text}"
    assert_alike(function_of(body), ARITHMETIC[text])


def test_errstate_around_a_call():
    jitted, x = mo.jit(lambda x: x / x.sum()), np.zeros(2)
    for given in (x, x, list(x)):
        assert np.isnan(jitted(given)).all()
        with np.errstate(all="raise"), raises(FloatingPointError, "np.divide: invalid value"):
            jitted(given)
        with np.errstate(invalid="ignore"):
            assert np.isnan(jitted(given)).all()
