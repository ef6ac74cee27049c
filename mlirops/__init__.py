"""Data-dependent tensor ops, compiled through MLIR, which is imported at the first compilation."""

import importlib
from types import ModuleType

from mlirops.api.building import build
from mlirops.api.functions import arange, full, ones, take, zeros
from mlirops.api.jit import jit
from mlirops.api.program import Program, compile
from mlirops.errors import CompileError, Error
from mlirops.ops.histograms import bincount
from mlirops.ops.indexing import gather_nd, scatter_nd
from mlirops.ops.interpolation import interp
from mlirops.ops.recurrences import linear_recurrence
from mlirops.ops.repeats import repeat
from mlirops.ops.scans import cummax, cummin, cumprod, cumsum, exclusive_scan, logcumsumexp, scan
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


def __getattr__(name: str) -> ModuleType:
    """`mlirops.dialect` and `mlirops.passes` import MLIR, so they wait until they are asked for."""
    if name not in ("dialect", "passes"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
