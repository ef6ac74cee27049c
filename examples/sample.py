"""Draws four million samples from a million weighted choices, with mlirops and with NumPy."""

import timeit

import numpy as np

import mlirops as mo


def sample(library, weights, draws):
    return library.searchsorted(library.cumsum(weights), draws, side="right")


rng = np.random.default_rng(0)
weights = rng.integers(0, 1000, 1_000_000)
draws = rng.integers(0, weights.sum(), 4_000_000)

chosen = sample(mo, weights, draws)  # the first call compiles
assert np.array_equal(chosen, sample(np, weights, draws))
print(f"The same {chosen.size:,} samples as NumPy's: {chosen[:4]} ...")

for library in (mo, np):
    seconds = min(timeit.repeat(lambda m=library: sample(m, weights, draws), number=1, repeat=3))
    print(f"{library.__name__:8} {1000 * seconds:7.1f} ms")
