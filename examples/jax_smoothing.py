"""Fits the decay of an exponential moving average inside jax.jit, and checks it by lax.scan."""

import jax
import jax.numpy as jnp
import numpy as np

import mlirops as mo


def ours(decay, x):
    return mo.linear_recurrence(decay, (1 - decay) * x)


def by_jax(decay, x):
    return jax.lax.scan(lambda h, each: (decay * h + (1 - decay) * each,) * 2, 0.0, x)[1]


def fit(smooth, series, targets, steps=40):
    def loss(decay):
        return jnp.mean((jax.vmap(smooth, (None, 0))(decay, series) - targets) ** 2)

    step, decay = jax.jit(lambda decay: decay - 0.3 * jax.grad(loss)(decay)), jnp.float32(0.3)
    for _ in range(steps):
        decay = step(decay)
    return float(decay)


if __name__ == "__main__":
    series = jnp.asarray(np.random.default_rng(0).standard_normal((8, 200), np.float32))
    targets = jax.vmap(by_jax, (None, 0))(0.8, series)
    found, expected = (fit(smooth, series, targets) for smooth in (ours, by_jax))
    print(f"decay: mlirops {found:.5f}, lax.scan {expected:.5f}")
    assert abs(found - expected) < 1e-5 and abs(found - 0.8) < 1e-3
