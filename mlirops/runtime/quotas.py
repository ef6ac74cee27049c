"""How many CPUs' worth of time Linux's control groups allow this process.

`standalone.quotas` does the same for an exported object.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MEMBERSHIP = "/proc/self/cgroup"


class Hierarchy(NamedTuple):
    mount: str
    controller: str  # as MEMBERSHIP lists it
    quota_file: str  # whose first word is the quota, or no positive number
    period_file: str
    period_word: int


HIERARCHIES = (
    Hierarchy("/sys/fs/cgroup", "", "cpu.max", "cpu.max", 1),
    Hierarchy("/sys/fs/cgroup/cpu", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", 0),
    Hierarchy("/sys/fs/cgroup/cpu,cpuacct", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", 0),
)


def _groups(mount: Path, group: str) -> list[Path]:
    """The folders of a group and its ancestors.

    A container may have mounted only its own part of the hierarchy, and so lacks the path's start.
    """
    names = [name for name in group.split("/") if name]
    while names and not mount.joinpath(*names).exists():
        del names[0]
    return [mount.joinpath(*names[:depth]) for depth in range(len(names) + 1)]


def _limits(root: Path) -> Iterator[int]:
    for line in Path(f"{root}{MEMBERSHIP}").read_text(errors="surrogateescape").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        for each in HIERARCHIES:
            if each.controller not in controllers.split(","):
                continue
            for folder in _groups(Path(f"{root}{each.mount}"), group):
                with suppress(OSError, ValueError, IndexError):
                    quota = int((folder / each.quota_file).read_text().split()[0])
                    period = int((folder / each.period_file).read_text().split()[each.period_word])
                    if quota > 0 and period > 0:
                        yield -(-quota // period)


def cpu_limit(maximum: int, root: Path = Path("/")) -> int:
    """The smallest quota, rounded up to whole CPUs, and no more than `maximum`."""
    with suppress(OSError):
        maximum = min([maximum, *_limits(root)])
    return maximum
