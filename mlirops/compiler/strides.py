"""A NumPy view as a transposed slice of a contiguous array, which a program can read in place."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mlirops.dtypes import Array

# To copy a smaller array takes less time than to look up its layout, let alone to compile for it.
IN_PLACE_FROM_BYTES = 32 << 10
_CACHED = 256


class Layout(NamedTuple):
    """All that a program must know of a view when it is compiled.

    `axes` are the view's dims in the order of the parent's. It repeats along any others. Each of
    `steps` is 1 or -1, or 2 or -2 for any longer one. Without steps it is the whole parent.
    """

    rank: int
    axes: tuple[int, ...]
    steps: tuple[int, ...] | None


class View(NamedTuple):
    layout: Layout
    parent_shape: tuple[int, ...]
    # For a part of the parent: an empty array whose dims are 0, the view's sizes and the steps.
    window: tuple[Array, ...]

    def corner(self, array: Array) -> Array:
        """A view of `array` that begins where the parent does."""
        if min(self.layout.steps or [1]) > 0:
            return array
        return array[tuple(slice(None, None, -1 if each < 0 else 1) for each in array.strides)]

    def parent(self, array: Array) -> Array:
        """Its last row may reach past the array's memory, but no one reads that part."""
        if self.layout.steps is None:
            return array.transpose(self.layout.axes)
        sizes = self.parent_shape
        strides = [array.itemsize * math.prod(sizes[n + 1 :]) for n in range(len(sizes))]
        words = self.corner(array).view(f"V{array.itemsize}")  # as_strided loses some dtypes
        return as_strided(words, sizes, strides, writeable=False).view(array.dtype)


def view_of(array: object) -> View | None:
    """None if the array is contiguous or small, or if it is no such slice."""
    if type(array) is not np.ndarray or array.nbytes < IN_PLACE_FROM_BYTES:
        return None
    if array.flags.c_contiguous or not array.dtype.isnative:
        return None
    return _view(array.shape, array.strides, array.itemsize)


@functools.lru_cache(_CACHED)
def _view(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> View | None:
    long = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis]]
    if not long or any(strides[axis] % itemsize for axis in long):
        return None
    long.sort(key=lambda axis: -abs(strides[axis]))
    gaps = [abs(strides[axis]) // itemsize for axis in long]
    units = [*itertools.accumulate(gaps[:-1], math.gcd), 1]  # the parent's strides
    steps = [gap // unit for gap, unit in zip(gaps, units)]
    spans = [(shape[axis] - 1) * step + 1 for axis, step in zip(long, steps)]
    sizes = [spans[0], *(outer // unit for outer, unit in itertools.pairwise(units))]
    if any(span > size for span, size in zip(spans, sizes)):  # its rows overlap
        return None
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes, parent, steps = (*ones, *long), (*[1] * len(ones), *sizes), [1] * len(ones) + steps
    is_whole = len(axes) == len(shape) and parent == tuple(shape[axis] for axis in axes)
    if is_whole and min(strides[axis] for axis in long) > 0:
        return View(Layout(len(shape), axes, None), parent, ())
    kinds = (min(n, 2) * (-1 if strides[axis] < 0 else 1) for axis, n in zip(axes, steps))
    try:
        window = np.empty((0, *shape, *steps), bool)
    except ValueError:  # more dims or elements than NumPy allows
        return None
    return View(Layout(len(shape), axes, tuple(kinds)), parent, (window,))
