"""Searches with enough keys for a guide table, over values that fill its buckets unevenly."""

import numpy as np
import pytest
from support import TUNING, around, assert_same, awkward, exhaustive_but, offset_by

import mlirops as mo

FANOUT = TUNING.fanout


def keys_for(table, gap, *more):
    """Every element, and enough of them to pay for a sample of each `gap` elements."""
    keys = np.concatenate([table, *more], dtype=table.dtype)
    return np.resize(keys, max(len(keys), TUNING.keys_per_guide_sample * (len(table) // gap + 1)))


def check(table, keys):
    for side in ("left", "right"):
        assert_same(mo.searchsorted(table, keys, side), np.searchsorted(table, keys, side))


def with_a_cluster(length, start, size):
    """Whole numbers, among which `size` values lie so close that they share a bucket."""
    steps = np.ones(length)
    steps[start + 1 : start + size] = 2.0**-30
    return np.cumsum(steps)


@pytest.mark.parametrize("gap", [1, FANOUT])
def test_the_fullest_bucket_decides_the_steps(gap):
    length = FANOUT**3 * gap + 7
    for samples in around(FANOUT - 1, FANOUT, FANOUT**2 - 1, FANOUT**2):
        for size in around(samples * gap, (samples + 1) * gap):
            for start in (0, 3 * gap, 4 * gap - 1, length - size):
                table = with_a_cluster(length, start, size)
                check(table, keys_for(table, gap, [0, table[-1] + 1]))


def test_the_fullest_bucket_of_a_table_whose_nodes_are_aligned():
    length = TUNING.align_nodes_from_bytes // 8 + 5
    table = with_a_cluster(length, FANOUT**2, FANOUT**2 - 1)
    keys = np.resize(table[: 3 * FANOUT**2], TUNING.keys_per_guide_sample * length // FANOUT * 2)
    for skew in (0, 1, FANOUT // 2 - 1):
        check(offset_by(table, 8 * skew), keys)


def test_as_many_samples_as_a_count_can_hold():
    for length in around(2**16, 2**16 + 3 * FANOUT):
        table = np.arange(length, dtype="float64")
        check(table, keys_for(table, 1, [length]))


@pytest.mark.parametrize("dtype", exhaustive_but(["f2", "f4", "f8"], "f4"))
def test_floats_of_any_range(dtype):
    limits, line = np.finfo(dtype), np.linspace(-1, 1, 999)
    tables = [line * size for size in (1, limits.max, limits.tiny, 500 * limits.smallest_subnormal)]
    tables += [line * 0, line * limits.eps + 1, [-np.inf, *line], [*line, np.inf], [*line, np.nan]]
    for table in (np.array(each, dtype) for each in tables):
        check(table, keys_for(table, 1, awkward(dtype)))


@pytest.mark.parametrize("dtype", exhaustive_but(["i1", "i2", "u2", "i4", "u8", "i8"], "i2", "u8"))
def test_integers_of_any_range(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    for first, last in [(low, high), (low, low + 200), (high // 3, high // 2), (high, high)]:
        table = np.array([first + (last - first) * n // 998 for n in range(999)], dtype)
        check(table, keys_for(table, 1, table - 1, table + 1, awkward(dtype)))


def test_times_with_and_without_a_missing_one():
    times = np.arange(-999, 999, 2).astype("M8[s]")
    for table in (times, np.append(times, np.datetime64("NaT", "s"))):
        check(table, keys_for(table, 1, table + np.timedelta64(1, "s")))


def test_falling_bins_with_enough_keys_for_a_guide():
    bins = np.linspace(2**31 - 1, -(2**31), 999).astype("int32")
    x = keys_for(bins, 1, bins + 1)
    assert_same(mo.digitize(x, bins), np.digitize(x, bins))
