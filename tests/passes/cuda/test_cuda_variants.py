"""The GPU's forms of the ops other than scans, around their tiles and thresholds."""

import numpy as np
import oracles
import pytest
from gpu.memory import counted, on_gpu, part_of, upload
from gpu.programs import program, ptx
from ops.test_scatter import rounding
from passes.cpu.test_search_variants import table_and_keys
from support import around, assert_same, awkward, sample, tuples_into

import mlirops as mo
from mlirops.emit.gpu import WARP, WARPS, WIDEST_ACCESS
from mlirops.passes.cuda.tuning import TUNING

pytestmark = pytest.mark.cuda

SORT_LENGTHS = around(1, TUNING.rank_sort_up_to, TUNING.sort_tile, 2 * TUNING.sort_tile + WARP)


@pytest.mark.parametrize("rows", around(2, 256, 65536))
def test_ordered_sums_have_the_bits_of_add_at(rows, reseed):
    """The number of rows decides how many digits are sorted."""
    for count in SORT_LENGTHS + around(TUNING.duplicates_in_flight):
        reseed(count)
        x, at, updates = rounding(rows), tuples_into([rows], [count]), rounding(count, seed=1)
        at[:, ::3] = rows - 1
        got = program("ordered sums")(x, at, updates)
        np.add.at(x, at[0], updates)
        assert_same(got, x)


@pytest.mark.parametrize("offset", [0, 1])
def test_rows_of_any_width_and_alignment(offset):
    for width in around(1, 4, 8, 4 * WARP):
        for count in (0, 19, TUNING.rank_sort_up_to + 1):
            x, at = rounding((7, width)), tuples_into([7], [count])
            inputs = x, at, rounding((count, width), seed=1)
            assert_same(on_gpu(program("gather of rows"), x, at, offset=offset), x[at[0]])
            got = on_gpu(program("ordered sums of rows"), *inputs, offset=offset)
            assert_same(got, oracles.scatter_nd(*inputs, "add"))


@pytest.mark.parametrize(
    ("name", "dtype", "mode"),
    [
        ("integer sums", "int64", "add"),
        ("integer maxima", "uint32", "max"),
        ("unordered sums", "float32", "add"),
    ],
)
def test_atomics_lose_no_update_and_need_no_sort(name, dtype, mode, reseed):
    inputs = sample(3, dtype), tuples_into([3], [2000]), sample(2000, dtype, 1)
    for seed in range(4):
        reseed(seed)
        assert_same(program(name)(*inputs), oracles.scatter_nd(*inputs, mode))
    assert "with_rows_atomic" in ptx(name)
    assert "scatter_by_digit" not in ptx(name)


@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_atomic_extremes_follow_the_sign(dtype):
    inputs = sample(500, dtype), tuples_into([500], [900]), sample(900, dtype, 1)
    both = mo.jit(lambda *inputs: (mo.scatter_nd(*inputs, "min"), mo.scatter_nd(*inputs, "max")))
    expected = tuple(oracles.scatter_nd(*inputs, mode) for mode in ("min", "max"))
    assert_same(on_gpu(both, *inputs), expected)


@pytest.mark.parametrize("name", ["ordered sums", "ordered sums of rows"])
def test_ordered_floats_take_no_atomics(name):
    assert "with_rows_atomic" not in ptx(name)
    assert "scatter_by_digit" in ptx(name)


def test_rows_that_replace_each_other_in_any_order_stay_whole():
    updates = np.arange(200, dtype="float32").repeat(70).reshape(200, 70)
    at = np.zeros((1, 200), int)
    [row] = on_gpu(mo.scatter_nd, np.full((1, 70), -1, "float32"), at, updates, ordered=False)
    assert row.min() == row.max() >= 0


