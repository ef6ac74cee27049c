"""For scale: one thread copying an array of the result's size into a ready buffer."""

import numpy as np

from benchmarks.contestants import Spellings
from benchmarks.problem import Problem


def describe() -> str:
    return "of the result, into a ready buffer, threads: 1"


def copy(problem: Problem) -> Spellings:
    source = problem.expected.astype(problem.dtype, order="C")
    target = np.empty_like(source)

    def run() -> object:
        np.copyto(target, source)
        return target

    return {"copy": run}
