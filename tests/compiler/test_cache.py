"""What the disk cache serves, and that nothing wrong with it costs more than a compilation."""

import collections
import enum
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, raises, run_python

import mlirops as mo
from mlirops.compiler import lowering, store
from mlirops.ops import sorts
from mlirops.runtime import cache, keys, llvm, support_library

ADD = """
func.func @add(%x: tensor<2xi64>) -> tensor<2xi64> {
  %sum = linalg.map ins(%x : tensor<2xi64>) outs(%x : tensor<2xi64>) (%a: i64, %_: i64) {
    %n = arith.constant NUMBER : i64
    %b = arith.addi %a, %n : i64
    linalg.yield %b : i64
  }
  return %sum : tensor<2xi64>
}
"""


def adder(number, **options):
    compiled = mo.compile(ADD.replace("NUMBER", str(number)), **options)
    assert compiled([0, 1]).tolist() == [number, number + 1]
    return compiled


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache, which will hold programs only."""
    support_library.bridge(), support_library.device_services()
    monkeypatch.setenv("MLIROPS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("MLIROPS_CACHE_MIB", raising=False)
    monkeypatch.setattr(keys, "source_has_changed", lambda: False)
    return tmp_path / "cache"


@pytest.fixture
def compilations(folder, monkeypatch):
    seen, compile_source = [], lowering.compile_source
    monkeypatch.setattr(lowering, "compile_source", lambda *s: seen.append(s) or compile_source(*s))
    return seen


def test_a_hit_is_the_whole_program(compilations):
    def pick(x, at):
        return (mo.gather_nd(x, at),), x

    module = mo.build(pick, mo.Tensor(["n"], "m8[s]"), mo.Tensor([1, None], "uint64"))
    fresh, found = mo.compile(module), mo.compile(module)
    assert len(compilations) == 1
    x = np.arange(3).astype("m8[s]")
    [picked], same = found(x, [[2, 0]])
    assert_same((picked, same), (x[[2, 0]], x))
    with raises(IndexError, str(2**64 - 1)):
        found(x, np.array([[2**64 - 1]], "uint64"))
    assert repr(found) == repr(fresh)
    assert found.result_shapes([3], [1, 5]) == (((5,),), (3,))
    assert found.stages == fresh.stages
    assert "_mlir_pick" in found.stages["assembly"]


def test_the_text_the_schedule_and_the_target_are_in_the_key(compilations):
    for _ in range(2):
        adder(1), adder(2), adder(1, schedule="")
        assert ".entry" in mo.compile(ADD.replace("NUMBER", "1"), "cuda").stages["ptx"]
        assert len(compilations) == 4


def test_another_cpu_misses(compilations, monkeypatch):
    monkeypatch.setattr(keys, "compiler", keys.compiler.__wrapped__)
    adder(1)
    older = llvm.host()._replace(features=llvm.host().features[1:])
    monkeypatch.setattr(llvm, "host", lambda: older)
    adder(1)
    monkeypatch.setattr(keys, "__cpu_features__", {})
    adder(1)
    assert len(compilations) == 3


def test_the_source_is_made_only_on_a_miss(folder):
    made = []

    def make_source():
        made.append(True)
        return store.Source(str(mo.build(lambda x: x, mo.Tensor([None], "int8"))), "cpu", None)

    for key, count in [(1, 1), (1, 1), (True, 2)]:
        assert mo.Program(store.find_or_compile(key, make_source))([3]).tolist() == [3]
        assert len(made) == count


def test_keys_that_differ_in_a_type_or_a_bit_have_different_digests():
    plan = sorts.SortPlan(1, False, False)
    different = [0, 0.0, -0.0, 0j, complex(0, -0.0), False, None, "", b"", (), [], 1, -1, 1.0, True]
    different += ["1", b"1", 1 << 20000, "\ud800", float("nan"), -float("nan"), ("a", "b"), ("ab",)]
    different += [((), ()), (((),),), (1, False, False), plan, type(plan), plan.__call__]
    different += [sorts.SortPlan(1, False, True).__call__, sorts.sort, sorts.argsort, "int64"]
    different += map(np.dtype, ["int64", ">i8", "m8[s]", "m8[ms]", "M8[s]", "V2"])
    different += [mo.Tensor([], "bfloat16").dtype]
    assert len(set(map(keys.digest, different))) == len(different)
    assert keys.digest(plan.__call__) == keys.digest(sorts.SortPlan(1, False, False).__call__)


def test_anything_else_is_no_key():
    ours_but_local = mo.jit(mo.cumsum)
    theirs = collections.namedtuple("Point", "x")(1)
    others = {}, {1}, object(), np.float64(1), np.ones(1), np.dtype("i4,i4"), bytearray(1)
    for value in (*others, adder, lambda: 0, len, int, ours_but_local, theirs):
        with pytest.raises(keys.NotAKeyError):
            keys.digest((1, [value]))


def test_an_eager_option_may_be_an_enum():
    bounds = enum.Enum("Bounds", {"FILL": "fill"}, type=str).FILL
    got = mo.gather_nd(np.int16([5, 6]), np.int8([[1, 7]]), bounds=bounds, fill_value=9)
    assert got.tolist() == [6, 9]


def flip_a_bit(entry, at):
    content = bytearray(entry.read_bytes())
    content[at] ^= 1
    entry.write_bytes(content)


DAMAGE = {
    "emptied": lambda entry, _: entry.write_bytes(b""),
    "truncated": lambda entry, _: os.truncate(entry, entry.stat().st_size // 2),
    "a bit of the notes": lambda entry, _: flip_a_bit(entry, 40),
    "a bit of the code": lambda entry, _: flip_a_bit(entry, -1000),
    "another entry": lambda entry, other: shutil.copy(other, entry),
    "writable by others": lambda entry, _: entry.chmod(0o666),
    "a pipe": lambda entry, _: entry.unlink() or os.mkfifo(entry, 0o600),
}


def test_a_damaged_entry_is_compiled_again_and_replaced(folder, compilations):
    adder(2)
    [other] = folder.iterdir()
    adder(1)
    [entry] = set(folder.iterdir()) - {other}
    for name, damage in DAMAGE.items():
        compilations.clear()
        damage(entry, other)
        adder(1), adder(1)
        assert len(compilations) == 1, name


def test_it_is_private_to_the_user(folder, compilations, monkeypatch):
    adder(1)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    adder(1)
    assert len(compilations) == 2


def test_it_may_be_impossible_to_write(folder):
    adder(1)
    [entry] = folder.iterdir()
    entry.unlink(), entry.mkdir()
    adder(1)
    assert list(folder.iterdir()) == [entry]
    shutil.rmtree(folder), folder.touch()
    adder(1)


def test_the_size_of_files_may_be_limited(folder):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(mo.compile(mo.build(lambda x: x, mo.Tensor([1])))([2]))
    """
    assert run_python(code, PYTHONDONTWRITEBYTECODE="1") == "[2.]"


