"""Broadcasts of operands, which NumPy makes on the host and a program on a GPU."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlirops.compiler import packing
from mlirops.dtypes import Array
from mlirops.frozen import Frozen
from mlirops.ops import arranging, eager
from mlirops.runtime import arrays
from mlirops.trace.tracers import Shape, Traced


class _Broadcast(Frozen):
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


class _WithUnitDims(Frozen):
    """Gives each argument back the dims of 1 that it came without. Being static, they broadcast."""

    emit: eager.Emit
    rank: int
    kept: tuple[tuple[int, ...], ...]

    def __call__(self, *inputs: Traced) -> object:
        added = ([dim for dim in range(self.rank) if dim not in kept] for kept in self.kept)
        return self.emit(*map(arranging.expand_dims, inputs, added))


def around_axis(
    emit: eager.Emit, inputs: Sequence[Array], shapes: Sequence[Shape], axis: int
) -> tuple[eager.Emit, list[Array]]:
    """`eager.around_axis` for arrays that broadcast, once they are reshaped to `shapes`.

    Returns a program and its arguments, of which `emit` sees two or three dims. An array is copied
    out only if it repeats along some but not all of the dims on one side of the axis.
    """
    sizes = [tuple(map(int, shape)) for shape in shapes]
    full = tuple(0 if 0 in column else max(column) for column in zip(*sizes))
    merged = eager.around_axis(full, axis)
    groups = [slice(axis), slice(axis, axis + 1), slice(axis + 1, None)][: len(merged)]
    flat, kept = [], []
    for x, shape in zip(inputs, sizes):
        dims = [
            n for n, group in enumerate(groups) if shape == full or math.prod(shape[group]) != 1
        ]
        spread = list(shape)
        for n in dims:
            spread[groups[n]] = full[groups[n]]
        array = broadcast(packing.contiguous(x).reshape(shape), tuple(spread))
        flat.append(array.reshape([merged[n] for n in dims]))
        kept.append(tuple(dims))
    return _WithUnitDims(emit, len(merged), tuple(kept)), flat
