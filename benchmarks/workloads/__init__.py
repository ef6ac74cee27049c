"""The eight programs in examples/: their inputs, and the same programs in each peer."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.problem import Array, Case, Problem
from benchmarks.workloads import in_numpy, inputs

NAMES = [
    "top_p_sample",
    "nerf_resample",
    "systematic_resample",
    "moe_dispatch",
    "csr_row_pointers",
    "detr_position_embedding",
    "gae",
    "embedding_backward",
]

# How far a float result may be from NumPy's. Everything else is equal.
TOLERANCES = {
    "top_p_sample": 1e-6,
    "nerf_resample": 1e-4,
    "detr_position_embedding": 1e-5,
    "gae": 1e-4,
}


def ours(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(importlib.import_module(f"examples.{name}"), name)
    return function


def arguments(name: str, scale: float = 1.0, seed: int = 0) -> dict[str, Any]:
    """`scale` multiplies the dims that vary in real use."""
    made: dict[str, Any] = getattr(inputs, name)(np.random.default_rng(seed), scale)
    return made


def with_numbers(saved: dict[str, Array]) -> dict[str, Any]:
    """Saving turns a number into a 0-d array."""
    return {name: value if value.ndim else value.item() for name, value in saved.items()}


def case(name: str) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        given = arguments(name)
        expected = Problem.joined(getattr(in_numpy, name)(**given))
        tolerance = np.array(TOLERANCES[name]) if name in TOLERANCES else None
        return Problem(given, expected, expected.dtype.name, tolerance)

    return Case(name, "workload", make, {"name": name}, goal=1.5)
