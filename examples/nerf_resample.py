"""Draws depths along each ray, densest where a coarse pass of a NeRF found the most weight."""

import numpy as np

import mlirops as mo


@mo.jit
def nerf_resample(edges, weights, u):
    padded = weights + 0.01
    cdf = mo.cumsum(padded / padded.sum(axis=1, keepdims=True), axis=1, include_initial=True)
    upper = np.clip(mo.searchsorted(cdf, u, side="right"), 1, weights.shape[1])
    c0, c1 = (np.take_along_axis(cdf, at, axis=1) for at in (upper - 1, upper))
    t0, t1 = (np.take_along_axis(edges, at, axis=1) for at in (upper - 1, upper))
    return t0 + (u - c0) / (c1 - c0) * (t1 - t0)


if __name__ == "__main__":
    edges, weights = np.array([[2.0, 3, 4, 5]]), np.array([[0.0, 1, 0]])
    print(nerf_resample(edges, weights, np.array([[0.25, 0.5, 0.75]])))
