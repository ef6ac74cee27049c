"""argwhere, nonzero, compress and get_valid_counts."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    COMPLEX,
    REALS,
    SEEDS,
    around,
    assert_same,
    awkward,
    compiled,
    raises,
    sample,
    selection_lengths,
)

import mlirops as mo
from mlirops.passes.cpu.selection.compaction import TILE

SHAPES = st.lists(st.sampled_from([0, 1, 2, 3, 7, 65]), max_size=3)


def masks(length):
    """None, few, half and all of the places, and just the last."""
    draws = np.random.default_rng(length).random(length)
    return [*(draws < share for share in (0, 0.001, 0.5, 1)), np.arange(length) == length - 1]


def selections(mask, x):
    return mo.argwhere(x), mo.compress(mask, x, 1), mo.get_valid_counts(x)


@pytest.mark.parametrize("schedule", [None, ""])
def test_every_tile_edge(schedule):
    program = compiled(selections, (1, "bool"), (3, "float32"), schedule=schedule)
    for length in selection_lengths() + around(TILE // 2):
        for threads, mask in zip([1, 2, 7, 2, 7], masks(length)):
            mo.set_num_threads(threads)
            x = (sample((2, length, 2), "float32") + 4) * mask[:, None]
            assert_same(program(mask, x), (np.argwhere(x), x[:, mask], oracles.get_valid_counts(x)))


@given(SHAPES, SEEDS)
def test_coordinates_of_any_shape(shape, seed):
    x = np.asarray(sample(shape, "bool", seed))
    assert_same(mo.argwhere(x), np.argwhere(x))
    if shape:
        assert_same(mo.nonzero(x.T), np.nonzero(x.T))


@given(SHAPES, SEEDS)
def test_compress_along_any_axis_with_a_mask_of_any_length(shape, seed):
    x = sample(shape, "int16", seed)
    for axis in [None, *range(-len(shape), 0)]:
        mask = sample(x.size if axis is None else shape[axis], "bool", seed)
        for each in (mask, mask[: len(mask) // 2], np.append(mask, [False] * 3)):
            assert_same(mo.compress(each, x, axis), np.compress(each, x, axis))


@pytest.mark.parametrize("width", around(TILE // 2, TILE))
def test_compress_of_slices_as_large_as_a_tile(width):
    mask, x = sample(9, "bool"), sample((9, width), "int16")
    assert_same(mo.compress(mask, x, 0), x[mask])


@pytest.mark.parametrize("dtype", REALS + COMPLEX)
def test_what_counts_as_zero_in_every_dtype(dtype):
    x = awkward(dtype) if dtype in REALS else np.array([0, 1j, -0.0, 1e-45, np.nan] * 9, dtype)
    assert_same(mo.compress(x, x), x[x != 0])


def test_any_nonzero_byte_is_true():
    x = np.array([0, 2, 128, 0, 255] * 20, "uint8")
    assert_same(mo.nonzero(x.view(bool)), np.nonzero(x))


def test_a_mask_that_keeps_something_beyond_the_end():
    with raises(IndexError, "compress: `mask` has 3 elements, and keeps some beyond the 2 of `x`"):
        mo.compress([True, False, True], np.ones(2, "int16"))


@pytest.mark.parametrize(
    ("dtype", "id_index", "score_index"),
    [("float32", 0, 1), ("float16", -1, 0), ("bfloat16", 2, 2), ("float64", 5, 3), ("int8", 1, 0)],
)
@given(batch=st.integers(0, 3), count=st.integers(0, 70), seed=SEEDS)
def test_valid_boxes(dtype, id_index, score_index, batch, count, seed):
    boxes = sample((batch, count, 6), dtype, seed)
    if dtype != "int8":
        boxes.reshape(-1)[::7] = np.nan
    for threshold in (-1.5, 0, 2, np.nan):
        inputs = boxes, threshold, id_index, score_index
        with np.errstate(invalid="ignore"):
            assert_same(mo.get_valid_counts(*inputs), oracles.get_valid_counts(*inputs))


def test_a_score_that_rounds_up_does_not_pass_its_own_threshold():
    boxes = np.array([[[0, 0.1], [0, 0.2]]], "float32")
    assert mo.get_valid_counts(boxes, 0.1)[2].tolist() == [[1, -1]]
