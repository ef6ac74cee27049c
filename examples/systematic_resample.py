"""The resampling step of a particle filter: an even comb, shifted by one random number."""

import numpy as np

import mlirops as mo


@mo.jit
def systematic_resample(particles, weights, u):
    n = weights.shape[0]
    cdf = np.cumsum(weights)
    comb = (mo.arange(n) + u) * (cdf[-1] / n)
    parents = np.minimum(np.searchsorted(cdf, comb, side="right"), n - 1)
    return parents, particles[parents]


if __name__ == "__main__":
    print(*systematic_resample(np.eye(4), np.array([0.1, 0.6, 0.0, 0.3]), 0.5), sep="\n")
