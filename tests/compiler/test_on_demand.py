"""A program compiles a variant when a call first needs it, and no result shows that."""

import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, raises

import mlirops as mo
from mlirops.compiler import lowering
from mlirops.ops import eager
from mlirops.runtime import codegen, keys

SHAPES = [(3, 100), (2, 300_000), (500, 3), (40, 9), (0, 5), (7, 2000), (3, 101)]


@pytest.fixture
def profiles(monkeypatch):
    """What each compilation was for: None for a whole program."""
    seen, compile_source = [], lowering.compile_source

    def count(source, profile):
        seen.append(profile)
        return compile_source(source, profile)

    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")
    monkeypatch.setattr(lowering, "compile_source", count)
    return seen


def shares(x):
    return np.cumsum(x, 1) / x.sum(1, keepdims=True)


def numbers(shape):
    return np.random.default_rng(0).random(shape, "float32")


@pytest.fixture(scope="module")
def whole():
    return mo.compile(mo.build(shares, mo.Tensor([None, None], "float32")))


def test_bits_do_not_depend_on_what_was_compiled_before(whole, profiles, traces):
    function = mo.jit(shares)
    for x in map(numbers, SHAPES):
        assert function(x).tobytes() == whole(x).tobytes()
    assert [each and len(each.examples) for each in profiles] == [1, 2, None]
    assert len(traces) == 1


def test_sizes_of_one_kind_share_a_version(profiles):
    function = mo.jit(shares)
    for rows, columns in [(3, 100), (50, 64), (2, 999)]:
        function(numbers((rows, columns)))
    assert len(profiles) == 1


def test_compile_gives_a_program_that_never_stalls(whole, profiles):
    for shape in SHAPES:
        whole(numbers(shape))
    whole(np.full((2, 100), 1e38, "float32"))
    assert not profiles


def test_unusual_data_compiles_its_path(profiles):
    total = mo.jit(lambda x: x.sum())
    assert total(np.ones(64, "float32")) == 64
    assert total(np.float32([2.0**127] * 256 + [-(2.0**127)] * 256)) == 0
    running = mo.jit(lambda x: mo.scan("add", x))
    running(np.ones(64, "int32"))
    with raises(OverflowError, "int32"):
        running(np.full(64, 2**30, "int32"))
    assert [each.with_rare for each in profiles] == [False, True, False, True]


def test_an_update_in_place_is_applied_once(profiles):
    eager.program.cache_clear()
    table, expected = np.zeros(100, "int16"), np.zeros(100, "int16")
    for count in (5, 300_000):
        at, ones = np.arange(count) % 100, np.ones(count, "int16")
        mo.scatter_nd(table, at[None], ones, "add", out=table)
        np.add.at(expected, at, ones)
    assert_same(table, expected)
    assert profiles == [None]


def test_threads_that_miss_together_compile_once(whole, profiles):
    function = mo.jit(shares)
    function(numbers(SHAPES[0]))
    with ThreadPoolExecutor(4) as pool:
        inputs = list(map(numbers, SHAPES[:2] * 8))
        for x, got in zip(inputs, pool.map(function, inputs)):
            assert got.tobytes() == whole(x).tobytes()
    assert len(profiles) == 2


def test_an_interrupted_compilation_leaves_the_program_usable(whole, profiles, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    function, (small, long) = mo.jit(shares), map(numbers, SHAPES[:2])
    function(small)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lowering, "compile_source", interrupt)
        function(long)
    assert_same((function(small), function(long)), (whole(small), whole(long)))


def test_the_disk_cache_keeps_the_widest_version(profiles, tmp_path, monkeypatch):
    monkeypatch.setenv("MLIROPS_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("MLIROPS_CACHE_MIB")
    monkeypatch.setattr(keys, "source_has_changed", lambda: False)
    early, late = mo.jit(shares), mo.jit(shares)
    for function, shapes in [(early, SHAPES[:1]), (late, SHAPES[:2]), (early, SHAPES[:2])]:
        for shape in shapes:
            function(numbers(shape))
    assert len(profiles) == 2


def test_the_log_says_what_why_and_how_long(profiles, caplog):
    function = mo.jit(shares)
    with caplog.at_level(logging.INFO, "mlirops"):
        for shape in SHAPES[:2]:
            function(numbers(shape))
    first, second = (line for line in caplog.messages if line.startswith("compiled"))
    assert re.match(r"compiled shares\(float32\[\?, \?\]\) .*\(3, 100\).* in [\d.]+ s: it", first)
    assert second.endswith("new shapes need another variant")


def test_the_log_tells_a_failed_guard(caplog):
    options = {"axis": 0}
    function = mo.jit(lambda x: x.cumsum(options["axis"]))
    function(numbers((3, 100)))
    options["axis"] = 1
    with caplog.at_level(logging.INFO, "mlirops"):
        function(numbers((3, 100)))
    assert caplog.messages[0].startswith("tracing <lambda>: a guard failed")


def test_equal_ops_are_compiled_once():
    def steps(x, count):
        for _ in range(count):
            x = np.cumsum(x / x.sum())
        return x

    def kernels(count):
        program = mo.compile(mo.build(lambda x: steps(x, count), mo.Tensor([None])))
        np.testing.assert_allclose(program(numbers(5000)), steps(numbers(5000), count), rtol=1e-4)
        return program.stages["kernels"].count("mlirops.kernel")

    assert kernels(2) == kernels(6)


def test_a_subroutine_passes_its_failure_on():
    function = mo.jit(lambda x, y: (mo.collapse_sum(x, ()), mo.collapse_sum(y, ())))
    small, large = np.ones(5000, "int32"), np.full(5000, 2**30, "int32")
    assert function(small, small) == (5000, 5000)
    with raises(OverflowError, "int32"):
        function(small, large)


@pytest.mark.parametrize("is_whole", [False, True])
def test_racing_threads_compile_once(is_whole, profiles):
    def tripled(x):
        return x * 3

    function, module = mo.jit(tripled), mo.build(tripled, mo.Tensor([None]))
    start = threading.Barrier(4)

    def call(_):
        start.wait()
        return (mo.compile(module) if is_whole else function)(np.ones(2, "float32")).tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(call, range(4))) == [[3, 3]] * 4
    assert len(profiles) == 1


def test_a_later_version_compiles_only_the_kernels_that_are_new(profiles, monkeypatch):
    compiled, compile_unit = [], codegen._compile
    monkeypatch.setattr(codegen, "_compile", lambda x: compiled.append(x) or compile_unit(x))
    codegen.forget()
    first, renamed = mo.jit(shares), mo.jit(lambda y: shares(y))
    expected = first(x := numbers((3, 100)))
    count = len(compiled)
    assert_same(renamed(x), expected)
    assert len(compiled) == count > 0 and len(profiles) == 2
    first(numbers((2, 300_000)))
    assert len(compiled) > count and len(set(compiled)) == len(compiled)
