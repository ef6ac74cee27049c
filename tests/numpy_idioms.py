"""More everyday functions, which lean on assignment, `if` and new arrays.

`CASES` is as in `numpy_corpus`, but its arguments may have any size from 0.
"""

import numpy as np
from numpy import asarray, zeros


def one_hot(labels, classes):
    labels = asarray(labels)
    table = zeros((len(labels), classes), np.float32)
    table[np.arange(len(labels)), labels] = 1
    return table


def confusion(truth, guess):
    assert len(truth) == len(guess), "lengths differ"
    counts = np.zeros((4, 4), dtype=int)
    np.add.at(counts, (truth, guess), 1)
    totals = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, totals, out=np.zeros(counts.shape), where=totals > 0)


def _starts(ordered):
    fresh = np.empty(len(ordered), bool)
    fresh[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=fresh[1:])
    return fresh


def group_max(keys, values):
    if keys.size == 0:
        return keys, values
    order = keys.argsort(kind="stable")
    fresh = _starts(keys[order])
    best = np.full(int(fresh.sum()), -np.inf)
    np.maximum.at(best, fresh.cumsum() - 1, values[order])
    return keys[order][fresh], best


def gini(incomes):
    incomes = np.array(incomes, dtype=float).flatten()
    if incomes.min() < 0:
        incomes -= incomes.min()
    incomes += 1e-7
    incomes.sort()
    n = incomes.shape[0]
    return float(((2 * np.arange(1, n + 1) - n - 1) * incomes).sum() / (n * incomes.sum()))


def moving_average(a, n):
    totals = np.cumsum(a, dtype=float)
    totals[n:] = totals[n:] - totals[:-n]
    return totals[n - 1 :] / n


def adjust_p_values(p):
    p = np.atleast_1d(p)
    if np.any(p < 0) or np.any(p > 1):
        raise ValueError("p-values lie in [0, 1]")
    order = np.argsort(p)[::-1]
    scaled = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    scaled[scaled > 1] = 1
    adjusted = np.empty_like(scaled)
    adjusted[order] = scaled
    return adjusted


def ragged_arange(lengths):
    lengths = lengths[lengths > 0]
    if not len(lengths):
        return np.array([], dtype=int)
    ends = lengths.cumsum()
    steps = np.ones(ends[-1], dtype=int)
    steps[0] = 0
    steps[ends[:-1]] -= lengths[:-1]
    return steps.cumsum()


def trimmed_mean(x, share):
    cut = int(share * len(x))
    if 2 * cut >= len(x):
        raise ValueError(f"cannot cut {cut} from each end of {len(x)}")
    return np.sort(x)[cut : len(x) - cut].mean()


def systematic_resample(weights, u):
    n = len(weights)
    cdf = np.cumsum(weights / max(weights.sum(), 1e-300))
    cdf[-1] = 1.0
    return np.searchsorted(cdf, (u + np.arange(n)) / n)


def gradient(y, dx):
    out = np.empty(y.shape)
    out[1:-1] = (y[2:] - y[:-2]) / (2 * dx)
    out[0], out[-1] = (y[1] - y[0]) / dx, (y[-1] - y[-2]) / dx
    return out


def nucleus(probs, p):
    order = np.argsort(-probs, axis=-1)
    ranked = np.take_along_axis(probs, order, -1)
    drop = ranked.cumsum(-1) > p
    drop[:, 1:] = drop[:, :-1].copy()
    drop[:, 0] = False
    ranked[drop] = 0
    kept = np.zeros_like(probs)
    np.put_along_axis(kept, order, ranked, -1)
    kept /= kept.sum(-1, keepdims=True)
    return kept


def summed_area(image):
    h, w = image.shape
    table = np.zeros((h + 1, w + 1), image.dtype)
    np.cumsum(image, axis=0, out=table[1:, 1:])
    np.cumsum(table[1:, 1:], axis=1, out=table[1:, 1:])
    return table


def coverage(starts, stops, length):
    change = np.zeros(length + 1, np.int32)
    np.add.at(change, starts, 1)
    np.subtract.at(change, stops, 1)
    depth = change.cumsum()[:-1]
    return depth, min(length, len(starts)), depth[np.linspace(0, length - 1, 5).astype(int)]


def pad_rows(flat, lengths):
    inside = np.arange(max(lengths)) < lengths[:, None]
    rows = np.full(inside.shape, np.nan)
    rows[inside] = flat
    return rows


def _ragged(n, rng):
    lengths = rng.integers(0, 4, n)
    return rng.random(lengths.sum()), lengths


CASES = {
    function.__name__: (function, make_args)
    for function, make_args in [
        (one_hot, lambda n, r: (r.integers(0, 3 + n, n), 3 + n)),
        (confusion, lambda n, r: tuple(r.integers(0, 4, (2, n)))),
        (group_max, lambda n, r: (r.integers(0, 9, n), r.normal(size=n))),
        (gini, lambda n, r: (r.normal(1, size=n),)),
        (moving_average, lambda n, r: (r.integers(0, 9, n), 1 + n // 9)),
        (adjust_p_values, lambda n, r: (r.random(n),)),
        (ragged_arange, lambda n, r: (r.integers(0, 4, n),)),
        (trimmed_mean, lambda n, r: (r.normal(size=n), 0.2)),
        (systematic_resample, lambda n, r: (r.random(n), r.random())),
        (gradient, lambda n, r: (r.random(n), 0.5)),
        (nucleus, lambda n, r: (r.dirichlet(np.ones(7), n), 0.8)),
        (summed_area, lambda n, r: (r.integers(0, 9, (n, n // 2 + 1)),)),
        (coverage, lambda n, r: (r.integers(0, 20, n), r.integers(20, 50, n), 50 + n)),
        (pad_rows, _ragged),
    ]
}
