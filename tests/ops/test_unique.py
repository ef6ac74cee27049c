"""unique against NumPy's, and in the order of first occurrence."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SEEDS,
    assert_same,
    awkward,
    compiled,
    exhaustive_but,
    sample,
    selection_lengths,
    sort_shapes,
)

import mlirops as mo

ALL = True, True, True


@pytest.mark.parametrize("schedule", [None, ""])
def test_every_tile_edge(schedule):
    program = compiled(lambda x: mo.unique(x, *ALL), (1, "int32"), schedule=schedule)
    for length in {*selection_lengths(), *(length for _, length in sort_shapes())}:
        for kinds in (1, 1000, 2**31 - 1):
            x = sample(length, "int32") % kinds
            assert_same(program(x), np.unique(x, *ALL))


@pytest.mark.parametrize("wanted", exhaustive_but(list(np.ndindex(2, 2, 2)), (0, 0, 1), (1, 1, 0)))
def test_each_choice_of_results(wanted):
    x = sample((4, 50), "int8")
    assert_same(mo.unique(x, *wanted), np.unique(x, *wanted))


@pytest.mark.parametrize(
    ("dtype", "equal_nan", "is_sorted"),
    [
        pytest.param("bool", True, True, marks=pytest.mark.exhaustive),
        pytest.param("uint64", True, False, marks=pytest.mark.exhaustive),
        ("float16", True, True),
        pytest.param("bfloat16", False, False, marks=pytest.mark.exhaustive),
        ("float32", True, False),
        ("float64", False, True),
    ],
)
def test_limits_zeros_and_nans(dtype, equal_nan, is_sorted):
    options = {"equal_nan": equal_nan, "sorted": is_sorted}
    for shape in [(), (0,), (2, 40), (3000,)]:
        x = np.asarray(np.random.default_rng(0).choice(awkward(dtype), shape))
        assert_same(mo.unique(x, *ALL, **options), oracles.unique(x, *ALL, **options))


def test_nans_are_one_value_or_each_its_own():
    x = [np.nan, 1, np.nan, 2]
    assert_same(mo.unique(x), [1, 2, np.nan])
    assert_same(mo.unique(x, equal_nan=False), [1, 2, np.nan, np.nan])


@pytest.mark.parametrize("is_sorted", exhaustive_but([True, False], True))
@given(st.lists(st.sampled_from([0, 1, 2, 3, 30]), min_size=1, max_size=3), SEEDS)
def test_slices_along_any_axis(is_sorted, shape, seed):
    values = np.array([0.0, -0.0, -1, np.nan], "float32")
    x = np.random.default_rng(seed).choice(values, shape, p=[0.3, 0.3, 0.35, 0.05])
    for axis in range(-len(shape), 0):
        expected = oracles.unique(x, *ALL, axis, sorted=is_sorted)
        assert_same(mo.unique(x, *ALL, axis, sorted=is_sorted), expected)


def test_many_slices():
    x = sample((5000, 3), "float32")
    assert_same(mo.unique(x, *ALL, 0), oracles.unique(x, *ALL, 0))
