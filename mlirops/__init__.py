"""Scans and searches, compiled through MLIR. MLIR itself is imported at the first compilation."""

from mlirops.api.jit import jit
from mlirops.api.program import Program, build, compile
from mlirops.api.scans import cummax, cummin, cumprod, cumsum, exclusive_scan, logcumsumexp, scan
from mlirops.api.searches import bucketize, digitize, searchsorted
from mlirops.api.symbolic import Tensor
from mlirops.errors import CompileError, Error
from mlirops.runtime.spares import release_memory
from mlirops.runtime.threads import get_num_threads, set_num_threads

__version__ = "0.1.0"

__all__ = [
    "CompileError",
    "Error",
    "Program",
    "Tensor",
    "bucketize",
    "build",
    "compile",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "digitize",
    "exclusive_scan",
    "get_num_threads",
    "jit",
    "logcumsumexp",
    "release_memory",
    "scan",
    "searchsorted",
    "set_num_threads",
]
