"""Costs that the emulator counts: sectors of memory, the longest thread's work, and launches."""

import numpy as np
import pytest
from gpu.memory import counted
from gpu.programs import program
from support import sample

import mlirops as mo

pytestmark = pytest.mark.cuda

SECTOR = 32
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
    """Rows and columns, long and short. No line that is reduced is shorter than 64."""
    rng = np.random.default_rng(seed)
    for sizes in [(1, 30_000), (100, 300), (1, 9000, 2), (2, 2000, 7), (1, 64, 2048)]:
        yield tuple(int(n if n == 1 else rng.integers(n, 2 * n)) for n in sizes)
    yield 1, int(rng.integers(500, 1000)), 8 * int(rng.integers(2, 20))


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
        assert 1 <= costs(function, x).sectors * SECTOR / (x.nbytes + written) <= 1.25, shape


@pytest.mark.parametrize("width", [34, 65, 100])
def test_a_band_of_columns_that_straddles_sectors_moves_somewhat_more(width, costs):
    x = sample((1, 1000, width), "float32")
    assert costs(mo.cumsum, x, 1).sectors * SECTOR <= 1.5 * 2 * x.nbytes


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


def with_nan(length):
    gains, terms = np.random.default_rng(0).random((2, 1, length), "float32")
    terms[0, 9] = np.nan
    return gains, terms


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("sum", lambda n: [sample((1, n), "float32")]),
        ("sum of columns", lambda n: [sample((1, n // 3, 3), "float32")]),
        ("recurrence", with_nan),
    ],
)
def test_a_long_scan_takes_two_launches_and_no_thread_grows_with_it(name, inputs, costs):
    short, long = (costs(program(name), *inputs(n)) for n in (1 << 15, 1 << 18))
    assert short.launches == long.launches == 2
    assert 0 < long.longest_thread <= 1.1 * short.longest_thread < 5000


def test_a_product_in_order_has_coalesced_loads_and_a_short_serial_part(costs):
    x = np.ones((1, 1 << 14), "float32")
    done = costs(mo.cumprod, x, 1)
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
