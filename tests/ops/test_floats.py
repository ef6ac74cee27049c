"""Rounding, order, zeros and subnormals in float scans."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SEEDS, affine, assert_same, column_shapes, row_shapes

import mlirops as mo

SHAPES = [shape for shape in row_shapes("f4") + column_shapes("f4") if all(shape)]
LONG = max(row_shapes("f4"), key=lambda shape: shape[1])[1]


def test_a_long_float32_sum_does_not_stall():
    assert mo.cumsum(np.ones(2**24 + 8, "float32"))[-1] == 16777224


@pytest.mark.parametrize(("dtype", "large"), [("float16", 2048), ("bfloat16", 256)])
def test_halves_accumulate_in_float32(dtype, large):
    x = np.array([large, 1, 1, 1, 1], dtype)
    assert float(mo.cumsum(x)[-1]) == float(mo.exclusive_scan(x, -1, True)[1]) == large + 4


@given(st.sampled_from(SHAPES), SEEDS)
def test_sums_are_within_the_serial_bound(shape, seed):
    x = np.random.default_rng(seed).standard_normal(shape, "float32")
    additions = np.cumsum(np.ones(shape), 1) - 1
    bound = additions * 2.0**-24 * np.cumsum(abs(x), 1, float)
    assert (abs(mo.cumsum(x, 1) - np.cumsum(x, 1, float)) <= bound).all()


def assert_never_decreases(x, sums):
    steps = np.diff(sums, axis=1)
    assert (steps >= 0).all()
    assert (steps[x[:, 1:] == 0] == 0).all()


def test_small_terms_beside_a_large_one():
    terms = np.array([3, 0, 2**24, 3, 0, 3, 3, 0], "float32")
    for before, after in [(0, 0), *((n, 50) for n in range(17)), (LONG // 9 - 3, LONG)]:
        x = np.pad(terms, (before, after))[None]
        assert_never_decreases(x, mo.cumsum(x, 1))


def test_sums_of_non_negative_values_never_decrease():
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        x = (rng.lognormal(0, 6, shape) * (rng.random(shape) < 0.6)).astype("float32")
        assert_never_decreases(x, mo.cumsum(x, 1))
        assert_never_decreases(x[:, ::-1], mo.cumsum(x, 1, reverse=True)[:, ::-1])


def test_exclusive_sums_and_totals_have_the_bits_of_inclusive_ones():
    for shape in SHAPES:
        x = np.random.default_rng(0).random(shape, "float32")
        sums, (before, totals) = mo.cumsum(x, 1), mo.exclusive_scan(x, 1, True)
        assert_same((before[:, 1:], totals), (sums[:, :-1], sums[:, -1]))


@pytest.mark.parametrize("large", [1e8, np.inf, np.nan])
def test_nothing_is_found_by_subtraction(large):
    x = np.array([1, 1, large], "float32")
    assert mo.cumsum(x, exclusive=True).tolist() == [0, 1, 2]
    assert mo.cumsum(x[::-1], reverse=True)[1:].tolist() == [2, 1]


def test_signed_zeros():
    for shape in SHAPES:
        x = np.full(shape, -0.0, "float32")
        assert_same(mo.cumsum(x, 1), x)
        shifted = x.copy()
        shifted[:, 0] = 0.0
        assert_same(mo.cumsum(x, 1, exclusive=True), shifted)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_subnormals_are_kept(dtype):
    counts = np.arange(1, 101, dtype=f"u{np.dtype(dtype).itemsize}")
    assert_same(mo.cumsum(np.ones_like(counts).view(dtype)), counts.view(dtype))


@pytest.mark.parametrize(
    "product",
    [
        mo.cumprod,
        lambda x: mo.scan(lambda a, b: a * b, x),
        lambda x: mo.scan(affine, (x, np.zeros_like(x)))[0],
        lambda x: mo.cumprod(x.astype("complex64")).real,
    ],
)
def test_a_product_stays_zero(product):
    assert not product(np.array([0, 1, 1e30, 1e30], "float32")).any()
    for tens in (100, 10**5, LONG):
        got = product(np.array([1, 0] + [10] * tens, "float32"))
        assert got[0] == 1
        assert not got[1:].any()


@pytest.mark.parametrize("shape", [(1, 100), (1, LONG), (1, LONG, 3)])
def test_a_recurrence_that_overflows_when_regrouped_is_redone_in_order(shape):
    factors, terms = np.full(shape, 1e10, "float32"), np.zeros(shape, "float32")
    factors[:, -1] = 0
    scanned, totals = mo.scan(affine, (factors, terms), 1, reverse=True, return_reduction=True)
    assert not any(each.any() for each in scanned + totals)


@pytest.mark.parametrize(
    "shape", [(1, 12 * LONG), (3, 2 * LONG), (3, LONG, 3), (1, LONG // 10, 40), (300, 5001)]
)
def test_the_same_bits_on_every_run_and_for_any_threads(shape):
    x, results = np.random.default_rng(0).standard_normal(shape, "float32"), set()
    for threads in [1, 2, 7] * 7:
        mo.set_num_threads(threads)
        results.add((hash(mo.cumsum(x, 1).tobytes()), hash(mo.logcumsumexp(x, 1).tobytes())))
    assert len(results) == 1


def test_logcumsumexp_keeps_a_tiny_term():
    got = mo.logcumsumexp(np.array([0, -30], "float32"))
    np.testing.assert_allclose(got, [0, np.exp(-30)], rtol=3e-7)


@pytest.mark.parametrize(
    "start",
    [[-np.inf, -np.inf, 0], [1, np.inf, np.inf, -np.inf], [1, np.nan, np.inf], [3e38, -3e38]],
)
def test_logcumsumexp_of_extremes(start):
    for before in (0, 14, LONG):
        x = np.pad(np.array(start, "float32"), before, constant_values=-np.inf)
        with np.errstate(all="ignore"):
            assert_same(mo.logcumsumexp(x), np.logaddexp.accumulate(x))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scale", [1e-3, 1, 1000])
def test_logcumsumexp_is_accurate(dtype, scale):
    for shape in [(50, 3), (50, 70), (2, 70, 3), (2, 70, 37)]:
        x = (np.random.default_rng(0).standard_normal(shape) * scale).astype(dtype)
        exact, error = np.logaddexp.accumulate(x.astype(np.longdouble), 1), 4 * np.finfo(dtype).eps
        np.testing.assert_allclose(mo.logcumsumexp(x, 1), exact, error, error)


def test_a_long_logcumsumexp():
    x = np.random.default_rng(0).standard_normal(LONG, "float32")
    np.testing.assert_allclose(mo.logcumsumexp(x), np.log(np.cumsum(np.exp(x, dtype=float))), 2e-6)


def test_logcumsumexp_of_integers_starts_at_minus_infinity():
    got = mo.logcumsumexp([0, 0], include_initial=True)
    np.testing.assert_allclose(got, np.array([-np.inf, 0, np.log(2)]), 1e-15, strict=True)
