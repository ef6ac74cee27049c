"""Broadcasts of operands, which NumPy makes on the host and a program on a GPU."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlirops.compiler import packing
from mlirops.dtypes import Array
from mlirops.ops import arranging, eager
from mlirops.runtime import arrays
from mlirops.trace.tracers import Traced


@dataclass(frozen=True)
class _Broadcast:
    """The program gets the dims that are not 1, and the shape as that of an empty array."""

    kept: tuple[int, ...]

    def __call__(self, x: Traced, like: Traced) -> Traced:
        return arranging.view(x, [axis % (like.ndim - 1) for axis in self.kept], like.shape[1:])


def broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    """A contiguous array of `shape`, on the device that `array` is on."""
    if array.size == math.prod(shape):
        return packing.contiguous(array).reshape(shape)
    if not arrays.is_on_gpu(array):
        return packing.contiguous(np.broadcast_to(array, shape))
    kept = tuple(axis for axis in range(-array.ndim, 0) if array.shape[axis] != 1)
    squeezed = array.reshape([array.shape[axis] for axis in kept])
    return eager.run_for_list(_Broadcast(kept), [squeezed, np.empty((0, *shape), bool)])[0]
