"""A stand-in for the CUDA driver that interprets PTX, so that GPU code is tested without a GPU.

It is stricter than hardware. Streams run as late as they may, blocks and threads run in seeded
orders, and bad accesses, races in shared memory, divergent barriers and deadlocks are faults.
Memory is sequentially consistent, so a missing fence goes unseen.
"""

import ctypes
import fcntl
import functools
import os
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass, fields, replace
from pathlib import Path

_SOURCES = Path(__file__).resolve().parent
_FOLDER = _SOURCES.parents[1] / "build" / "emulator"


@dataclass(frozen=True)
class Counters:
    """Totals for the process. `after - before` tells what happened between two readings."""

    launches: int
    host_waits: int
    copies_to_device: int
    bytes_to_device: int
    copies_to_host: int
    bytes_to_host: int
    copies_on_device: int
    bytes_on_device: int
    live_allocations: int
    live_bytes: int
    last_stream: int
    last_device: int
    pool_reserved_bytes: int  # in use or spare
    failed_calls: int  # which compute-sanitizer would report
    # One for each thread and instruction, atomics apart, counted once the kernel has run.
    global_loads: int
    global_load_bytes: int
    global_stores: int
    global_store_bytes: int
    # Of 32 bytes, after `count_sectors`: once for each warp that reads one and each that writes it,
    sectors: int
    requested_sectors: int  # and once for each instruction of a warp, as if there were no cache.
    longest_thread: int  # the instructions of each launch's longest thread, summed

    def __sub__(self, before: "Counters") -> "Counters":
        totals = [field.name for field in fields(self) if not field.name.startswith("last_")]
        return replace(self, **{n: getattr(self, n) - getattr(before, n) for n in totals})


class Emulator:
    """The controls of the emulated driver. `library` has the driver API itself."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.library = ctypes.CDLL(str(folder / "libcuda.so.1"))
        self.library.emulator_last_fault.restype = ctypes.c_char_p

    def seed(self, seed: int) -> None:
        """Choose the orders and the garbage. By `seed % 4`, 3, 1, 16 or 300 blocks are resident."""
        self.library.emulator_seed(ctypes.c_uint64(seed))

    def last_fault(self) -> str:
        """Why the latest kernel or call that failed did so."""
        return self.library.emulator_last_fault().decode(errors="replace")

    def reset(self) -> None:
        """Finish queued work, then forget faults and injected errors. Handles stay valid."""
        self.library.emulator_reset()

    def counters(self) -> Counters:
        values = (ctypes.c_uint64 * len(fields(Counters)))()
        self.library.emulator_counters(values)
        return Counters(*values)

    def count_sectors(self) -> None:
        """Count sectors until the next `reset`. It slows every access."""
        self.library.emulator_count_sectors()

    def fail_next(self, function_name: str, error_code: int, after: int = 0) -> None:
        """Let `after` calls of a function through, and make the next one fail."""
        getattr(self.library, function_name)  # A misspelt name would never fail.
        self.library.emulator_fail_next(function_name.encode(), error_code, ctypes.c_uint64(after))

    def set_memory_limit(self, size: int = 4 << 30) -> None:
        """Set how many bytes each device has."""
        self.library.emulator_set_memory_limit(ctypes.c_uint64(size))


@functools.cache
def load() -> Emulator:
    """Build and load the emulator. From then on, `libcuda.so.1` means it in this process."""
    _FOLDER.mkdir(parents=True, exist_ok=True)
    with open(_FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Test workers share the folder.
        if not (_FOLDER / "cmake_install.cmake").exists():
            _cmake("-S", _SOURCES, "-B", _FOLDER)
        _cmake("--build", _FOLDER, "--parallel", str(os.cpu_count() or 1))
        return Emulator(_FOLDER)


def _cmake(*arguments: str | Path) -> None:
    # An environment that is not activated has its scripts outside PATH.
    cmake = shutil.which("cmake") or Path(sysconfig.get_path("scripts"), "cmake")
    done = subprocess.run([cmake, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"cannot build the emulator:\n{done.stdout}{done.stderr}")
