"""scatter_nd gives the bits of np.add.at and its kin, in place or not, on any number of threads."""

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
    assert_same,
    compiled,
    exhaustive_but,
    exhaustive_rows_but,
    indexing_sizes,
    offset_by,
    raises,
    sample,
    tuples_into,
)

import mlirops as mo

MODES = ["update", "add", "mul", "min", "max"]
INTEGER_MODES = list(zip(REALS, ["add", "min", "mul", "max", "add", "max", "min", "mul", "max"]))
DIMS = st.lists(st.integers(0, 4), max_size=2)
# Enough float32 rows and updates for a scatter to be partitioned.
LONG, MANY = TUNING.partition_from_bytes // 4 + 3, 9 * TUNING.updates_per_chunk + 3


def rounding(shape, dtype="float32", seed=0):
    """Values near 1, whose sums and products depend on their order."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "biu":
        return sample(shape, dtype, seed)
    imaginary = 1j * rng.normal(0, 0.1, shape) if np.dtype(dtype).kind == "c" else 0
    return (rng.normal(1, 0.01, shape) + imaginary).astype(dtype)


@pytest.mark.parametrize(
    ("mode", "bounds"), [("add", "raise"), ("update", "drop"), ("mul", "clip")]
)
@pytest.mark.parametrize("has_rows", [False, True])
def test_every_tile_edge(has_rows, mode, bounds):
    def scatter(x, at, updates):
        return mo.scatter_nd(x, at, updates, mode, bounds=bounds)

    array = 1 + has_rows, "float32"
    reference = compiled(scatter, array, (2, "int64"), array, schedule="")
    for rows, width, count in indexing_sizes():
        x, updates = (rounding((n, width)[: 1 + has_rows], seed=n) for n in (rows, count))
        inputs = x, tuples_into([rows], [count], beyond=2 * (bounds != "raise")), updates
        expected = oracles.scatter_nd(*inputs, mode, bounds=bounds)
        assert_same((scatter(*inputs), reference(*inputs)), (expected, expected))


@pytest.mark.parametrize("mode", exhaustive_but(MODES, "update", "add", "max"))
@pytest.mark.parametrize("shape", [(LONG,), (LONG // 16, 17)])
def test_skewed_indices_on_any_number_of_threads(shape, mode):
    x, updates = rounding(shape), rounding((MANY, *shape[1:]), seed=1)
    updates[-5:] = np.nan
    at = np.random.default_rng(0).zipf(1.3, (1, MANY)) * 7919 % len(x)
    at[0, -5:] = range(5)
    expected = oracles.scatter_nd(x, at, updates, mode)
    for threads in (1, 2, 7) * 7:
        mo.set_num_threads(threads)
        assert_same(mo.scatter_nd(x, at, updates, mode), expected)


@pytest.mark.parametrize("step", [1, -1])
def test_sorted_indices_of_a_large_table(step):
    x, updates = rounding(LONG), rounding(MANY, seed=1)
    at = np.arange(MANY)[None, ::step] // 3
    assert_same(mo.scatter_nd(x, at, updates, "add"), oracles.scatter_nd(x, at, updates, "add"))


@pytest.mark.parametrize("rest", [(), (3,)])
@pytest.mark.parametrize("rows", [1, 2, 40, 1000, 3 * MANY])
def test_sorted_indices_and_those_that_only_seem_so(rows, rest):
    x, updates = rounding((rows, *rest)), rounding((MANY, *rest), seed=1)
    rising = np.sort(np.random.default_rng(0).integers(0, rows, MANY))[None]
    # No sample meets these places.
    strays = [(), (5, 0), (5, rows - 1), (MANY - 5, 0), (MANY // 2 + 5, -1), (77, rows)]
    for number, stray in enumerate(strays):
        mo.set_num_threads([1, 2, 7][number % 3])
        at = rising.copy()
        at[0, stray[:1]] = stray[1:]
        expected, own = oracles.scatter_nd(x, at, updates, "add", bounds="drop"), x.copy()
        assert_same(mo.scatter_nd(x, at, updates, "add", bounds="drop"), expected)
        assert_same(mo.scatter_nd(own, at, updates, "add", bounds="drop", out=own), expected)
    assert_same(
        mo.scatter_nd(x, rising, updates, "add"), oracles.scatter_nd(x, rising, updates, "add")
    )
    with raises(IndexError, f"holds {rows} at flat position 77,"):
        mo.scatter_nd(x, at, updates, "add")


def test_points_whose_rows_another_thread_finds():
    x = rounding((150, 149))
    fewest, most = (
        TUNING.relay_rounds * n for n in (TUNING.relay_chunk_from, TUNING.relay_chunk_up_to)
    )
    for count, threads in zip([fewest, fewest + 1, most, most + 1], [1, 2, 7, 2]):
        mo.set_num_threads(threads)
        mixed, updates = tuples_into(x.shape, [count]), rounding(count, seed=1)
        for at in (mixed, mixed % 149):
            expected, own = oracles.scatter_nd(x, at, updates, "add"), x.copy()
            assert_same(mo.scatter_nd(own, at, updates, "add"), expected)
        at[1, -1] = 149
        with raises(IndexError, f"holds 149 at flat position {2 * count - 1},"):
            mo.scatter_nd(x, at, updates, "add")


def test_many_rows_of_any_width_into_a_small_table():
    count = 7 * TUNING.updates_per_padded_row
    for width in range(2, 3 * TUNING.max_lanes):
        x, updates = rounding((7, width)), rounding((count, width), seed=1)
        at = tuples_into([7], [count], beyond=2)
        expected = oracles.scatter_nd(x, at, updates, "add", bounds="drop")
        assert_same(mo.scatter_nd(x, at, updates, "add", bounds="drop"), expected)
        assert_same(mo.scatter_nd(x, at, updates, "add", bounds="drop", out=x), expected)


@pytest.mark.parametrize(
    ("length", "index_axis", "bounds"),
    [(0, 0, "raise"), (2, -1, "drop"), *exhaustive_rows_but([(3, 0, "clip")])],
)
@given(places=DIMS, rest=DIMS, seed=SEEDS)
def test_any_shapes_with_updates_that_broadcast(length, index_axis, bounds, places, rest, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, length)
    x = sample((*sizes, *rest), "int32", seed)
    at = np.moveaxis(tuples_into(sizes, places, seed, bounds != "raise"), 0, index_axis)
    updates = sample([rng.choice([1, n]) for n in places + rest][rng.integers(2) :], "int32")
    options = {"mode": "add", "index_axis": index_axis, "bounds": bounds}
    assert_same(
        mo.scatter_nd(x, at, updates, **options), oracles.scatter_nd(x, at, updates, **options)
    )


@pytest.mark.parametrize(
    ("dtype", "mode"),
    [
        *INTEGER_MODES[::3],
        *exhaustive_rows_but(INTEGER_MODES[1::3] + INTEGER_MODES[2::3]),
        *((dtype, "add") for dtype in ["float16", "bfloat16", "float64", *COMPLEX]),
        *[("float16", "max"), ("bfloat16", "mul"), ("bool", "mul")],
    ],
)
def test_every_dtype_rounds_at_each_update(dtype, mode):
    for count in (50, MANY // 8):
        x, updates = rounding((70, 259), dtype), rounding((count, 259), dtype, 1)
        inputs = x, tuples_into([70], [count]), updates, mode
        assert_same(mo.scatter_nd(*inputs), oracles.scatter_nd(*inputs))


@pytest.mark.parametrize(
    ("dtype", "mode", "width"),
    [("int64", "add", ()), ("int8", "mul", (3,)), ("int32", "min", ()), ("uint16", "max", (17,))],
)
def test_many_exact_updates_of_a_small_table(dtype, mode, width):
    for copies in (2, 3, TUNING.max_copies + 1):
        count = copies * TUNING.updates_per_copy + 5
        x, updates = sample((301, *width), dtype), sample((count, *width), dtype, 1) | 1
        at = tuples_into([300], [count], beyond=3).clip(-300, None) * 2  # odd rows get nothing
        expected = oracles.scatter_nd(x, at, updates, mode, bounds="drop")
        assert_same(mo.scatter_nd(x, at, updates, mode, bounds="drop", out=x), expected)


def test_complex_products():
    inputs = sample(9, "complex64"), tuples_into([9], [30]), sample(30, "complex64", 1), "mul"
    assert_same(mo.scatter_nd(*inputs), oracles.scatter_nd(*inputs))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_index_dtype_up_to_its_limits(dtype):
    limits = np.iinfo(dtype)
    at = np.array([[limits.min, 0, 127, limits.max] * 9], dtype)
    inputs = rounding(300), at, rounding(36), "add"
    assert_same(mo.scatter_nd(*inputs, bounds="drop"), oracles.scatter_nd(*inputs, bounds="drop"))


@pytest.mark.parametrize(
    ("dtype", "updates"),
    [
        ("int32", [1.9, -1.9, 0.5]),
        ("uint8", np.array([-1, 300, 2])),
        ("bool", [0.5, 0, -2]),
        ("float16", np.array([1 + 2**-11 + 2**-30, 1e9, 3])),
        ("complex64", 2),
    ],
)
def test_updates_are_cast_as_in_an_assignment(dtype, updates):
    inputs = np.zeros(4, dtype), [[3, 0, 1]], updates
    assert_same(mo.scatter_nd(*inputs), oracles.scatter_nd(*inputs))


@pytest.mark.parametrize(("tuples", "rest"), [((1, 0), ()), ((2, 3, 0), ()), ((1, 0), (2,))])
def test_no_tuples_by_their_type(tuples, rest):
    x = sample((4,) * tuples[0] + rest, "float32")
    given = x, np.zeros(tuples, int), np.zeros(tuples[1:] + rest, "float32")
    declared = [mo.Tensor(each.shape, each.dtype) for each in given]
    assert_same(mo.compile(mo.build(mo.scatter_nd, *declared))(*given), x)


def test_one_program_for_any_number_of_tuples():
    declared = mo.Tensor((2, 2)), mo.Tensor((2, None), "int64"), mo.Tensor((None,))
    program = mo.compile(mo.build(lambda *x: mo.scatter_nd(*x, "add", ordered=False), *declared))
    x = np.zeros((2, 2), "float32")
    assert program(x, [[1, 1, 0], [0, 1, 0]], [2, 3, 0]).tolist() == [[0, 0], [2, 3]]
    assert program(x, [[0], [1]], [5]).tolist() == [[0, 5], [0, 0]]
    with raises(ValueError, "scatter_nd: dim 0 of `updates` is 1; expected 2"):
        program(x, [[0, 0], [1, 1]], [5])


@pytest.mark.parametrize(
    "layout",
    [np.copy, lambda x: x[::-1].copy()[::-1], lambda x: x.astype(">f4"), lambda x: offset_by(x, 1)],
)
@pytest.mark.parametrize(("rows", "count"), [(9, 20), (LONG, MANY)])
def test_in_place_all_or_nothing(rows, count, layout):
    before, at, updates = rounding(rows), tuples_into([rows], [count]), rounding(count, seed=1)
    x, bad = layout(before), at.copy()
    bad[0, -1] = rows
    with raises(IndexError, f"scatter_nd: .* {rows} at flat position {count - 1},.* size {rows}"):
        mo.scatter_nd(x, bad, updates, "add", out=x)
    assert_same(x.astype("float32"), before)
    assert mo.scatter_nd(x, at, updates, "add", out=x) is x
    assert_same(x.astype("float32"), oracles.scatter_nd(before, at, updates, "add"))


@pytest.mark.parametrize(
    "parts",
    [
        lambda x: (x, x[None], x, x),
        lambda x: (x[:-1], x[None, :9] // 2, x[:9].copy(), x[1:]),
        lambda x: (x, x[None].copy(), x[::-1], x),
        lambda x: (x + 1, x[None].copy(), x, x),
        lambda x: (x, x[None].copy(), x[3:4], x),
        lambda x: (square := x.reshape(30, 30), [[4, 2]], square[1:3].copy(), square.T),
    ],
)
def test_an_out_that_overlaps_an_input(parts):
    *inputs, out = parts(np.random.default_rng(0).permutation(900))
    expected = oracles.scatter_nd(*inputs, "add")
    assert_same(mo.scatter_nd(*inputs, "add", out=out), expected)
