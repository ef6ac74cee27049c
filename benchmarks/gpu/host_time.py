"""Times the host's share of warm GPU calls, against a driver that does nothing.

It needs a C compiler and no GPU. The arrays are mlirops's own, so no library's time is counted.
"""

import ctypes
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

import mlirops as mo
from mlirops.runtime.cuda import devices, driver
from mlirops.runtime.cuda.arrays import DeviceArray

_CALLS, _ROUNDS = 2000, 15
# A function that is not here only succeeds.
_BODIES = {
    "cuDeviceGetAttribute": "(int *value) { *value = 9; return 0; }",
    "cuMemAllocFromPoolAsync": "(long *at) { static long next; *at = next += 1 << 24; return 0; }",
    "cuStreamCreate": "(long *handle) { *handle = 64; return 0; }",
}


def _load_idle_driver() -> None:
    functions = (f"int {name}{_BODIES.get(name, '() { return 0; }')}" for name in driver._ARGUMENTS)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, driver._LIBRARY)
        options = "-xc", "-", "-O1", "-shared", "-fPIC", f"-Wl,-soname,{library.name}"
        source = "\n".join(functions)
        subprocess.run(["cc", *options, "-o", library], input=source, text=True, check=True)
        ctypes.CDLL(str(library))


def main() -> None:
    _load_idle_driver()
    x = DeviceArray.uploaded(np.zeros((4, 100_000), "float32"), devices.default_stream())
    doubled = mo.jit(lambda x: x + x)
    calls = {
        "cumsum": lambda: mo.cumsum(x, 1),
        "searchsorted": lambda: mo.searchsorted(x, x),
        "collapse_sum": lambda: mo.collapse_sum(x, (4, 1)),
        "a jitted x + x": lambda: doubled(x),
    }
    for name, call in calls.items():
        seconds = min(timeit.repeat(call, number=_CALLS, repeat=_ROUNDS))
        print(f"{name}: {seconds / _CALLS * 1e6:.1f} µs")


if __name__ == "__main__":
    main()
