"""Every variant of a search against NumPy and the unscheduled lowering, around every tile edge."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SEEDS,
    TUNING,
    around,
    assert_same,
    compiled,
    expected_search,
    offset_by,
    search_sizes,
)

import mlirops as mo
from mlirops.cpu_caches import Caches
from mlirops.emit import machine
from mlirops.passes.cpu import tuning


def table_and_keys(rows, length, count, dtype, seed=0):
    """A sorted table with runs of equals, and keys that are in it, between and outside."""
    rng = np.random.default_rng(seed)
    span = min(length + 2, 256 ** np.dtype(dtype).itemsize - 1)
    table = rng.integers(1, span, (*rows, length)).astype(dtype)
    keys = rng.integers(0, span + 1, (*rows, count)).astype(dtype)
    keys[..., :1], keys[..., -1:] = 0, span
    if table.dtype.kind == "f" and rng.random() < 0.5:
        table[..., : length // 5] = keys[..., 1::7] = np.nan
    return np.sort(table), keys


class Case(NamedTuple):
    dtype: str
    side: str
    batched: bool = False
    sorter: str | None = None
    positions: str = "int64"

    def search(self, table, keys, sorter=None):
        return mo.searchsorted(table, keys, self.side, sorter=sorter, dtype=self.positions)

    def compile(self, schedule=None):
        dtypes = filter(None, [self.dtype, self.dtype, self.sorter])
        return compiled(self.search, *((1 + self.batched, d) for d in dtypes), schedule=schedule)

    def check(self, programs, rows, length, count, seed=0):
        table, keys = table_and_keys([rows] * self.batched, length, count, self.dtype, seed)
        expected, arguments = expected_search(table, keys, self.side, self.positions), [table, keys]
        if self.sorter:
            shuffled = np.random.default_rng(seed).permuted(table, axis=-1)
            arguments = [shuffled, keys, np.argsort(shuffled).astype(self.sorter)]
        for program in programs:
            assert_same(program(*arguments), expected)


CASES = {
    "floats": Case("float32", "left"),
    "integers": Case("int64", "right", positions="int32"),
    "bytes": Case("uint8", "left"),
    "rows of doubles": Case("float64", "right", batched=True),
    "rows of integers": Case("int32", "left", batched=True, positions="int32"),
    "sorter": Case("float32", "right", sorter="int64"),
    "rows with a sorter": Case("uint16", "left", batched=True, sorter="uint32"),
}


@functools.cache
def programs(name):
    return CASES[name].compile(), CASES[name].compile(schedule="")


@pytest.mark.parametrize("name", CASES)
class TestEachCase:
    def test_edges_match_numpy_and_the_reference(self, name):
        for seed, sizes in enumerate(search_sizes()):
            CASES[name].check(programs(name), 3, *sizes, seed)

    @given(data=st.data(), rows=st.integers(0, 4), seed=SEEDS, threads=st.sampled_from([1, 2, 7]))
    def test_any_size_matches_numpy_and_the_reference(self, name, data, rows, seed, threads):
        near = data.draw(st.sampled_from(search_sizes()))
        sizes = [data.draw(st.integers(size, 2 * size + 2)) for size in near]
        mo.set_num_threads(threads)
        CASES[name].check(programs(name), rows, *sizes, seed)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.batched])
def test_many_rows_of_few_keys(name):
    for rows in around(1, TUNING.keys_per_tile, 30 * TUNING.keys_per_tile):
        for count in (1, *around(TUNING.sweep_from_keys)):
            CASES[name].check(programs(name), rows, 21, count)
    for count in around(TUNING.few_keys):
        CASES[name].check(programs(name), 131, TUNING.sweep_up_to_length + 1, count)


@pytest.mark.parametrize("length", around(TUNING.sweep_up_to_length, TUNING.fanout**4))
def test_every_position_is_found(length):
    table, keys = np.arange(length, dtype="f4"), np.arange(-1, length + 1, 0.5, "f4")
    assert_same(mo.searchsorted(table, keys), expected_search(table, keys))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_large_table_may_begin_anywhere_in_a_cache_line(dtype):
    size = np.dtype(dtype).itemsize
    length = TUNING.align_nodes_from_bytes // size + 5
    table = np.arange(length, dtype=dtype)
    ends = np.arange(-1, length // TUNING.index_elements_per_key, 0.5, dtype)
    keys = np.concatenate([ends, length - ends])
    expected = expected_search(table, keys)
    for skew in range(TUNING.fanout):
        assert_same(mo.searchsorted(offset_by(table, skew * size), keys), expected)


@pytest.mark.parametrize("right", [False, True])
def test_digitize_with_rising_and_falling_bins(right):
    for seed, sizes in enumerate(search_sizes()):
        bins, x = table_and_keys([], *sizes, "float32", seed)
        bins = bins[~np.isnan(bins)]
        for each in (bins, bins[::-1]):
            assert_same(mo.digitize(x, each, right), np.digitize(x, each, right))


@pytest.mark.parametrize("length", [9, 100, 5000])
def test_results_too_large_for_the_cache(length):
    table, keys = table_and_keys([], length, 1001, "float32")
    repeats = TUNING.stream_from_bytes // 8 // len(keys) + 1
    keys, expected = np.tile(keys, repeats), np.tile(expected_search(table, keys), repeats)
    assert_same(mo.searchsorted(table, keys), expected)
    assert_same(mo.searchsorted(table, keys, out=offset_by(expected * 0, 8)), expected)


@pytest.mark.parametrize("name", ["floats", "rows of doubles", "sorter"])
@pytest.mark.parametrize("width", [16, 32])
def test_narrower_vectors(width, name, monkeypatch):
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")  # its keys do not see these patches
    monkeypatch.setattr(machine, "vector_bytes", lambda: width)
    monkeypatch.setattr(tuning, "host", lambda: tuning.Tuning(width, Caches(64, 512, 2)))
    program = CASES[name].compile()
    for seed, sizes in enumerate(search_sizes()):
        CASES[name].check([program], 3, *sizes, seed)
