"""Regrouping changes only the rounding, also where a partial result would leave the float range."""

import numpy as np
import pytest
from support import affine, assert_same, compiled, dask_array, exhaustive_but, row_shapes, sample

import mlirops as mo

LONG = max(length for _, length in row_shapes("f4", "f4"))


def in_order(combine, *x, **options):
    def scan(*x):
        return mo.scan(combine, x, 1, **options)

    return compiled(scan, *((each.ndim, each.dtype) for each in x), schedule="")(*x)


def by_dask(combine, x, axis, **options):
    chunks = [
        dask_array().from_array(each, (1, each.shape[1] // 5 + 1, *each.shape[2:])) for each in x
    ]
    return dask_array().compute(mo.scan(combine, tuple(chunks), axis, **options))[0]


def by_gpu(combine, x, axis, **options):
    def scan(*x):
        return mo.scan(combine, x, axis, **options)

    return compiled(scan, *((each.ndim, each.dtype) for each in x), target="cuda")(*x)


each_way = pytest.mark.parametrize(
    "scan", [mo.scan, by_dask, pytest.param(by_gpu, marks=pytest.mark.cuda)]
)


def test_a_state_outlasts_gains_that_underflow_together():
    gains = np.array([1] * 16384 + [0.5] * 1100 + [2] * 1100 + [1] * 200_000)
    inflow = np.zeros_like(gains)
    inflow[0] = 1e200
    assert mo.scan(affine, (gains, inflow))[1][-1] == 1e200
    assert mo.jit(lambda a, b: mo.scan(affine, (a, b))[1])(gains, inflow)[-1] == 1e200
    lazy = tuple(dask_array().from_array(each, 16384) for each in (gains, inflow))
    assert mo.scan(affine, lazy)[1][-1].compute() == 1e200


# A first state, and runs of gains. All are powers of two, so nothing rounds.
STORIES = {
    "a dip": (2.0**100, [2.0**-50] * 4 + [2.0**50] * 4),
    "a slow dip": (2.0**100, [0.5] * 200 + [2] * 200),
    "a dip into subnormals": (2.0**30, [3 * 2.0**-75, 2.0**-75, 2.0**75, 2.0**75]),
    "a decay": (2.0**100, [2.0**-50] * 4),
    "a peak": (2.0**-100, [2.0**50] * 4 + [2.0**-50] * 4),
}


def told(story, length, start):
    """Two rows, of which the second has the story."""
    state, run = STORIES[story]
    gains, inflow = np.ones((2, length), "f4"), np.zeros((2, length), "f4")
    gains[1, start : start + len(run)], inflow[1, 0] = run, state
    return gains, inflow


@each_way
@pytest.mark.parametrize("length", [1000, LONG])
def test_a_recurrence_gives_what_a_loop_does(scan, length):
    rows = [told(story, length, length // 2048 * 1024 + 16) for story in STORIES]
    for x in rows if scan is not by_gpu else [tuple(map(np.concatenate, zip(*rows)))]:
        assert_same(scan(affine, x, 1), in_order(affine, *x))


@pytest.mark.parametrize("start", [1, 256])
def test_a_subnormal_state_reaches_the_gains_of_a_later_chunk(start):
    gains, inflow = np.ones(1024, "f4"), np.zeros(1024, "f4")
    gains[start + 15 :][:4], gains[-4:], inflow[0] = 2.0**-40, 2.0**40, 2.0**20
    lazy = tuple(dask_array().from_array(each, 256) for each in (gains, inflow))
    assert mo.scan(affine, lazy)[1][-1].compute() == 2.0**20


def dividing(a, b):
    return a[0] * b[0], a[1] / b[0] + b[1]


def in_logs(a, b):
    return a[0] + b[0], a[1] * np.exp2(b[0]) + b[1]


def matrices(a, b):
    return tuple(a[i] * b[j] + a[i + 1] * b[j + 2] for i in (0, 2) for j in (0, 1))


def as_a_product(gains, inflow):
    return np.where(inflow, inflow, gains)


FORMS = {
    "complex": (affine, lambda a, b: (a * np.complex64(1j), b.astype("c8"))),
    "dividing": (dividing, lambda a, b: (1 / a, b)),
    "in logs": (in_logs, lambda a, b: (np.log2(a), b)),
    "the gain itself": (affine, lambda a, b: (as_a_product(a, b), 0 * b)),
    "matrices": (matrices, lambda a, b: (as_a_product(a, b), 0 * a, 0 * a, 1 + 0 * a)),
    "columns": (affine, lambda a, b: (np.stack([a, a], 2), np.stack([b, 0 * b], 2))),
    "products": ("mul", lambda a, b: (as_a_product(a, b),)),
}


@pytest.mark.parametrize("scan", [mo.scan, by_dask])
@pytest.mark.parametrize("form", exhaustive_but(FORMS, "in logs", "columns"))
def test_other_forms_of_recurrence(form, scan):
    combine, arrays = FORMS[form]
    stories = [told(story, LONG, LONG // 2048 * 1024 + 16) for story in ("a dip", "a peak")]
    expected = in_order(combine, *map(np.concatenate, zip(*(arrays(*x) for x in stories))))
    for number, x in enumerate(stories):
        for got, right in zip(scan(combine, arrays(*x), 1), expected):
            np.testing.assert_array_equal(got, right[2 * number : 2 * number + 2])


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_total_outlasts_them_too(exclusive):
    x = told("a decay", 64, 60)
    options = {"identity": (1, 0), "exclusive": exclusive, "return_reduction": True}
    totals = mo.jit(lambda *x: mo.scan(affine, x, **options)[1][1])(*x)
    assert totals.tolist() == [0, 2.0**-100]


@pytest.mark.parametrize("length", [1000, LONG])
@pytest.mark.parametrize("kind", ["average", "sparse rewards", "episodes", "wandering gains"])
def test_everyday_recurrences_stay_regrouped(kind, length):
    rng = np.random.default_rng(0)
    a, b = np.full((1, length), 0.95, "f4"), rng.standard_normal((1, length), "f4") * 100
    if kind == "average":
        b += 1e10
    elif kind == "wandering gains":
        a = rng.uniform(0.5, 1.2, a.shape).astype("f4")
    else:
        b *= rng.random(b.shape) < 0.02
        a *= (rng.random(a.shape) > 0.01) | (kind != "episodes")
    got, expected = mo.scan(affine, (a, b), 1)[1], in_order(affine, a, b)[1]
    np.testing.assert_allclose(got, expected, 1e-4, 1e-3)
    assert (got != expected).any()


@each_way
@pytest.mark.parametrize("dtype", exhaustive_but(["float32", "float64", "complex64"], "float32"))
def test_a_sum_near_the_largest_float_stays_finite(scan, dtype):
    large = 2.0 ** (np.finfo(dtype).maxexp - 1)
    for length in (1000, 4 * LONG):
        x = np.zeros((3, length), dtype)
        x[0, 0], x[0, 2:5] = -large, [large, large, -large]
        x[1, 0], x[1, length // 2 :][:3] = -large, [large, large, -large]
        x[2] = sample(length, dtype)
        assert_same(scan("add", (x,), 1)[0], np.cumsum(x, 1))


def test_an_identity_counts_as_a_term():
    x = np.pad(np.float32([-(2.0**127)] * 2), (0, 60))
    assert mo.exclusive_scan(x, identity=2.0**127)[-1] == -(2.0**127)


def test_a_segmented_sum_near_the_largest_float():
    def segmented(a, b):
        return np.where(b[1], b[0], a[0] + b[0]), a[1] | b[1]

    x = np.pad(np.float32([-1, 0, 1, 1]) * 2.0**127, (0, 60))
    assert_same(mo.scan(segmented, (x, x < 0))[0], np.cumsum(x))


def test_a_sum_that_overflows_in_order_stays_infinite():
    x = np.pad(np.float32([0, 2.0**127, 2.0**127, -(2.0**127)]), (0, 60))
    assert np.isinf(mo.cumsum(x)[2:]).all()


def test_nan_and_large_terms_of_one_sign_do_not_put_a_sum_in_order():
    x = np.ones(2**24 + 16, "float32")
    x[-4:] = -3e38, -np.inf, np.nan, -np.nan
    assert mo.cumsum(x)[-9] == 2**24 + 8
