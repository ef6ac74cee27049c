"""sort and argsort are stable in both directions, and take NaN for the largest."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    REALS,
    SEEDS,
    TUNING,
    assert_same,
    awkward,
    compiled,
    exhaustive_but,
    sample,
    sort_shapes,
)

import mlirops as mo

RADIX = 64 * TUNING.merged_per_key_bit + 1  # too long to merge, whatever the dtype


@pytest.mark.parametrize(("dtype", "descending"), [("int32", False), ("float32", True)])
@pytest.mark.parametrize("schedule", [None, ""])
def test_every_tile_edge(schedule, dtype, descending):
    def both(x, ops=mo):
        return ops.sort(x, descending=descending), ops.argsort(x, descending=descending)

    program = compiled(both, (2, dtype), schedule=schedule)
    for number, shape in enumerate(sort_shapes()):
        mo.set_num_threads([1, 2, 7][number % 3])
        assert_same(program(x := sample(shape, dtype)), both(x, oracles))


@pytest.mark.parametrize(
    "dtype", exhaustive_but(REALS, "bool", "int8", "uint32", "int64", "float16", "float64")
)
def test_limits_zeros_and_nans_of_every_dtype(dtype):
    descending, rng = REALS.index(dtype) % 2 == 0, np.random.default_rng(0)
    for length in (TUNING.ranked_run, 3 * TUNING.ranked_run + 1, RADIX):
        x = rng.choice(awkward(dtype), (9, length))
        assert_same(mo.argsort(x, descending=descending), oracles.argsort(x, descending=descending))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("repeats", [2, 200, RADIX // 4])
def test_equal_elements_keep_their_bits_and_their_order(repeats, descending):
    x = np.array([0.0, -np.nan, -0.0, np.nan, -np.inf] * repeats, "float32")
    expected = oracles.sort(x, descending=descending)
    assert mo.sort(x, descending=descending).tobytes() == expected.tobytes()


@pytest.mark.parametrize("lowest", [-(2**63), -5, 2**40 - 3])
def test_keys_of_every_range_take_the_passes_that_they_need(lowest):
    for bits in range(63):
        x = np.random.default_rng(bits).integers(lowest, lowest + 2**bits, RADIX, endpoint=True)
        x[[7, 3]] = lowest, lowest + 2**bits
        assert_same(mo.argsort(x), oracles.argsort(x))


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_merges_of_every_padding(dtype):
    """The largest key is the one that pads a row, and must still go before the padding."""
    rng = np.random.default_rng(0)
    for length in [*range(1, 5 * TUNING.ranked_run), *range(RADIX - 70, RADIX)]:
        x = rng.choice(awkward(dtype)[[0, 1, -3, -2, -1]], (2, length))
        assert_same(mo.argsort(x), oracles.argsort(x))


def test_rows_that_are_already_in_order():
    x = np.arange(3 * RADIX).reshape(3, -1) // 7
    last_falls = np.append(x[0], -1)
    for each in (x, x[::-1], x[:, ::-1], x * 0, last_falls):
        assert_same(mo.argsort(each), oracles.argsort(each))


@given(st.lists(st.sampled_from([0, 1, 2, 5, 17]), min_size=1, max_size=4), SEEDS)
def test_any_axis(shape, seed):
    x = sample(shape, "float32", seed)
    for axis in [None, *range(-len(shape), 0)]:
        assert_same(mo.sort(x, axis), oracles.sort(x, axis))
        assert_same(mo.argsort(x, axis), oracles.argsort(x, axis))


def test_a_scalar_is_a_list_of_one():
    assert_same((mo.sort(5), mo.argsort(5)), ([5], [0]))


@pytest.mark.parametrize("bits", [9, 20, 21, 33, 63])
def test_long_rows_go_bucket_by_bucket_or_digit_by_digit(bits):
    """The widths need one to five passes in a bucket. One far key leaves a single full bucket."""
    rng = np.random.default_rng(bits)
    even = rng.choice(rng.integers(0, 2**bits, 50_000), (2, TUNING.buckets_from_length + 3)) - 7
    skewed = even.copy()
    skewed[0, 0] = -(2**63)
    for x in (even, skewed):
        assert_same(mo.argsort(x), np.argsort(x, kind="stable"))
        assert_same(mo.sort(x), np.sort(x))
