"""Realistic inputs. Floats whose sum picks an index lie on a grid, where sums are exact."""

from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.problem import Array

Arguments = dict[str, Any]


def _scaled(scale: float, *sizes: int) -> list[int]:
    return [max(3, round(scale * size)) for size in sizes]


def _on_grid(values: Array) -> Array:
    return np.ldexp(np.trunc(np.ldexp(values, 24)), -24)


def top_p_sample(rng: Generator, scale: float) -> Arguments:
    """Each row falls off by Zipf's law, with an exponent of its own."""
    batch, vocabulary = _scaled(scale, 32, 2**17)
    odds = np.exp(-np.outer(1 + rng.random(batch), np.log1p(np.arange(vocabulary))))
    return {
        "probs": _on_grid(odds / odds.sum(1)[:, None]).astype("float32"),
        "token_ids": np.array([rng.permutation(vocabulary) for _ in range(batch)], "int32"),
        "top_p": 0.8 + 0.15 * rng.random(batch, "float32"),
        "u": rng.random(batch, "float32"),
    }


def nerf_resample(rng: Generator, scale: float) -> Arguments:
    """Each ray meets one thin surface, between depths 2 and 6."""
    [rays] = _scaled(scale, 4096)
    edges = 2 + (np.arange(65, dtype="float32") + rng.random((rays, 65), "float32") / 2) / 16
    surface = 2 + 4 * rng.random((rays, 1), "float32")
    weights = 0.3 * np.exp(-100 * np.square(edges[:, 1:] - surface))
    return {"edges": edges, "weights": weights, "u": rng.random((rays, 128), "float32")}


def systematic_resample(rng: Generator, scale: float) -> Arguments:
    """The weights are those of a measurement of the first coordinate."""
    particles = rng.standard_normal((*_scaled(scale, 10**6), 4), "float32")
    misfit = particles[:, 0] - np.float64(0.5)
    weights = _on_grid(np.exp(-2 * misfit * misfit) + 2**-24)
    return {"particles": particles, "weights": weights, "u": rng.random()}


def moe_dispatch(rng: Generator, scale: float) -> Arguments:
    """The first experts are popular, so that their queues overflow."""
    [count] = _scaled(scale, 8192)
    return {
        "tokens": rng.standard_normal((count, 1024), "float32"),
        "expert": (64 * rng.power(2 / 3, count)).astype("int32").clip(max=63),
        "n_experts": 64,
        "capacity": -(-5 * count // 256),
    }


def csr_row_pointers(rng: Generator, scale: float) -> Arguments:
    """Eight entries for each row on average, in a graph with hubs and empty rows."""
    [n_rows] = _scaled(scale, 500_000)
    rows = (n_rows * rng.power(1 / 3, 8 * n_rows)).astype("int64").clip(max=n_rows - 1)
    return {"rows": rows, "n_rows": n_rows}


def detr_position_embedding(rng: Generator, scale: float) -> Arguments:
    """Each image fills at least half of the height and half of the width."""
    padding = np.ones(_scaled(scale, 8, 50, 84), bool)
    for image in padding:
        height, width = (rng.integers(size // 2, size, endpoint=True) for size in image.shape)
        image[:height, :width] = False
    return {"padding": padding}


def gae(rng: Generator, scale: float) -> Arguments:
    """An episode lasts 50 steps on average."""
    steps, environments = _scaled(scale, 2048, 256)
    return {
        "rewards": rng.standard_normal((steps, environments), "float32"),
        "values": rng.standard_normal((steps + 1, environments), "float32"),
        "done": rng.integers(50, size=(steps, environments)) == 0,
        "gamma": 0.99,
        "lam": 0.95,
    }


def embedding_backward(rng: Generator, scale: float) -> Arguments:
    """The logarithm of an id is uniform, so a few ids are most of the text."""
    batch, length, vocab = _scaled(scale, 16, 512, 32000)
    ids = np.expm1(rng.uniform(0, np.log(vocab), (batch, length))).astype("int64")
    grad = np.ldexp(rng.integers(-256, 256, (batch, length, 768)).astype("float32"), -8)
    return {"grad": grad, "ids": ids, "vocab": vocab}
