"""The memory limit: one thread copying into a fresh array of the result's size."""

from benchmarks.contestants import Spellings
from benchmarks.problem import Problem


def describe() -> str:
    return "into a fresh NumPy array of the result's size, threads: 1"


def copy(problem: Problem) -> Spellings:
    return {"copy": problem.expected.astype(problem.dtype, order="C").copy}
