"""The thread pool: its size, its workers, fork, and calls from many Python threads."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, linux_only, run_python, sample

import mlirops as mo
from mlirops.runtime import quotas

UNSET = {name: None for name in os.environ if "OMP_" in name or "KMP_" in name}
UNSET |= dict.fromkeys(["MLIROPS_NUM_THREADS", "OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES"])


@pytest.mark.parametrize(
    ("ours", "openmp", "expected"), [("3", "5", 3), (None, "5,2", 5), ("", " 4 ", 4)]
)
def test_the_default_comes_from_the_environment(ours, openmp, expected):
    code = "print(mo.get_num_threads())"
    assert run_python(code, MLIROPS_NUM_THREADS=ours, OMP_NUM_THREADS=openmp) == str(expected)


@linux_only
def test_or_else_from_the_cpus_that_the_process_may_use():
    cpu = min(os.sched_getaffinity(0))
    code = f"import os; os.sched_setaffinity(0, [{cpu}]); print(mo.get_num_threads())"
    assert run_python(code, **UNSET | {"OMP_NUM_THREADS": "many"}) == "1"


_PINNING = """
    import os
    x, cpus = np.arange(2**22), os.sched_getaffinity(0)
    def workers():
        assert (mo.cumsum(x) == np.cumsum(x)).all()
        tasks = set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}
        return [os.sched_getaffinity(task) for task in tasks]
"""
needs_two_cpus = pytest.mark.skipif(
    len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2 or quotas.cpu_limit(2) < 2,
    reason="needs two CPUs on Linux",
)


@needs_two_cpus
def test_the_default_follows_later_changes_of_affinity():
    code = """
    os.sched_setaffinity(0, [min(cpus)])
    print(len(workers()), mo.get_num_threads())
    os.sched_setaffinity(0, sorted(cpus)[:2])
    print(len(workers()), mo.get_num_threads())
    for cpu in sorted(cpus)[:2]:
        os.sched_setaffinity(0, [cpu])
        print(workers() == [{cpu}], mo.get_num_threads())
    """
    assert run_python(_PINNING + code, **UNSET) == "0 1\n1 2\nTrue 1\nTrue 1"


@needs_two_cpus
@pytest.mark.parametrize(
    ("variables", "count"),
    [({}, 0), ({"MLIROPS_NUM_THREADS": "3"}, 2), ({"OMP_PROC_BIND": "true"}, 0)],
)
def test_a_forked_child_that_pins_itself_keeps_its_workers_there(variables, count):
    code = f"""
    assert workers()
    for cpu in sorted(cpus)[:2]:
        if os.fork() == 0:
            os.sched_setaffinity(0, [cpu])
            os._exit((workers(), mo.get_num_threads()) != ([{{cpu}}] * {count}, {count} + 1))
        print(os.wait()[1])
    """
    assert run_python(_PINNING + code, **UNSET | variables) == "0\n0"


@needs_two_cpus
@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"OMP_PROC_BIND": "close"}, "True True"),
        ({"KMP_AFFINITY": "granularity=fine,compact"}, "True True"),
        ({"OMP_PROC_BIND": "FALSE", "OMP_PLACES": "cores"}, "False True"),
    ],
)
def test_a_caller_that_openmp_pins_keeps_its_workers(variables, expected):
    code = """
    os.sched_setaffinity(0, [min(cpus)])
    found = workers()
    print(bool(found), all(each == cpus - {min(cpus)} for each in found))
    """
    assert run_python(_PINNING + code, **UNSET | variables) == expected


@pytest.mark.parametrize(
    ("name", "value"), [("MLIROPS_NUM_THREADS", "0"), ("MLIROPS_SPARE_MIB", "lots")]
)
def test_a_bad_variable_is_named(name, value):
    code = """
        try:
            mo.cumsum([1])
        except mo.Error as error:
            print(error)
    """
    assert run_python(code, **{name: value}).startswith(f"{name} is '{value}'; expected")


def test_set_and_get():
    mo.set_num_threads(np.int64(5))
    assert mo.get_num_threads() == 5


@linux_only
def test_workers_start_only_for_a_long_scan_and_then_sleep():
    code = """
        import os, time
        def tasks():
            return set(os.listdir("/proc/self/task"))
        def state(task):
            return open(f"/proc/self/task/{task}/stat").read().rpartition(")")[2].split()[0]

        mo.set_num_threads(4)
        mo.cumsum(np.ones(9))
        before = tasks()
        mo.cumsum(np.ones(1000))
        assert tasks() == before
        for _ in range(3):
            mo.cumsum(np.ones(2**22))
        while {state(task) for task in tasks() - before} != {"S"}:
            time.sleep(0.01)
        print(len(tasks() - before))
    """
    assert run_python(code) == "3"


@linux_only
def test_fork_before_during_and_after_work():
    code = """
        import os, signal, threading
        x = np.arange(2**21)
        def work():
            assert (mo.cumsum(x) == np.cumsum(x)).all()
        def in_child(then=lambda: None):
            if (child := os.fork()) == 0:
                signal.alarm(120)
                work()
                assert len(os.listdir("/proc/self/task")) >= 3
                then()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0

        mo.set_num_threads(3)
        in_child()
        work()
        in_child(in_child)
        done = threading.Event()
        def keep_busy():
            mo.cummax(x)
            while not done.is_set():
                mo.cumsum(x)
        threading.Thread(target=keep_busy, daemon=True).start()
        in_child(lambda: mo.cummin(x))
        for _ in range(10):
            in_child()
        done.set()
        print("done")
    """
    assert run_python(code) == "done"


@linux_only
def test_fork_while_another_thread_imports_mlir():
    code = """
        import logging, os, signal, sys, threading, time  # a fork takes the lock of `logging` too
        signal.alarm(120)
        threading.Thread(target=mo.cumsum, args=[[1]]).start()
        while "mlir" not in sys.modules:
            time.sleep(0.001)
        if (child := os.fork()) == 0:
            signal.alarm(120)
            os._exit(mo.build(mo.cumsum, mo.Tensor([None])) is None)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code, MLIROPS_CACHE_MIB="0") == "0"


