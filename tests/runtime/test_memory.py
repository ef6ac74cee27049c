"""Who owns a result, what is kept between calls, and how much a call needs."""

import gc
import sys

import numpy as np
import pytest
from support import assert_same, compiled, linux_only, measure, run_python

import mlirops as mo


def test_a_result_outlives_its_program():
    x = np.ones(2**18, "int64")
    view = compiled(mo.cumsum, (1, "int64"), schedule="")(x)[5:]
    gc.collect()
    mo.release_memory()
    mo.cumsum(x * 2)
    assert_same(view, np.cumsum(x)[5:])


def test_a_dead_results_block_is_used_again_and_a_live_ones_is_not():
    x = np.ones(2**18, "int64")
    mo.release_memory()
    address = mo.cumsum(x[:70_000]).ctypes.data
    live = [mo.cumsum(x[:70_000] * n) for n in range(3)]
    assert live[0].ctypes.data == address
    assert [each[-1] for each in live] == [0, 70_000, 140_000]


def test_calls_keep_no_references():
    x, out = np.arange(5), np.zeros(5, "int64")

    def counts():
        mo.cumsum(x), mo.cumsum(x, out=out), mo.exclusive_scan(x, 0, True), mo.cumsum(x[::-1])
        with pytest.raises(ValueError):
            mo.searchsorted(x, x, sorter=x + 1, out=out)
        gc.collect()
        return [sys.getrefcount(each) for each in (x, out, x.dtype)]

    counts()
    assert counts() == counts()


@linux_only
@pytest.mark.parametrize(("limit", "kept"), [(None, 96), ("40", 32), ("0", 0)])
def test_spare_blocks_are_limited_and_can_be_released(limit, kept):
    code = """
        x = np.ones(2**22)
        mo.cumsum(x)
        mo.release_memory()
        start = mib()
        results = [mo.cumsum(x) for _ in range(3)]
        del results
        print(mib() - start)
        mo.release_memory()
        print(mib() - start)
    """
    assert measure(code, MLIROPS_SPARE_MIB=limit) == pytest.approx([kept, 0], abs=8)


@linux_only
def test_no_leak_over_many_calls_that_succeed_or_fail():
    code = """
        program = mo.jit(lambda x: mo.digitize(x, mo.cumsum(x)))
        good = np.ones(2000)
        bad = good * (-1) ** np.arange(2000)
        def calls(count):
            for _ in range(count):
                program(good)
                for _ in range(10):
                    mo.exclusive_scan(good[:9], 0, True)
                try:
                    program(bad)
                except ValueError:
                    continue
                raise AssertionError
            return mib()
        print(calls(500), calls(5000))
    """
    before, after = measure(code)
    assert after - before < 1


def scratch_mib(code):
    """The peak memory of each call that `code` passes to `beyond_results`, less its results."""
    prelude = """
        def beyond_results(call, in_place=False):
            call()
            open("/proc/self/clear_refs", "w").write("5")
            start, results = mib(), call()
            results = [] if in_place else results if type(results) is tuple else [results]
            print(mib("VmHWM") - start - sum(each.nbytes for each in results) / 2**20)
    """
    return measure(prelude + code, MLIROPS_SPARE_MIB="0", MLIROPS_NUM_THREADS="2")


@linux_only
def test_scratch_is_small():
    code = """
        x = np.arange(2**24, dtype="float32")
        half = np.ones(2**24, "float16")
        beyond_results(lambda: mo.cumsum(x))
        beyond_results(lambda: mo.cumsum(x.reshape(-1, 2), 1))
        beyond_results(lambda: mo.cumsum(x.reshape(2, -1), 0))
        beyond_results(lambda: mo.cumsum(x.reshape(-1, 64), 0))
        beyond_results(lambda: mo.cumsum(x.reshape(4096, -1).T, 0))
        beyond_results(lambda: mo.cumsum(half, reverse=True, include_initial=True))
        beyond_results(lambda: mo.logcumsumexp(x))
        beyond_results(lambda: mo.searchsorted(x[:100], x))
        beyond_results(lambda: mo.digitize(half, x[:5000]))
        beyond_results(lambda: mo.searchsorted(x, x[: 2**20]))
    """
    *others, indexed = scratch_mib(code)
    assert max(others) < 4
    assert indexed < 64 / 8


