"""Everything that is particular to x86 or to Linux, each with a portable default."""

from __future__ import annotations

import platform
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from mlir.dialects import llvm
from numpy._core._multiarray_umath import __cpu_features__

from mlirops.emit import control, native
from mlirops.emit.scalar import Scalar, boolean
from mlirops.emit.types import Value

_X86 = platform.machine().lower() in ("x86_64", "amd64")
_LINUX = sys.platform == "linux"

CACHE_LINE = 64
HUGE_PAGE = 2 << 20
_MADV_HUGEPAGE = 14
_DEFAULT_MXCSR = 0x1F80


def vector_bytes() -> int:
    if __cpu_features__.get("AVX512_SKX"):
        return 64
    # From version 2.4, NumPy turns features off only by their group.
    return 32 if __cpu_features__.get("X86_V3", __cpu_features__.get("AVX2")) else 16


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
    """One turn of a spin loop. Unlike sched_yield, it keeps the core."""
    if _X86:
        _intrinsic("llvm.x86.sse2.pause")


def prefetch(address: Scalar) -> None:
    """Asks for a line in the second-level cache. Any address will do."""
    llvm.intr_prefetch(native.to_pointer(address), rw=0, hint=2, cache=1)


def prefetch_range(flat: Value, start: Scalar, size: Scalar) -> None:
    """Asks for `size` bytes of a 1-D buffer, in a number of steps that `start` does not change."""
    first = native.element_address(flat, [start.value])
    with control.when(size > 0):
        with control.loop(0, size, CACHE_LINE) as offset:
            prefetch(first + native.word(offset))
        prefetch(first + native.word(size - 1))


def finish_streaming() -> None:
    """Orders nontemporal stores before whatever tells another thread that they are done."""
    if _X86:
        _intrinsic("llvm.x86.sse.sfence")


def advise_huge_pages(address: Scalar, size: Scalar) -> None:
    if _LINUX:
        native.call_c("madvise", address, size, _MADV_HUGEPAGE, returns=32)


def current_cpu() -> Scalar:
    """The calling thread's CPU, or -1."""
    return native.call_c("sched_getcpu", returns=32) if _LINUX else native.word(-1)


def set_affinity(thread: Scalar, mask: Scalar, mask_bytes: int) -> None:
    if _LINUX:
        native.call_c("pthread_setaffinity_np", thread, mask_bytes, mask, returns=32)


@contextmanager
def ieee_floats() -> Iterator[None]:
    """Keeps subnormals for a while, on a thread that another library told to flush them."""
    if not _X86:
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