def test_an_unordered_float32_sum_keeps_subnormals():
    values = awkward("float32")
    x, updates = (each.ravel() for each in np.meshgrid(values, np.append(values, 2.0**-100)))
    updates = updates.astype("float32")
    with np.errstate(all="ignore"):
        assert_same(program("unordered sums")(x, np.arange(x.size)[None], updates), x + updates)
    least = np.ones(500, "uint32").view("float32")
    total = program("unordered sums")(least[:1], np.zeros((1, 500), int), least)
    assert total.view("uint32").tolist() == [501]


KEYS, SHORTEST = TUNING.index_from_keys, TUNING.index_from_length
LONGEST = KEYS * TUNING.index_elements_per_key


@pytest.mark.parametrize(
    "length", [*around(SHORTEST, TUNING.fanout**4), TUNING.fanout**4 + TUNING.fanout, LONGEST]
)
def test_a_search_with_an_index(length):
    table, keys = table_and_keys([], length, KEYS, "float32", seed=length)
    assert_same(on_gpu(program("search"), table, keys, offset=length % 2), table.searchsorted(keys))


@pytest.mark.parametrize(
    ("length", "count", "is_indexed"),
    [
        (SHORTEST, KEYS, True),
        (SHORTEST - 1, KEYS, False),
        (SHORTEST, KEYS - 1, False),
        (LONGEST + 1, KEYS, False),
    ],
)
def test_an_index_is_built_where_it_pays_and_is_safe_unsorted(length, count, is_indexed, emulator):
    before = emulator.counters()
    found = program("search")(sample(length, "float32"), sample(count, "float32", 1))
    assert ((found >= 0) & (found <= length)).all()
    assert (emulator.counters() - before).launches == 2 + is_indexed  # steps, index, search


def test_sorts_by_rank_and_by_digits(reseed):
    shapes = [(rows, n) for rows in (0, 1, 3) for n in SORT_LENGTHS]
    for number, shape in enumerate([*shapes, (1, (WARPS + 1) * TUNING.sort_tile + 1)]):
        reseed(number)
        x = sample(shape, "int16") >> number % 3 * 7
        assert_same(program("argsort")(x), np.argsort(x, kind="stable"))


def test_selections_around_a_word_and_a_warp_of_bits():
    for length in around(1, WARP, 8 * WARP, WARP * WARP, WARP * TUNING.warp_up_to_length):
        for mask in (sample(length, "bool"), np.arange(length) == length - 1)[: 1 + length % 2]:
            x = (sample((1, length, 2), "float32") + 4) * mask[:, None]
            assert_same(program("argwhere")(x[0].astype("float16")), np.argwhere(x[0]))
            assert_same(program("compress")(mask, x.astype(float)), x[:, mask].astype(float))
            assert_same(program("boxes")(x), oracles.get_valid_counts(x))


def test_sums_have_the_same_bits_at_any_alignment(reseed):
    shapes = [(3, n, 1) for n in around(4, 16, 4 * WARP, 1024, 5000)]
    for shape in shapes + [(2, n, width) for n in (3, 129) for width in around(4, 8)]:
        x, like = rounding(shape), np.empty((shape[0], 1, shape[2]), bool)
        sums = program("collapse")(x, like)
        np.testing.assert_allclose(sums, x.sum(1, float, keepdims=True), rtol=5e-7)
        for offset in (1, 2):
            reseed(offset)
            assert_same(on_gpu(program("collapse"), x, like, offset=offset), sums)


@pytest.mark.parametrize(
    ("name", "shape", "others"),
    [
        ("sum", (4, 2048), []),
        ("sum", (1, 4 * 8192), []),
        ("gather of rows", (9, 1024), [tuples_into([9], [20])]),
        ("collapse", (1, 7, 1024), [np.empty((1, 1, 1024), bool)]),
        ("wrapping collapse", (1, 8, 1024), [np.empty((1, 1, 1024), bool)]),
        ("wrapping collapse", (8, 1024, 1), [np.empty((8, 1, 1), bool)]),
    ],
)
def test_accesses_are_16_bytes_wide(name, shape, others, emulator):
    x = sample(shape, "int32" if name == "wrapping collapse" else "float32")
    done = counted(emulator, program(name), x, *others)
    # A gather's thread also loads its index, and a row's sum is one number.
    loads = (WIDEST_ACCESS + 8) / 2 if name == "gather of rows" else WIDEST_ACCESS
    assert done.global_load_bytes >= 0.99 * loads * done.global_loads > 0
    if shape[-1] > 1:
        assert done.global_store_bytes >= 0.99 * WIDEST_ACCESS * done.global_stores > 0


