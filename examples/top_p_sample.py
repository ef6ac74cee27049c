"""Nucleus sampling, as a language model does for each token. Rows are sorted, likeliest first."""

import numpy as np

import mlirops as mo


@mo.jit
def top_p_sample(probs, token_ids, top_p, u):
    cdf = np.cumsum(probs, axis=1)
    kept = np.where(cdf - probs < top_p[:, None], probs, 0)
    mass = kept.sum(axis=1, keepdims=True)
    rank = mo.searchsorted(cdf, u[:, None] * mass, side="right")
    return np.take_along_axis(token_ids, rank, axis=1)[:, 0], kept / mass


if __name__ == "__main__":
    probs, tokens = np.array([[0.5, 0.25, 0.125, 0.125]]), np.array([[7, 3, 9, 1]])
    print(*top_p_sample(probs, tokens, np.array([0.7]), np.array([0.9])))
