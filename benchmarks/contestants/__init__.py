"""The libraries in the race, one module each. Only its own worker process imports a module.

A module has `describe()`, for the report's header, and one function for each op family it covers.
That function takes a case's NumPy inputs and options, converts the inputs to the library's arrays,
and returns its spellings: named calls that each allocate, compute and return the finished result.

A spelling is one of the library's own ops or scan primitives, with whatever flips, casts or loop
over a batch it needs to give the same answer. A Python loop along the scanned axis is not one.
Numba has no ops of its own, so its spellings are the loops that a user would write.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

Call = Callable[[], object]
Spellings = dict[str, Call]

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Contestant:
    name: str  # of its module here, and for `--only`
    title: str
    package: str  # skipped if this is not installed
    environment: dict[str, str] = field(default_factory=dict)  # for its process and no other
    int32_indices: bool = False  # it cannot return int64 indices, and is not charged for a cast
    has_strides: bool = True  # or else it sits out the cases with a layout


OURS = Contestant("mlirops", "mlirops", "mlirops")
PEERS = [
    Contestant("numpy", "NumPy", "numpy"),
    # Pinned threads, and the huge pages that NumPy asks for by default.
    Contestant("torch", "PyTorch", "torch", {"OMP_PROC_BIND": "true", "THP_MEM_ALLOC_ENABLE": "1"}),
    Contestant(
        "jax", "JAX", "jax", {"JAX_PLATFORMS": "cpu"}, int32_indices=True, has_strides=False
    ),
    Contestant("numba", "Numba", "numba", has_strides=False),
    # TVM would otherwise take half of the CPUs, assuming that the rest are hyperthreads.
    Contestant("tvm", "TVM", "tvm", {"TVM_NUM_THREADS": str(CPUS)}, has_strides=False),
]
# The same input without its segments. The result differs, so it is not checked.
PLAIN = Contestant("plain", "Our plain op", "mlirops")
COPY = Contestant("copy", "Copy", "numpy")
CONTESTANTS = {contestant.name: contestant for contestant in (OURS, *PEERS, PLAIN, COPY)}
