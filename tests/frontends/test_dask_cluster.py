"""The ops on a cluster of worker processes, and the cores that their kernels use."""

import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from support import assert_same, raises, run_python, sample

import mlirops as mo

WORKERS, MEMORY_LIMIT = 2, 640 << 20
PATIENCE = 300  # seconds; compiling on a busy machine is not a reason to give a worker up


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    waits = ["comm.timeouts.connect", "comm.timeouts.tcp", "deploy.lost-worker-timeout"]
    settings = {f"distributed.{name}": f"{PATIENCE}s" for name in waits}
    # Python and LLVM take much of so small a worker, and Dask's default counts only the chunks.
    settings["distributed.worker.memory.target"] = 0.25
    cluster = {
        "n_workers": WORKERS,
        "threads_per_worker": 1,
        "memory_limit": MEMORY_LIMIT,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # of its plain HTTP routes
        "env": {"MLIROPS_NUM_THREADS": "4"},
        "local_directory": str(tmp_path_factory.mktemp("workers")),
    }
    with (
        dask.config.set(settings),
        LocalCluster(**cluster) as running,
        Client(running, set_as_default=False) as connected,
    ):
        yield connected


def computed(client, *lazy):
    return tuple(client.compute(each).result(PATIENCE) for each in lazy)


def processes(client):
    client.wait_for_workers(WORKERS, PATIENCE)
    return set(client.run(os.getpid).values())


# First, while the workers have compiled little and so have the most room.
@pytest.mark.parametrize("reverse", [False, True])
def test_an_array_four_times_the_memory_of_all_the_workers(client, reverse):
    n, chunk = 4 * WORKERS * MEMORY_LIMIT // 8, 2**21

    def is_right(sums, block_id):
        some = np.linspace(0, chunk - 1, 1000, dtype="int64")
        i = block_id[0] * chunk + some
        expected = (n * (n - 1) - i * (i - 1) if reverse else i * (i + 1)) // 2
        return np.array([np.array_equal(sums[some], expected)])

    before = processes(client)
    sums = mo.cumsum(da.arange(n, chunks=chunk, dtype="int64"), reverse=reverse)
    [right] = computed(client, sums.map_blocks(is_right, chunks=(1,), meta=np.empty(0, bool)))
    assert_same(right, np.ones(n // chunk, bool))
    assert processes(client) == before  # none was restarted for passing its limit


def test_a_small_worker_keeps_little_for_later_calls(client):
    def limit():
        from mlirops.runtime import caching_allocator

        return caching_allocator._cache.limit

    assert computed(client, mo.cumsum(da.ones(8, chunks=2))[-1]) == (8,)
    assert max(client.run(limit).values()) == MEMORY_LIMIT // 16


def test_flattening_rechunks_by_tasks_unless_told_otherwise(client):
    def shuffles():
        with client.as_current():
            return any("p2p" in name for name in mo.cumsum(x).dask.layers)

    x = da.ones((64, 64), chunks=8)
    assert not shuffles()
    with dask.config.set({"array.rechunk.method": "p2p"}):
        assert shuffles()


def test_flattening_an_array_larger_than_a_worker(client):
    before, tile = processes(client), (1024, 2048)
    # The tiles of da.ones take no memory.
    tiles = da.ones(np.multiply(tile, 8), chunks=tile, dtype="int64").map_blocks(np.copy)
    with client.as_current():
        largest = mo.cumsum(tiles).max()
    assert computed(client, largest) == (2**27,)
    assert processes(client) == before


def test_every_op_runs_in_worker_processes(client):
    def steps(x, table, keys):
        def affine(a, b):
            return a[0] * b[0], a[1] * b[0] + b[1]

        scanned, totals = mo.scan(affine, (keys | 1, keys), reverse=True, return_reduction=True)
        found = mo.searchsorted(table, keys.astype("float64"))
        picked = mo.gather_nd(table, found[None] % 9)
        return *scanned, *totals, found, picked, mo.collapse_sum(x, (7, 1)), mo.argwhere(x > 0)

    given = sample((5, 7, 6), "float32"), np.linspace(-2e9, 2e9, 9), sample(40, "int32")
    lazy = steps(*(da.from_array(x, chunks) for x, chunks in zip(given, [3, 4, 15])))
    assert os.getpid() not in processes(client)
    assert_same(dask.compute(*lazy, scheduler=client), steps(*given))


def test_an_error_in_a_worker_reaches_the_caller(client):
    with raises(IndexError, "gather_nd: .*holds 9"):
        computed(client, mo.gather_nd(da.arange(9.0, chunks=4), [[1, 9]]))


def test_workers_leave_the_other_cores_to_each_other(client):
    def started():
        from mlirops.runtime import threads

        return threads._pool.workers

    def after_a_call_in_memory():
        mo.cumsum(np.ones(2**22, "int64"))
        return started()

    [last] = computed(client, mo.cumsum(da.ones(2**24, chunks=2**22, dtype="int64"))[-1])
    assert last == 2**24
    assert set(client.run(started).values()) == {0}
    assert set(client.run(after_a_call_in_memory).values()) == {3}


def test_a_worker_is_killed_midway(client, tmp_path):
    def die_once(sums, block_id):
        if block_id == (20,) and not (tmp_path / "victim").exists():
            (tmp_path / "victim").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return sums

    before, x = processes(client), sample(40_000, "int64")
    sums = mo.cumsum(da.from_array(x, 1000)).map_blocks(die_once, meta=x[:0])
    assert_same(computed(client, sums), (np.cumsum(x),))
    assert before - processes(client) == {int((tmp_path / "victim").read_text())}


def test_the_threaded_scheduler_is_given_no_more_threads():
    code = """
        import dask, dask.array as da
        from mlirops.runtime import threads
        mo.set_num_threads(4)
        x = da.ones(2**23, chunks=2**22, dtype="int64")
        mo.cumsum(x).compute(scheduler="threads")
        try:
            mo.gather_nd(x[:1], [[5]]).compute(scheduler="sync")
        except IndexError:
            print(threads._pool.workers, mo.get_num_threads())
        mo.cumsum(np.ones(2**22, "int64"))
        print(threads._pool.workers)
    """
    assert run_python(code).split() == ["0", "4", "3"]
