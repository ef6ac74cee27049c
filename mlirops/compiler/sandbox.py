"""Tries a user's text in another process first, since MLIR aborts on some that is wrong."""

from __future__ import annotations

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress

from mlirops.compiler.artifacts import Source
from mlirops.errors import CompileError, Diagnostic

_CHILD = """
import json, sys
sys.path[:], source = json.load(sys.stdin)
from mlirops.compiler import sandbox
sandbox.perform(sandbox.Source(*source))
"""
_MOST_DATA_BYTES = 8 << 30


def try_out(source: Source) -> None:
    """Raises only if that process is killed. Any other error will come again in this one."""
    given = json.dumps([list(map(os.fspath, sys.path)), source]).encode()
    command = sys.executable, "-c", _CHILD
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread would reserve memory
    done = subprocess.run(command, input=given, capture_output=True, env=alone)
    if done.returncode < 0:
        said = done.stderr.decode(errors="replace").partition("Fatal Python error")[0].strip()
        reason = said.rpartition("\n")[2] or signal.strsignal(-done.returncode)
        what = "the program with this schedule" if source.schedule else "this program"
        raise CompileError([Diagnostic("-", 0, 0, f"MLIR crashes on {what}: {reason}")])


def limit_resources() -> None:
    """For a process that may well crash."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if not 0 <= soft < _MOST_DATA_BYTES:  # a schedule can ask for endless unrolling
        with suppress(ValueError):  # macOS refuses a limit below what is mapped
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_DATA_BYTES, hard))


def perform(source: Source) -> None:
    """What the other process does."""
    from mlirops import dialect
    from mlirops.compiler import lowering

    limit_resources()
    try:
        with dialect.context():
            lowering.lower(source)
    except MemoryError:
        os.write(2, b"out of memory")
        os.abort()
