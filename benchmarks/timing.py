"""Runs the race: one process for each contestant, taking turns over several rounds."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contestants import CONTESTANTS, OURS, Contestant
from benchmarks.problem import Case

ROOT = Path(__file__).resolve().parent.parent
REPLY_SECONDS = 120.0  # a process that takes longer over one request counts as hung
CASE_SECONDS = 1.5  # a peer's spelling is no longer sampled once its calls add up to this
CONTENDER = 1.5  # a spelling stays in the race while it is within this factor of its library's best


class ContestantError(Exception):
    """A contestant raised, crashed or hung."""


def _environment(contestant: Contestant) -> dict[str, str]:
    reserved = {name for other in CONTESTANTS.values() for name in other.environment}
    return {k: v for k, v in os.environ.items() if k not in reserved} | contestant.environment


class Worker:
    """A contestant's process. It is idle except during `ask`, and is replaced if it dies."""

    def __init__(self, contestant: Contestant) -> None:
        self.contestant = contestant
        self._start()

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            descriptor = theirs.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.worker", self.contestant.name, str(descriptor)],
                cwd=ROOT,
                env=_environment(self.contestant),
                pass_fds=[descriptor],
                stdout=sys.stderr,  # a library's chatter must stay out of the report
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: str, *arguments: object) -> Any:
        """Calls a method of `worker.Runner`. Only `load` can follow the process's death."""
        if request == "load" and not self.alive:
            self.close()
            self._start()
        try:
            self._connection.send((request, arguments))
            if not self._connection.poll(REPLY_SECONDS):
                self.close()
                raise ContestantError(f"no answer in {REPLY_SECONDS:.0f} s")
            error, answer = self._connection.recv()
        except (EOFError, OSError):
            raise ContestantError(f"the process ended with status {self._process.wait()}") from None
        if error:
            raise ContestantError(error)
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


@dataclass
class Outcome:
    """How one contestant did on one case. It is empty if the library lacks the op."""

    samples: dict[str, list[float]] = field(default_factory=dict)  # by spelling, one a round
    wrong: dict[str, str] = field(default_factory=dict)  # why, by spelling
    failed: dict[str, str] = field(default_factory=dict)

    def median(self, spelling: str) -> float:
        return statistics.median(self.samples[spelling])

    @property
    def spelling(self) -> str:
        return min(self.samples, key=self.median)

    @property
    def seconds(self) -> float | None:
        return self.median(self.spelling) if self.samples else None


def _qualify(worker: Worker, case: Case, path: Path) -> Outcome:
    """Checks each spelling, and takes a first sample of those that are right."""
    outcome = Outcome()
    try:
        for spelling in worker.ask("load", path, case.family, case.options, case.layout):
            try:
                if mismatch := worker.ask("check", spelling):
                    outcome.wrong[spelling] = mismatch
                else:
                    outcome.samples[spelling] = [worker.ask("sample", spelling)]
            except ContestantError as error:
                outcome.failed[spelling] = str(error)
                if not worker.alive:
                    worker.ask("load", path, case.family, case.options, case.layout)
    except ContestantError as error:
        return Outcome(failed={"setup": str(error)})
    return outcome


def _take_turn(worker: Worker, outcome: Outcome) -> None:
    for spelling, samples in list(outcome.samples.items()):
        best = min(map(min, outcome.samples.values()))
        # One bad sample may be noise, so only a spelling that is far behind goes out on it.
        behind = min(samples) > best * (CONTENDER if len(samples) > 1 else 2 * CONTENDER)
        spent = worker.contestant is not OURS and sum(samples) > CASE_SECONDS
        if behind or spent:
            continue
        try:
            samples.append(worker.ask("sample", spelling))
        except ContestantError as error:
            outcome.failed[spelling] = str(error)
            del outcome.samples[spelling]
            if not worker.alive:
                outcome.samples.clear()
                return


def race(case: Case, workers: list[Worker], rounds: int) -> dict[str, Outcome]:
    """Each contestant's outcome, by name."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory)
        case.make(np.random.default_rng(0)).save(path)
        outcomes = {worker: _qualify(worker, case, path) for worker in workers}
    for turn in range(1, rounds):
        first = turn % len(workers)  # so that a periodic disturbance does not always hit the same
        for worker in workers[first:] + workers[:first]:
            _take_turn(worker, outcomes[worker])
    return {worker.contestant.name: outcome for worker, outcome in outcomes.items()}
