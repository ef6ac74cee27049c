"""Data-dependent tensor ops, compiled through MLIR, which is imported at the first compilation."""

import importlib
from typing import TYPE_CHECKING

from mlirops.runtime import affinity as _affinity  # noqa: F401
from mlirops.runtime import locks as _locks
from mlirops.trace import tracers as _tracers

if TYPE_CHECKING:
    from mlirops.api.building import build
    from mlirops.api.functions import arange, full, ones, take, zeros
    from mlirops.api.gradients import grad
    from mlirops.api.jit import jit
    from mlirops.api.program import Program, compile
    from mlirops.errors import CompileError, Error
    from mlirops.ops.histograms import bincount
    from mlirops.ops.indexing import gather_nd, scatter_nd
    from mlirops.ops.interpolation import interp
    from mlirops.ops.recurrences import linear_recurrence
    from mlirops.ops.repeats import repeat
    from mlirops.ops.scans import (
        cummax,
        cummin,
        cumprod,
        cumsum,
        exclusive_scan,
        logcumsumexp,
        scan,
    )
    from mlirops.ops.searches import bucketize, digitize, searchsorted
    from mlirops.ops.selections import argwhere, compress, get_valid_counts, nonzero
    from mlirops.ops.sorts import argsort, sort, unique
    from mlirops.ops.sums import collapse_sum, collapse_sum_like
    from mlirops.ops.top_k import top_k
    from mlirops.runtime.caching_allocator import release_memory
    from mlirops.runtime.threads import get_num_threads, set_num_threads
    from mlirops.trace.tracers import Tensor

__version__ = "0.1.0"

__all__ = [
    "CompileError",
    "Error",
    "Program",
    "Tensor",
    "arange",
    "argsort",
    "argwhere",
    "bincount",
    "bucketize",
    "build",
    "collapse_sum",
    "collapse_sum_like",
    "compile",
    "compress",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "digitize",
    "exclusive_scan",
    "full",
    "gather_nd",
    "get_num_threads",
    "get_valid_counts",
    "grad",
    "interp",
    "jit",
    "linear_recurrence",
    "logcumsumexp",
    "nonzero",
    "ones",
    "release_memory",
    "repeat",
    "scan",
    "scatter_nd",
    "searchsorted",
    "set_num_threads",
    "sort",
    "take",
    "top_k",
    "unique",
    "zeros",
]

# A module is imported when one of its names is first used, so that a short process stays short.
_NAMES_IN = {
    "api.building": "build",
    "api.functions": "arange full ones take zeros",
    "api.gradients": "grad",
    "api.jit": "jit",
    "api.program": "Program compile",
    "errors": "CompileError Error",
    "ops.histograms": "bincount",
    "ops.indexing": "gather_nd scatter_nd",
    "ops.interpolation": "interp",
    "ops.recurrences": "linear_recurrence",
    "ops.repeats": "repeat",
    "ops.scans": "cummax cummin cumprod cumsum exclusive_scan logcumsumexp scan",
    "ops.searches": "bucketize digitize searchsorted",
    "ops.selections": "argwhere compress get_valid_counts nonzero",
    "ops.sorts": "argsort sort unique",
    "ops.sums": "collapse_sum collapse_sum_like",
    "ops.top_k": "top_k",
    "runtime.caching_allocator": "release_memory",
    "runtime.threads": "get_num_threads set_num_threads",
    "trace.tracers": "Tensor",
}
_tracers.install_on_use(lambda: _locks.import_on_use("mlirops.api"))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or else a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name in ("dialect", "passes"):
            return importlib.import_module(f"{__name__}.{name}")
        for module, names in _NAMES_IN.items():
            if name in names.split():
                found = getattr(_locks.import_on_use(f"{__name__}.{module}"), name)
                return globals().setdefault(name, found)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
