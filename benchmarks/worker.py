"""One contestant's process, which checks and times spellings when `timing.Worker` asks."""

import gc
import importlib
import signal
import statistics
import sys
import time
import timeit
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.contestants import CONTESTANTS, COPY, PLAIN, Contestant, Spellings
from benchmarks.problem import Problem

BATCH_SECONDS = 0.002  # long enough to hide the clock's own cost
SAMPLE_SECONDS = 0.08


class Runner:
    """The requests that a worker answers."""

    problem: Problem

    def __init__(self, contestant: Contestant) -> None:
        self.contestant = contestant
        self.spellings: Spellings = {}

    @property
    def module(self) -> Any:
        return importlib.import_module(f"benchmarks.contestants.{self.contestant.name}")

    def describe(self) -> str:
        return str(self.module.describe())

    def load(
        self, path: Path, family: str, options: dict[str, Any], layout: str | None
    ) -> list[str]:
        """Takes up a case, and names the spellings that the library has for it."""
        self.spellings = {}
        gc.collect()
        self.problem = Problem.load(path, layout)
        if self.contestant is COPY:
            self.spellings = self.module.copy(self.problem)
        elif hasattr(self.module, family) and (self.contestant.has_strides or not layout):
            self.spellings = getattr(self.module, family)(**self.problem.inputs, **options)
        return list(self.spellings)

    def check(self, spelling: str) -> str | None:
        """Makes the first call, which may compile, and says what is wrong with its result."""
        result = Problem.joined(self.spellings[spelling]())
        if self.contestant is PLAIN:
            return None
        narrow = self.contestant.int32_indices and self.problem.dtype == "int64"
        return self.problem.mismatch(result, any_index_type=narrow)

    def sample(self, spelling: str) -> float:
        """Seconds per call: the median over a short run of batches, or one slow call."""
        timer = timeit.Timer(self.spellings[spelling])
        end = time.perf_counter() + SAMPLE_SECONDS
        calls = 1
        times: list[float] = []
        while not times or time.perf_counter() < end:
            elapsed = timer.timeit(calls)
            if elapsed < BATCH_SECONDS:
                calls *= 2
                times.clear()
            else:
                times.append(elapsed / calls)
        return statistics.median(times)


def _settle() -> None:
    """Waits for the library's threads to stop spinning, so that they slow no other contestant."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def serve(contestant: Contestant, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and ends this process
    runner = Runner(contestant)
    while True:
        try:
            request, arguments = connection.recv()
        except EOFError:
            return
        try:
            reply = None, getattr(runner, request)(*arguments)
        except Exception as error:  # whatever a library raises belongs in the report
            reply = f"{type(error).__name__}: {error}".splitlines()[0], None
        _settle()
        connection.send(reply)


if __name__ == "__main__":
    serve(CONTESTANTS[sys.argv[1]], Connection(int(sys.argv[2])))
