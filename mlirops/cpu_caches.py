"""The CPU's caches. They decide how fast a program is, and never its results."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

_FIRST_CPU = Path("/sys/devices/system/cpu/cpu0/cache")
# A virtual machine with a few of a socket's cores is told of all of its cache.
_MAX_BYTES_PER_CPU = 16 << 20
_MAX_BYTES = 128 << 20


class Caches(NamedTuple):
    l2_bytes: int
    llc_bytes: int  # of the last level
    cores: int  # that share it


USUAL = Caches(512 << 10, 32 << 20, 8)

_assumed: ContextVar[Caches | None] = ContextVar("caches", default=None)


def read(folder: Path) -> Caches:
    """From one CPU's folder in Linux's sysfs. The usual ones if that does not tell."""
    sizes, sharers = {}, {}
    try:
        for cache in folder.glob("index*"):
            level, kind, size, cpus = (
                (cache / name).read_text("ascii").strip()
                for name in ("level", "type", "size", "shared_cpu_map")
            )
            count = int(cpus.replace(",", ""), 16).bit_count()
            usable = min(int(size.removesuffix("K")) << 10, count * _MAX_BYTES_PER_CPU, _MAX_BYTES)
            if kind != "Instruction" and usable > 0:
                sizes[int(level)], sharers[int(level)] = usable, count
    except (OSError, ValueError):
        return USUAL
    if 2 not in sizes:
        return USUAL
    cores = max(sharers.values()) // min(sharers.values())  # a core's threads share its first level
    return Caches(sizes[2], max(sizes.values()), cores)


@functools.cache
def host() -> Caches:
    return read(_FIRST_CPU)


def current() -> Caches:
    """Of the CPU that is being compiled for."""
    return _assumed.get() or host()


@contextmanager
def assuming(caches: Caches) -> Iterator[None]:
    """Compiles for another CPU's caches."""
    token = _assumed.set(caches)
    try:
        yield
    finally:
        _assumed.reset(token)
