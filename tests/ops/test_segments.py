"""A scan with `segments` is the plain scan of each run of equal ids."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SEEDS,
    affine,
    assert_same,
    compiled,
    exhaustive_rows_but,
    expected_scan,
    raises,
    sample,
)

import mlirops as mo

_PLAIN = {
    "cumsum": (np.add, 0),
    "cumprod": (np.multiply, 1),
    "cummax": (np.maximum, -np.inf),
    "cummin": (np.minimum, np.inf),
    "logcumsumexp": (np.logaddexp, -np.inf),
}


def runs(ids):
    edges = [0, *np.flatnonzero(ids[1:] != ids[:-1]) + 1, len(ids)]
    return itertools.starmap(slice, itertools.pairwise(edges))


def expected(op, x, ids, axis=-1, exclusive=False, reverse=False):
    (ufunc, identity), result = _PLAIN[op], np.empty_like(x)
    step = -1 if reverse else 1
    lines = [np.moveaxis(each, axis, -1)[..., ::step] for each in (x, ids, result)]
    for lane in np.ndindex(lines[0].shape[:-1]):
        terms, own, results = (each[lane] for each in lines)
        for run in runs(own) if own.size else ():
            scanned = ufunc.accumulate(terms[run])
            results[run] = [identity, *scanned[:-1]] if exclusive else scanned
    return result


def ids_of(shape, length, seed=0):
    """Runs of about this length along the last axis, whose ids come again."""
    return np.cumsum(np.random.default_rng(seed).random(shape) < 1 / length, -1) % 3


_KINDS = [*((op, "float32") for op in _PLAIN), ("cumsum", "int32"), ("cumsum", "complex64")]


@pytest.mark.parametrize(
    ("op", "dtype", "exclusive", "reverse"),
    exhaustive_rows_but(
        [(*kind, *how) for kind in _KINDS for how in itertools.product([False, True], repeat=2)],
        ("cumsum", "float32", False, False),
        ("cumsum", "int32", True, True),
        ("cummax", "float32", False, True),
        ("logcumsumexp", "float32", True, False),
    ),
)
def test_segments_of_any_length(op, dtype, exclusive, reverse):
    for shape, length in [((900, 3), 2), ((3, 700), 1), ((3, 700), 9), ((1, 150_000), 20_000)]:
        x, ids = sample(shape, "float32").astype(dtype), ids_of(shape, length)
        x = np.sign(x) if op == "cumprod" else x
        got = getattr(mo, op)(x, 1, exclusive=exclusive, reverse=reverse, segments=ids)
        wanted = expected(
            op, x.astype(float if op[0] == "l" else dtype), ids, 1, exclusive, reverse
        )
        if op == "logcumsumexp":
            np.testing.assert_allclose(got, wanted, 1e-5, 1e-6)
        else:
            assert_same(got, wanted)


@given(st.lists(st.integers(0, 4), max_size=3), st.booleans(), st.data(), SEEDS)
def test_any_axis(shape, is_shared, data, seed):
    x = sample(shape, "float32", seed).T
    axis = data.draw(st.sampled_from([None, *range(-x.ndim, x.ndim)]))
    lines, at = (x.ravel(), 0) if axis is None else (x, axis % x.ndim)
    ids = np.random.default_rng(seed).integers(0, 2, lines.shape[at] if is_shared else x.shape)
    spread = ids.reshape(
        [-1 if n == at else 1 for n in range(lines.ndim)] if is_shared else lines.shape
    )
    wanted = expected("cumsum", lines, np.broadcast_to(spread, lines.shape), at)
    for _ in range(4):  # the last is served by the inline cache
        assert_same(mo.cumsum(x, axis, segments=ids), wanted)


def test_the_inline_cache_reads_new_ids():
    x = sample((3, 40), "float32")
    for seed in range(5):
        ids = ids_of(x.shape, 4, seed)
        assert_same(mo.cumsum(x, 1, segments=ids), expected("cumsum", x, ids))


def test_nothing_leaks_into_the_next_segment():
    large = np.finfo("float32").max
    x = np.float32([np.nan, 1, -0.0, -0.0, np.inf, 2, large, large, -large, 3] * 9)
    ids = np.repeat(np.arange(45), [2, 2, 1, 4, 1] * 9)
    for exclusive in (False, True):
        with np.errstate(all="ignore"):
            wanted = expected("cumsum", x, ids, exclusive=exclusive)
        assert_same(mo.cumsum(x, exclusive=exclusive, segments=ids), wanted)


def test_each_segment_must_fit_by_itself():
    x, ids = np.int32([2**31 - 1, 2**31 - 2, 1, 1]), np.array([0, 1, 1, 2])
    assert_same(mo.cumsum(x, segments=ids), np.int32([2**31 - 1, 2**31 - 2, 2**31 - 1, 1]))
    with raises(OverflowError, "cumsum: a sum does not fit in int32"):
        mo.cumsum(x, segments=np.minimum(ids, 1))


def test_a_combiner_of_tuples_with_an_identity_and_totals():
    x, ids = (np.sign(sample(99, "float32")), sample(99, "float32", 1)), ids_of(99, 5)
    how = {"identity": (1, 5), "exclusive": True}
    parts = [expected_scan(affine, [each[run] for each in x], 0) for run in runs(ids)]
    seeded = [[np.append(n, each) for n, each in zip((1, 5), affine((1, 5), p))] for p in parts]
    wanted = [np.concatenate([run[n][:-1] for run in seeded], dtype="float32") for n in (0, 1)]
    scanned, totals = mo.scan(affine, x, segments=ids, return_reduction=True, **how)
    assert_same(scanned, tuple(wanted))
    assert_same(totals, tuple(np.float32(each[-1]) for each in seeded[-1]))


def test_out():
    x, ids = sample(50, "float32"), ids_of(50, 4)
    wanted = expected("cumsum", x, ids)
    assert mo.cumsum(x, segments=ids, out=x) is x
    assert_same(x, wanted)


def test_in_a_program():
    program = compiled(lambda x, t: mo.cumsum(x * 2, 0, segments=t // 3) + 1, (2, "f4"), (1, "f4"))
    for shape in [(20, 3), (1, 1), (0, 2)]:
        x, times = sample(shape, "float32"), np.arange(shape[0], dtype="float32")
        ids = np.broadcast_to(times[:, None] // 3, shape)
        assert_same(program(x, times), expected("cumsum", x * 2, ids, 0) + 1)
    with raises(ValueError, "cumsum: dim 0 of `segments` is 1; expected 2"):
        program(sample((2, 2), "float32"), np.float32([0]))


def test_bad_segments():
    with raises(ValueError, r"cumsum: `segments` has shape \(2,\); expected \(2, 3\)"):
        mo.cumsum(np.ones((2, 3)), 1, segments=[0, 1])
    with raises(ValueError, "`segments` and `include_initial`"):
        mo.cumsum([1, 2], segments=[0, 1], include_initial=True)
