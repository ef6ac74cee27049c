"""Generalized advantage estimation: advantage[t] = delta[t] + decay[t] * advantage[t + 1]."""

import numpy as np

import mlirops as mo


def chain(later, earlier):
    """Each step is the map x -> delta + decay * x, and the scan composes them."""
    return earlier[0] * later[0], earlier[1] + earlier[0] * later[1]


@mo.jit
def gae(rewards, values, done, gamma, lam):
    discount = gamma * (~done).astype(rewards.dtype)
    delta = rewards + discount * values[1:] - values[:-1]
    _, advantage = mo.scan(chain, (lam * discount, delta), axis=0, reverse=True)
    return advantage, advantage + values[:-1]


if __name__ == "__main__":
    rewards, done = np.array([0.0, 0, 1]), np.array([False, False, True])
    print(*gae(rewards, np.full(4, 0.5), done, gamma=0.99, lam=0.95), sep="\n")
