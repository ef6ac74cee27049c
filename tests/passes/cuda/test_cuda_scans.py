"""Scans by a thread, a warp and a chain of blocks, around the edge of every tile."""

import numpy as np
import pytest
from gpu.memory import on_gpu
from gpu.programs import program
from passes.cpu.test_scan_variants import Case, add, first, segmented_sum
from support import affine, around, assert_same, compiled, expected_scan, raises, sample

import mlirops as mo
from mlirops.emit.gpu import WARP, WARPS, WIDEST_ACCESS
from mlirops.passes.cuda.tuning import TUNING

pytestmark = pytest.mark.cuda


def tiles(*dtypes):
    """The elements that a warp takes at once, alone and in a chain, and those of a whole block."""
    lanes = min(4, WIDEST_ACCESS // max(np.dtype(each).itemsize for each in dtypes))
    alone, chained = (
        max(1, loads // len(dtypes)) * WARP * lanes
        for loads in (TUNING.warp_loads, TUNING.chain_loads)
    )
    return alone, chained, chained * WARPS


def row_shapes(*dtypes):
    alone, chained, block = tiles(*dtypes)
    short = around(1, 8, 16, TUNING.thread_up_to_length, alone, 2 * alone + 4)
    long = around(TUNING.warp_up_to_length, block, block + chained, 2 * block)
    return [
        *((rows, n) for rows in (0, 1, 3) for n in short),
        *((rows, 3) for rows in around(TUNING.small_block)),
        *((1, n) for n in long),
        (3, 2 * block + 5),
    ]


def column_shapes(*dtypes):
    _, chained, block = tiles(*dtypes)
    short = around(1, TUNING.thread_up_to_height, TUNING.words_in_flight // len(dtypes))
    return [
        *((2, n, width) for n in short for width in (0, 1, 3)),
        *((1, n, 2) for n in around(chained, block)),
        (2, 2 * block + 5, 2),
    ]


CASES = {
    "reverse bytes": (Case(add, ("int8",), reverse=True, totals=True), 2),
    "first": (Case(first, ("int16",)), 2),
    "affine": (Case(affine, ("uint32", "uint32"), totals=True), 2),
    "segments": (Case(segmented_sum, ("float64", "bool"), (0, False), exclusive=True), 2),
    "columns of affine": (Case(affine, ("int64", "int64"), (1, 0), True, True, True), 3),
}


@pytest.mark.parametrize("name", CASES)
def test_every_tile_edge_at_any_alignment(name, reseed):
    case, rank = CASES[name]
    scan = compiled(case.scan, *((rank, each) for each in case.dtypes), target="cuda")
    for number, shape in enumerate((row_shapes if rank == 2 else column_shapes)(*case.dtypes)):
        if shape[1] or case.identity:
            x = case.inputs(shape)
            for offset in (0, 1 + number % 3):
                reseed(number + offset)
                assert_same(on_gpu(scan, *x, offset=offset), case.expected(x))


def test_many_lines_need_no_chain(emulator):
    """A chain takes one more, which clears the states of its tiles."""

    def launches(name, shape):
        x, before = sample(shape, "float32"), emulator.counters()
        assert_same(program(name)(x), np.cumsum(x, 1))
        return (emulator.counters() - before).launches

    longest, columns = TUNING.warp_up_to_length, TUNING.thread_from_columns
    assert [launches("sum", (2, n)) for n in (longest, longest + 1)] == [1, 2]
    assert launches("sum of columns", (1, TUNING.thread_up_to_height + 1, 9)) == 2
    assert launches("sum of columns", (2, TUNING.thread_up_to_height + 1, columns // 2)) == 1


@pytest.mark.exhaustive
def test_many_long_rows_take_a_warp_each(emulator):
    x = np.ones((TUNING.warp_from_rows, TUNING.warp_up_to_length + 1), "float32")
    before = emulator.counters()
    assert (program("sum")(x) == np.cumsum(x[0])).all()
    assert (emulator.counters() - before).launches == 1


@pytest.mark.parametrize("rows", around(TUNING.full_blocks_from_threads))
def test_small_and_full_blocks(rows):
    x = sample((rows, 2), "float32")
    assert_same(program("sum")(x), np.cumsum(x, 1))


def test_more_tiles_than_a_block_looks_back_over(reseed):
    x = np.random.default_rng(0).random(
        (1, (TUNING.look_back_tiles + 20) * tiles("float32")[2]), "float32"
    )
    reseed(1)  # One block at a time, so each finds a prefix next to it.
    sums = program("sum")(x)
    np.testing.assert_allclose(sums, np.cumsum(x, 1, float), rtol=2e-6)
    reseed(3)  # All at once.
    assert_same(program("sum")(x), sums)


@pytest.mark.exhaustive
def test_a_state_so_wide_that_fewer_threads_look_back(reseed):
    x = [sample((1, 250 * tiles(*["int64"] * 17)[2]), "int64", seed) for seed in range(17)]
    scan = compiled(lambda *x: mo.scan("add", x), *[(2, "int64")] * 17, target="cuda")
    reseed(3)
    assert_same(scan(*x), tuple(np.cumsum(each, 1) for each in x))


@pytest.mark.parametrize("dtype", ["float16", "complex64"])
def test_conversions_on_the_way_in_and_out(dtype):
    for shape in row_shapes(*["float32"] * (1 + (dtype == "complex64"))):
        x = sample(shape, dtype)
        expected = np.cumsum(x, 1, np.result_type(dtype, "float32")).astype(dtype)
        assert_same(on_gpu(mo.cumsum, x, 1, offset=shape[1] % 2), expected)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("sum", (5, 700)), ("sum", (2, 9 * tiles("f4")[2])), ("sum of columns", (1, 30000, 2))],
)
def test_float_sums_are_repeatable_monotone_and_level_over_zeros(name, shape, reseed):
    rng = np.random.default_rng(0)
    x = (rng.lognormal(0, 3, shape) * (rng.random(shape) < 0.5)).astype("float32")
    sums = program(name)(x)
    steps = np.diff(sums, axis=1)
    assert (steps >= 0).all()
    assert not steps[x[:, 1:] == 0].any()
    for seed in range(8):
        reseed(seed)
        assert_same(on_gpu(program(name), x, offset=seed % 3), sums)


@pytest.mark.parametrize("length", [100, 2 * tiles("f4", "f4")[2] + 5])
def test_only_a_line_that_overflows_when_regrouped_is_redone(length):
    factors, terms = np.ones((2, length), "float32"), sample((2, length), "float32")
    terms[0, 0] = 2**24  # In order, the small terms after it would be rounded one by one.
    regrouped = program("recurrence")(factors, terms)[0][1][0]
    assert (regrouped != np.cumsum(terms[0])).any()
    factors[1], factors[1, 0], terms[1] = 1e10, 0, 0
    scanned, totals = program("recurrence")(factors, terms)
    assert not any(each[1].any() for each in scanned + totals)
    assert_same(scanned[1][0], regrouped)


@pytest.mark.parametrize("length", [5, 300])
def test_a_shift_sees_all_64_bits_of_its_count(length):
    def shifted_out(a, b):
        return a[0] | b[0] | (b[1] << b[2]) | (b[1] >> b[2]), b[1], b[2]

    x = tuple(np.full(length, n, "uint64") for n in (0, 4, 2**32 + 1))
    assert_same(on_gpu(lambda *x: mo.scan(shifted_out, x), *x), x)


def test_a_recurrence_of_floats_in_every_variant():
    for shape in row_shapes("float32", "float32"):
        x = np.where(sample(shape, "bool"), *np.float32([1, -1])), sample(shape, "float32") + 8
        scanned, totals = program("recurrence")(*x)
        expected = expected_scan(affine, x, 1, (1, 0), totals=True)
        for pair in zip(scanned + totals, expected[0] + expected[1]):
            np.testing.assert_array_equal(*pair)


@pytest.mark.parametrize("width", around(TUNING.band_columns, 2 * TUNING.band_columns + 8))
def test_columns_in_several_bands(width, reseed):
    reseed(3)  # All blocks at once.
    x = sample((2, 700, width), "float32")
    assert_same(on_gpu(program("sum of columns"), x), np.cumsum(x, 1))


@pytest.mark.parametrize("width", [3, TUNING.band_columns + 9])
def test_only_a_column_that_overflows_when_regrouped_is_redone(width, reseed):
    x = np.random.default_rng(0).random((2, 3000, width), "float32")
    expected = program("sum of columns")(x)
    x[1, 2000:2004, -2] = 3e38, -3e38, -3e38, 3e38
    expected[1, :, -2] = np.cumsum(x[1, :, -2])
    for seed in (0, 3):
        reseed(seed)
        assert_same(program("sum of columns")(x), expected)


@pytest.mark.parametrize("columns", [(), (3,)])
def test_a_warp_keeps_the_order_of_a_short_product(columns):
    for length in around(TUNING.thread_up_to_length, 4 * WARP, TUNING.warp_up_to_length - 1):
        x = np.random.default_rng(0).uniform(0.9, 1.1, (3, length, *columns)).astype("float32")
        assert_same(on_gpu(mo.cumprod, x, 1, offset=length % 2), np.cumprod(x, 1))


def troubled_factors(length, dtype):
    """Rows whose products leave their range: for good, for a while, or only when regrouped."""
    rng, big = np.random.default_rng(0), np.finfo(dtype).max ** 0.7
    drawn = [(-1.5, 1.5), (-3, -1), (0, 1), (0.999, 1.001), (0.55, 0.95), (0.5, 1.3)]
    for low, high in drawn:
        for late in [(), (0,), (np.inf,), (np.nan,), (-0.0, np.nan), (big, big, 1 / big, 1 / big)]:
            row = rng.uniform(low, high, length).astype(dtype)
            row[length - 300 :][: len(late)] = late
            yield row
    for at in (5, 31, 1023, length - 50):
        for run in [(1 / big, big, big, 1 / big), (big, 1 / big, 1 / big, big), (0, big, big)]:
            row = np.ones(length, dtype)
            row[at:][: len(run)] = run
            yield row


def assert_rounded(found, expected):
    np.testing.assert_allclose(found, expected, 1e-4, np.finfo(expected.dtype).tiny)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


def test_long_products_leave_their_range_as_they_do_in_order(reseed):
    reseed(3)
    rows = np.stack([*troubled_factors(tiles("f4")[2] + 700, "float32")])
    columns = np.stack([*troubled_factors(TUNING.warp_up_to_length + 700, "float64")], 1)[None]
    with np.errstate(all="ignore"):
        assert_rounded(program("real product")(rows), expected := np.cumprod(rows, 1))
        assert_rounded(program("total product")(rows), expected[:, -1])
        assert_rounded(program("product of columns")(columns), np.cumprod(columns, 1))
        before = on_gpu(lambda x: mo.cumprod(x, 1, exclusive=True, reverse=True), rows[:, ::-1])
        assert_rounded(before[:, -2::-1], expected[:, :-1])


def test_a_long_product_of_factors_up_to_1_never_increases():
    x = 1 - np.random.default_rng(0).lognormal(-14, 2, (2, 3 * tiles("f4")[2])).astype("float32")
    assert (np.diff(program("real product")(x)) <= 0).all()


def test_a_first_gain_that_is_never_used_excuses_no_nan():
    gains, terms = np.full((2, 1, 300), [[[1e10]], [[0]]], "float32")
    gains[0, 0] = np.nan
    assert not on_gpu(lambda *x: mo.scan(affine, x, 1)[1], gains, terms).any()


@pytest.mark.parametrize("length", [300, 2 * tiles("f4", "f4")[2] + 5])
def test_nan_and_infinity_spread_in_a_recurrence_as_they_do_in_order(length):
    gains, terms = np.random.default_rng(0).random((2, 7, length), "float32")
    gains[6], terms[6, 250] = 2 * gains[6], np.nan
    terms[0, 99] = gains[1, 99] = terms[2, 200] = terms[3, 200] = np.nan
    terms[2, 9] = terms[4, 9] = np.inf
    gains[3, :99], terms[3, :99] = 1e10, 0  # Regrouped, this would be NaN too early.
    terms[5, 99], gains[5, 200] = -np.inf, 0
    expected = terms.copy()
    with np.errstate(all="ignore"):
        for n in range(1, length):
            expected[:, n] += expected[:, n - 1] * gains[:, n]
    np.testing.assert_allclose(program("recurrence")(gains, terms)[0][1], expected, rtol=1e-5)


@pytest.mark.parametrize("nan", [complex(np.nan, 0), complex(0, np.nan)])
def test_a_nan_in_one_part_spreads_to_the_other_a_step_later(nan):
    gains, terms = np.full((1, 5000), 0.5, "complex64"), np.ones((1, 5000), "complex64")
    terms[0, 3000] = nan
    found = on_gpu(mo.linear_recurrence, gains, terms).view("float32").ravel()
    assert_same(np.isnan(found[:6002]), np.isnan(terms.view("float32")[0, :6002]))
    assert np.isnan(found[6002:]).all()


def test_an_infinite_term_does_not_hide_an_overflow_of_the_others():
    x = np.ones((2, 2 * tiles("f4")[2]), "float32")
    x[:, -99], x[1, 30:34] = np.inf, (-3e38, -3e38, 3e38, 3e38)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(program("sum")(x), np.cumsum(x, 1))


@pytest.mark.parametrize("shape", [(70, 5), (70, 32), (2, 100, 3)])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_thread_checks_each_sum_that_it_stores(shape, reverse):
    x = np.zeros(shape, "int32")
    x[1, 0 if reverse else -1], x[1, 2] = 2**31 - 1, 1
    with raises(OverflowError, "int32"):
        on_gpu(mo.cumsum, x, 1, reverse=reverse)
    options = {"exclusive": True, "reverse": reverse}
    assert_same(on_gpu(mo.cumsum, x, 1, **options), mo.cumsum(x, 1, **options))
