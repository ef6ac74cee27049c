"""Runs jobs in processes of their own, since a fault on a GPU fails all that its process does."""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

_SECONDS = 120


class Outcome(NamedTuple):
    output: str
    fault: str | None


def _run(arguments: list[str]) -> Outcome:
    command = [sys.executable, "-m", *arguments]
    try:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        return Outcome((error.output or b"").decode(errors="replace"), f"took over {_SECONDS} s")
    fault = f"exited with {done.returncode}" if done.returncode else None
    return Outcome(done.stdout.decode(errors="replace"), fault)


def run_each(jobs: list[list[str]], max_at_once: int) -> Iterator[Outcome]:
    """The outcomes, in order, of modules with their arguments."""
    with ThreadPoolExecutor(min(max_at_once, len(os.sched_getaffinity(0)))) as threads:
        yield from threads.map(_run, jobs)
