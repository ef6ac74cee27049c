"""The state of the thread pool: its size, its CPUs, and its fresh start after fork."""

from __future__ import annotations

import ctypes
import operator
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.runtime import arrays, layouts

_pool = layouts.Pool()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_pool))  # workers read it until the process ends


class _Setting:
    """The user's number of threads, or 0, and who is inside `unshared`."""

    threads = 0
    holders: set[object] = set()  # noqa: RUF012
    lock = threading.Lock()

    @classmethod
    def apply(cls) -> None:
        with cls.lock:
            _pool.threads = 1 if cls.holders else cls.threads


def _current_cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


_cpus_at_import = _current_cpus()


def _allowed_cpus() -> set[int]:
    # An OpenMP runtime that is told to bind threads pins the main one, which says nothing of ours.
    pinned = os.environ.get("OMP_PROC_BIND", "false").lower() != "false"
    return _cpus_at_import if pinned else _current_cpus()


def _default_threads() -> int:
    for name in ("MLIROPS_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            return int(outermost)
        if outermost and name == "MLIROPS_NUM_THREADS":
            raise ArgumentError(f"{name} is {os.environ[name]!r}; expected a positive integer")
    return len(_allowed_cpus())


def _note_cpus() -> None:
    mask = sum(1 << cpu for cpu in _allowed_cpus() if cpu < 8 * layouts.CPU_MASK_BYTES)
    _pool.allowed_cpus[:] = mask.to_bytes(layouts.CPU_MASK_BYTES, "little")


def get_num_threads() -> int:
    """How many threads may work on one call, the calling one included."""
    if not _Setting.threads:
        set_num_threads(min(_default_threads(), layouts.MAX_THREADS))
    return _Setting.threads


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
    _note_cpus()
    _Setting.threads = count
    _Setting.apply()


@contextmanager
def unshared() -> Iterator[None]:
    """For callers that fill the cores themselves. While any is inside, every call works alone."""
    get_num_threads()
    _Setting.holders.add(holder := object())
    try:
        _Setting.apply()
        yield
    finally:
        _Setting.holders.discard(holder)
        _Setting.apply()


def pool_address() -> int:
    get_num_threads()
    return ctypes.addressof(_pool)


def _forget_workers() -> None:
    """A forked child has none of its parent's threads, and starts its own when it needs them."""
    start = layouts.Pool.busy.offset
    ctypes.memset(ctypes.addressof(_pool) + start, 0, ctypes.sizeof(_pool) - start)
    _Setting.holders, _Setting.lock = set(), threading.Lock()
    _Setting.apply()


os.register_at_fork(after_in_child=_forget_workers)
