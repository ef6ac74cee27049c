"""The host's caches choose a program's code, and never its results."""

import numpy as np
import oracles
import pytest
from support import TUNING, around, assert_same, linux_only, tuples_into

import mlirops as mo
from mlirops import cpu_caches
from mlirops.cpu_caches import USUAL, Caches
from mlirops.runtime import keys

TINY = Caches(4 << 10, 64 << 10, 64)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["48K 11", "2048K 11", "36864K ff"], Caches(2 << 20, 36 << 20, 4)),
        (["48K 3", "2048K 3", "307200K 3"], Caches(2 << 20, 32 << 20, 1)),
        (["64K 1", "1024K 1", "491520K ff,ffffffff"], Caches(1 << 20, 128 << 20, 40)),
        (["32K 1", "1024K f"], Caches(1 << 20, 1 << 20, 4)),
        (["32K 1", "0K 1"], USUAL),
        (["32K 1", "unknown 1"], USUAL),
        ([], USUAL),
    ],
)
def test_reading_sysfs(levels, expected, tmp_path):
    caches = [(n, "Unified", *each.split()) for n, each in enumerate(levels, 1)]
    for number, cache in enumerate([*caches, (2, "Instruction", "8192K", "1")]):
        (folder := tmp_path / f"index{number}").mkdir()
        for name, value in zip(("level", "type", "size", "shared_cpu_map"), cache):
            (folder / name).write_text(f"{value}\n")
    assert cpu_caches.read(tmp_path) == expected


def test_the_disk_cache_tells_them_apart(monkeypatch):
    here = keys.compiler.__wrapped__()
    monkeypatch.setattr(cpu_caches, "host", lambda: TINY)
    assert keys.compiler.__wrapped__() != here


@linux_only
def test_only_an_export_for_this_cpu_follows_them(monkeypatch, tmp_path):
    program = mo.compile(mo.build(lambda x: x + 1, mo.Tensor([None], "float32")))
    name = "x86-64" if "x86" in keys.llvm.host().triple else "generic"

    def objects():
        paths = (program.export(tmp_path / "f", cpu=cpu)[0] for cpu in (None, name))
        return [path.read_bytes() for path in paths]

    here = objects()
    monkeypatch.setattr(cpu_caches, "host", lambda: TINY)
    assert [a == b for a, b in zip(objects(), here)] == [False, True]


@pytest.mark.parametrize("count", [8 * 9000 + 5, 300_001])
def test_many_cores_find_the_rows_of_a_scatter(count, monkeypatch):
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")
    monkeypatch.setattr(cpu_caches, "host", lambda: USUAL)
    mo.set_num_threads(7)
    rng = np.random.default_rng(0)
    inputs = np.zeros((150, 149), "f4"), rng.integers(0, 149, (2, count)), rng.random(count, "f4")
    added = mo.jit(lambda *given: mo.scatter_nd(*given, "add"))(*inputs)
    assert_same(added, oracles.scatter_nd(*inputs, "add"))


@pytest.mark.parametrize("rest", [(), (3,)])
def test_many_cores_partition_a_scatter(rest, monkeypatch):
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")
    monkeypatch.setattr(cpu_caches, "host", lambda: TINY)
    scatter, rng = (
        mo.jit(lambda *x: mo.scatter_nd(*x, "add", bounds="drop")),
        np.random.default_rng(0),
    )
    for rows in around(64 * TUNING.parts):
        for count in around(TUNING.updates_per_chunk, 3 * TUNING.updates_per_chunk):
            table, updates = (rng.random((n, *rest), "float32") for n in (rows, count))
            inputs = table, tuples_into([rows], [count], beyond=2), updates
            assert_same(scatter(*inputs), oracles.scatter_nd(*inputs, "add", bounds="drop"))


def test_the_bits_do_not_depend_on_them(monkeypatch):
    def work(table, at, rows):
        sums = mo.scatter_nd(table, at, rows, "add")
        return sums, mo.gather_nd(sums, at), mo.cumsum(rows), mo.cumsum(rows, 0), rows.sum(0)

    rng = np.random.default_rng(0)
    table, rows = rng.random((3000, 17), "float32"), rng.random((20_000, 17), "float32")
    inputs = table, rng.zipf(1.3, (1, len(rows))) * 7919 % len(table), rows
    here = mo.jit(work)(*inputs)
    assert_same(here[0], oracles.scatter_nd(*inputs, "add"))
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")  # its keys do not see the patch
    monkeypatch.setattr(cpu_caches, "host", lambda: TINY)
    elsewhere = mo.jit(lambda *given: work(*given))
    for threads in (1, 2, 7):
        mo.set_num_threads(threads)
        assert_same(elsewhere(*inputs), here)