def test_offsets_beyond_32_bits():
    """Only the last rows of this table are in memory, and no others are named."""
    rows, x, at = 2**33 + 9, rounding((9, 4)), tuples_into([9], [300]) % 9 - 9
    updates, end = rounding((300, 4), seed=1), upload(x)
    table = part_of(end, (9 - rows) * x[0].nbytes, np.broadcast_to(x[0], (rows, 4)))
    assert_same(program("gather of rows")(table, at + rows).numpy(), x[at[0]])
    mo.scatter_nd(table, at, updates, "add", out=table)
    assert_same(end.numpy(), oracles.scatter_nd(x, at, updates, "add"))


@pytest.mark.parametrize("width", [(), (3,)])
def test_runs_of_updates_around_a_warp_and_its_tile(width):
    counts = around(WARP, 2 * WARP, 4 * WARP, 12 * WARP)
    at = np.random.default_rng(0).permutation(np.arange(len(counts)).repeat(counts))[None]
    inputs = rounding((len(counts), *width)), at, rounding((at.size, *width), seed=1)
    got = program("ordered sums of rows" if width else "ordered sums")(*inputs)
    assert_same(got, oracles.scatter_nd(*inputs, "add"))


@pytest.mark.parametrize("width", [(), (3,)])
@pytest.mark.parametrize("mode", ["update", "min", "max"])
def test_the_update_that_prevails_in_order_wins(mode, width, reseed):
    """With few updates for the rows, their claims are hashed. Zeros tie, and NaNs differ."""
    rng = np.random.default_rng(0)
    values = np.float32([0.0, -0.0, 0.0, -0.0, 1, -1, np.nan, -np.nan])
    for seed, rows in enumerate([1, 100, *around(2048), 50_000]):
        reseed(seed)
        x, updates = (rng.choice(values, (n, *width)) for n in (rows, 512))
        at = rng.choice(rng.integers(0, rows, 200), (1, 512))
        got = on_gpu(mo.scatter_nd, x, at, updates, mode)
        for row, new in zip(at[0], updates):
            keeps = np.isnan(x[row]) | (new <= x[row] if mode == "max" else new >= x[row])
            x[row] = np.where(keeps & (mode != "update"), x[row], new)
        assert_same(got.view("uint32"), x.view("uint32"))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16"])
def test_extremes_of_narrow_dtypes_need_no_sort(dtype, emulator):
    inputs = sample(300, dtype), tuples_into([300], [500]), sample(500, dtype, 1)
    assert_same(on_gpu(mo.scatter_nd, *inputs, "min"), oracles.scatter_nd(*inputs, "min"))
    assert counted(emulator, mo.scatter_nd, *inputs, "min").launches == 3


@pytest.mark.parametrize("columns", [(), (5,)])
def test_short_sums_are_accurate_and_mend_an_overflow(columns):
    for length in around(9, 16, TUNING.sum_passes_from_terms, TUNING.sum_warp_from_terms):
        x = np.random.default_rng(0).random((3, length, *columns), "float32")
        x[1, :4], x[2] = (
            np.float32([3e38, 3e38, -3e38, -3e38]).reshape(4, *[1] * len(columns)),
            -0.0,
        )
        x[1, 4:] = 0
        sums = on_gpu(lambda x: mo.collapse_sum(x, (3, 1, *columns)), x)
        np.testing.assert_allclose(sums, x.sum(1, float, keepdims=True), 3e-7)
        assert np.signbit(sums[2]).all()
