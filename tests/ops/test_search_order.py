"""Searches compare exactly, whatever the two dtypes or units."""

import bisect
import itertools
import math

import numpy as np
import pytest
from support import REALS, TUNING, assert_same, awkward, compiled, exhaustive_rows_but, raises

import mlirops as mo

NAT = np.iinfo(np.int64).min


def exactly(array):
    """Python compares its ints and floats without rounding. NaN goes last."""
    return [(1, 0) if n != n else (0, n) for n in array.astype(object).tolist()]


def positions(table, keys):
    return tuple(
        np.array([find(table, key) for key in keys])
        for find in (bisect.bisect_left, bisect.bisect_right)
    )


def both_sides(table, keys):
    return mo.searchsorted(table, keys), mo.searchsorted(table, keys, "right")


# Each dtype is a table and a key, and each way of turning a key into a bound is taken.
PAIRS = [
    *[("bool", "int8"), ("int8", "uint8"), ("uint8", "int64"), ("int16", "float16")],
    *[("uint16", "bool"), ("int32", "uint32"), ("uint32", "float32"), ("int64", "uint64")],
    *[("uint64", "int64"), ("int64", "float64"), ("uint64", "bfloat16"), ("float16", "float64")],
    *[("bfloat16", "uint16"), ("float32", "int32"), ("float32", "float64"), ("float32", "uint64")],
    *[("float64", "int64"), ("float64", "float32"), ("float32", "float32"), ("int64", "int16")],
]


def test_pairs_have_every_dtype_on_each_side():
    assert [set(side) for side in zip(*PAIRS)] == [set(REALS)] * 2


@pytest.mark.parametrize(
    ("table_dtype", "key_dtype"), exhaustive_rows_but(PAIRS, *PAIRS[1::3], *PAIRS[11::3])
)
def test_mixed_dtypes(table_dtype, key_dtype):
    program = compiled(both_sides, (1, table_dtype), (1, key_dtype))
    values, keys = awkward(table_dtype), awkward(key_dtype)
    keys = np.resize(keys, max(len(keys), TUNING.index_from_keys))
    long = values.repeat(TUNING.sweep_up_to_length // len(values) + 1)
    for table, some in itertools.product([values, long], [keys, keys[::23]]):
        assert_same(program(table, some), positions(exactly(table), exactly(some)))


def test_keys_are_not_rounded_or_wrapped():
    table = np.array([0, 1, 2], "uint64") + 2**60
    assert mo.searchsorted(table, np.array([2**60 + 2], "int64")).tolist() == [2]
    assert mo.searchsorted(np.array([1, 100, 200], "uint8"), [300, -1]).tolist() == [3, 0]


def test_nan_sorts_last():
    nan = math.nan
    assert mo.searchsorted([1, 2, nan, nan, nan], [1.5, nan]).tolist() == [1, 2]
    assert mo.searchsorted([1.0, 2.0, 3.0], [nan]).tolist() == [3]


def test_a_python_float_is_a_float64():
    assert mo.searchsorted(np.array([0.1], "float32"), 0.1, "right") == 0


def test_a_list_that_no_dtype_holds_is_refused():
    for keys in ([2**53 + 1, 0.5], [2**63 + 1, -1], [2**70], [np.uint64(2**63 + 1), -1]):
        with raises(TypeError, "searchsorted: `values`"):
            mo.searchsorted([1.0], keys)


def test_falling_bins_are_compared_exactly():
    bins, x = awkward("int64")[::-1], awkward("float64")
    left, right = (len(bins) - each for each in positions(exactly(bins[::-1]), exactly(x)))
    assert_same((mo.digitize(x, bins, right=True), mo.digitize(x, bins)), (left, right))


@pytest.mark.parametrize(
    ("table_dtype", "table_scale", "key_dtype", "key_scale"),
    [
        ("M8[s]", 1, "M8[s]", 1),
        ("M8[D]", 86400 * 10**9, "M8[ns]", 1),
        ("m8[ns]", 1, "m8[h]", 3600 * 10**9),
        ("m8[3s]", 3, "m8[2s]", 2),
        ("M8[M]", 1, "M8[Y]", 12),
    ],
)
def test_times_in_mixed_units(table_dtype, table_scale, key_dtype, key_scale):
    def ticks(other_scale):
        near = [sign * other_scale + step for sign in (1, -1) for step in (-1, 0, 1)]
        return np.array([*sorted(awkward("int64")[1:].tolist() + near), NAT, NAT])

    def scaled(array, scale):
        return [math.inf if n == NAT else n * scale for n in array.tolist()]

    table, keys = ticks(key_scale), ticks(table_scale)
    got = mo.jit(both_sides)(table.view(table_dtype), keys.view(key_dtype))
    assert_same(got, positions(scaled(table, table_scale), scaled(keys, key_scale)))


def test_months_and_years_beside_fixed_units():
    months = np.append(np.arange(-30000, 6000).astype("M8[M]"), np.datetime64("NaT", "M"))
    hours = np.sort(
        np.concatenate([months.astype("M8[h]") + np.timedelta64(n, "h") for n in (-1, 0)])
    )
    for table, keys in ((months, hours), (hours, months.astype("M8[Y]"))):
        assert_same(mo.searchsorted(table, keys), np.searchsorted(table, keys))


def test_a_nat_without_a_unit():
    table = np.array(["2020-01-01", "NaT"], "M8[D]")
    assert mo.searchsorted(table, np.array([NAT]).view("M8")).tolist() == [1]


@pytest.mark.parametrize("pair", [("M8[s]", "m8[s]"), ("M8[s]", "int64"), ("m8[M]", "m8[D]")])
def test_times_that_cannot_be_compared(pair):
    with raises(TypeError, "searchsorted: .* cannot be compared"):
        mo.searchsorted(*(np.zeros(2, dtype) for dtype in pair))
