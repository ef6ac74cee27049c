"""Evaluates lines of NumPy code twice: as they are, and together as one program."""

from types import SimpleNamespace

import numpy as np
from support import assert_same

import mlirops as mo

PLAIN = SimpleNamespace(arange=np.arange, zeros=np.zeros, ones=np.ones, full=np.full, take=np.take)


def listed(text):
    """Expressions, apart by lines or semicolons."""
    return [each.strip() for each in text.replace(";", "\n").splitlines() if each.strip()]


def evaluate(expression, ops, arguments):
    """`n` and `m` are the first two dims of `x`."""
    dims = dict(zip("nm", getattr(arguments.get("x"), "shape", ())))
    with np.errstate(all="ignore"):
        return eval(expression, {"np": np, "mo": ops, **dims, **arguments})


def jitted(expressions):
    return mo.jit(lambda **arguments: tuple(evaluate(e, mo, arguments) for e in expressions))


def assert_close(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(got, expected, 8 * np.finfo(got.dtype).eps)


def assert_nearly_same(got, expected):
    """Float sums are regrouped, so floats may differ in their last bits."""
    if isinstance(expected, tuple):
        assert type(got) is type(expected)
        for pair in zip(got, expected, strict=True):
            assert_nearly_same(*pair)
    elif (expected := np.asarray(expected)).dtype.kind in "fc":
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        tolerance = 64 * np.finfo(got.dtype).eps
        np.testing.assert_allclose(got, expected, tolerance, tolerance)
    else:
        assert_same(got, expected)


def check(expressions, results, arguments, compare=assert_same):
    wrong = {}
    for expression, got in zip(expressions, results, strict=True):
        try:
            compare(got, evaluate(expression, PLAIN, arguments))
        except AssertionError as error:
            wrong[expression] = str(error)
    assert not wrong, "\n".join(f"{expression}: {error}" for expression, error in wrong.items())
