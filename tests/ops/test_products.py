"""Float products have NumPy's bits. A few long rows are regrouped, if that only rounds."""

import numpy as np
import pytest
from support import (
    TUNING,
    around,
    assert_same,
    compiled,
    exhaustive_but,
    exhaustive_rows_but,
    guarded,
    scan_tiles,
)

import mlirops as mo

LONG = TUNING.chain_from_chunks * scan_tiles("float32")[1] + 77
BANDS = [
    (rows, length)
    for rows in around(TUNING.band_rows, 2 * TUNING.band_rows + 2)
    for length in [*around(TUNING.band_from_length), 130]
]


def near_one(shape, dtype="float32"):
    return np.exp(np.random.default_rng(0).standard_normal(shape) / 256).astype(dtype)


def in_order(x, exclusive=False, reverse=False):
    step, wide = -1 if reverse else 1, np.promote_types(x.dtype, "float32")
    with np.errstate(all="ignore"):
        products = np.cumprod(np.insert(x[..., ::step], 0, 1, -1), -1, wide).astype(x.dtype)
    return (products[..., :-1] if exclusive else products[..., 1:])[..., ::step]


@pytest.mark.parametrize(
    ("dtype", "exclusive", "reverse"),
    exhaustive_rows_but(
        [(d, e, r) for d in ("f2", "f4", "f8") for e in (False, True) for r in (False, True)],
        ("f4", False, False),
        ("f8", True, True),
    ),
)
def test_bands_of_rows_keep_their_order(dtype, exclusive, reverse):
    for number, shape in enumerate([*BANDS, (TUNING.band_rows, LONG)]):
        x = np.random.default_rng(number).standard_normal(shape).astype(dtype)
        got = mo.cumprod(guarded(x, not reverse), 1, exclusive=exclusive, reverse=reverse)
        assert_same(got, in_order(x, exclusive, reverse))


def test_bands_take_other_combiners_totals_and_fused_work():
    def smooth(x, y):
        pair = lambda a, b: (a[0] / 2 + b[0], a[1] - b[1])  # noqa: E731
        scanned, totals = mo.scan(pair, (x * 3, y), 1, return_reduction=True)
        return scanned[0] + 1, *totals

    given = (2, "float32"), (2, "int16")
    program, reference = compiled(smooth, *given), compiled(smooth, *given, schedule="")
    assert '"bands"' in program.stages["variants"]
    for shape in BANDS:
        x = near_one(shape), (near_one(shape) * 999).astype("int16")
        assert_same(program(*x), reference(*x))


@pytest.mark.parametrize("dtype", exhaustive_but(["float32", "float64"], "float32"))
@pytest.mark.parametrize("backwards", exhaustive_but([False, True], False))
def test_a_long_row_is_regrouped_the_same_on_any_number_of_threads(dtype, backwards):
    x, how = near_one((2, LONG), dtype), {"exclusive": backwards, "reverse": backwards}
    got = mo.cumprod(x, 1, **how)
    np.testing.assert_allclose(got, in_order(x.astype("g"), **how), 999 * np.finfo(dtype).eps)
    assert (got != in_order(x, **how)).any()
    for threads in (1, 7):
        mo.set_num_threads(threads)
        assert_same(mo.cumprod(x, 1, **how), got)


def test_a_decay_is_regrouped_and_never_increases():
    x = np.minimum(near_one(LONG), 1)
    got = mo.cumprod(x)
    np.testing.assert_allclose(got, in_order(x), 1e-4, np.finfo("float32").tiny)
    assert (got[:999] != in_order(x)[:999]).any()
    assert (np.diff(got) <= 0).all()
    assert got[-1] == 0


@pytest.mark.parametrize("dtype", exhaustive_but(["float32", "float64"], "float32"))
def test_a_long_row_that_leaves_its_range_has_numpys_bits(dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp * 3 // 4)
    stories = [
        [1 / big, 1 / big, big, big],
        [big, big, 1 / big, 1 / big],
        [big, 1 / big, 1 / big, big],
        [1 / big, big, big, 1 / big],
        [0, big, big],
        [0, np.inf],
        [np.nan],
    ]
    chunk = scan_tiles(dtype)[1]
    for story in stories:
        for start in (0, chunk - 1, 3 * chunk + 6, LONG - 4):
            x = near_one(LONG, dtype)
            x[start:][: len(story)] = story
            assert_same(mo.cumprod(x), in_order(x))


def test_totals_and_segments_keep_the_order_of_a_long_row():
    x = near_one(LONG)
    assert_same(mo.scan("mul", x, return_reduction=True)[0], in_order(x))
    assert_same(mo.cumprod(x, segments=np.zeros(LONG, "int8")), in_order(x))
