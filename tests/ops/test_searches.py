"""What the searches mean: shapes, sides, sorters and bins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INTEGERS, assert_same, awkward, expected_search, raises, sample

import mlirops as mo


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_tables_of_any_rank(side, dtype):
    for rows in [(), (3,), (2, 1, 3), (2, 0, 3)]:
        for length, count in [(9, 20), (0, 20), (9, 0), (0, 0)]:
            table, keys = np.sort(sample((*rows, length), "f4")), sample((*rows, count), "f4", 1)
            got = mo.searchsorted(table, keys, side, dtype=dtype)
            assert_same(got, expected_search(table, keys, side, dtype))


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
def test_one_table_serves_keys_of_any_shape(shape):
    table, keys = np.sort(sample(9, "f4")), sample(shape, "f4")
    assert_same(mo.searchsorted(table, keys), np.searchsorted(table, keys))


def test_no_keys_cost_nothing_however_many_rows():
    table = np.empty((2**40, 0), "f4")
    assert mo.searchsorted(table, table).shape == table.shape


def test_a_scalar_key_gives_a_scalar():
    assert type(mo.searchsorted([1, 2, 3], 2)) is np.int64


def test_right_is_another_spelling_of_side():
    assert [mo.searchsorted([1, 2, 2], 2, right=right) for right in (False, True)] == [1, 3]


@pytest.mark.parametrize("right", [False, True])
def test_bucketize_and_digitize_mean_opposite_things_by_right(right):
    edges, x = np.array([1.0, 2, 2, 3]), np.arange(0, 4, 0.5).reshape(2, 4)
    expected = np.searchsorted(edges, x, "right" if right else "left")
    assert_same(mo.bucketize(x, edges, right=right), expected)
    assert_same(mo.digitize(x, edges, not right), expected)


@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 2.0, np.inf]), max_size=5), st.booleans())
def test_digitize_accepts_the_bins_that_numpy_does(bins, right):
    x = [-np.inf, -1.0, -0.0, 1.0, np.inf, np.nan]
    if bins in (sorted(bins), sorted(bins, reverse=True)):
        assert_same(mo.digitize(x, bins, right), np.digitize(x, bins, right))
    else:
        with raises(ValueError, "digitize: `bins` .* monotonic"):
            mo.digitize(x, bins, right)


@pytest.mark.parametrize("place", [1, 500, 999])
def test_one_bin_out_of_order_is_found(place):
    bins = np.arange(1000.0)
    bins[place] -= 2
    with raises(ValueError, "monotonic"):
        mo.digitize([1.0], bins)


@pytest.mark.parametrize("dtype", [d for d in INTEGERS if d[-1] in "84"])
def test_a_sorter_is_checked(dtype):
    length = min(np.iinfo(dtype).max + 1, 300)
    table = np.random.default_rng(0).permutation(length).astype("f4")
    sorter = np.argsort(table).astype(dtype)
    assert_same(mo.searchsorted(table, table, sorter=sorter), table.astype("int64"))
    for bad in awkward(dtype)[(awkward(dtype) < 0) | (awkward(dtype) > 99)]:
        sorter = np.arange(100, dtype=dtype)
        sorter[77] = bad
        with raises(ValueError, "`sorter` holds .* at flat position 77; expected 0 to 99"):
            mo.searchsorted(table[:100], table, sorter=sorter)


def test_more_elements_than_int32_can_count():
    table = np.zeros(2**31 + 5, "int8")  # its pages are hardly touched
    table[-2:] = 1
    keys = np.array([0, 1, 2], "int8")
    assert mo.searchsorted(table, keys).tolist() == [0, 2**31 + 3, 2**31 + 5]
    with raises(ValueError, "2147483653 elements; int32"):
        mo.searchsorted(table, keys, dtype="int32")
