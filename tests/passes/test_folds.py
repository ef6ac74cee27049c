"""Reductions that compute their own terms: NumPy's results at every edge, and nothing stored."""

import numpy as np
import pytest
from support import (
    REALS,
    TUNING,
    around,
    assert_same,
    compiled,
    exhaustive_but,
    exhaustive_rows_but,
    guarded,
    linux_only,
    peaks,
    raises,
    sample,
)

import mlirops as mo

TARGETS = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
RANDOM = np.random.default_rng(0)


def shapes_for(dtype, target):
    """(outer, length, inner) at the edges of vectors, tasks and blocks, or of a GPU's shares."""
    if target == "cuda":
        return [(3, 1, 1), (2, 31, 3), (3, 33, 1), (1, 9000, 1), (2, 700, 5), (0, 4, 2)]
    size = max(2, np.dtype(dtype).itemsize)
    lanes, task = TUNING.vector_bytes // size, TUNING.fold_task_bytes // size
    widths = around(2, 8, lanes, 2 * lanes, 4 * lanes, 8 * lanes, TUNING.fold_rows_from)
    return [
        *((rows, n, 1) for rows in (0, 1, 9) for n in widths),
        *((rows, n, 1) for rows in (1, 3) for n in around(task, 2 * task + lanes)),
        *((2, n, width) for n in (1, *around(TUNING.fold_band_rows), 40) for width in widths),
        *((1, 300, width) for width in around(TUNING.column_block_bytes // size)),
        *((1, 2**15 + 9, width) for width in (3, lanes + 1)),
        (task // 3 + 11, 3, 1),
        (70, 2**15 + 1, 1),
    ]


def with_ties(shape, dtype, seed):
    """Few values, of which the extreme ones are rare. Some floats are NaN or infinite."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return (rng.random(shape) < 1 / shape[1]) ^ bool(seed % 2)
    x = rng.integers(5, 9, shape).astype(dtype)
    limits = np.iinfo(dtype) if dtype.kind in "iu" else None
    for rare in (limits.min, limits.max) if limits else (np.nan, np.inf, -np.inf):
        x[rng.random(shape) < 0.7 / shape[1]] = rare
    return x


REDUCTIONS = ["max", "min", "argmax", "argmin", "any", "all"]
CASES = [(name, dtype) for name in REDUCTIONS for dtype in REALS]
CHOSEN = ("min", "float32"), ("argmax", "float64"), ("argmin", "uint8"), ("all", "bool")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("name", "dtype"), exhaustive_rows_but(CASES, *CHOSEN))
def test_every_edge(name, dtype, target):
    def function(x):
        return getattr(x, name)(1)

    program = compiled(function, (3, dtype), target=target)
    of_rows = compiled(function, (2, dtype), target=target) if target == "cpu" else None
    for seed, shape in enumerate(shapes_for(dtype, target)):
        x = with_ties(shape, dtype, seed)
        with np.errstate(invalid="ignore"):
            expected = function(x.astype("float32") if dtype == "bfloat16" else x)
        expected = expected.astype(dtype) if name in ("max", "min") else expected
        assert_same(program(guarded(x, seed % 2)), expected)
        if of_rows and shape[2] == 1:
            assert_same(of_rows(guarded(x[..., 0], seed % 2)), expected[:, 0])


def test_the_first_of_equals_wins_at_every_position():
    """Also among elements that are all the worst, and over the lines of a transposed array."""
    program = mo.jit(lambda x: x.T.argmax())
    for shape in (67, 3), (5, 70):
        x = np.full(shape, -np.inf)
        assert program(x) == 0
        for position in reversed(range(x.size)):
            x.T.flat[position] = np.nan if position < 20 else 1
            assert program(x) == position


def windows(x, width):
    return x[np.arange(len(x) - width + 1)[:, None] + np.arange(width)]


def filled(table, ids):
    if isinstance(table, np.ndarray):
        return np.where((ids < len(table) // 2)[..., None], table[ids], 7)
    return mo.gather_nd(table[: len(table) // 2], ids[None], bounds="fill", fill_value=7)


# Each takes a table of whole numbers, and indices into its rows.
LAZY = {
    "rolling maximum": lambda x, _: windows(x.ravel(), len(x) // 2).max(1),
    "rolling mean": lambda x, _: windows(x[:, 0], len(x) // 2).mean(1),
    "rolling any": lambda x, _: (windows(x.ravel(), 9) > 2).any(1),
    "rolling range": lambda x, _: np.ptp(windows(x, len(x) // 2), 1),
    "bags": lambda x, ids: x[ids - len(x)].sum(1),
    "best of bags": lambda x, ids: x[ids].argmax(1),
    "columns": lambda x, ids: x.T[:, ids].min(2),
    "pairs": lambda x, ids: x[ids, ids % x.shape[1]].sum(),
    "twice gathered": lambda x, ids: x[:, 0][ids.ravel()[ids % ids.size]].max(0),
    "clipped": lambda x, ids: np.take(x, ids * 2, 0, mode="clip").sum(0),
    "filled": lambda x, ids: filled(x, ids).sum(1),
    "repeated": lambda x, _: np.repeat(x, 5, 0).sum(1),
    "repeated along": lambda x, _: np.repeat(x, 3, 1).argmin(1),
    "repeated flat": lambda x, _: (np.repeat(x, 7) * 2).sum(),
    "outer": lambda x, _: abs(x[:, None] - x).sum(2),
    "reversed": lambda x, _: (x[::-1, ::-1] * x)[::2].sum(1),
    "complex": lambda x, ids: (x * (1 + 2j))[ids].sum(1),
    "permuted": lambda x, ids: x[ids].transpose(2, 0, 1).max(2),
    "several axes": lambda x, ids: x[ids].sum((0, 2)),
    "weighted windows": lambda x, _: (
        np.lib.stride_tricks.sliding_window_view(x[:, 0], 2) * np.array([1, -2])
    ).sum(1),
}
LAZY_CHOSEN = ["rolling maximum", "bags", "pairs", "filled", "repeated along", "complex"]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", exhaustive_but(LAZY, *LAZY_CHOSEN))
def test_terms_that_are_never_stored(name, target):
    program = compiled(LAZY[name], (2, "float64"), (2, "int64"), target=target)
    shapes = [((12, 3), (2, 5)), ((40, 37), (19, 3)), ((70, 5), (3, 41))]
    for seed, (table, picks) in enumerate(shapes):
        x = guarded(sample(table, "float64", seed), seed % 2)
        ids = RANDOM.integers(0, len(x), picks)
        assert_same(program(x, ids) + 0, LAZY[name](x, ids) + 0)


@pytest.mark.parametrize("target", TARGETS)
def test_bad_indices_raise_even_where_no_term_reads_them(target):
    program = compiled(lambda x, ids: x[ids][1:].sum(1), (1, "int32"), (2, "int64"), target=target)
    x, ids = guarded(np.arange(9, dtype="int32"), True), np.zeros((40, 50), "int64")
    for position, bad in (1999, 9), (700, -(2**62)), (3, -10):
        ids.flat[position] = bad
        with raises(IndexError, f"holds {bad} at flat position {position}, which is out of bounds"):
            program(x, ids)
    with raises(IndexError, "of size 0"):
        program(x[:0], ids)
    assert_same(program(x[:0], ids[:, :0]), np.zeros(39, "int64"))


@pytest.mark.parametrize("target", TARGETS)
def test_a_repeat_is_reduced_by_its_runs(target):
    def function(x, counts):
        runs = np.repeat(x, counts)
        return runs.sum(), (runs * runs).max(), runs.argmin(), (runs == 3).any()

    program = compiled(function, (1, "float64"), (1, "int64"), target=target)
    for length in (2, 70):
        x, counts = sample(length, "float64"), RANDOM.integers(0, 3, length)
        counts[:2] = 0, 5
        x[counts == 0] = np.nan
        assert_same(program(x, counts), function(x, counts))
    assert program(np.array([3.0, -1]), np.array([2**40, 2**41])) == (2**40, 9, 2**40, True)
    with raises(ValueError, "negative"):
        program(x, -counts)


def test_a_fill_from_an_empty_table():
    program = mo.jit(lambda x, at: mo.gather_nd(x, at, bounds="fill", fill_value=7).sum())
    assert program(guarded(np.zeros(0), True), np.zeros((1, 50), "int64")) == 350


def test_sums_are_accurate_and_overflow_only_if_the_total_does():
    program = mo.jit(lambda x: x[::-1].sum())
    assert program(np.full(2**21, 0.1, "float32")) == np.float32(np.float32(0.1) * 2**21)
    x = np.tile([1e308, -1e308], 500)
    assert program(x) == 0
    assert program(abs(x)) == np.inf
    x = RANDOM.normal(size=10**6)
    totals = {(mo.set_num_threads(n), program(x).tobytes())[1] for n in (1, 2, 3)}
    assert len(totals) == 1


def test_the_serial_form_has_the_same_meaning():
    x, ids = sample((9, 4), "int64"), RANDOM.integers(0, 9, (3, 5))
    program = compiled(LAZY["best of bags"], (2, "int64"), (2, "int64"), schedule="")
    assert_same(program(x, ids), x[ids].argmax(1))
    assert program.result_shapes((9, 4), (3, 5)) == (3, 4)


@linux_only
def test_no_gather_or_repeat_is_stored():
    code = """
        x, table = np.zeros(2**16), np.zeros((100, 512))
        ids = np.zeros((64, 200), "int64")
        def windows(x, w):
            return x[np.arange(len(x) - w + 1)[:, None] + np.arange(w)]
        peak(mo.jit(lambda x, w: windows(x, w).max(axis=1)), x, 200)
        peak(mo.jit(lambda x, w: windows(x, w).std(axis=1)), x, 200)
        peak(mo.jit(lambda x: (windows(x, 200) > 1).any(1)), x)
        peak(mo.jit(lambda table, ids: table[ids].sum(1)), table, ids)
        peak(mo.jit(lambda table, ids: table.T[:, ids].argmax(2)), table, ids)
        peak(mo.jit(lambda x, i: x[i[:, None] + i, i[:, None]].sum()), table, ids.ravel()[:2000])
        peak(mo.jit(lambda x, n: np.exp(np.repeat(x, n)).mean()), x, 200)
    """
    assert max(found := peaks(code)) < 4, found
