"""Times other values of the GPU's tile sizes, one field at a time, and prints the best table.

It needs only NumPy and the driver. Exits with 1 if a value fails or changes a result.
"""

import argparse
import dataclasses
import fcntl
import json
import os
import statistics
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import mlirops as mo
from benchmarks import filters
from benchmarks.gpu import kernels, processes
from benchmarks.problem import Array
from mlirops.passes.cuda import tuning
from mlirops.runtime.cuda import devices
from mlirops.runtime.cuda.arrays import DeviceArray

_ROUNDS, _CALLS = 5, 5
_NOISE = 1.03  # a value must gain this factor to replace today's


@dataclasses.dataclass(frozen=True)
class Knob:
    """A field's values, and a program that depends on it, with its calls on about n elements."""

    values: tuple[int, ...]
    function: Callable[..., object]
    calls: Callable[[int], list[tuple[Array, ...]]]


def _terms(*shape: int) -> Array:
    """Small integers, whose sums are the same in any order."""
    return np.random.default_rng(0).integers(-3, 4, shape, np.int8).astype("float32")


def _rows_of(*lengths: int) -> Callable[[int], list[tuple[Array, ...]]]:
    def calls(n: int) -> list[tuple[Array, ...]]:
        flat = _terms(n)
        return [(flat.reshape(-1, min(length, n)),) for length in lengths]

    return calls


def _searches(n: int) -> list[tuple[Array, ...]]:
    keys = np.random.default_rng(0).random(n // 4, "float32")
    return [(np.linspace(0, 1, size, dtype="float32"), keys) for size in (1 << 16, n // 8)]


def _scatters(n: int) -> list[tuple[Array, ...]]:
    places = partial(np.random.default_rng(0).integers, size=(1, n // 16))
    return [(_terms(size), places(size), _terms(n // 16)) for size in (1 << 12, n // 16)]


_ROWS, _COLUMNS = partial(mo.cumsum, axis=1), partial(mo.cumsum, axis=0)
_SCATTER = partial(mo.scatter_nd, mode="add", bounds="clip")
_KNOBS = {
    "chain_loads": Knob((2, 4, 8), _ROWS, _rows_of(1 << 40, 1 << 20)),
    "warp_loads": Knob((1, 2, 4, 8), _ROWS, _rows_of(256, 2048, 16384)),
    "words_in_flight": Knob((8, 16, 32, 64), _COLUMNS, _rows_of(2048, 16384)),
    "thread_from_columns": Knob((512, 2048, 8192, 32768), _COLUMNS, _rows_of(512, 2048, 8192)),
    "band_columns": Knob((32, 64, 128), _COLUMNS, _rows_of(128, 1024)),
    "sum_warp_from_terms": Knob((32, 64, 128, 256), lambda x: x.sum(1), _rows_of(32, 64, 128)),
    "warp_from_rows": Knob((1024, 4096, 16384), _ROWS, _rows_of(1 << 15, 1 << 17)),
    "fanout": Knob((4, 8, 16), mo.searchsorted, _searches),
    "fold_threads": Knob((1 << 15, 1 << 17, 1 << 19), lambda x: x.argmax(1), _rows_of(1 << 20)),
    "sort_tile": Knob((512, 1024, 2048, 4096), _SCATTER, _scatters),
    "duplicates_in_flight": Knob((4, 8, 16), _SCATTER, _scatters),
}


def _measure(program: mo.Program, arguments: tuple[Array, ...]) -> tuple[float, Array]:
    """A call's milliseconds, and its result."""
    stream = devices.default_stream()
    given = [DeviceArray.uploaded(each, stream) for each in arguments]
    result, times = program(*given).numpy(), []
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        for _ in range(_CALLS):
            program(*given)
        stream.synchronize()
        times.append((time.perf_counter() - start) * 1e3 / _CALLS)
    return statistics.median(times), result


def _trial(field: str, value: int, count: int, lock: Path) -> None:
    """Prints a value's times and checksums. Trials compile side by side, and take turns to run."""
    loaded = [name for name in sys.modules if name.startswith("mlirops.passes.cuda.")]
    assert loaded == [tuning.__name__], "a pass has read the tuning already"
    tuning.TUNING = dataclasses.replace(tuning.TUNING, **{field: value})
    os.environ["MLIROPS_CACHE_MIB"] = "0"  # its keys know nothing of this change
    knob = _KNOBS[field]
    calls = knob.calls(count)
    declared = map(kernels.declared, zip(*calls))
    program = mo.compile(mo.build(knob.function, *declared), "cuda")
    with open(lock, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        times, results = zip(*(_measure(program, arguments) for arguments in calls))
    print(json.dumps([times, list(map(zlib.crc32, results))]))


def _report(field: str, outcomes: dict[int, processes.Outcome]) -> tuple[int, bool]:
    """Prints a field's rows. Returns its best value, and whether all were right."""
    today = getattr(tuning.TUNING, field)
    found = {n: json.loads(x.output.splitlines()[-1]) for n, x in outcomes.items() if not x.fault}
    speeds = {}
    for value, outcome in outcomes.items():
        if outcome.fault:
            cells = f"{outcome.fault}: {outcome.output.strip()[-300:]!r} |"
        elif today not in found or found[value][1] != found[today][1]:
            cells = "its results are not those of today's value |"
        else:
            pairs = list(zip(found[today][0], found[value][0]))
            speeds[value] = statistics.geometric_mean(old / new for old, new in pairs)
            cells = f"{', '.join(f'{new:.3f}' for _, new in pairs)} | {speeds[value]:.2f}x"
        print(f"| {field} | {value} | {cells} |", flush=True)
    gains = {value: speed for value, speed in speeds.items() if speed > _NOISE}
    return max(gains, key=gains.__getitem__, default=today), len(speeds) == len(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.tiles", description=__doc__)
    filters.add_to(parser)
    parser.add_argument(
        "--size", type=int, choices=range(10, 31), default=27, metavar="N", help="2^N elements"
    )
    parser.add_argument("--trial", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.trial:
        field, value, lock = options.trial
        _trial(field, int(value), 1 << options.size, Path(lock))
        return 0
    values = {
        field: sorted({*knob.values, getattr(tuning.TUNING, field)})
        for field, knob in _KNOBS.items()
        if filters.admit(options, field)
    }
    if not values:
        parser.error(f"no field matches; the fields are {', '.join(_KNOBS)}")
    print("| Field | Value | Milliseconds for each shape | Speed |\n| --- | --- | --- | --- |")
    best, is_sound = {}, True
    with tempfile.NamedTemporaryFile() as lock:
        common = "benchmarks.gpu.tiles", f"--size={options.size}", "--trial"
        trials = [[*common, field, str(n), lock.name] for field in values for n in values[field]]
        outcomes = processes.run_each(trials, 8)  # each holds up to 2 GiB of the host's memory
        for field in values:
            best[field], is_right = _report(field, {n: next(outcomes) for n in values[field]})
            is_sound &= is_right
    print("\nThe best table, for mlirops/passes/cuda/tuning.py:\n")
    for field, value in best.items():
        today = getattr(tuning.TUNING, field)
        print(f"    {field}: int = {value}" + f"  # was {today}" * (value != today))
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
