"""Every variant of a scan against NumPy and the unscheduled lowering, around every tile edge."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SEEDS,
    TUNING,
    affine,
    around,
    assert_same,
    column_shapes,
    compiled,
    exhaustive_but,
    expected_scan,
    offset_by,
    row_shapes,
    sample,
    scan_tiles,
)

import mlirops as mo
from mlirops.cpu_caches import Caches
from mlirops.emit import machine
from mlirops.passes.cpu import tuning


def add(a, b):
    return (a[0] + b[0],)


def first(a, b):
    return (a[0],)


def segmented_sum(a, b):
    return np.where(b[1], b[0], a[0] + b[0]), a[1] | b[1]


class Case(NamedTuple):
    combine: Callable
    dtypes: tuple
    identity: tuple | None = None
    exclusive: bool = False
    reverse: bool = False
    totals: bool = False

    def scan(self, *x):
        options = {name: getattr(self, name) for name in ("identity", "exclusive", "reverse")}
        return mo.scan(self.combine, x, 1, return_reduction=self.totals, **options)

    def inputs(self, shape, seed=0):
        x = [sample(shape, dtype, seed + n) for n, dtype in enumerate(self.dtypes)]
        # Odd factors never wrap to 0, so each prefix depends on all that is before it.
        return [x[0] | 1, x[1]] if self.combine is affine else x

    def expected(self, x):
        return expected_scan(self.combine, x, 1, *self[2:])

    def shapes(self, rank):
        every = (row_shapes if rank == 2 else column_shapes)(*self.dtypes)
        return [shape for shape in every if shape[1] or self.identity or not self.totals]

    def compile(self, rank, schedule=None):
        return compiled(self.scan, *((rank, each) for each in self.dtypes), schedule=schedule)


CASES = {
    "sum": Case(add, ("float32",)),
    "exclusive sum": Case(add, ("int64",), (0,), exclusive=True, totals=True),
    "reverse bytes": Case(add, ("int8",), reverse=True, totals=True),
    "first": Case(first, ("int16",)),
    "first of words": Case(first, ("int32",)),
    "affine": Case(affine, ("uint32", "uint32"), totals=True),
    "reverse affine": Case(affine, ("int64", "int64"), (1, 0), True, True, True),
    "segments": Case(segmented_sum, ("float64", "bool"), (0, False), exclusive=True),
}


@functools.cache
def programs(name, rank):
    return CASES[name].compile(rank), CASES[name].compile(rank, schedule="")


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("name", CASES)
class TestEachCase:
    def test_edges_match_numpy_and_the_reference(self, name, rank):
        for shape in CASES[name].shapes(rank):
            x = CASES[name].inputs(shape)
            expected = CASES[name].expected(x)
            for program in programs(name, rank):
                assert_same(program(*x), expected)

    @given(data=st.data(), seed=SEEDS, threads=st.sampled_from([1, 2, 7]))
    def test_any_shape_matches_the_reference(self, name, rank, data, seed, threads):
        near = data.draw(st.sampled_from(CASES[name].shapes(rank)))
        shape = [data.draw(st.integers(size, size + size // 2 + 2)) for size in near]
        x, (program, reference) = CASES[name].inputs(shape, seed), programs(name, rank)
        mo.set_num_threads(threads)
        assert_same(program(*x), reference(*x))


@pytest.mark.parametrize("rows", around(TUNING.chain_below_rows))
def test_many_long_rows(rows):
    x = sample((rows, TUNING.chain_from_chunks * scan_tiles("float32")[1] + 1), "float32")
    assert_same(mo.cumsum(x, 1), np.cumsum(x, 1))


@pytest.mark.parametrize("reverse", [False, True])
def test_include_initial(reverse):
    step = -1 if reverse else 1
    for shape in row_shapes("int32") + column_shapes("int32"):
        x = sample(shape, "int32") >> 21
        sums = np.insert(np.cumsum(x[:, ::step], 1, "int32"), 0, 0, axis=1)
        assert_same(mo.cumsum(x, 1, include_initial=True, reverse=reverse), sums[:, ::step])


@pytest.mark.parametrize(
    ("dtype", "carried", "result"),
    [("float16", "float32", "float16"), ("uint8", "uint64", "uint64"), ("c8", "float32", "c8")],
)
def test_conversions_on_the_way_in_and_out(dtype, carried, result):
    state = [carried] * (2 if dtype == "c8" else 1)
    for shape in row_shapes(*state) + column_shapes(*state):
        x = sample(shape, dtype)
        sums = np.cumsum(x[:, ::-1], 1, np.result_type(carried, result))[:, ::-1]
        assert_same(mo.cumsum(x, 1, reverse=True), sums.astype(result))


@pytest.mark.parametrize(
    ("dtype", "exclusive", "reverse"),
    [("int64", False, False), ("int8", True, True), ("float32", True, False)],
)
def test_counts_of_truths(dtype, exclusive, reverse):
    step, lanes = -1 if reverse else 1, TUNING.max_lanes
    for shape in row_shapes(dtype) + [(3, n) for n in around(lanes, 2 * lanes, 20 * lanes)]:
        # Any byte but 0 is true.
        for x in (sample(shape, "bool"), np.full(shape, 255, "uint8").view(bool)):
            ones = (x.view("uint8") != 0).astype(dtype)
            expected = np.cumsum(ones[:, ::step], 1, dtype)[:, ::step] - exclusive * ones
            assert_same(
                mo.cumsum(x, 1, dtype=dtype, exclusive=exclusive, reverse=reverse), expected
            )


def test_a_float_count_keeps_the_sign_of_its_identity():
    x, expected = np.ones(2 * TUNING.max_lanes, bool), np.arange(2 * TUNING.max_lanes, dtype="f4")
    counts = mo.scan("add", x, dtype="f4", exclusive=True, identity=-0.0)
    assert_same(counts, np.where(expected, expected, -expected))
    assert np.signbit(counts[0])


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_running_maximum_with_few_records(exclusive):
    def highest(a, b):
        stays = (a[0] >= b[0]) | (a[0] != a[0])
        return np.where(stays, a[0], b[0]), np.where(stays, a[1], b[1])

    case = Case(highest, ("float32", "int32"), (-np.inf, -1) if exclusive else None, exclusive)
    program, rng = case.compile(2), np.random.default_rng(0)
    for shape in row_shapes(*case.dtypes):
        odds = [0.97, 0.01, 0.01, 0.005, 0.004, 0.001]
        values = rng.choice(np.float32([-2, -0.0, 0.0, 1, 2, np.nan]), shape, p=odds)
        x = [values, np.indices(shape, np.int32)[1]]
        assert_same(program(*x), case.expected(x))


def test_an_exclusive_sum_starts_with_an_identity_that_it_does_not_add():
    program = mo.compile("""
    func.func @offsets(%x: tensor<?x?xi32>) -> tensor<?x?xi32> {
      %y = "mlirops.scan"(%x) ({
      ^bb0(%a: i32, %b: i32):
        %sum = arith.addi %a, %b : i32
        vector.yield %sum : i32
      }) {axis = 1, exclusive, identity = [7 : i32]} : (tensor<?x?xi32>) -> tensor<?x?xi32>
      return %y : tensor<?x?xi32>
    }""")
    for x in (sample(shape, "int32") for shape in row_shapes("int32")):
        expected = np.cumsum(x, 1, "int32") - x
        expected[:, :1] = 7
        assert_same(program(x), expected)


def test_float_products_keep_their_order_but_in_a_few_long_rows():
    for shape in row_shapes("float32") + column_shapes("float32"):
        x = 1 + sample(shape, "float32") / 1000
        if len(shape) == 2 and shape[0] <= 3 and x[:1].nbytes > 512 << 10:
            bound = np.arange(1, shape[1] + 1) * 2.0**-24  # that of a loop
            assert (abs(mo.cumprod(x, 1) / np.cumprod(x, 1, float) - 1) <= bound).all()
        else:
            assert_same(mo.cumprod(x, 1), np.cumprod(x, 1))


def test_short_axes_round_as_a_loop_does():
    rng, longest = np.random.default_rng(0), scan_tiles("float32")[0] - 1
    for shape in ((700, n, width) for n in range(1, longest + 1) for width in (1, 2, 5)):
        x = rng.choice(np.float32([-0.0, 0.1, 1e-9, -3.3, 1e9, np.inf]), shape)
        assert_same(mo.cumsum(x, 1), np.cumsum(x, 1))


def test_totals_alone():
    for rank, shapes in ((2, row_shapes("int32")), (3, column_shapes("int32"))):
        program = compiled(lambda x: mo.exclusive_scan(x, 1, True, "int32")[1], (rank, "int32"))
        for x in (sample(shape, "int32") for shape in shapes):
            assert_same(program(x), x.sum(1, "int32"))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(1, -1), (64, -1), (1, -1, 3), (1, -1, 48), (1, -1, 1043)])
def test_results_too_large_for_the_cache(shape, reverse):
    others, step = -np.prod(shape), -1 if reverse else 1
    x = sample((TUNING.stream_from_bytes // 4 // others + 35) * others, "int32").reshape(shape)
    expected = np.cumsum(x[:, ::step], 1, "int32")[:, ::step]
    assert_same(mo.cumsum(x, 1, "int32", reverse=reverse), expected)
    for offset in (4, 32):
        out = offset_by(x, offset)
        assert_same(mo.cumsum(x, 1, reverse=reverse, out=out), expected)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("name", exhaustive_but(["sum", "reverse affine"], "sum"))
@pytest.mark.parametrize("width", [16, 32])
def test_narrower_vectors(width, name, rank, monkeypatch):
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")  # its keys do not see these patches
    monkeypatch.setattr(machine, "vector_bytes", lambda: width)
    monkeypatch.setattr(tuning, "host", lambda: tuning.Tuning(width, Caches(512, 5120, 2)))
    case = CASES[name]
    program = case.compile(rank)
    assert not re.search(r"%zmm|%k[0-7]" + "|%ymm" * (width == 16), program.stages["assembly"])
    for x in map(case.inputs, case.shapes(rank)):
        assert_same(program(*x), case.expected(x))
