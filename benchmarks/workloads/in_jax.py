"""The workloads for `jax.jit`. Keyword-only arguments choose between spellings."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

SEARCHES = [{"method": method} for method in ("scan", "scan_unrolled", "compare_all")]
SPELLINGS: dict[str, list[dict[str, Any]]] = {
    "top_p_sample": SEARCHES,
    "nerf_resample": SEARCHES,
    "systematic_resample": SEARCHES[:2],
    "gae": [{"associative": False}, {"associative": True}],
}


def _search_each_row(tables: Array, keys: Array, method: str) -> Array:
    return jax.vmap(lambda t, k: jnp.searchsorted(t, k, "right", method=method))(tables, keys)


def top_p_sample(probs: Array, token_ids: Array, top_p: Array, u: Array, *, method: str) -> Any:
    reached = probs.cumsum(1)
    nucleus = jnp.where(reached - probs < top_p[:, None], probs, 0)
    total = nucleus.sum(1)
    place = _search_each_row(reached, u * total, method)
    return token_ids[jnp.arange(len(u)), place], nucleus / total[:, None]


def nerf_resample(edges: Array, weights: Array, u: Array, *, method: str) -> Any:
    density = weights + 0.01
    cdf = jnp.cumulative_sum(density / density.sum(1)[:, None], axis=1, include_initial=True)
    upper = _search_each_row(cdf, u, method).clip(1, weights.shape[1])
    low, high, near, far = (
        jnp.take_along_axis(table, upper - back, 1, mode="promise_in_bounds")
        for table in (cdf, edges)
        for back in (1, 0)
    )
    return near + (u - low) / (high - low) * (far - near)


def systematic_resample(particles: Array, weights: Array, u: float, *, method: str) -> Any:
    reached = weights.cumsum()
    teeth = (u + jnp.arange(weights.size)) * (reached[-1] / weights.size)
    parents = jnp.searchsorted(reached[:-1], teeth, "right", method=method)
    return parents, particles[parents]


def moe_dispatch(tokens: Array, expert: Array, n_experts: int, capacity: int) -> Any:
    arrivals = (expert[:, None] == jnp.arange(n_experts)).cumsum(0, jnp.int32)
    slot = arrivals[jnp.arange(expert.size), expert] - 1
    queues = jnp.zeros((n_experts, capacity, tokens.shape[1]), tokens.dtype)
    return queues.at[expert, slot].set(tokens, mode="drop"), slot


def csr_row_pointers(rows: Array, n_rows: int) -> Any:
    return jnp.zeros(n_rows + 1, rows.dtype).at[rows + 1].add(1).cumsum()


def detr_position_embedding(padding: Array) -> Any:
    rates = 10000.0 ** (jnp.arange(64, dtype=jnp.float32) / -64)
    y, x = ((~padding).cumsum(axis, jnp.float32) for axis in (1, 2))
    shares = jnp.stack([y / (y[:, -1:] + 1e-6), x / (x[:, :, -1:] + 1e-6)], -1)
    angles = (2 * jnp.pi * shares)[..., None] * rates
    return jnp.stack([jnp.sin(angles), jnp.cos(angles)], -1).reshape(*padding.shape, 256)


def gae(
    rewards: Array, values: Array, done: Array, gamma: float, lam: float, *, associative: bool
) -> Any:
    discount = gamma * (~done).astype(rewards.dtype)
    steps = lam * discount, rewards + discount * values[1:] - values[:-1]
    if associative:
        chain = lambda later, own: (own[0] * later[0], own[1] + own[0] * later[1])  # noqa: E731
        _, advantages = lax.associative_scan(chain, steps, reverse=True)
    else:
        step = lambda later, own: (own[1] + own[0] * later,) * 2  # noqa: E731
        _, advantages = lax.scan(step, jnp.zeros_like(rewards[0]), steps, reverse=True)
    return advantages, advantages + values[:-1]


def embedding_backward(grad: Array, ids: Array, vocab: int) -> Any:
    return jnp.zeros((vocab, grad.shape[-1]), grad.dtype).at[ids].add(grad), grad.sum((0, 1))
