"""No kernel strays outside its inputs, results and scratch. It would meet a guard page, and die."""

import allocators
import numpy as np
import oracles
import pytest
from support import (
    TUNING,
    assert_same,
    column_shapes,
    exhaustive_but,
    guarded,
    indexing_sizes,
    linux_only,
    raises,
    row_shapes,
    sample,
    search_sizes,
    selection_lengths,
    sort_shapes,
    sum_shapes,
    tuples_into,
)

import mlirops as mo
from benchmarks import workloads
from benchmarks.problem import Problem
from benchmarks.workloads import in_numpy

pytestmark = linux_only


@pytest.fixture(scope="module")
def allocator():
    with allocators.lent(allocators.Guarded()) as lent:
        yield lent


@pytest.fixture(params=[False, True])
def at_end(request, allocator):
    allocator.at_end, allocator.faults = request.param, []
    yield request.param
    assert not allocator.faults


def test_results_and_scratch_are_guarded(allocator):
    before = allocator.blocks
    mo.argwhere([1.0])
    assert allocator.blocks > before + 1


@pytest.mark.parametrize(("dtype", "reverse"), [("float32", False), ("int8", True)])
def test_scans(dtype, reverse, at_end):
    step = -1 if reverse else 1
    for shape in row_shapes(dtype) + column_shapes(dtype):
        x = guarded(sample(shape, dtype), at_end)
        got = mo.cumsum(x, 1, dtype, reverse=reverse, out=guarded(x, at_end))
        assert_same(got, np.cumsum(x[:, ::step], 1, dtype)[:, ::step])
        assert_same(mo.cumsum(x, 1, dtype, reverse=reverse), got)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float16", "int64", "complex64"])
@pytest.mark.parametrize("option", ["exclusive", "include_initial"])
def test_shifted_scans(option, dtype, at_end):
    state = "float32" if dtype == "complex64" else dtype
    for shape in row_shapes(state) + column_shapes(state):
        x = guarded(sample(shape, dtype), at_end)
        sums = np.cumsum(np.insert(x, 0, 0, 1), 1, "float32" if dtype == "float16" else dtype)
        expected = sums.astype(dtype)[:, : -1 if option == "exclusive" else None]
        got = mo.cumsum(x, 1, **{option: True}, out=guarded(np.ones_like(expected), at_end))
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("rows", [(), (2,)])
def test_unsorted_tables(rows, dtype, at_end):
    for length, count in search_sizes():
        keys = guarded(sample((*rows, count), dtype, 1), at_end)
        out = guarded(np.full(keys.shape, -1), at_end)
        shuffled = sample((*rows, length), dtype)
        for table in (shuffled, np.sort(shuffled)[..., ::-1]):
            mo.searchsorted(guarded(table, at_end), keys, out=out)
            assert ((out >= 0) & (out <= length)).all()
        assert_same(mo.searchsorted(table.copy(), keys), out)


