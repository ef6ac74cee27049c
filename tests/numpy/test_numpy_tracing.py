"""What tracing alone decides: dtypes, and the code that is refused, now or when it runs."""

import contextlib
import math
import traceback

import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np
import pytest
from expressions import PLAIN, evaluate, listed
from support import COMPLEX, REALS, raises

import mlirops as mo

# `k` is an int and `f` a float.
ON_NUMBERS = """
    x + 1; x * 2.5; x * 1j; x + True; x + k; x * f; x / n; x + np.int8(1); x * np.float32(f); x == k
    x * (n / 2); x * abs(-k); x * k**-1; x * 2**k; x * divmod(n, 2)[0]; x * ((n > 1) + (k > 1))
    x / np.sqrt(n); x + np.minimum(n, 3); x * np.exp(f); x * np.clip(k, 0, 3); x * x[1:].size
    np.where(x, x, f); np.where(x, 1, 2.0); np.full_like(x, k); np.append(x, n); x.real; x.imag
    x.sum(); x.prod(0); x.mean(); x.std(); x.any(); x.cumsum(); np.diff(x, prepend=0); abs(x)
    np.multiply.accumulate(x); np.logical_and.reduce(x); mo.zeros(2, np.result_type(x, f))
    x + y; x / y; np.where(x, x, y); np.concatenate([x, y]); np.add(x, y, dtype="complex128")"""
ON_REALS = """
    x // n; x**0.5; x**y; x < y; x & y; x << y; np.exp(x); np.floor(x); np.arctan2(x, y); x.max()
    x.argmin(); np.logaddexp.accumulate(x); np.less(x, y, dtype=bool); np.add(x, 1, dtype=int)
    x**2; np.round(x); np.concatenate([x, y], dtype="int64")"""


class Traced(Exception):
    """Ends a call before anything is compiled."""


def traced_dtype(expression, arguments):
    def function(**given):
        raise Traced(evaluate(expression, mo, given).dtype)

    try:
        mo.jit(function)(**arguments)
    except Traced as traced:
        return traced.args[0]
    except mo.Error:
        return None


@pytest.mark.parametrize("dtype", REALS + COMPLEX)
def test_dtypes_are_numpys(dtype):
    for other in ("bool", "uint8", "int32", "uint64", "float16", "float32"):
        arguments = {"x": np.ones((2, 3), dtype), "y": np.ones((2, 3), other), "k": 2, "f": 1.5}
        for expression in listed(ON_NUMBERS + ON_REALS * (dtype in REALS)):
            if (expression, dtype) == ("np.round(x)", "bfloat16"):
                continue  # NumPy's answer depends on its version
            expected = None
            with contextlib.suppress(TypeError):
                expected = evaluate(expression, PLAIN, arguments).dtype
            assert str(traced_dtype(expression, arguments)) == str(expected), (expression, other)


def add_in_place(x, y):
    x += y
    return x


def use_a_stale_view(x):
    y = x + 1
    row = y.ravel()
    y += 1
    return row


def assign(x, key=0):
    x[key] = 1


def set_shape(x):
    x.shape = -1


@pytest.mark.parametrize(
    ("function", "builtin", "advice"),
    [
        (lambda x: x if x > 0 else -x, ValueError, r"ambiguous; write x.any\(\)"),
        (lambda x: print() or [*map(len, [x])], TypeError, r"write x.shape\[0\]"),
        (lambda x: int(x[0]), TypeError, "takes one real number"),
        (lambda x: math.gamma(x.sum()), TypeError, "np.exp"),
        (lambda x: x.shape[0] in {2, 3}, TypeError, "no value until"),
        (lambda x: [*reversed(range(x.shape[0]))], TypeError, "mo.linear_recurrence for a loop"),
        (lambda x: [row for row in x], TypeError, "cannot be looped over"),
        (lambda x: f"{x.sum():.2f}", TypeError, "format it outside"),
        (lambda x: None in x, TypeError, r"\(x == value\).any"),
        (lambda x: [*map(np.prod, [x.shape])], TypeError, "x.size"),
        (lambda x: [*map(np.float32, [x])], TypeError, "x.astype for np.float32"),
        (lambda x: np.hanning(9)[x.argmax()], TypeError, "mo.take"),
        (lambda x: x @ x.T, TypeError, "np.matmul is not supported"),
        (lambda x: np.linalg.inv(x), TypeError, "np.linalg.inv is not supported"),
        (lambda x: np.add.at(x, 0, 1), TypeError, r"x = x.copy\(\)"),
        (lambda x: np.power.at(x + 1, 0, 2), TypeError, "maximum are"),
        (lambda x: np.add.at(x.astype(int), 0, 0.5), TypeError, "convert it first"),
        (lambda x: np.gcd.accumulate(x), TypeError, "not supported"),
        (lambda x: x.argsort(order="a"), TypeError, "takes only"),
        (lambda x: x.tolist(), TypeError, "x.tolist is not supported"),
        (lambda x: assign(x), TypeError, r"x = x.copy\(\)"),
        (lambda x: assign(np.broadcast_to(x + 1, (2, 2, 3))[0]), ValueError, "read-only"),
        (lambda x: assign(np.hanning(2), x > 0), TypeError, "make the array with mo.zeros"),
        (lambda x: set_shape(x), TypeError, "x.shape cannot be set"),
        (lambda x: add_in_place(x, 1), TypeError, r"x = x.copy\(\)"),
        (lambda x: add_in_place(x.T, 1), TypeError, r"x = x.copy\(\)"),
        (lambda x: add_in_place(np.vander([1.0, 2], 3), x), TypeError, r"write x = x \+ y"),
        (lambda x: add_in_place(x > 0, 0.5), TypeError, "cannot hold"),
        (lambda x: use_a_stale_view(x) + 1, TypeError, "changed in place"),
        (lambda x: add_in_place(x[x.argmax()], 1), TypeError, r"x = x.copy\(\)"),
        (lambda x: x.astype("uint8") + 256, OverflowError, "256 does not fit in uint8"),
        (lambda x: x.astype(int) ** -1, ValueError, "exponent is -1"),
        (lambda x: x.sum(2), np.exceptions.AxisError, "np.sum: axis 2"),
        (lambda x: x[0, 0, 0], IndexError, "at most 2 indices"),
        (lambda x: x[x], IndexError, "expected integers"),
        (lambda x: x[::0], ValueError, "step of a slice is 0"),
        (lambda x: x.reshape(-1, -1), ValueError, "at most one -1"),
    ],
)
def test_refused_at_the_users_line(function, builtin, advice):
    with raises(builtin, advice):
        try:
            mo.jit(function)(np.ones((2, 3)))
        except mo.Error as error:
            lines = [
                (each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)
            ]
            assert (__file__, function.__code__.co_firstlineno) in lines
            raise


