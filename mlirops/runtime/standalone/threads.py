"""The life of an exported object's thread pool, as `runtime.threads` has it in Python."""

from __future__ import annotations

import ctypes

from mlirops.emit import control, native
from mlirops.emit.native import Cell, Record, call_c, string, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import layouts, pool
from mlirops.runtime.standalone import quotas


def state() -> Record:
    return Record(layouts.Pool, native.static("pool", bytes(ctypes.sizeof(layouts.Pool))))


def set_count(count: Scalar) -> None:
    state().threads.set(count.max(1).min(layouts.MAX_THREADS))
    state().one_per_cpu.set(0)


def _forget_workers() -> None:
    size = ctypes.sizeof(layouts.Pool) - layouts.Pool.busy.offset
    call_c("memset", state().busy.address, 0, size)


def _stop() -> None:
    """Runs at exit, and when a library that holds the object is unloaded with the workers' code."""
    with control.when(state().busy.replace(0, 1)):  # for good, so later calls work alone
        pool.join_workers(state())
        with control.when((key := state().stack_key.update("xchg", 0)).ne(0)):
            call_c("free", call_c("pthread_getspecific", key - 1))
            call_c("pthread_key_delete", key - 1, returns=32)


def start() -> None:
    state().threads.set(quotas.cpu_limit(layouts.MAX_THREADS))
    state().one_per_cpu.set(1)
    for variable in ("OMP_NUM_THREADS", "MLIROPS_NUM_THREADS"):
        text = call_c("getenv", string(variable))
        asked = call_c("strtol", select(text.eq(0), string(""), text), 0, 10)
        with control.when(asked > 0):
            set_count(asked)
    key, free = Cell(native.stack(4), size=4), native.function_address(native.declare("free", 1))
    with control.when(call_c("pthread_key_create", key.address, free, returns=32).eq(0)):
        state().stack_key.set(word(key.get()) + 1)
    after_fork = native.function_address(native.define("forget_workers", 0, _forget_workers))
    call_c("pthread_atfork", 0, 0, after_fork, returns=32)
    call_c("atexit", native.function_address(native.define("stop", 0, _stop)), returns=32)
