"""The workloads in NumPy's fastest spelling. They are also the references."""

from typing import Any

import numpy as np

from benchmarks.problem import Array


def _search_each_row(tables: Array, keys: Array) -> Array:
    found = np.empty(keys.shape, np.int64)
    for number, table in enumerate(tables):
        found[number] = table.searchsorted(keys[number], "right")
    return found


def top_p_sample(probs: Array, token_ids: Array, top_p: Array, u: Array) -> Any:
    reached = probs.cumsum(1)
    nucleus = probs * (reached - probs < top_p[:, None])
    total = nucleus.sum(1)
    place = _search_each_row(reached, u * total)
    nucleus /= total[:, None]
    return token_ids[np.arange(len(u)), place], nucleus


def nerf_resample(edges: Array, weights: Array, u: Array) -> Any:
    density, cdf = weights + 0.01, np.zeros_like(edges)
    np.cumsum(density / density.sum(1)[:, None], 1, out=cdf[:, 1:])
    bins = _search_each_row(cdf, u).clip(1, weights.shape[1]) - 1
    bins += np.arange(0, cdf.size, cdf.shape[1])[:, None]
    low, near = cdf.take(bins), edges.take(bins)
    return near + (u - low) / (cdf.take(bins + 1) - low) * (edges.take(bins + 1) - near)


def systematic_resample(particles: Array, weights: Array, u: float) -> Any:
    reached = weights.cumsum()
    teeth = (u + np.arange(weights.size)) * (reached[-1] / weights.size)
    parents = reached[:-1].searchsorted(teeth, "right")
    return parents, particles.take(parents, 0)


def moe_dispatch(tokens: Array, expert: Array, n_experts: int, capacity: int) -> Any:
    arrivals = np.equal.outer(expert, np.arange(n_experts)).cumsum(0, np.int32)
    slot = arrivals[np.arange(expert.size), expert] - 1
    [served] = np.nonzero(slot < capacity)
    queues = np.zeros((n_experts, capacity, tokens.shape[1]), tokens.dtype)
    queues[expert[served], slot[served]] = tokens.take(served, 0)
    return queues, slot


def csr_row_pointers(rows: Array, n_rows: int) -> Any:
    pointers = np.zeros(n_rows + 1, np.int64)
    np.bincount(rows, minlength=n_rows).cumsum(out=pointers[1:])
    return pointers


def detr_position_embedding(padding: Array) -> Any:
    rates = np.float32(10000) ** (np.arange(0, -64, -1, np.float32) / 64)
    shares = np.empty((*padding.shape, 2, 1), np.float32)
    for axis in (1, 2):
        pixels = np.logical_not(padding).cumsum(axis, np.float32)
        shares[..., axis - 1, 0] = pixels / (pixels.take([-1], axis) + 1e-6)
    angles = 2 * np.pi * shares * rates
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(*padding.shape, -1)


def gae(rewards: Array, values: Array, done: Array, gamma: float, lam: float) -> Any:
    """NumPy cannot scan pairs, so this loops over the steps."""
    discount = np.where(done, np.float32(0), np.float32(gamma))
    advantages = rewards + discount * values[1:] - values[:-1]
    discount *= lam
    for own, later, decay in zip(advantages[-2::-1], advantages[::-1], discount[-2::-1]):
        own += decay * later
    return advantages, advantages + values[:-1]


def embedding_backward(grad: Array, ids: Array, vocab: int) -> Any:
    """np.add.at has a fast path only in one dim."""
    table = np.zeros((vocab, width := grad.shape[-1]), grad.dtype)
    np.add.at(table.ravel(), np.add.outer(ids * width, np.arange(width)).ravel(), grad.ravel())
    return table, grad.reshape(-1, width).sum(0)