@pytest.mark.parametrize(
    ("expression", "good", "bad", "builtin", "message"),
    [
        ("x + mo.ones(k)", 3, 2, ValueError, "np.add: dim 0 of an array is 2; expected 3"),
        ("mo.ones(k) + np.ones(3)", 3, 2, ValueError, "dim 0 of an array is 2; expected 3"),
        ("x[k]", -2, 2, IndexError, "index 2 is out of bounds for dim 0, of size 2"),
        ("x[:, mo.arange(k)]", 3, 4, IndexError, "3"),
        ("x[mo.ones(k, bool)]", 2, 3, IndexError, "a mask has 3 places"),
        ("x.reshape(k, -1)", 3, 4, ValueError, "holds 4 elements; expected 6"),
        ("x[:k].max()", 1, 0, ValueError, "np.max: dim 0 is empty"),
        ("x.astype('u1') + k", 255, 256, OverflowError, "256 does not fit in uint8"),
        ("2 ** mo.arange(k, 3)", 0, -1, ValueError, "exponent is negative"),
        ("mo.zeros(k)", 0, -1, ValueError, "a size is -1"),
        ("x * (k * 2**61)", 3, 4, OverflowError, "does not fit in int64"),
        ("x * k**3", -(2**20), 2**22, OverflowError, "does not fit in int64"),
        ("x * ((a := mo.ones(k).size) * (1 - a * a))", 2**21, 2**22, OverflowError, "not fit in"),
        ("x * 2**k", 62, 64, OverflowError, "does not fit in int64"),
        ("x * (1 << k)", 62, 64, OverflowError, "does not fit in int64"),
        ("x * (k + k)", 2**62 - 1, 2**62, OverflowError, "does not fit in int64"),
        ("x * (-2 - k)", 2**63 - 2, 2**63 - 1, OverflowError, "does not fit in int64"),
        ("x * -k + abs(k) + k // -1", 5, -(2**63), OverflowError, "does not fit in int64"),
        ("x * (x.shape[0] + k)", 2**63 - 3, 2**63 - 2, OverflowError, "does not fit in int64"),
        ("x * (2 // k)", 1, 0, ZeroDivisionError, "division by zero"),
        ("x * (2 / k)", 0.5, -0.0, ZeroDivisionError, "division by zero"),
        ("x * divmod(2.0, k)[1]", 3, 0, ZeroDivisionError, "division by zero"),
        ("x * (6 % x[:k].shape[0])", 2, 0, ZeroDivisionError, "division by zero"),
        ("x * k**-1", 2, 0, ZeroDivisionError, "negative power"),
        ("x * k**0.5", 4.0, -4.0, ValueError, "fractional power is complex"),
        ("x * 2.0**k", 3.0, 2000.0, OverflowError, "out of range"),
        ("x * (8 >> k)", 70, -1, ValueError, "negative shift count"),
        ("x[:0].reshape(k, k)", 0, 2**32, ValueError, r"more than 2\*\*62 elements"),
        ("mo.zeros((k, k)).size", 2, 2**32, ValueError, r"more than 2\*\*62 elements"),
        ("(mo.ones((k, 1)) + mo.ones(k)).size", 2, 2**32, ValueError, r"more than 2\*\*62"),
        ("np.hstack([mo.ones(k)] * 4).size", 2, 2**62, ValueError, r"more than 2\*\*62"),
        ("mo.arange(-k, k)", 2, 2**62, ValueError, "or more apart"),
        ("mo.arange(k, k + 2)", np.uint64(2), np.uint64(2**63), ValueError, r"2\*\*63 or more"),
        ("mo.arange(0, 5, k)", 2, 0, ZeroDivisionError, "`step` is 0"),
        ("mo.arange(0, 5, k)", 2.0, 0.0, ZeroDivisionError, "`step` is 0"),
        ("mo.arange(0, k)", 2.0, np.nan, ValueError, "not finite"),
        ("mo.full(2, k, 'u1')", 255, -1, OverflowError, "-1 does not fit in uint8"),
    ],
)
def test_refused_when_the_program_runs(expression, good, bad, builtin, message):
    jitted, x = mo.jit(lambda **given: evaluate(expression, mo, given)), np.ones((2, 3))
    with raises(builtin, message):
        jitted(x=x, k=bad)
    assert np.array_equal(jitted(x=x, k=good), evaluate(expression, PLAIN, {"x": x, "k": good}))


def test_a_ufunc_on_two_ints_fills_a_traced_out():
    filled = mo.jit(lambda x: np.add(1, 2, out=x + 1))
    assert filled(np.zeros(3)).tolist() == [3.0] * 3
