"""Everyday functions from signals, statistics, geometry and machine learning.

`CASES` is as in `numpy_corpus`.
"""

import math

import numpy as np


def softmax_loss(logits, labels):
    shifted = logits - np.max(logits, axis=1, keepdims=True)
    log_probs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    n = logits.shape[0]
    slope = np.exp(log_probs)
    slope[range(n), labels] -= 1
    return -log_probs[np.arange(n), labels].mean(), slope / n


def winsorize(x, share):
    low, high = np.percentile(x, [100 * share, 100 - 100 * share])
    return np.clip(x, low, high)


def outliers(x):
    q1, q3 = np.quantile(x, (0.25, 0.75))
    reach = 1.5 * (q3 - q1)
    return np.where((x < q1 - reach) | (x > q3 + reach))[0]


def robust_scores(x):
    deviations = np.abs(x - np.median(x))
    spread = np.median(deviations)
    return deviations / spread if spread else np.zeros(len(x))


def fill_gaps(y):
    y = y.copy()
    missing = np.isnan(y)
    y[missing] = np.interp(missing.nonzero()[0], (~missing).nonzero()[0], y[~missing])
    return y


def peaks(y, height):
    turns = np.diff(np.sign(np.diff(y)))
    at = np.argwhere(turns < 0).flatten() + 1
    return at[y[at] > height]


def longest_streak(wins):
    edges = np.diff(np.hstack(([0], wins.view(np.int8), [0])))
    (starts,), (stops,) = np.where(edges == 1), np.where(edges == -1)
    return (stops - starts).max() if starts.size else 0


def smooth(y, width):
    return np.convolve(y, np.ones(width) / width, mode="same")


def entropy(labels):
    shares = np.bincount(labels) / len(labels)
    shares = shares[shares > 0]
    return -np.sum(shares * np.log2(shares)) / math.log(len(shares), 2)


