"""An exponential moving average with a varying decay, as a parallel scan over pairs."""

import numpy as np

import mlirops as mo


def compose(first, second):
    """Each pair (a, b) is the step y -> a * y + b, and two such steps make one."""
    return first[0] * second[0], first[1] * second[0] + second[1]


@mo.jit
def recurrence(decay, inflow):
    return mo.scan(compose, (decay, inflow))[1]


rng = np.random.default_rng(0)
for length in (10, 100_000):  # one compilation serves both
    decay, signal = rng.uniform(0.8, 1, length), rng.normal(size=length)
    average = recurrence(decay, (1 - decay) * signal)

    expected = 0.0
    for a, x in zip(decay, signal):
        expected = a * expected + (1 - a) * x
    assert np.isclose(average[-1], expected)
    print(f"after {length} steps: {average[-1]:.6f}")