def test_a_guide_to_a_table_of_which_only_the_ends_are_sorted(at_end):
    table = np.random.default_rng(0).permutation(np.arange(5000, dtype="float32"))
    table[[0, 7, -1]] = 0, np.nan, 5000
    for times in (TUNING.keys_per_guide_sample, TUNING.keys_per_guide_sample // TUNING.fanout + 1):
        keys = guarded(np.tile(table, times), at_end)
        found = mo.searchsorted(guarded(table, at_end), keys)
        assert ((found >= 0) & (found <= len(table))).all()


def test_sorters_that_do_not_sort(at_end):
    for length, count in search_sizes():
        table, keys = (guarded(sample(n, "float32"), at_end) for n in (length, count))
        sorter = guarded(np.random.default_rng(0).choice([0, length - 1], length), at_end)
        found = mo.searchsorted(table, keys, sorter=sorter)
        assert ((found >= 0) & (found <= length)).all()


def test_bins_are_checked_within_their_bounds(at_end):
    for length in range(70):
        bins = guarded(np.arange(length, 0, -1, "float32"), at_end)
        assert_same(mo.digitize(bins, bins), np.digitize(bins, bins))


def test_gathers_and_scatters_with_wild_indices(at_end):
    for rows, width, count in indexing_sizes():
        at = tuples_into([rows], [count], beyond=2)
        at[:, ::7] = sample(at[:, ::7].shape, "int64")
        given = sample((rows, width), "float32"), at, sample((count, width), "float32", 1)
        x, at, updates = (guarded(each, at_end) for each in given)
        for bounds in ("clip", "fill"):
            got = mo.gather_nd(x, at, bounds=bounds, out=guarded(updates, at_end))
            assert_same(got, oracles.gather_nd(x, at, bounds=bounds))
        for bounds in ("clip", "drop"):
            expected = oracles.scatter_nd(x, at, updates, "add", bounds=bounds)
            assert_same(mo.scatter_nd(x, at, updates, "add", bounds=bounds), expected)
            assert_same(mo.scatter_nd(x, at, updates, "add", bounds=bounds, out=x), expected)


def test_kernels_that_run_before_a_bad_index_is_reported(at_end):
    for rows, width, count in indexing_sizes():
        at = tuples_into([rows], [count + 1])
        given = sample((rows, width), "float32"), at, sample((count + 1, width), "float32", 1)
        x, at, updates = (guarded(each, at_end) for each in given)
        for bad in (rows, -rows - 1, 2**40):
            at[0, -1] = bad
            with raises(IndexError, f"holds {bad} "):
                mo.gather_nd(x, at)
            with raises(IndexError, f"holds {bad} "):
                mo.scatter_nd(x, at, updates, "add")


@pytest.mark.parametrize("sizes", exhaustive_but([(7,), (7, 5), (7, 5, 3)], (7,), (7, 5)))
def test_one_unusual_tuple_among_plain_ones(sizes, at_end):
    tile, turn = TUNING.rows_per_tile, TUNING.points_per_iteration
    x, updates = (guarded(sample(n, "float32"), at_end) for n in (sizes, 2 * tile + turn))
    plain = tuples_into(sizes, [len(updates)], dtype="uint8").astype(int)
    for place in [*range(2 * turn), tile - 1, tile, len(updates) - 1]:
        for dim, size in enumerate(sizes):
            at = guarded(plain, at_end)
            for at[dim, place] in (size - 1, -1, -size):
                assert_same(mo.gather_nd(x, at), x[tuple(at)])
                got = mo.scatter_nd(x, at, updates, "add")
                assert_same(got, oracles.scatter_nd(x, at, updates, "add"))
            for at[dim, place] in (size, -size - 1, 2**62):
                with raises(IndexError, f"holds {at[dim, place]} "):
                    mo.gather_nd(x, at)
                with raises(IndexError, f"holds {at[dim, place]} "):
                    mo.scatter_nd(x, at, updates, "add")


@pytest.mark.parametrize("width", exhaustive_but([1, 3], 1))
def test_scatters_into_private_copies(width, at_end):
    for rows in (1, 7, TUNING.elements_per_task + 1):
        count = 4 * max(TUNING.updates_per_copy, TUNING.updates_per_copied_row * rows) + 5
        at = tuples_into([rows], [count], beyond=2)
        given = sample((rows, width), "int8"), at, sample((count, width), "int8", 1)
        got = mo.scatter_nd(*(guarded(each, at_end) for each in given), "add", bounds="drop")
        assert_same(got, oracles.scatter_nd(*given, "add", bounds="drop"))


def test_scatters_in_sorted_runs(at_end):
    count = 5 * TUNING.bytes_per_run // TUNING.miss_cost + 3
    for rows in (1, 9, 2 * count):
        at = np.sort(tuples_into([rows], [count], beyond=2).clip(0))
        for kept in (at, at.clip(0, rows - 1)):
            given = sample((rows, 3), "float32"), kept, sample((count, 3), "float32", 1)
            got = mo.scatter_nd(*(guarded(each, at_end) for each in given), "add", bounds="drop")
            assert_same(got, oracles.scatter_nd(*given, "add", bounds="drop"))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_sums(dtype, at_end):
    for outer, length, inner in sum_shapes():
        x, shape = guarded(sample((outer, length, inner), dtype), at_end), (outer, 1, inner)
        assert_same(mo.collapse_sum(x, shape), oracles.collapse_sum(x, shape))


def test_selections(at_end):
    for length in selection_lengths():
        mask = guarded(sample(length, "bool"), at_end)
        x = guarded(sample((1, length, 2), "float32"), at_end)
        assert_same(mo.nonzero(mask), np.nonzero(mask))
        assert_same(mo.argwhere(x), np.argwhere(x))
        assert_same(mo.compress(mask, x, 1), x[:, mask])
        assert_same(mo.get_valid_counts(x), oracles.get_valid_counts(x))


def test_sorts(at_end):
    for shape in sort_shapes():
        x = guarded(sample(shape, "int32"), at_end)
        assert_same(mo.argsort(x), oracles.argsort(x))


@pytest.mark.exhaustive
def test_unique(at_end):
    for length in selection_lengths():
        x = guarded(sample(length, "int8"), at_end)
        assert_same(mo.unique(x, True, True, True), np.unique(x, True, True, True))


def test_work_fused_into_a_scan(at_end):
    def function(x, scale):
        return np.cumsum((x * scale).astype(np.int16), 1, np.int32)[:, ::-1] + x

    fused = mo.jit(function)
    for shape in [each for each in row_shapes("int32") if 1 not in each]:
        x, scale = (guarded(sample(each, "float64"), at_end) for each in (shape, shape[1]))
        assert_same(fused(x, scale), function(x, scale))


@pytest.mark.parametrize("name", exhaustive_but(workloads.NAMES, "gae", "moe_dispatch"))
def test_workloads(name, at_end):
    fused = mo.jit(workloads.ours(name).__wrapped__)
    for scale in (0.01, 0.013, 0.1, 0.37):
        given = workloads.arguments(name, scale)
        given |= {key: guarded(x, at_end) for key, x in given.items() if np.ndim(x)}
        got, expected = (Problem.joined(f(**given)) for f in (fused, getattr(in_numpy, name)))
        np.testing.assert_allclose(got, expected, 0, workloads.TOLERANCES.get(name, 0))