def otsu(image):
    counts = np.bincount(image.ravel(), minlength=256).astype(float)
    levels = np.arange(256)
    below, above = np.cumsum(counts), np.cumsum(counts[::-1])[::-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        low = np.cumsum(counts * levels) / below
        high = (np.cumsum((counts * levels)[::-1]) / above[::-1])[::-1]
    between = below[:-1] * above[1:] * (low[:-1] - high[1:]) ** 2
    return image > np.nanargmax(between)


def binned_mean(x, y, bins):
    edges = np.linspace(x.min(), x.max(), bins + 1)
    which = np.clip(np.digitize(x, edges) - 1, 0, bins - 1)
    counts = np.bincount(which, minlength=bins)
    return np.bincount(which, y, bins) / np.maximum(counts, 1)


def average_precision(truth, score):
    truth = truth[np.argsort(-score)]
    precision = np.cumsum(truth) / np.arange(1, truth.shape[0] + 1)
    envelope = np.flip(np.maximum.accumulate(np.flip(precision)))
    return np.dot(envelope, truth) / np.count_nonzero(truth)


def sharpe(prices):
    returns = np.ediff1d(np.log(prices))
    if np.allclose(returns, 0):
        return 0.0
    return math.sqrt(252) * returns.mean() / returns.std(ddof=1)


def pearson(a, b):
    a, b = a - np.mean(a), b - np.mean(b)
    return float(a @ b) / math.sqrt((a @ a) * (b @ b))


def resample_path(points, count):
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    along = np.insert(np.cumsum(steps), 0, 0)
    wanted = np.linspace(0, along[-1], count)
    return np.c_[np.interp(wanted, along, points[:, 0]), np.interp(wanted, along, points[:, 1])]


def polygon_area(corners):
    x, y = corners.T
    return 0.5 * np.abs(np.dot(x, np.roll(y, 1)) - np.dot(y, np.roll(x, 1)))


def box_overlaps(box, boxes):
    x1, y1, x2, y2 = np.split(boxes, 4, axis=1)
    wide = np.maximum(0, np.minimum(box[2], x2) - np.maximum(box[0], x1))
    high = np.maximum(0, np.minimum(box[3], y2) - np.maximum(box[1], y1))
    own = (box[2] - box[0]) * (box[3] - box[1])
    return np.squeeze(wide * high / (own + (x2 - x1) * (y2 - y1) - wide * high), 1)


def haversine(lat, lon):
    lat, lon = np.radians(lat), np.deg2rad(lon)
    a = np.sin(np.diff(lat) / 2) ** 2
    a += np.cos(lat[:-1]) * np.cos(lat[1:]) * np.sin(np.diff(lon) / 2) ** 2
    return np.cumsum(2 * 6371 * np.arcsin(np.sqrt(a)))


def kmeans_step(points, centres):
    nearest = ((points[:, np.newaxis] - centres) ** 2).sum(axis=2).argmin(axis=1)
    sums = np.zeros_like(centres)
    np.add.at(sums, nearest, points)
    return sums / np.bincount(nearest, minlength=len(centres)).clip(min=1).reshape(-1, 1)


def centre_of_mass(image):
    rows, columns = np.indices(image.shape)
    return np.array([(rows * image).sum(), (columns * image).sum()]) / image.sum()


def crop(image):
    inside = image > 0.99
    top, bottom = np.where(np.any(inside, axis=1))[0][[0, -1]]
    left, right = np.where(np.any(inside, axis=0))[0][[0, -1]]
    return image[top : bottom + 1, left : right + 1] * 2


def slope(image):
    down, across = np.gradient(image)
    return np.degrees(np.arctan(np.hypot(down, across)))


def sessions(times, gap):
    fresh = np.ones(times.shape, dtype=bool)
    fresh[1:] = np.diff(times) > gap
    number = np.cumsum(fresh) - 1
    first = np.flatnonzero(fresh)
    return number, np.arange(len(times)) - first[number], np.maximum.reduceat(times, first)


def tax(income):
    bands = [income < 10, income < 40, income < 90]
    return np.select(bands, [0, 0.2 * (income - 10), 6 + 0.4 * (income - 40)], 26 + income / 2)


def labels_to_rows(labels, classes):
    return np.eye(classes, dtype=np.float32)[labels]


def causal_weights(scores):
    n = scores.shape[-1]
    scores = np.where(np.tril(np.ones((n, n), dtype=bool)), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _square(n, rng):
    return rng.random((max(int(n**0.5), 20),) * 2)


def _boxes(n, rng):
    corners = rng.random((n // 4, 2))
    return np.array([0.2, 0.2, 0.7, 0.9]), np.hstack([corners, corners + 0.3])


CASES = {
    function.__name__: (function, make_args)
    for function, make_args in [
        (softmax_loss, lambda n, r: (r.normal(size=(n // 10, 10)), r.integers(0, 10, n // 10))),
        (winsorize, lambda n, r: (r.normal(size=n), 0.05)),
        (outliers, lambda n, r: (r.normal(size=n),)),
        (robust_scores, lambda n, r: (r.normal(size=n),)),
        (fill_gaps, lambda n, r: (np.where(r.random(n) < 0.1, np.nan, r.random(n)),)),
        (peaks, lambda n, r: (r.normal(size=n), 1.0)),
        (longest_streak, lambda n, r: (r.random(n) < 0.5,)),
        (smooth, lambda n, r: (r.normal(size=n), 5)),
        (entropy, lambda n, r: (r.integers(0, 50, n),)),
        (otsu, lambda n, r: ((_square(n, r) * 256).astype(np.uint8),)),
        (binned_mean, lambda n, r: (r.normal(size=n), r.random(n), 20)),
        (average_precision, lambda n, r: (r.integers(0, 2, n), r.random(n))),
        (sharpe, lambda n, r: (1 + r.random(n),)),
        (pearson, lambda n, r: (r.random(n), r.random(n))),
        (resample_path, lambda n, r: (r.random((n // 2, 2)), n // 4)),
        (polygon_area, lambda n, r: (r.random((n // 2, 2)),)),
        (box_overlaps, _boxes),
        (haversine, lambda n, r: (r.uniform(-80, 80, n), r.uniform(-180, 180, n))),
        (kmeans_step, lambda n, r: (r.random((n // 24, 3)), r.random((8, 3)))),
        (centre_of_mass, lambda n, r: (_square(n, r),)),
        (crop, lambda n, r: (_square(n, r),)),
        (slope, lambda n, r: (_square(n, r),)),
        (sessions, lambda n, r: (np.cumsum(r.integers(0, 100, n)), 90)),
        (tax, lambda n, r: (r.random(n) * 120,)),
        (labels_to_rows, lambda n, r: (r.integers(0, 10, n // 10), 10)),
        (causal_weights, lambda n, r: (_square(n, r),)),
    ]
}
