"""Gives the compiler a large stack: MLIR and LLVM recurse deeply, and a thread may have 32 KiB."""

from __future__ import annotations

import ctypes
import functools
import resource
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import ParamSpec, TypeVar

from mlirops.runtime.locks import starting_thread

_ENOUGH, _GIVEN = 2 << 20, 16 << 20
_ATTRIBUTES_BYTES = 256  # more than any pthread_attr_t

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _is_enough() -> bool:
    if threading.current_thread() is threading.main_thread():
        return not 0 <= resource.getrlimit(resource.RLIMIT_STACK)[0] < _ENOUGH
    libc = ctypes.CDLL(None)
    thread = ctypes.c_void_p(threading.get_ident())
    if sys.platform == "darwin":
        libc.pthread_get_stacksize_np.restype = ctypes.c_size_t
        return bool(libc.pthread_get_stacksize_np(thread) >= _ENOUGH)
    attributes, size = ctypes.create_string_buffer(_ATTRIBUTES_BYTES), ctypes.c_size_t()
    if not hasattr(libc, "pthread_getattr_np") or libc.pthread_getattr_np(thread, attributes):
        return True
    libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
    libc.pthread_attr_destroy(attributes)
    return size.value >= _ENOUGH


def on_a_large_stack(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Runs `function` in a new thread if the caller's stack is small.

    The caller waits for that thread, so it must not hold a lock of ours.
    """

    @functools.wraps(function)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        if _is_enough():
            return function(*arguments, **keywords)
        return _in_new_thread(lambda: function(*arguments, **keywords))

    return call


def _start_thread(work: Callable[[], None]) -> threading.Thread:
    """Starts one that has a large stack."""
    thread = threading.Thread(target=work, name="mlirops-compiler")
    with starting_thread:
        usual = threading.stack_size(_GIVEN)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)
    return thread


@contextmanager
def meanwhile(work: Callable[[], None], count: int = 1) -> Iterator[None]:
    """Runs `work` on up to `count` other threads during the body, and then waits for them.

    Not even Ctrl-C ends that wait, since the caller's locks are what protects their work.
    """
    running: list[threading.Lock] = []
    is_over = False

    def run(own: threading.Lock) -> None:
        with own:
            if not is_over:
                work()

    try:
        with suppress(RuntimeError):  # no more threads can start
            for _ in range(count):
                running.append(threading.Lock())
                _start_thread(functools.partial(run, running[-1]))
        yield
    finally:
        is_over, interruption = True, None
        while running:
            try:
                with running[-1]:
                    running.pop()
            except KeyboardInterrupt as error:
                interruption = error
        if interruption is not None:
            raise interruption


def _in_new_thread(work: Callable[[], _R]) -> _R:
    results: list[_R] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    _start_thread(run).join()
    if errors:
        raise errors.pop()
    return results[0]
