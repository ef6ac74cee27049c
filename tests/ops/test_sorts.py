"""sort and argsort are stable in both directions, and take NaN for the largest."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    REALS,
    SEEDS,
    TUNING,
    assert_same,
    awkward,
    compiled,
    exhaustive_but,
    sample,
    sort_shapes,
)

import mlirops as mo
from mlirops.emit import machine
from mlirops.passes.cpu.sort import entries, quicksort

LONG = TUNING.samplesort_from_length + 1


def assert_same_bits(got, expected):
    assert got.dtype == expected.dtype and got.tobytes() == expected.tobytes()


@pytest.mark.parametrize(("dtype", "descending"), [("int32", False), ("float32", True)])
@pytest.mark.parametrize("schedule", [None, ""])
def test_every_tile_edge(schedule, dtype, descending):
    def both(x, ops=mo):
        return ops.sort(x, descending=descending), ops.argsort(x, descending=descending)

    program = compiled(both, (2, dtype), schedule=schedule)
    for number, shape in enumerate(sort_shapes()):
        mo.set_num_threads([1, 2, 7][number % 3])
        assert_same(program(x := sample(shape, dtype)), both(x, oracles))


@pytest.mark.parametrize(
    "dtype", exhaustive_but(REALS, "bool", "int8", "uint32", "int64", "float16", "float64")
)
def test_limits_zeros_and_nans_of_every_dtype(dtype):
    descending, rng = REALS.index(dtype) % 2 == 0, np.random.default_rng(0)
    for shape in [(9, 7), (9, 200), (9, LONG), (1, LONG)]:
        x = rng.choice(awkward(dtype), shape)
        assert_same(mo.argsort(x, descending=descending), oracles.argsort(x, descending=descending))
        assert_same_bits(mo.sort(x, descending=descending), oracles.sort(x, descending=descending))


@pytest.mark.parametrize("descending", [False, True])
def test_equal_elements_keep_their_bits_and_their_order(descending):
    for repeats in (2, 200, LONG):
        x = np.array([0.0, -np.nan, -0.0, np.nan, -np.inf] * repeats, "float32")
        x.view("int32")[3::10] += 5  # a payload
        assert_same_bits(mo.sort(x, descending=descending), oracles.sort(x, descending=descending))
    x = np.random.default_rng(0).standard_normal(LONG).round(1).astype("float32") + 0.0
    for odd in (-0.0, -np.nan):  # in the last tile alone
        x[-1] = odd
        assert_same_bits(mo.sort(x, descending=descending), oracles.sort(x, descending=descending))


@pytest.mark.parametrize("lowest", [-(2**63), -5, 2**40 - 3])
def test_keys_of_every_range(lowest):
    """Wide keys do not fit beside their positions, and clusters of them tie in the bits that do."""
    for bits in range(63):
        rng = np.random.default_rng(bits)
        spread = rng.integers(lowest, lowest + 2**bits, LONG, endpoint=True)
        spread[[7, 3]] = lowest, lowest + 2**bits
        clustered = rng.choice(spread[:40], LONG) + rng.integers(0, 300, LONG)
        for x in (spread, clustered, clustered[:1000]):
            assert_same(mo.argsort(x), oracles.argsort(x))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_networks_of_every_padding(dtype):
    """The largest key is the one that pads a network, and must still go before the padding."""
    rng = np.random.default_rng(0)
    for length in range(1, TUNING.network_rows * TUNING.max_lanes + 20):
        x = np.stack([rng.choice(awkward(dtype), length), rng.permutation(length).astype(dtype)])
        assert_same(mo.sort(x), np.sort(x))


def test_rows_that_are_already_in_order():
    x = np.arange(3 * LONG).reshape(3, -1) // 7
    last_falls = np.append(x[0], -1)
    for each in (x, x[::-1], x[:, ::-1], x * 0, last_falls):
        assert_same(mo.argsort(each), oracles.argsort(each))


@given(st.lists(st.sampled_from([0, 1, 2, 5, 17]), min_size=1, max_size=4), SEEDS)
def test_any_axis(shape, seed):
    x = sample(shape, "float32", seed)
    for axis in [None, *range(-len(shape), 0)]:
        assert_same(mo.sort(x, axis), oracles.sort(x, axis))
        assert_same(mo.argsort(x, axis), oracles.argsort(x, axis))


def test_a_scalar_is_a_list_of_one():
    assert_same((mo.sort(5), mo.argsort(5)), ([5], [0]))


def patterns(length):
    """The last two are skewed, so that a bucket outgrows a task's stack."""
    rng, steps = np.random.default_rng(length), np.arange(length)
    noise = rng.standard_normal(length)
    yield from (noise, steps, -steps, steps % 9, steps % 2048, abs(steps - length // 2))
    yield from (noise > 0, noise.round(), np.exp(9 * noise))
    yield from (np.maximum(noise, 1), np.where(noise > 3, 1e300, 1 + noise * 1e-13))


def assert_sorts_every_pattern(*lengths):
    def sorts(x, ops=mo):
        narrow = np.clip(x, -1e30, 1e30).astype("float32")
        return ops.sort(x), ops.argsort(x), ops.sort(narrow, descending=True)

    program = mo.jit(lambda x: sorts(x))
    for x in (each.astype("float64") for length in lengths for each in patterns(length)):
        assert_same(program(x), sorts(x, oracles))


def test_patterns_that_trouble_a_quicksort():
    assert_sorts_every_pattern(3000, 70_000)


@pytest.mark.parametrize("width", [16, 32, 64])
def test_the_vectors_of_other_cpus(width, monkeypatch):
    if width == TUNING.vector_bytes or (width == 32 and TUNING.vector_bytes == 16):
        pytest.skip("this CPU's own, or beyond it")
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")
    monkeypatch.setattr(machine, "vector_bytes", lambda: width)
    assert_sorts_every_pattern(70, 200, 400, 900, LONG)


def test_the_paths_of_hostile_and_of_huge_rows(monkeypatch):
    """Pivots come from bounds alone, and ties take many rounds, as beyond 2^31 elements."""
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")
    monkeypatch.setattr(quicksort, "_SAMPLED_DEPTH", 1)
    monkeypatch.setattr(entries, "ORDER_BITS", 20)
    assert_sorts_every_pattern(LONG)
    x = sample((3, 3000), "int32")
    assert_same(mo.jit(lambda x: mo.argsort(x))(x), oracles.argsort(x))


def test_values_beside_their_order():
    text = """func.func @f(%x: tensor<?xf64>) -> (tensor<?xf64>, tensor<?xi64>) {
      %y:2 = "mlirops.sort"(%x) {axis = 0} : (tensor<?xf64>) -> (tensor<?xf64>, tensor<?xi64>)
      return %y#0, %y#1 : tensor<?xf64>, tensor<?xi64>
    }"""
    program = mo.compile(text)
    for length in (5, 900, LONG):
        x = np.random.default_rng(0).choice(awkward("float64"), length)
        values, order = program(x)
        assert_same(order, oracles.argsort(x))
        assert_same_bits(values, x[order])
