"""gather_nd against NumPy's advanced indexing, and against the serial reference."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    COMPLEX,
    INTEGERS,
    REALS,
    SEEDS,
    TUNING,
    around,
    assert_same,
    compiled,
    exhaustive_but,
    indexing_sizes,
    raises,
    sample,
    tuples_into,
)

import mlirops as mo

DIMS = st.lists(st.integers(0, 4), max_size=3)


@pytest.mark.parametrize("bounds", ["raise", "clip", "fill"])
@pytest.mark.parametrize("has_rows", [False, True])
def test_every_tile_edge(has_rows, bounds):
    def gather(x, at):
        return mo.gather_nd(x, at, 0, 1, bounds=bounds, fill_value=9)

    reference = compiled(gather, (1 + has_rows, "float32"), (2, "int64"), schedule="")
    for rows, width, count in indexing_sizes():
        x = np.random.default_rng(0).random((rows, width)[: 1 + has_rows], "float32")
        at = tuples_into([rows], [count], beyond=2 * (bounds != "raise"))
        expected = oracles.gather_nd(x, at, bounds=bounds, fill_value=9)
        assert_same((gather(x, at), reference(x, at)), (expected, expected))


@pytest.mark.parametrize(
    ("batch_dims", "length", "index_axis", "bounds"),
    [(0, 0, 0, "raise"), (0, 3, -1, "clip"), (1, 1, -1, "raise"), (2, 2, 0, "fill")],
)
@given(places=DIMS, rest=DIMS, seed=SEEDS)
def test_any_shapes(batch_dims, length, index_axis, bounds, places, rest, seed):
    rng = np.random.default_rng(seed)
    batch, sizes = rng.integers(0, 4, batch_dims), rng.integers(1, 5, length)
    x = sample((*batch, *sizes, *rest), "int32", seed)
    at = np.moveaxis(tuples_into(sizes, [*batch, *places], seed, bounds != "raise"), 0, index_axis)
    options = {"index_axis": index_axis, "bounds": bounds, "fill_value": -7}
    assert_same(
        mo.gather_nd(x, at, batch_dims, **options), oracles.gather_nd(x, at, batch_dims, **options)
    )


@pytest.mark.parametrize(
    ("data", "indices", "batch_dims"),
    [
        ((2, 2), (2, None), 0),
        ((None, 2), (2, None), 0),
        ((None, 2), (1, None), 1),
        ((None, 2, 2, 3, 4), (3, None, None), 2),
    ],
)
def test_one_program_for_any_number_of_tuples(data, indices, batch_dims):
    declared = mo.Tensor(data, "int32"), mo.Tensor(indices, "int64")
    program = mo.compile(mo.build(lambda x, at: mo.gather_nd(x, at, batch_dims), *declared))
    for n in (1, 3, 700):
        x = sample([size or n for size in data], "int32")
        places = x.shape[:batch_dims] or [n + 1]
        at = tuples_into(x.shape[batch_dims:][: indices[0]], places)
        assert_same(program(x, at), oracles.gather_nd(x, at, batch_dims))


def test_short_rows_of_a_table_beyond_the_cache():
    for width in range(1, 2 * TUNING.max_lanes + 2):
        x = sample((TUNING.l2_bytes // (4 * width) + 1, width), "float32")
        for count in around(TUNING.short_rows_ahead, TUNING.rows_per_tile):
            at = tuples_into([len(x)], [count])
            assert_same(mo.gather_nd(x, at), x[at[0]])


@pytest.mark.parametrize("width", [0, 1, 3, 2 * TUNING.max_lanes + 1])
def test_rows_of_a_static_width(width):
    declared = mo.Tensor((5, width), "int16"), mo.Tensor((1, None), "int64")
    program = mo.compile(mo.build(lambda x, at: mo.gather_nd(x, at), *declared))
    x, at = sample((5, width), "int16"), tuples_into([5], [40])
    assert_same(program(x, at), x[at[0]])
    with raises(IndexError, "holds 5 at flat position 1"):
        program(x, np.array([[0, 5]]))


@pytest.mark.parametrize(
    "dtype",
    exhaustive_but([*REALS, *COMPLEX, "M8[s]"], "bool", "bfloat16", "int32", "complex128", "M8[s]"),
)
def test_every_dtype(dtype):
    x, at = sample((5, 19), dtype), tuples_into([5], [40], beyond=1)
    for data in (x, x[:, 0]):
        options = {"bounds": "fill", "fill_value": x[0, 0]}
        assert_same(mo.gather_nd(data, at, **options), oracles.gather_nd(data, at, **options))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_index_dtype_up_to_its_limits(dtype):
    x, limits = np.arange(300, dtype="float32"), np.iinfo(dtype)
    at = np.array([[limits.min, limits.min + 1, 0, 127, limits.max - 1, limits.max] * 7], dtype)
    assert_same(mo.gather_nd(x, at, bounds="clip"), oracles.gather_nd(x, at, bounds="clip"))


def test_lists_and_a_single_tuple():
    assert_same(mo.gather_nd([10, 20, 30], [[-1]]), [30])
    assert_same(mo.gather_nd([[1, 2], [3, 4]], (1, 0)), 3)
    assert_same(mo.gather_nd([10, 20, 30], [[]]), np.zeros(0, int))


@pytest.mark.parametrize("bad", [3, -4, -(2**63), np.uint64(2**64 - 1)])
def test_an_index_out_of_bounds(bad):
    with raises(IndexError, f"gather_nd: `indices` holds {bad} at flat position 0,.* of size 3"):
        mo.gather_nd([10, 20, 30], [[bad]])


@pytest.mark.parametrize("index_axis", [0, -1])
def test_the_first_bad_index_is_named_and_out_stays_as_it_was(index_axis):
    count = 2 * TUNING.elements_per_task + 1
    at, out = np.zeros((2, count), int), np.zeros(count, "float32")
    for first in (count - 1, TUNING.elements_per_task, 0):
        at[1, first] = 5
        place = 2 * first + 1 if index_axis else count + first
        with raises(IndexError, f"holds 5 at flat position {place},.* dim 1 of `data`, of size 4"):
            x = np.ones((9, 4), "float32")
            mo.gather_nd(x, np.moveaxis(at, 0, index_axis), index_axis=index_axis, out=out)
    assert not out.any()


def test_a_dim_of_zero_can_be_filled_but_not_clipped_to():
    x = np.zeros((0, 2), "float32")
    assert mo.gather_nd(x, [[0]], bounds="fill", fill_value=4).tolist() == [[4, 4]]
    with raises(IndexError, "gather_nd: dim 0 of `data` is 0"):
        mo.gather_nd(x, [[0]], bounds="clip")


def test_an_out_that_overlaps_an_input():
    order = np.random.default_rng(0).permutation(5000)
    x, at = order.copy(), order.copy()
    assert mo.gather_nd(x, [order], out=x) is x
    assert mo.gather_nd(order, at[None], out=at) is at
    assert_same((x, at), (order[order], order[order]))