@linux_only
def test_fork_while_another_thread_is_about_to_compile_on_several():
    code = """
        import os, signal, threading
        from mlirops.runtime import codegen
        signal.alarm(120)
        mo.set_num_threads(2)
        mo.cumsum([1])
        is_compiling, is_forking = threading.Event(), threading.Event()
        os.register_at_fork(before=is_forking.set)
        def compile_late(units, compile=codegen.compile_meanwhile):
            is_compiling.set()
            is_forking.wait()
            return compile(units)
        codegen.compile_meanwhile = compile_late
        x = np.arange(2**20)
        threading.Thread(target=mo.cummax, args=[x]).start()
        is_compiling.wait()
        if (child := os.fork()) == 0:
            signal.alarm(120)
            os._exit(int(mo.cummin(x).any()))
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code, MLIROPS_CACHE_MIB="0") == "0"


def test_calls_from_many_threads():
    def work(seed):
        mo.set_num_threads(1 + seed % 5)
        x = sample(10 ** (1 + seed % 6), "int64", seed)
        table = np.sort(x[:3000])
        assert_same(mo.cumsum(x), np.cumsum(x))
        assert_same(mo.searchsorted(table, x[:50_000]), np.searchsorted(table, x[:50_000]))
        with pytest.raises(ValueError, match=f"holds {seed + 1} "):
            mo.searchsorted([1], x, sorter=[seed + 1])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(120)))


def test_first_calls_from_many_threads():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        ops = [mo.cumsum, mo.cummax, mo.jit(mo.cumprod), lambda x: mo.searchsorted(x, x)]
        print([int(each[-1]) for each in ThreadPoolExecutor(4).map(lambda f: f([2, 3]), ops)])
    """
    assert run_python(code) == "[5, 3, 6, 1]"


def test_a_compilation_on_a_thread_with_a_small_stack():
    code = """
        import threading
        def work():
            program = mo.compile(mo.build(mo.cumsum, mo.Tensor([None], "int64")), schedule="")
            print(program([1, 2]), program.result_shapes([7]), "llvm" in program.stages)
            try:
                mo.compile("func.func @f() {" + "scf.execute_region {" * 250)
            except mo.CompileError:
                print("refused")
        threading.stack_size(64 << 10)
        (thread := threading.Thread(target=work)).start()
        thread.join()
        print(threading.stack_size() >> 10)
    """
    assert run_python(code, MLIROPS_CACHE_MIB="0") == "[1 3] (7,) True\nrefused\n64"


def test_the_largest_scratch_on_a_small_stack():
    code = """
        import threading
        x = np.arange(2**20)
        def work():
            print(mo.argsort(-x)[0], mo.cumsum(x)[3], mo.cumsum(x.reshape(-1, 4), 0)[1, 0])
            try:
                mo.gather_nd(x, [[x.size]])
            except IndexError:
                print("refused")
        for kib in (64, 128, 256, 400, 512):
            threading.stack_size(kib << 10)
            (thread := threading.Thread(target=work)).start()
            thread.join()
    """
    assert run_python(code).splitlines() == ["1048575 6 4", "refused"] * 5


@linux_only
def test_many_more_threads_than_cores():
    code = """
        import os
        from concurrent.futures import ThreadPoolExecutor
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        mo.set_num_threads(1024)
        x = np.arange(2**24)
        expected = np.cumsum(x)
        assert (mo.cumsum(x) == expected).all()
        assert len(os.listdir("/proc/self/task")) > 100
        def work(n):
            return (mo.cumsum(x[:n]) == expected[:n]).all()
        print(all(ThreadPoolExecutor(64).map(work, range(2**19, 2**20, 2**13))))
    """
    assert run_python(code) == "True"
