"""Costs that the emulator counts: sectors of memory, the longest thread's work, and launches."""

import numpy as np
import pytest
from gpu.memory import counted
from gpu.programs import program
from support import sample

import mlirops as mo

pytestmark = pytest.mark.cuda

SECTOR = 32
REDUCTIONS = "sum", "argmax"
argmax = mo.jit(lambda x: x.argmax(1))
scale = mo.jit(lambda x: x * x + x)


@pytest.fixture
def costs(emulator, monkeypatch):
    """Of a call. One block runs at a time, so that none spins."""
    reset = emulator.reset
    monkeypatch.setattr(emulator, "reset", lambda: (reset(), emulator.count_sectors()))
    emulator.seed(1)
    return lambda function, *arguments, **options: counted(
        emulator, function, *arguments, **options
    )


def shapes(seed):
    """Rows and columns, long and short."""
    rng = np.random.default_rng(seed)
    rows = [(1, 30_000), (100, 300), (400, 40), (1000, 8), (3000, 2)]
    columns = [(1, 9000, 2), (2, 2000, 7), (1, 500, 33), (1, 500, 70), (1, 64, 2048), (30, 9, 70)]
    for sizes in rows + columns:
        yield tuple(int(n if n == 1 else rng.integers(n, 2 * n)) for n in sizes)
    yield 30, int(rng.integers(8, 32)), 8 * int(rng.integers(2, 20))


def sum_along(x):
    return mo.collapse_sum(x, (x.shape[0], 1, *x.shape[2:]))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("job", ["scan", "sum", "argmax", "elementwise"])
def test_little_more_is_moved_than_must_be(job, dtype, costs):
    for shape in shapes(len(job + dtype)):
        x = sample(shape, dtype)
        function, written = {
            "scan": (lambda x: mo.cumsum(x, 1), x.nbytes),
            "sum": (sum_along, x[:, 0].nbytes),
            "argmax": (argmax, 8 * x[:, 0].size),
            "elementwise": (lambda x: scale(x.reshape(-1)), x.nbytes),
        }[job]
        # There a warp's every load of 128 bytes may take five sectors, and that alone is 1.25.
        straddles = x.ndim == 3 and len(x) > 1 and x[0, 0].nbytes % SECTOR and job in REDUCTIONS
        moved = costs(function, x).sectors * SECTOR / (x.nbytes + written)
        assert 1 <= moved <= (1.3 if straddles else 1.25), shape


@pytest.mark.parametrize("width", [34, 65, 100, 129, 257, 1001])
def test_so_does_a_band_of_columns_that_straddles_sectors(width, costs):
    x = sample((1, 1000, width), "float32")
    assert costs(mo.cumsum, x, 1).sectors * SECTOR <= 1.25 * 2 * x.nbytes


@pytest.mark.parametrize("shape", [(9000, 2), (900, 32), (1, 64, 4096), (200, 33, 3), (1, 40_000)])
def test_a_checked_scan_reads_its_input_once(shape, costs):
    x = sample(shape, "float32").astype("int32")
    done = costs(mo.cumsum, x, 1)
    assert done.sectors * SECTOR <= 1.25 * 2 * x.nbytes
    assert done.launches == (3 if shape[1] > 256 else 2)  # one clears its report


def test_an_argmax_of_narrow_floats_stores_no_keys(costs):
    x = sample((4000, 3), "float16")
    assert costs(argmax, x).sectors * SECTOR <= 1.05 * (x.nbytes + 8 * len(x))


@pytest.mark.parametrize("width", [8, 37, 64, 1001])
def test_a_gather_of_rows_moves_little_more(width, costs):
    x, at = sample((200, width), "float32"), np.random.default_rng(0).permutation(200)[None]
    moved = costs(program("gather of rows"), x, at).sectors * SECTOR
    assert 1 <= moved / (2 * x.nbytes + at.nbytes) <= 1.25


def test_sectors_tell_a_strided_request_from_a_coalesced_one(costs):
    """A thread for each row of one sector: a warp's every load and store takes 32 of them."""
    x = sample((256, 8), "float32")
    done = costs(program("sum"), x)
    assert (done.sectors, done.requested_sectors) == (2 * 256, 2 * 256 * 8)


def with_nan(length, max_gain=2):
    gains, terms = np.random.default_rng(0).random((2, 1, length), "float32")
    terms[0, 999] = np.nan
    return max_gain * gains, terms


def factors(low, high, *shape, dtype="float32"):
    return np.random.default_rng(0).uniform(low, high, (1, *shape)).astype(dtype)


def factors_that_stall(length):
    """In order, their product stays subnormal."""
    return [factors(0.5, 1.3, length)]


def factors_with_nan(length):
    x = factors(0.999, 1.001, length)
    x[0, length // 2] = np.nan
    return [x]


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("sum", lambda n: [sample((1, n), "float32")]),
        ("sum of columns", lambda n: [sample((1, n // 3, 3), "float32")]),
        ("recurrence", with_nan),
        ("real product", lambda n: [factors(0.999, 1.001, n)]),
        ("real product", lambda n: [factors(0, 1, n)]),
        ("real product", factors_with_nan),
        ("real product", lambda n: [factors(-1.5, 1.5, n)]),  # ends as 0
        ("real product", lambda n: [factors(-3, -1, n)]),  # ends as infinity
        ("real product", factors_that_stall),
        ("sum", lambda n: [np.insert(sample((1, n), "float32"), 99, np.inf, 1)]),
        ("complex recurrence", lambda n: [x.astype("complex64") for x in with_nan(n, 0.9)]),
        ("total product", lambda n: [factors(0.999, 1.001, n)]),
        ("product of columns", lambda n: [factors(0.99, 1.01, n // 3, 3, dtype="float64")]),
    ],
)
def test_a_long_scan_takes_two_launches_and_no_thread_grows_with_it(name, inputs, costs):
    short, long = (costs(program(name), *inputs(n)) for n in (1 << 15, 1 << 18))
    assert short.launches == long.launches == 2
    most = 8000 if inputs is factors_that_stall else 5000
    assert 0 < long.longest_thread <= 1.1 * short.longest_thread < most


def test_a_product_in_order_has_coalesced_loads_and_a_short_serial_part(costs):
    x = np.ones((1, 1 << 14), "float32")
    done = costs(mo.scan, lambda a, b: a * b, x, 1)
    assert done.requested_sectors * SECTOR <= 1.05 * 2 * x.nbytes
    assert x.size < done.longest_thread < 5 * x.size


def test_ordered_updates_of_one_row_take_a_shuffle_and_an_addition_each(costs):
    def longest(count):
        inputs = np.zeros(3, "float32"), np.ones((1, count), int), sample(count, "float32")
        return costs(program("ordered sums"), *inputs).longest_thread

    assert 1 < (longest(1 << 14) - longest(1 << 13)) / (1 << 13) < 3


@pytest.mark.parametrize("mode", ["update", "min", "max"])
def test_a_scatter_that_picks_takes_three_launches(mode, costs):
    inputs = sample(70_000, "float32"), np.ones((1, 3000), int), sample(3000, "float32")
    assert costs(mo.scatter_nd, *inputs, mode).launches == 3
