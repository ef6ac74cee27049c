"""Settings that come from environment variables."""

from __future__ import annotations

import os

from mlirops.errors import ArgumentError


def limit_from(variable: str, default_mib: int) -> int:
    limit = os.environ.get(variable, "").strip() or str(default_mib)
    if not limit.isdecimal():
        raise ArgumentError(f"{variable} is {limit!r}; expected a whole number of MiB")
    return min(int(limit) << 20, 1 << 62)
