"""Ctrl-C, and the end of the process, in the middle of a call or a compilation."""

import pytest
from support import exhaustive_but, linux_only, run_python

pytestmark = linux_only

# A timer of CPU time cannot fire before the work has begun, however busy the machine is.
_CTRL_C = """
        import signal
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        def is_interrupted(work, after):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, after)
                work()
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            except KeyboardInterrupt:
                return True
            return False
"""


def test_ctrl_c_during_a_call():
    code = """
        mo.set_num_threads(3)
        x = np.arange(2**23)
        expected = np.cumsum(x)
        def calls():
            while True:
                mo.cumsum(x)
        for turn in range(10):
            assert (mo.cumsum(x) == expected).all()
            assert is_interrupted(calls, 0.002 * (turn + 1))
        print("done")
    """
    assert run_python(_CTRL_C + code) == "done"


@pytest.mark.parametrize("growth", exhaustive_but([2, 1.1], 2))
def test_ctrl_c_during_a_compilation(growth):
    code = f"""
        import threading
        assert mo.cummax([2, 1]).tolist() == [2, 2]
        program = mo.jit(lambda x: mo.cumsum(np.asarray(x) * 2))
        after, interruptions = 0.002, 0
        while is_interrupted(lambda: program([1, 2]), after):
            after, interruptions = after * {growth}, interruptions + 1
        assert interruptions > 2
        print(program([1, 2]))
        threading.Thread(target=lambda: print(mo.cummin([2, 1]))).start()
    """
    assert run_python(_CTRL_C + code, MLIROPS_CACHE_MIB="0") == "[2 6]\n[2 1]"


def test_ctrl_c_leaves_no_helper_of_the_compiler_running():
    code = """
        import signal, threading, time
        from mlirops.runtime import stacks
        started, steps = threading.Event(), []
        def work():
            started.set()
            time.sleep(0.2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
            steps.append("ended")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with stacks.meanwhile(work):
                started.wait()
        except KeyboardInterrupt:
            print(steps)
    """
    assert run_python(code) == "['ended']"


_EXIT = """
        import threading, time
        def forever():
            for turn in range(10**9):
                work(turn)
                started.set()
        started = threading.Event()
        for _ in range(3):
            threading.Thread(target=forever, daemon=True).start()
        started.wait()
        time.sleep(0.03)
        print("done")
"""


@pytest.mark.parametrize("cache", ["512", "0"], ids=["loaded", "compiled"])
def test_exit_during_a_call(cache):
    code = """
        mo.set_num_threads(3)
        x = np.arange(2**24)
        program = mo.jit(lambda x: mo.cumsum(x))
        program(x)
        work = lambda _: program(x)
    """
    for _ in range(2):
        assert run_python(code + _EXIT, MLIROPS_CACHE_MIB=cache) == "done"


def test_exit_during_a_compilation():
    code = """
        def work(turn):
            mo.jit(lambda x: x + turn)([1])
    """
    assert run_python(code + _EXIT, MLIROPS_CACHE_MIB="0") == "done"
