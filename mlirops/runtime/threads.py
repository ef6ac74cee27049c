"""The state of the thread pool: its size, its CPUs, and its fresh start after fork."""

from __future__ import annotations

import ctypes
import operator
import os
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.runtime import affinity, arrays, layouts, quotas

_pool = layouts.Pool()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_pool))  # workers read it until the process ends


def _make_stack_key() -> None:
    libc, key = ctypes.CDLL(None), ctypes.c_ulong()
    if libc.pthread_key_create(ctypes.byref(key), libc.free) == 0:
        _pool.stack_key = key.value + 1


_make_stack_key()


class _Setting:
    """The most threads for one call, or 0 before the first use, and who is inside `unshared`."""

    threads = 0
    is_forked = False
    holders: set[object] = set()  # noqa: RUF012
    lock = threading.Lock()

    @classmethod
    def apply(cls) -> None:
        with cls.lock:
            _pool.threads = 1 if cls.holders else cls.threads


def _openmp_binds_threads() -> bool:
    """Whether OpenMP is set to pin its threads.

    It then pins the main thread too, whose affinity no longer says which CPUs ours may use.
    """
    names = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"
    setting = next(filter(None, map(os.environ.get, names)), "false")
    return {"false", "none", "disabled"}.isdisjoint(setting.lower().split(","))


def _allowed_cpus() -> set[int]:
    return affinity.CPUS_AT_IMPORT if _pool.keeps_cpus else affinity.current_cpus()


def _asked_threads() -> int | None:
    for name in ("MLIROPS_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            return min(int(outermost), layouts.MAX_THREADS)
        if outermost and name == "MLIROPS_NUM_THREADS":
            raise ArgumentError(f"{name} is {os.environ[name]!r}; expected a positive integer")
    return None


def _configure(count: int | None) -> None:
    """Sets the pool's size. None gives a thread for each of the caller's CPUs, within the quota."""
    if not _Setting.threads:
        _pool.keeps_cpus = _openmp_binds_threads()
        mask = sum(1 << cpu for cpu in _allowed_cpus() if cpu < 8 * layouts.CPU_MASK_BYTES)
        _pool.allowed_cpus[:] = mask.to_bytes(layouts.CPU_MASK_BYTES, "little")
    _pool.one_per_cpu = count is None
    _Setting.threads = count or quotas.cpu_limit(layouts.MAX_THREADS)
    _Setting.apply()


def _start() -> None:
    if not _Setting.threads:
        _configure(_asked_threads())


def get_num_threads() -> int:
    """How many threads may work on one call, the calling one included."""
    _start()
    return min(_Setting.threads, len(_allowed_cpus())) if _pool.one_per_cpu else _Setting.threads


@arrays.refuses_deep("set_num_threads: `n`")
def set_num_threads(n: int) -> None:
    """Sets how many threads may work on one call. Results do not depend on it."""
    try:
        if arrays.is_lazy(n):
            raise TypeError
        count = operator.index(n)
    except TypeError:
        raise ArgumentTypeError(f"set_num_threads: `n` is {n!r}; expected an integer") from None
    if not 1 <= count <= layouts.MAX_THREADS:
        raise ArgumentError(f"set_num_threads: `n` is {n}; expected 1 to {layouts.MAX_THREADS}")
    _configure(count)


@contextmanager
def unshared() -> Iterator[None]:
    """Makes all calls serial while any thread is inside. For callers that fill the cores."""
    _start()
    _Setting.holders.add(holder := object())
    try:
        _Setting.apply()
        yield
    finally:
        _Setting.holders.discard(holder)
        _Setting.apply()


class OpenMP:
    """Another library's OpenMP threads, which run the jobs of a caller that lends them.

    They spin for milliseconds after that library's own work, on the CPUs that ours would need.
    """

    def __init__(self, library: str) -> None:
        """`library` is loaded, and links to the OpenMP runtime if there is one."""
        names = "GOMP_parallel", "omp_get_thread_num"
        found = [getattr(ctypes.CDLL(library), name, None) for name in names]
        self._functions = [ctypes.cast(f, ctypes.c_void_p).value for f in found if f is not None]
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
        may_be_small = 0 <= stack < layouts.STACK_BYTES or any(
            f"{prefix}_STACKSIZE" in os.environ for prefix in ("OMP", "GOMP", "KMP")
        )
        self._is_usable = len(self._functions) == len(names) and not may_be_small

    def lend(self, size: int) -> None:
        """Until `take_back`, or until another thread lends its own team."""
        if self._is_usable and not _Setting.is_forked:  # OpenMP hangs after a fork
            _pool.team_start, _pool.team_rank = self._functions
            _pool.team_size, _pool.team_caller = size, threading.get_ident()

    def take_back(self) -> None:
        if _pool.team_caller == threading.get_ident():
            _pool.team_caller = None


def pool_address() -> int:
    _start()
    return ctypes.addressof(_pool)


def _forget_workers() -> None:
    """A forked child has none of its parent's threads, and starts its own when it needs them."""
    start = layouts.Pool.busy.offset
    ctypes.memset(ctypes.addressof(_pool) + start, 0, ctypes.sizeof(_pool) - start)
    _pool.keeps_cpus, _Setting.is_forked = False, True
    _Setting.holders, _Setting.lock = set(), threading.Lock()
    _Setting.apply()


os.register_at_fork(after_in_child=_forget_workers)
