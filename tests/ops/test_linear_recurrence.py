"""linear_recurrence gives what a loop does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SEEDS, assert_same, compiled, exhaustive_rows_but, raises, sample

import mlirops as mo


def loop(a, b, axis=-1, *, initial=None, reverse=False, dtype="float32"):
    a, b = (np.moveaxis(x.astype(dtype), axis, 0) for x in np.broadcast_arrays(a, b))
    h, result = np.asarray(0 if initial is None else initial, dtype), np.empty_like(b)
    with np.errstate(all="ignore"):
        for t in range(len(b))[:: -1 if reverse else 1]:
            result[t] = h = a[t] * h + b[t]
    return np.moveaxis(result, 0, axis)


def signs(shape, seed=0):
    """Gains under which nothing rounds."""
    return np.sign(sample(shape, "float32", seed) + 2)


def assert_equal(got, wanted):
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("shape", [(1, 100_000), (300, 5), (3, 1000), (2, 300, 37)])
def test_long_axes(shape):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, shape).astype("float32"), rng.standard_normal(shape, "float32")
    for _ in range(3):  # the last is served by the inline cache
        got = mo.linear_recurrence(a, b, 1)
    np.testing.assert_allclose(got, loop(a, b, 1, dtype=float), 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("gains", "initial", "reverse"),
    exhaustive_rows_but(
        [
            ((1, 1, 1), (1, 1), True),
            ((), (), False),
            ((1,), None, False),
            ((1, 0), (1, 0), True),
            ((1, 0, 1), (1,), False),
        ],
        ((), (), False),
        ((1, 1, 1), (1, 1), True),
    ),
)
@given(st.tuples(*[st.integers(0, 4)] * 3), SEEDS)
def test_shapes_that_broadcast(gains, initial, reverse, shape, seed):
    """A pattern has a 0 for each dim that repeats."""

    def fitted(pattern, sizes):
        return [n if kept else 1 for kept, n in zip(pattern[::-1], sizes[::-1])][::-1]

    a, b = signs(fitted(gains, shape), seed), sample(shape, "float32", seed + 1)
    start = None if initial is None else sample(fitted(initial, shape[::2]), "float32", seed)
    how = {"initial": start, "reverse": reverse}
    assert_equal(mo.linear_recurrence(a, b, 1, **how), loop(a, b, 1, **how))


@pytest.mark.parametrize(
    ("dtype", "gain", "result"),
    exhaustive_rows_but(
        [
            ("complex64", 1j, "complex64"),
            ("int8", 3, "int64"),
            ("float16", -1.0, "float16"),
            ("bfloat16", -1.0, "bfloat16"),
            ("float32", 1j, "complex64"),
            ("float32", np.float64(-1), "float64"),
            ("bool", -1.0, "float64"),
        ],
        ("complex64", 1j, "complex64"),
        ("int8", 3, "int64"),
    ),
)
def test_dtypes(dtype, gain, result):
    b = sample(100, dtype)
    assert_equal(mo.linear_recurrence(gain, b), loop(gain, b, dtype=result))


def test_gains_whose_product_leaves_the_range():
    a, b = np.ones(200, "float32"), np.zeros(200, "float32")
    assert_same(mo.linear_recurrence(a * 2.0**100, b), b)
    b[0], a[33:37] = 2.0**100, [2.0**-100, 2.0**-100, 2.0**100, 2.0**100]
    assert_same(mo.linear_recurrence(a, b), loop(a, b))
    a[150] = np.nan
    assert_same(mo.linear_recurrence(a, b), loop(a, b))


def test_in_a_program():
    def returns(rewards, dones, last, recur=mo.linear_recurrence):
        return recur(1 - dones, rewards * 2, 0, initial=last, reverse=True) + 1

    program = compiled(returns, (2, "float32"), (2, "float32"), (1, "float32"))
    for shape in [(30, 4), (1, 1), (0, 3), (3, 0)]:
        given = sample(shape, "f4"), sample(shape, bool).astype("f4"), sample(shape[1], "f4")
        assert_equal(program(*given), returns(*given, loop))
    with raises(ValueError, "linear_recurrence: dim 1 of an array is 3; expected 2"):
        program(*[np.ones((2, 2), "f4")] * 2, np.ones(3, "f4"))


def test_bad_arguments():
    with raises(ValueError, "do not broadcast"):
        mo.linear_recurrence([1, 2], [1, 2, 3])
    with raises(ValueError, r"`initial` has shape \(3,\); expected it to broadcast to \(2,\)"):
        mo.linear_recurrence(1, np.ones((2, 3)), initial=[1, 2, 3])
    with raises(np.exceptions.AxisError, "linear_recurrence"):
        mo.linear_recurrence(1, 2)
