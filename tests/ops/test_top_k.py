"""top_k is the start of the stable sort."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    REALS,
    SEEDS,
    assert_same,
    awkward,
    compiled,
    exhaustive_but,
    exhaustive_rows_but,
    raises,
    sample,
)

import mlirops as mo


def expected(x, k, axis=-1, *, largest=True):
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    order = np.take(oracles.argsort(x, axis, descending=largest), np.arange(k), axis)
    return np.take_along_axis(x, order, axis), order


@given(st.integers(0, 4), st.integers(0, 3000), st.floats(0, 1), st.integers(1, 10**6), SEEDS)
def test_any_length_and_k(rows, length, share, kinds, seed):
    x = np.random.default_rng(seed).integers(0, kinds, (rows, length)).astype("float32")
    for k in (round(share**4 * length), length // 16, length // 17, min(length, 1)):
        assert_same(mo.top_k(x, k), expected(x, k))


@pytest.mark.parametrize("kind", ["equal", "few", "rising", "falling", "at_edges", "mixed"])
def test_ties_and_orders(kind):
    x = sample((4, 5003), "float32")
    ramp = np.arange(x.size, dtype="float32").reshape(x.shape)
    x = {
        "equal": np.full_like(x, -np.inf),
        "few": x,
        "rising": ramp,
        "falling": -ramp,
        "at_edges": abs(ramp % 5003 - 2501) // 4,
        "mixed": np.stack([x[0], ramp[1], x[2] * np.nan, -ramp[3]]),
    }[kind]
    for k in (1, 7, 300):
        assert_same(mo.top_k(x, k), expected(x, k))


@pytest.mark.parametrize("dtype", exhaustive_but(REALS, "float32", "int64"))
def test_limits_zeros_and_nans(dtype):
    values, rng = awkward(dtype), np.random.default_rng(0)
    largest = REALS.index(dtype) % 2 == 1
    middle = values[len(values) // 2 - 2 :][:3]
    x = np.stack([rng.choice(each, 2000) for each in (values, values[:2], values[-3:], middle)])
    for k in (40, 2000):
        got, wanted = mo.top_k(x, k, largest=largest), expected(x, k, largest=largest)
        assert_same(got, wanted)
        assert got[0].tobytes() == wanted[0].tobytes()


@pytest.mark.parametrize("axis", [0, -2, 2, None])
def test_any_axis(axis):
    x = sample((2, 70, 3), "float32").T
    assert_same(mo.top_k(x, 2, axis), expected(x, 2, axis))


def test_in_a_program():
    program = compiled(lambda x, k: mo.top_k(x * 2, k + 1), (1, "float32"), (0, "int32"))
    x = sample(500, "float32")
    for k in (0, 3, 500):
        assert_same(program(x, np.array(k - 1, "int32")), expected(x * 2, k))
    with raises(ValueError, "top_k: `k` is 501; expected 0 to 500"):
        program(x, np.array(500, "int32"))


@pytest.mark.parametrize(
    ("shape", "k"),
    exhaustive_rows_but(
        [((3, 8), 2), ((2, 99), 3), ((0, 99), 1), ((1, 16), 1), ((2, 99), 0)], ((3, 8), 2)
    ),
)
def test_static_shapes(shape, k):
    x = sample(shape, "float32")
    assert_same(mo.compile(mo.build(lambda x: mo.top_k(x, k), mo.Tensor(shape)))(x), expected(x, k))


def test_bad_arguments():
    for k in (-1, 3):
        with raises(ValueError, f"top_k: `k` is {k}; expected 0 to 2"):
            mo.top_k([1, 2], k)
    with raises(TypeError, "`k` is 1.0; expected an integer"):
        mo.top_k([1, 2], 1.0)
    with raises(TypeError, "no order"):
        mo.top_k([1j], 1)
