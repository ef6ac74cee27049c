"""The workloads in PyTorch, eager or for `torch.compile`."""

import math
from typing import Any

import torch
from torch import Tensor

# torch.compile would unroll its loop over thousands of steps.
EAGER_ONLY = {"gae"}


def top_p_sample(probs: Tensor, token_ids: Tensor, top_p: Tensor, u: Tensor) -> Any:
    reached = probs.cumsum(1)
    nucleus = torch.where(reached - probs < top_p[:, None], probs, 0)
    total = nucleus.sum(1, keepdim=True)
    place = torch.searchsorted(reached, u[:, None] * total, right=True)
    return token_ids.gather(1, place)[:, 0], nucleus / total


def nerf_resample(edges: Tensor, weights: Tensor, u: Tensor) -> Any:
    density = weights + 0.01
    cdf = torch.nn.functional.pad((density / density.sum(1, keepdim=True)).cumsum(1), (1, 0))
    upper = torch.searchsorted(cdf, u, right=True).clamp(1, weights.shape[1])
    lower = upper - 1
    low, near = cdf.gather(1, lower), edges.gather(1, lower)
    return near + (u - low) / (cdf.gather(1, upper) - low) * (edges.gather(1, upper) - near)


def systematic_resample(particles: Tensor, weights: Tensor, u: float) -> Any:
    reached, count = weights.cumsum(0), len(weights)
    teeth = (u + torch.arange(count, dtype=weights.dtype)) * (reached[-1] / count)
    parents = torch.searchsorted(reached[:-1], teeth, right=True)
    return parents, particles.index_select(0, parents)


def moe_dispatch(tokens: Tensor, expert: Tensor, n_experts: int, capacity: int) -> Any:
    """Dropped tokens go to one spare row, so that no size depends on the data."""
    arrivals = (torch.arange(n_experts)[:, None] == expert).cumsum(1, dtype=torch.int32)
    slot = arrivals.gather(0, expert.long()[None])[0] - 1
    rows = torch.where(slot < capacity, expert * capacity + slot, n_experts * capacity)
    queues = tokens.new_zeros(n_experts * capacity + 1, tokens.shape[1])
    return queues.index_copy_(0, rows.long(), tokens)[:-1].view(n_experts, capacity, -1), slot


def csr_row_pointers(rows: Tensor, n_rows: int) -> Any:
    pointers = rows.new_zeros(n_rows + 1)
    pointers[1:].scatter_add_(0, rows, rows.new_ones(()).expand(len(rows)))
    return pointers.cumsum(0)


def detr_position_embedding(padding: Tensor) -> Any:
    rates = 10000.0 ** (torch.arange(64) / -64)
    y, x = ((~padding).cumsum(axis, dtype=torch.float32) for axis in (1, 2))
    shares = torch.stack([y / (y[:, -1:] + 1e-6), x / (x[:, :, -1:] + 1e-6)], -1)
    angles = (2 * math.pi * shares)[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(3)


def gae(rewards: Tensor, values: Tensor, done: Tensor, gamma: float, lam: float) -> Any:
    discount = gamma * (~done).to(rewards.dtype)
    advantages = rewards + discount * values[1:] - values[:-1]
    steps, decays = advantages.unbind(), (lam * discount).unbind()
    for step in reversed(range(len(steps) - 1)):
        steps[step].addcmul_(decays[step], steps[step + 1])
    return advantages, advantages + values[:-1]


def embedding_backward(grad: Tensor, ids: Tensor, vocab: int) -> Any:
    rows = grad.flatten(0, 1)
    return grad.new_zeros(vocab, rows.shape[1]).index_add_(0, ids.flatten(), rows), rows.sum(0)
