"""Everything that is particular to x86 or to Linux, each with a portable default."""

from __future__ import annotations

import platform
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mlir.dialects import llvm
from numpy._core._multiarray_umath import __cpu_features__

from mlirops.emit import control, native
from mlirops.emit.scalar import Scalar, boolean
from mlirops.emit.types import Value

X86 = platform.machine().lower() in ("x86_64", "amd64")
LINUX = sys.platform == "linux"

CACHE_LINE = 64
HUGE_PAGE = 2 << 20
_MADV_HUGEPAGE = 14
_DEFAULT_MXCSR = 0x1F80
_ATTRIBUTES_BYTES = 256  # more than any pthread_attr_t
_CLOCK_MONOTONIC = 1

# NumPy turns off only the names that it is given, and its groups have changed with its versions.
_AVX2 = "AVX", "AVX2", "FMA3", "X86_V3"
_AVX512 = *_AVX2, "AVX512F", "AVX512CD", "AVX512_SKX", "X86_V4"

_chosen_vector_bytes: ContextVar[int | None] = ContextVar("vector_bytes", default=None)


def vector_bytes() -> int:
    """Of the CPU that is being compiled for: this one, as far as NumPy is told to use it."""
    if chosen := _chosen_vector_bytes.get():
        return chosen
    for size, names in ((64, _AVX512), (32, _AVX2)):
        if X86 and all(__cpu_features__.get(name, True) for name in names):
            return size
    return 16


@contextmanager
def with_vector_bytes(size: int) -> Iterator[None]:
    """Compiles for another CPU's vectors."""
    token = _chosen_vector_bytes.set(size)
    try:
        yield
    finally:
        _chosen_vector_bytes.reset(token)


def narrowed_cpu(features: Collection[str]) -> str | None:
    """The CPU to compile for, if NumPy is told to leave out the widest vectors of `features`."""
    if vector_bytes() == 16 and "avx2" in features:
        return "x86-64-v2"
    return "x86-64-v3" if vector_bytes() == 32 and "avx512f" in features else None


def _intrinsic(name: str, *operands: object) -> None:
    llvm.call_intrinsic(None, name, list(operands), [], [])


def likely(condition: Scalar) -> Scalar:
    """Has LLVM lay out a branch on `condition` so that the usual arm takes no jump."""
    return Scalar(llvm.intr_expect(condition.value, boolean(True).value), unsigned=True)


def pause() -> None:
    """One iteration of a spin loop. Unlike sched_yield, it keeps the core."""
    if X86:
        _intrinsic("llvm.x86.sse2.pause")


def prefetch(address: Scalar) -> None:
    """Asks for a line in the second-level cache. Any address will do."""
    llvm.intr_prefetch(native.to_pointer(address), rw=0, hint=2, cache=1)


def prefetch_range(flat: Value, start: Scalar, size: Scalar) -> None:
    """Asks for `size` bytes of a 1-D buffer, in a number of steps that `start` does not change."""
    first = native.element_address(flat, [start.value])
    with control.when(size > 0):
        prefetch(first)
        with control.loop(CACHE_LINE, size, CACHE_LINE) as offset:
            prefetch(first + native.word(offset))
        prefetch(first + native.word(size - 1))


def finish_streaming() -> None:
    """Orders nontemporal stores before whatever tells another thread that they are done."""
    if X86:
        _intrinsic("llvm.x86.sse.sfence")


def advise_huge_pages(address: Scalar, size: Scalar) -> None:
    if LINUX:
        native.call_c("madvise", address, size, _MADV_HUGEPAGE, returns=32)


def current_cpu() -> Scalar:
    """The calling thread's CPU, or -1."""
    return native.call_c("sched_getcpu", returns=32) if LINUX else native.word(-1)


def nanoseconds() -> Scalar:
    """A steady clock, or 0."""
    if not LINUX:
        return native.word(0)
    time = native.Cell(native.stack(16))
    native.call_c("clock_gettime", _CLOCK_MONOTONIC, time.address, returns=32)
    return time.get() * 10**9 + time[1].get()


def get_affinity(mask: Scalar, mask_bytes: int) -> Scalar:
    """Reads the calling thread's CPUs, and gives whether it could."""
    if not LINUX:
        return boolean(False)
    return native.call_c("sched_getaffinity", 0, mask_bytes, mask, returns=32).eq(0)


def set_affinity(thread: Scalar, mask: Scalar, mask_bytes: int) -> None:
    if LINUX:
        native.call_c("pthread_setaffinity_np", thread, mask_bytes, mask, returns=32)


def thread_attributes() -> Scalar:
    """Room for a pthread_attr_t."""
    return native.stack(_ATTRIBUTES_BYTES)


def find_stack(low: native.Cell, size: native.Cell) -> None:
    """Stores the bounds of the calling thread's stack, if the system tells them."""
    thread = native.call_c("pthread_self")
    if sys.platform == "darwin":
        size.set(native.call_c("pthread_get_stacksize_np", thread))
        low.set(native.call_c("pthread_get_stackaddr_np", thread) - size.get())
    elif LINUX:
        held = thread_attributes()
        with control.when(native.call_c("pthread_getattr_np", thread, held, returns=32).eq(0)):
            native.call_c("pthread_attr_getstack", held, low.address, size.address, returns=32)
            native.call_c("pthread_attr_destroy", held, returns=32)


@contextmanager
def ieee_floats() -> Iterator[None]:
    """Keeps subnormals for a while, on a thread that another library told to flush them."""
    if not X86:
        yield
        return
    saved, wanted = (native.Cell(native.stack(4), size=4) for _ in range(2))
    _intrinsic("llvm.x86.sse.stmxcsr", native.to_pointer(saved.address))
    unusual = (saved.get() & ~0x3F).ne(_DEFAULT_MXCSR)  # the low bits are sticky flags
    with control.when(unusual):
        wanted.set(_DEFAULT_MXCSR)
        _intrinsic("llvm.x86.sse.ldmxcsr", native.to_pointer(wanted.address))
    yield
    with control.when(unusual):
        _intrinsic("llvm.x86.sse.ldmxcsr", native.to_pointer(saved.address))
