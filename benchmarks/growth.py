"""Prints the time and the peak memory that each op needs per element. It runs only on Linux."""

import ctypes
import re
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mlirops as mo
from benchmarks import report
from benchmarks.problem import Array

POWERS = 6, 7, 8
_TABLE = np.linspace(0, 1, 2**16, dtype="float32")

# Each is given uniform float32 values, and as many uniform indices into them.
_OPS: dict[str, Callable[[Array, Array], Any]] = {
    "cumsum": lambda x, _: mo.cumsum(x),
    "searchsorted in 2^16": lambda x, _: mo.searchsorted(_TABLE, x),
    "gather points": lambda x, at: mo.gather_nd(x, at),
    "scatter-add points": lambda x, at: mo.scatter_nd(x, at, x, "add"),
    "collapse to 1000": lambda x, _: mo.collapse_sum(x.reshape(-1, 1000), (1000,)),
    "argwhere": lambda x, _: mo.argwhere(x),
    "argsort": lambda x, _: mo.argsort(x),
}


def _resident_bytes(field: str) -> int:
    [kibibytes] = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) << 10


def _per_element(call: Callable[[], Any], count: int) -> str:
    seconds = min(timeit.repeat(call, number=1, repeat=5))
    mo.release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident_bytes("VmRSS")
    call()
    return f"{seconds / count * 1e9:.2f} ns, {(_resident_bytes('VmHWM') - before) / count:.1f} B"


def main() -> None:
    rng, rows = np.random.default_rng(0), [[name] for name in _OPS]
    for count in (10**power for power in POWERS):
        x, at = rng.random(count, "float32"), rng.integers(0, count, (1, count))
        for row, op in zip(rows, _OPS.values()):
            row.append(_per_element(partial(op, x, at), count))
    print(report.table(["Per element", *(f"10^{power}" for power in POWERS)], rows))


if __name__ == "__main__":
    main()
