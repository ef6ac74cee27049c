"""repeat is NumPy's, with one count or with one for each slice."""

import numpy as np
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
    guarded,
    raises,
    sample,
)

import mlirops as mo


@given(st.lists(st.integers(0, 4), max_size=3), st.sampled_from([None, 0, 2, 7]), st.data(), SEEDS)
def test_any_shape_and_axis(shape, count, data, seed):
    x = sample(shape, "float32", seed).T
    axis = data.draw(st.sampled_from([None, *range(-x.ndim, x.ndim)]))
    length = x.size if axis is None else x.shape[axis]
    counts = np.random.default_rng(seed).integers(0, 4, length) if count is None else count
    for _ in range(3):  # the last is served by the inline cache
        assert_same(mo.repeat(x, counts, axis), np.repeat(x, counts, axis))


@pytest.mark.parametrize("longest", [1, 3, 40, 3000])
def test_long_vectors(longest):
    counts = np.random.default_rng(0).integers(0, longest + 1, 300_000 // longest)
    x = sample(counts.size, "float32")
    for _ in range(3):  # the same shapes, with other totals
        counts[-1] += 1
        assert_same(mo.repeat(x, counts), np.repeat(x, counts))


@pytest.mark.parametrize("dtype", exhaustive_but([*REALS, "complex64", "M8[s]"], "bool", "M8[s]"))
def test_every_dtype_keeps_its_bits(dtype):
    x = awkward(dtype) if dtype in REALS else awkward("int64").view(dtype)
    counts = (np.arange(x.size) % 3 + 1).astype("uint8")
    assert mo.repeat(x, counts).tobytes() == np.repeat(x, counts).tobytes()
    assert mo.repeat(x, counts).dtype == x.dtype


def test_runs_that_end_around_the_edges_of_tiles():
    x = np.float32([1, 2, 3, 4, 5])
    for length in range(TUNING.elements_per_task // 2 - 20, TUNING.elements_per_task // 2 + 90, 7):
        for counts in (
            [0, length, 0, length, 0],
            [length, 1, 1, 0, length],
            [2 * length, 1, 0, 2, 1],
        ):
            assert_same(mo.repeat(x, counts), np.repeat(x, counts))


def test_the_op_is_safe_whatever_its_ends_hold():
    program = mo.compile("""
        func.func @f(%x: tensor<?xi32>, %ends: tensor<?xi64>, %a: tensor<?xi8>) -> tensor<?xi32> {
          %first = arith.constant 0 : index
          %n = tensor.dim %a, %first : tensor<?xi8>
          %y = "mlirops.repeat"(%x, %ends, %n)
            : (tensor<?xi32>, tensor<?xi64>, index) -> tensor<?xi32>
          return %y : tensor<?xi32>
        }""")
    x, like = guarded(np.arange(100, 199, dtype="int32"), True), np.zeros(50_000, "int8")
    for ends in (sample(99, "int64"), sample(99, "int16").astype(int), np.zeros(99, int)):
        assert np.isin(program(x, guarded(ends, True), like), x).all()
    with raises(ValueError, "the length is 50000; expected 0, or more if there is a run"):
        program(x[:0], ends[:0], like)


def test_lists():
    x = np.float32([1, 2])
    assert_same(mo.repeat(x, [3]), np.repeat(x, 3))
    assert_same(mo.repeat(x[:0], []), x[:0])


def test_with_light_work_on_both_sides():
    def spread(x, counts, repeat=mo.repeat):
        return (repeat(x * 2, counts) + 1).astype("int16")

    given = (1, "float32"), (1, "int64")
    for program in (compiled(spread, *given), compiled(spread, *given, schedule="")):
        for length in (0, 1, 500):
            x, counts = sample(length, "float32"), sample(length, "uint8") % 20 * np.int64(1)
            assert_same(program(x, counts), spread(x, counts, np.repeat))


def test_in_a_program():
    def spread(x, counts, ops=mo):
        return ops.repeat(x, counts, 1) + 1, ops.repeat(counts, x.shape[0]), ops.repeat(x, 2, 0)

    program = compiled(spread, (3, "int16"), (1, "int8"))
    for shape in [(2, 3, 4), (1, 1, 1), (0, 2, 1), (2, 0, 3)]:
        x, counts = sample(shape, "int16"), np.int8([2, 0, 100][: shape[1]])
        assert_same(program(x, counts), spread(x, counts, np))
    with raises(ValueError, "repeat: `counts` holds a negative number"):
        program(sample((1, 2, 1), "int16"), np.int8([3, -1]))


@pytest.mark.parametrize(
    ("counts", "error", "message"),
    [
        (-1, ValueError, "holds a negative number"),
        ([5, -1, 0, 0], ValueError, "holds a negative number"),
        ([2**62] * 4, ValueError, "adds up to 2..62"),
        (2**61, ValueError, "more than 2..62 elements"),
        ([2**58, 0, 0, 0], MemoryError, "allocate"),
        ([1, 2], ValueError, "`counts` has 2 elements; expected one, or 4"),
        ([[1] * 4], ValueError, "expected at most one dim"),
        (1.5, TypeError, "expected integers"),
    ],
)
def test_bad_counts(counts, error, message):
    with raises(error, message):
        mo.repeat(np.ones(4, "float32"), counts)
