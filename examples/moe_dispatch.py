"""Queues tokens for the experts of a mixture. A token whose queue is full is dropped."""

import numpy as np

import mlirops as mo


@mo.jit
def moe_dispatch(tokens, expert, n_experts, capacity):
    seen = np.cumsum(expert[:, None] == mo.arange(n_experts), axis=0, dtype=np.int32)
    slot = np.take_along_axis(seen, expert[:, None], axis=1)[:, 0] - 1
    queues = mo.zeros((n_experts, capacity, tokens.shape[1]), tokens.dtype)
    return mo.scatter_nd(queues, (expert, slot), tokens, bounds="drop"), slot


if __name__ == "__main__":
    tokens = np.arange(8.0).reshape(4, 2)
    print(*moe_dispatch(tokens, np.array([1, 0, 1, 1]), n_experts=2, capacity=2), sep="\n")