def test_it_can_be_turned_off(folder, compilations, monkeypatch):
    adder(1)
    before = list(folder.iterdir())
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")
    adder(1), adder(2)
    assert len(compilations) == 3 and list(folder.iterdir()) == before
    monkeypatch.setenv("MLIROPS_CACHE_MIB", "lots")
    with raises(ValueError, "MLIROPS_CACHE_MIB is 'lots'"):
        adder(1)


def test_the_least_recently_used_goes_first_and_other_files_stay(folder, monkeypatch):
    def store(key, kib):
        for entry in folder.iterdir():  # a file's time may be coarse
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        cache.store(key, support_library.bridge(), "bridge", "x" * (kib << 10))

    monkeypatch.setenv("MLIROPS_CACHE_MIB", "1")
    folder.mkdir()
    (folder / "notes.mlirops").write_bytes(bytes(2 << 20))
    store("a", 400), store("b", 400), store("too large", 1024)
    assert cache.load("a")
    store("c", 400)
    assert [key for key in ("a", "b", "c", "too large") if cache.load(key)] == ["a", "c"]
    assert (folder / "notes.mlirops").exists()


def test_processes_share_it_until_the_source_changes(folder, tmp_path):
    package = tmp_path / "mlirops"
    shutil.copytree(Path(mo.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))

    def imports_mlir(first=""):
        code = f"""import sys, numpy as np, mlirops as mo; {first}
assert mo.gather_nd(np.arange(3.0), np.ones((1, 1 << 15), int)).sum() == 1 << 15
assert mo.compile({ADD.replace("NUMBER", "1")!r})([0, 1]).tolist() == [1, 2]
mo.release_memory()
print("mlir" in sys.modules)"""
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout == b"True\n"

    with ThreadPoolExecutor() as processes:
        assert any(list(processes.map(imports_mlir, ["", ""])))
    assert not imports_mlir()
    entries = set(folder.iterdir())
    assert len(entries) == 3
    edit = "open('mlirops/passes/cpu/tuning.py', 'ab', buffering=0).write(b'#')"
    assert imports_mlir(f"import time; time.sleep(0.05); {edit}")
    assert set(folder.iterdir()) == entries  # that process may have run a mix of two versions
