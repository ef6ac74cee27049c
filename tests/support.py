"""Inputs, oracles and assertions that several test files share."""

import ctypes
import math
import mmap
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import strategies as st

import mlirops as mo
from mlirops import dialect, dtypes
from mlirops.emit import types
from mlirops.passes.common import sum_blocks, sum_passes
from mlirops.passes.cpu import tuning
from mlirops.passes.cpu.scan import look_back
from mlirops.passes.cpu.selection import compaction

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
REALS = ["bool", *INTEGERS, *FLOATS]
COMPLEX = ["complex64", "complex128"]

TUNING = tuning.host()
SEEDS = st.integers(0, 2**32 - 1)

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def exhaustive_but(cases, *chosen):
    """Parameters, of which only `chosen` run by default."""
    return [x if x in chosen else pytest.param(x, marks=pytest.mark.exhaustive) for x in cases]


def exhaustive_rows_but(rows, *chosen):
    """The same for a test of several parameters."""
    return [x if x in chosen else pytest.param(*x, marks=pytest.mark.exhaustive) for x in rows]


def dask_array():
    """For a file whose other tests run without Dask, as on a GPU's machine."""
    return pytest.importorskip("dask.array")


# Assertions


def assert_same(got, expected):
    """The same nesting, dtypes, shapes and values, down to the sign of a zero."""
    if isinstance(expected, tuple):
        assert isinstance(got, tuple)
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
        return
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.tobytes() == expected.tobytes():
        return
    if dtypes.is_float(got.dtype):
        got, expected = got.astype(float), expected.astype(float)
    np.testing.assert_array_equal(got, expected)
    if got.dtype.kind == "f":
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(expected[zeros]))


