"""collapse_sum: its shapes, what it decides at run time, and its accuracy."""

import math

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    COMPLEX,
    REALS,
    SEEDS,
    TUNING,
    assert_same,
    compiled,
    exhaustive_but,
    raises,
    sample,
    sum_shapes,
)

import mlirops as mo

DIMS = st.tuples(st.sampled_from([0, 1, 2, 2, 3, 3, 17, 70]), st.booleans())


def terms(shape, dtype, seed=0):
    """Small enough for sums that are checked to fit."""
    x = sample(shape, dtype, seed)
    return np.asarray(x >> 21) if dtype in ("int32", "uint32") else x


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "int64", "complex64"])
def test_every_tile_edge(dtype):
    reference = compiled(mo.collapse_sum_like, (3, dtype), (3, "bool"), schedule="")
    for outer, length, inner in sum_shapes():
        x, like = terms((outer, length, inner), dtype), np.empty((outer, 1, inner), bool)
        expected = oracles.collapse_sum_like(x, like)
        assert_same((mo.collapse_sum_like(x, like), reference(x, like)), (expected, expected))


@given(st.lists(DIMS, max_size=4), st.integers(0, 2), SEEDS)
def test_any_shapes_in_any_order_in_memory(dims, dropped, seed):
    x = terms([size for size, _ in dims], "int32", seed)
    shape = [size if kept else 1 for size, kept in dims][dropped:]
    order = np.random.default_rng(seed).permutation(x.ndim)
    for view in (x, x.transpose(order).copy().transpose(np.argsort(order))):
        assert_same(mo.collapse_sum(view, shape), oracles.collapse_sum(x, shape))


@pytest.mark.parametrize(
    ("full", "shape"),
    [
        ((2, 3), (3,)),
        ((2, 3, 4), (2, 1, 4)),
        ((2, 3, 4, 5), (3, 1, 5)),
        pytest.param((2,) * 6, (2, 1) * 3, marks=pytest.mark.exhaustive),
    ],
)
def test_static_shapes(full, shape):
    x = terms(full, "int32")
    program = mo.compile(mo.build(lambda x: mo.collapse_sum(x, shape), mo.Tensor(full, "int32")))
    assert_same((program(x), mo.collapse_sum(x, shape)), (oracles.collapse_sum(x, shape),) * 2)


def test_symbolic_shapes():
    def collapse(x):
        return mo.collapse_sum(x, (x.shape[1], 1, x.shape[3]))

    program = mo.compile(mo.build(collapse, mo.Tensor((2, "n", 4, "m"), "int32")))
    for n, m in [(3, 5), (1, 1), (0, 2), (70, 1)]:
        x = terms((2, n, 4, m), "int32")
        assert_same(program(x), oracles.collapse_sum(x, (n, 1, m)))


def test_each_dynamic_dim_is_one_or_full_at_run_time():
    program = compiled(mo.collapse_sum_like, (4, "int32"), (4, "bool"))
    x = terms((3, 70, 2, 19), "int32")
    for kept in np.ndindex(2, 2, 2, 2):
        like = np.empty(np.where(kept, x.shape, 1), bool)
        assert_same(program(x, like), oracles.collapse_sum_like(x, like))
    for size in (0, 2, 4):
        with raises(ValueError, f"collapse_sum: dim 0 of `shape` is {size}; expected 1, or 3"):
            program(x, np.empty((size, 1, 1, 1), bool))


@pytest.mark.parametrize(
    "dtype",
    exhaustive_but(REALS + COMPLEX, "bool", "int8", "uint32", "bfloat16", "float64", "complex64"),
)
def test_every_dtype(dtype):
    x = terms((70, 3, 1100), dtype)
    for shape in [(), (3, 1), (1100,), x.shape]:
        got = mo.collapse_sum(x, shape)
        assert_same(got, oracles.collapse_sum(x, shape))
        assert got.dtype == mo.cumsum(np.zeros(0, dtype)).dtype


def test_lists_and_single_sizes():
    assert_same(mo.collapse_sum(5, ()), 5)
    assert_same(mo.collapse_sum_like([[1, 2], [3, 4]], [0, 0]), [4, 6])
    for shape in (2, np.array(2), np.array([2])):
        assert_same(mo.collapse_sum([[1, 2], [3, 4]], shape), [4, 6])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_sum_of_negative_zeros_is_negative_and_an_empty_sum_is_not(dtype):
    for outer, length, inner in sum_shapes():
        got = mo.collapse_sum(np.full((outer, length, inner), -0.0, dtype), (outer, 1, inner))
        assert_same(got, np.full(got.shape, -0.0 if length else 0.0, dtype))


def test_equal_rows_have_equal_sums():
    for rows, length in (7, 77), (7, 3000), (2, 9000):
        row = np.random.default_rng(0).standard_normal(length, "float32")
        sums = mo.collapse_sum(np.tile(row, (rows, 1)), (rows, 1))
        assert_same(sums, np.full((rows, 1), mo.collapse_sum(row, ())))


def test_halves_accumulate_in_single_precision():
    assert mo.collapse_sum(np.array([2048, 1, 1, 1, 1], "float16"), ()) == 2052


@pytest.mark.parametrize(
    ("full", "shape"),
    [((2**22 + 3,), ()), ((2**20, 3), (3,)), ((4000, 300), (300,)), ((999, 2, 1001), (2, 1))],
)
def test_long_sums_are_accurate_and_the_same_on_any_number_of_threads(full, shape):
    for x in (np.random.default_rng(0).random(full, "float32"), np.full(full, 0.1, "float32")):
        rows = np.moveaxis(x, 1, 0).reshape(full[1], -1) if shape else [x]
        got = mo.collapse_sum(x, shape)
        exact = [math.fsum(row.tolist()) for row in rows]
        ulps = 256 // TUNING.vector_bytes  # with fewer lanes, each adds more terms in a row
        np.testing.assert_allclose(got.ravel(), exact, rtol=ulps * np.finfo("float32").eps)
        for threads in (1, 2, 7):
            mo.set_num_threads(threads)
            assert_same(mo.collapse_sum(x, shape), got)
