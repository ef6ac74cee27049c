"""bincount is NumPy's, along the last axis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INTEGERS, SEEDS, assert_same, compiled, exhaustive_but, raises

import mlirops as mo


def expected(x, weights=None, minlength=0):
    bins = max(minlength, int(x.max()) + 1 if x.size else 0)
    result = np.zeros((*x.shape[:-1], bins), int if weights is None else float)
    for row in np.ndindex(x.shape[:-1]):
        result[row] = np.bincount(x[row], None if weights is None else weights[row], bins)
    return result


@given(st.lists(st.integers(0, 5), min_size=1, max_size=3), st.integers(0, 12), SEEDS)
def test_any_shape(shape, minlength, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 9, shape).T
    weights = rng.standard_normal(x.shape) if x.ndim > 1 else None
    for _ in range(3):  # the last is served by the inline cache
        assert_same(mo.bincount(x, weights, minlength), expected(x, weights, minlength))


@pytest.mark.parametrize("bins", [1, 300, 200_000])
def test_long_vectors(bins):
    x = np.random.default_rng(0).integers(0, bins, 100_000)
    for _ in range(3):  # the same shape, with more bins
        x[7] = x.max() + 1
        assert_same(mo.bincount(x), np.bincount(x))


@pytest.mark.parametrize("dtype", exhaustive_but(["bool", *INTEGERS], "bool", "int8"))
def test_every_dtype(dtype):
    x = np.array([127, 0, 127, 1]).astype(dtype)
    assert_same(mo.bincount(x), np.bincount(x.astype(int)))
    if x.dtype.kind == "i":
        with raises(ValueError, "bincount: `x` holds a negative number"):
            mo.bincount(-x)


def test_in_a_program():
    def means(x, weights, count=mo.bincount):
        return count(x, weights, x.shape[1]) / (count(x, minlength=x.shape[1]) + 1)

    program, rng = compiled(means, (2, "uint8"), (2, "float32")), np.random.default_rng(0)
    for shape in [(3, 40), (1, 1), (2, 300), (0, 4), (2, 0)]:
        x, weights = rng.integers(0, 256, shape, "uint8"), rng.random(shape, "float32")
        assert_same(program(x, weights), means(x, weights, expected))
    with raises(ValueError, "bincount: dim 0 of `weights` is 3; expected 2"):
        program(np.zeros((2, 3), "uint8"), np.zeros((3, 2), "float32"))


def test_an_empty_list():
    assert_same(mo.bincount([], minlength=2), np.array([0, 0]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([[1, -1]], ValueError, "holds a negative number"),
        ([[2**63 - 1]], ValueError, "2..62 or more"),
        ([[2**58]], MemoryError, "allocate"),
        ([3], ValueError, "`x` is 0-d"),
        ([[1.0]], TypeError, "expected integers"),
        ([[1], [1j]], TypeError, "expected real numbers"),
        ([[1], [1, 2]], ValueError, "`weights` has shape"),
        ([[1], None, -1], ValueError, "`minlength` is -1"),
        ([[1], None, 1.0], TypeError, "expected an integer"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with raises(error, message):
        mo.bincount(*arguments)