@linux_only
def test_selections_sums_and_scatters_in_place_need_little_scratch():
    code = """
        x, at = np.ones(2**24, "float32"), np.arange(2**16)[None]
        x[::2] = 0
        mask, half, table = x > 0, x.astype("float16"), x.reshape(-1, 16)
        beyond_results(lambda: mo.argwhere(x.reshape(4096, -1)))
        beyond_results(lambda: mo.nonzero(mask))
        beyond_results(lambda: mo.compress(mask, x))
        beyond_results(lambda: mo.get_valid_counts(x.reshape(1, -1, 2)))
        beyond_results(lambda: mo.collapse_sum(half, ()))
        beyond_results(lambda: mo.collapse_sum(x.reshape(4096, -1).T, (4096,)))
        beyond_results(lambda: mo.gather_nd(x, mask.view("int8")[None]))
        beyond_results(lambda: mo.unique(x[: 2**17].reshape(2, -1), axis=0))
        beyond_results(lambda: mo.scatter_nd(x, at, x[: 2**16].copy(), "add", out=x), True)
        beyond_results(lambda: mo.scatter_nd(table, at[:, :9], 1, out=table), True)
    """
    scratch = scratch_mib(code)
    assert max(scratch) < 4, scratch


@linux_only
def test_running_out_of_memory_is_an_exception():
    code = """
        import resource
        x = np.ones(2**25, "int8")
        mo.cumsum(x[: 2**20])
        resource.setrlimit(resource.RLIMIT_AS, (int(mib("VmSize") + 100) << 20, -1))
        try:
            mo.cumsum(x)
        except MemoryError:
            mo.set_num_threads(64)  # more stacks than fit
            print(mo.cumsum(x[: 2**23])[-1])
    """
    # After a failure, glibc sometimes reserves 64 MiB of the limit for a new arena.
    assert measure(code, MALLOC_ARENA_MAX="1") == [2**23]


@linux_only
def test_a_million_calls():
    code = """
        x, program = np.arange(9), mo.jit(lambda x: (mo.cumsum(x), x))
        def calls(count):
            for _ in range(count // 4):
                mo.cumsum(x), mo.cumsum(x), mo.searchsorted(x, x), program(x)
            return mib()
        print(calls(10**4), calls(10**6))
    """
    before, after = measure(code)
    assert after - before < 1


@linux_only
def test_each_allocation_of_a_program_may_fail():
    code = """
        import sys
        sys.path.append("tests")
        import allocators
        @mo.jit
        def program(x):
            table = mo.cumsum(mo.compress(x > 0, x))
            return table, mo.searchsorted(table, x)
        x = np.arange(2**18) % 3
        table = np.cumsum(x[x > 0])
        def fail_each():
            for allocator.refused in range(count):
                try:
                    program(x)
                except MemoryError as error:
                    assert isinstance(error, mo.Error)
                else:
                    raise AssertionError
            allocator.refused = None
            assert all(map(np.array_equal, program(x), (table, np.searchsorted(table, x))))
            return mib()
        with allocators.lent(allocators.Failing()) as allocator:
            program(x)
            count = allocator.requests
            levels = [fail_each() for _ in range(20)]
        print(count, levels[-1] - levels[2])
    """
    allocations, growth = measure(code, MLIROPS_SPARE_MIB="0")
    assert allocations >= 4
    assert growth < 2


def test_each_allocation_of_python_in_a_call_may_fail():
    pytest.importorskip("_testcapi")
    code = """
        import _testcapi
        module = mo.build(lambda x: (x[x], x), mo.Tensor([None], "int64"))
        program = mo.compile(module, schedule="")._native
        outcomes = set()
        for x in np.array([[1, 0], [1, 2]]):
            for refused in [*range(12), 10**6]:
                singles = [(n,) for n in range(3000)]  # these use up Python's spare tuples
                _testcapi.set_nomemory(refused, refused + 1)
                try:
                    outcome = program(x)
                except Exception as error:
                    outcome = error
                _testcapi.remove_mem_hooks()
                outcomes.add(type(outcome).__name__)
                del singles
        print(*outcomes)
    """
    assert set(run_python(code).split()) >= {"MemoryError", "BoundsError", "tuple"}