@contextmanager
def raises(builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        yield
    assert isinstance(caught.value, mo.Error)


def run_python(code, folder=None, **environment):
    """What `code` prints in a new process that has `np` and `mo`. None unsets a variable."""
    variables = os.environ | environment
    done = subprocess.run(
        [sys.executable, "-c", "import numpy as np, mlirops as mo\n" + textwrap.dedent(code)],
        env={name: value for name, value in variables.items() if value is not None},
        cwd=folder or Path(mo.__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


_MEASURE = """
import ctypes, re
ctypes.CDLL(None).mallopt(-3, 1 << 20)  # M_MMAP_THRESHOLD: a large block that is freed leaves
def mib(field="VmRSS"):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
"""


def measure(code, **environment):
    """The numbers that `code` prints. It has `mib()`, the memory that the process holds."""
    return list(map(float, run_python(_MEASURE + textwrap.dedent(code), **environment).split()))


_PEAK = """
def peak(function, *arguments):
    function(*arguments)
    open("/proc/self/clear_refs", "w").write("5")
    start, result = mib(), function(*arguments)
    print(mib("VmHWM") - start - getattr(result, "nbytes", 0) / 2**20)
"""


def peaks(code):
    """For each `peak(function, *arguments)` in `code`: a warm call's MiB, beyond its result."""
    return measure(_PEAK + textwrap.dedent(code), MLIROPS_SPARE_MIB="0", MLIROPS_NUM_THREADS="2")


# Inputs


def sample(shape, dtype, seed=0):
    """Any integers, or floats that are small and whole, so that no grouping rounds their sums."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    real, imaginary = (rng.integers(-3, 4, shape, np.int8) for _ in range(2))
    return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def awkward(dtype):
    """The values of `dtype` at and beside the limits of every dtype, sorted."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    powers = [0, 1, 2, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64]
    whole = sorted({sign * 2**n + step for n in powers for sign in (1, -1) for step in (-1, 0, 1)})
    if dtype.kind in "iu":
        return np.array(
            [n for n in whole if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max], dtype
        )
    limits = [ml_dtypes.finfo(each) for each in FLOATS]
    sizes = [float(n) for f in limits for n in (f.smallest_subnormal, f.smallest_normal, f.max)]
    numbers = np.array([*map(float, whole), *sizes, 0.1, 0.5, 2.5, 127.5, 255.5, np.inf])
    with np.errstate(all="ignore"):
        held = np.concatenate([numbers, -numbers]).astype(dtype)
        beside = [np.nextafter(held, dtype.type(limit)) for limit in (np.inf, -np.inf)]
    values = np.unique(np.concatenate([held, *beside]).astype(float))
    below, above = values[values < 0], values[values > 0]
    return np.array([*below, 0.0, -0.0, 0.0, *above, np.nan, -np.nan]).astype(dtype)


def tuples_into(sizes, places, seed=0, beyond=0, dtype="int64"):
    """Index tuples along axis 0, of which some count from the end, or lie `beyond` their dims."""
    rng, signed = np.random.default_rng(seed), np.dtype(dtype).kind == "i"
    columns = [rng.integers(-(n + beyond) * signed, n + beyond, places) for n in sizes]
    return np.array(columns, dtype).reshape(len(sizes), *places)


def offset_by(array, offset):
    """A copy that begins `offset` bytes after the start of a cache line."""
    space = np.empty(array.nbytes + 64 + offset, np.uint8)
    start = -space.ctypes.data % 64 + offset
    copy = space[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def guarded(array, at_end):
    """A copy that begins or ends at a page which kills whoever touches it."""
    page = mmap.PAGESIZE
    inside = -(-array.nbytes // page) * page
    space = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    for guard in (0, page + inside):
        address = ctypes.c_void_p(space.ctypes.data + guard)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (inside - array.nbytes) * at_end
    copy = space[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


# Shapes at the edges of tiles, and at the thresholds between variants


def around(*sizes):
    return sorted({size + step for size in sizes for step in (-1, 0, 1)})


def scan_tiles(*state):
    """The lanes of a vector and the elements of a chunk, for a state of these dtypes."""
    with dialect.context():
        held = [types.storage(dtypes.accumulator(np.dtype(each))) for each in state]
        chunk = look_back.chunk_elements(SimpleNamespace(state=held), TUNING)
        return tuning.host().lanes(held), chunk


def row_shapes(*state):
    """(rows, length) for short rows, rows and chained rows."""
    lanes, chunk = scan_tiles(*state)
    long = TUNING.chain_from_chunks * chunk
    return [
        *((rows, n) for rows in (0, 1, 5) for n in around(1, lanes, 2 * lanes, 7 * lanes)),
        *((1, n) for n in around(long, long + lanes, long + chunk)),
        *((TUNING.elements_per_slab_task // n + 7, n) for n in range(1, lanes)),
        (3, long + chunk // 2 + 3),
    ]


def column_shapes(*state):
    """(outer, length, columns) for narrow, wide and chained columns."""
    lanes, chunk = scan_tiles(*state)
    block = TUNING.column_block_bytes // max(np.dtype(each).itemsize for each in state)
    long, slabs = TUNING.chain_from_chunks * chunk, TUNING.elements_per_slab_task
    longer, most = TUNING.wide_chain_from_chunks * chunk, TUNING.chain_up_to_columns
    strips = (TUNING.strips_from_vectors + 5) * lanes
    return [
        *((2, n, strips + n % 3) for n in (1, *around(TUNING.rows_per_band), 35)),
        *((2, n, width) for n in (0, 1, 2, 9) for width in around(1, lanes, 2 * lanes, block)),
        *((slabs // (n * width) + 3, n, width) for n in (2, 3, 7) for width in (2, 5, lanes + 1)),
        *((2, 3, width) for width in around(slabs // lanes)),
        *((3, 2 * lanes + 1, width) for width in range(2, lanes)),
        *((1, long // width + 1, width) for width in (2, 3, lanes - 1, lanes)),
        *((1, longer // width + 1, width) for width in (lanes + 1, most, most + 1)),
        *((2, n, 5) for n in around(long // 5, chunk // 5 * (TUNING.chain_from_chunks + 1))),
    ]


def search_sizes():
    """(table length, keys) for swept, binary and indexed searches."""
    t = TUNING
    few = [0, 1, *around(t.few_keys, t.sweep_from_keys, t.max_lanes * t.sweep_vectors)]
    many = around(t.keys_per_tile, t.index_from_keys)
    short = around(1, t.fanout, 2 * t.fanout, t.sweep_up_to_length)
    sparse = 2 * t.index_from_keys
    return [
        *((n, keys) for n in short for keys in few + many),
        *((n, keys) for n in around(t.fanout**3, t.fanout**3 + t.fanout) for keys in [3, *many]),
        *((sparse * t.index_elements_per_key, keys) for keys in around(sparse)),
        *((n, 4 * sparse + 1) for n in around(t.fanout**4)),
    ]


def indexing_sizes():
    """(rows, width, tuples) for narrow and wide rows, and for ordered and partitioned scatters."""
    t = TUNING
    few = around(1, t.max_lanes, t.rows_ahead, t.rows_per_tile)
    widths = around(1, t.max_lanes, 2 * t.max_lanes, t.row_bytes_ahead // 4, t.elements_per_task)
    long, wide = t.partition_from_bytes // 4, t.partition_from_row_bytes // 4
    many = 8 * t.updates_per_chunk
    return [
        *((7, width, n) for width in (1, 3) for n in few + around(t.elements_per_task)),
        *((3, width, n) for width in widths for n in (0, 1, 5)),
        *((4, width, 9) for width in range(2, 2 * t.max_lanes)),
        *((rows, 1, many) for rows in around(long)),
        *((long + 5, 1, n) for n in around(t.partition_from_bytes // (4 + t.miss_cost), many)),
        *((rows, width, long // wide + 1) for rows in around(2, t.parts) for width in around(wide)),
        *((long // width + 1, width, many + 1) for width in (3, t.max_lanes + 1)),
    ]


def sum_shapes():
    """(outer, length, inner), for sums over `length` of one pass and of several."""
    block, row = sum_blocks.BLOCK, sum_passes._ROW_BLOCK
    runs, task = sum_blocks.RUNS_AT_ONCE, TUNING.column_sums_per_task
    lengths = around(1, block, TUNING.sum_vectors * TUNING.max_lanes, row, 2 * row, block * row)
    tall, few = around(1, runs, 2 * runs, runs * block, (runs * block) ** 2), TUNING.few_terms
    slab, streams = sum_blocks._SMALL_SLAB, [2, *around(TUNING.sum_streams), 9]
    return [
        *((rows, n, 1) for rows in (0, 1, 3) for n in lengths),
        *((rows, n, 1) for rows in around(TUNING.rows_per_tile) for n in range(2, few + 2)),
        *((1, n, 1) for n in around(row**2)),
        *((rows, n * row + 40, 1) for rows in streams for n in streams),
        *((TUNING.rows_per_tile + 1, n, w) for w in (2, 3, 8) for n in around(slab // w)),
        *((2, n, width) for n in tall for width in (0, 2, *around(TUNING.max_lanes))),
        *((1, n, width) for n in (2, runs + 1, runs * block + 3) for width in around(task)),
    ]


def selection_lengths():
    return around(1, TUNING.max_lanes, compaction._WORD, compaction.TILE, 3 * compaction.TILE)


def sort_shapes():
    """(rows, length) for sorts by rank, by a network, by quicksort and by samplesort."""
    t = TUNING
    lanes = [t.vector_bytes // 8, t.vector_bytes // 4]
    ranked = around(1, *lanes, *(t.ranked_up_to_vectors * n for n in lanes))
    networks = around(*(rows * n for rows in (8, 16, t.network_rows) for n in lanes))
    return [
        *((rows, n) for rows in (0, 1, 3) for n in ranked),
        *((2, n) for n in networks),
        *((rows, n) for rows in (1, 2) for n in around(t.samplesort_from_length)),
        *((3, n) for n in around(t.sort_stack_bytes // 8, t.sort_stack_bytes // 4)),
        (2, (8 << t.bucket_size_bits) + 5),
    ]


# Oracles


def affine(so_far, following):
    """Composes maps x -> ax + b, which do not commute."""
    return so_far[0] * following[0], so_far[1] * following[0] + following[1]


def expected_scan(combine, x, axis, identity=None, exclusive=False, reverse=False, totals=False):
    """`mo.scan` of a tuple in NumPy, by doubling, for a `combine` that does not round."""
    step = -1 if reverse else 1
    parts = [np.moveaxis(each, axis, 0)[::step].copy() for each in x]
    length = len(parts[0])
    for gap in (1 << n for n in range(max(length - 1, 0).bit_length())):
        combined = combine([each[:-gap] for each in parts], [each[gap:] for each in parts])
        for part, new in zip(parts, [each.copy() for each in combined]):
            part[gap:] = new
    if identity is not None:
        starts = [np.full((1, *p.shape[1:]), n, p.dtype) for p, n in zip(parts, identity)]
        parts = [np.concatenate(pair) for pair in zip(starts, parts)]
    kept = [each[:length] if exclusive else each[len(each) - length :] for each in parts]
    scanned = tuple(np.moveaxis(each[::step], 0, axis) for each in kept)
    return (scanned, tuple(each[-1] for each in parts)) if totals else scanned


def expected_search(table, keys, side="left", dtype="int64"):
    """NumPy's answer, row by row."""
    if table.ndim == 1:
        return np.searchsorted(table, keys, side).astype(dtype)
    rows = math.prod(table.shape[:-1])
    pairs = zip(table.reshape(rows, table.shape[-1]), keys.reshape(rows, keys.shape[-1]))
    return np.array([np.searchsorted(*pair, side) for pair in pairs], dtype).reshape(keys.shape)


def compiled(function, *arguments, **options):
    """A program for arguments given as (rank, dtype)."""
    declared = [mo.Tensor([None] * rank, dtype) for rank, dtype in arguments]
    return mo.compile(mo.build(function, *declared), **options)
