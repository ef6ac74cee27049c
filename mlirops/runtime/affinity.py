"""The caller's CPUs. `import mlirops` reads them at once, before OpenMP may pin the thread."""

import os


def current_cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


CPUS_AT_IMPORT = current_cpus()
