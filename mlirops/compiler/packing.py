"""Contiguous copies of arrays that have another layout. Large slices are copied on all threads."""

from __future__ import annotations

import functools
from collections.abc import Callable
from string import Template
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mlirops.compiler.artifacts import Source
from mlirops.compiler.store import find_or_compile
from mlirops.dtypes import Array
from mlirops.errors import AllocationError

_COMPILED_FROM_BYTES = 1 << 20
_WIDEST_INTEGER = 8  # bytes; elements are moved as integers

# Upstream turns a bare copy of a slice into a serial one, so each element is xored with a 0.
_PACK = Template("""
!matrix = tensor<?x?x$word>
#each = affine_map<(row, column) -> (row, column)>
func.func @pack(%wide: !matrix, %window: tensor<6xi64>, %zero: tensor<$word>) -> !matrix {
  $numbers
  %slice = tensor.extract_slice %wide[%n0, %n1] [%n2, %n3] [%n4, $step] : !matrix to !matrix
  %blank = tensor.empty(%n2, %n3) : !matrix
  %nothing = tensor.extract %zero[] : tensor<$word>
  %packed = linalg.generic
      {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%slice : !matrix) outs(%blank : !matrix) {
  ^bb0(%element: $word, %unused: $word):
    %same = arith.xori %element, %nothing : $word
    linalg.yield %same : $word
  } -> !matrix
  return %packed : !matrix
}
""")
# The window holds the slice's two offsets, its two sizes and its two steps.
_NUMBER = """
  %at{n} = arith.constant {n} : index
  %given{n} = tensor.extract %window[%at{n}] : tensor<6xi64>
  %n{n} = arith.index_cast %given{n} : i64 to index"""


def contiguous(array: Array) -> Array:
    """`array` as compiled code reads it. Only another layout costs a copy."""
    if array.flags.c_contiguous and array.dtype.isnative:
        return array
    try:
        if array.nbytes >= _COMPILED_FROM_BYTES and (packed := _pack(array)) is not None:
            return packed
        return np.array(array, array.dtype.newbyteorder("="), order="C")
    except (MemoryError, ValueError):
        raise AllocationError(
            f"cannot allocate a copy of an array of shape {array.shape}"
        ) from None


@functools.cache
def _program(itemsize: int, has_whole_runs: bool) -> Callable[..., Any]:
    numbers = "".join(_NUMBER.format(n=n) for n in range(6))
    word, step = f"i{8 * itemsize}", 1 if has_whole_runs else "%n5"
    source = Source(_PACK.substitute(word=word, numbers=numbers, step=step), "cpu", None)
    return find_or_compile(source, lambda: source).bind()


def _runs(array: Array) -> list[tuple[int, int]]:
    """The length and the stride of each run of dims that one stride steps through."""
    runs: list[tuple[int, int]] = []
    for length, stride in zip(array.shape, array.strides):
        if runs and runs[-1][1] == length * stride:
            length *= runs.pop()[0]
        if length > 1:
            runs.append((length, stride))
    return runs


def _pack(array: Array) -> Array | None:
    """None unless `array` is a slice of a matrix, in steps that go either way."""
    size, runs = array.itemsize, _runs(array)
    if size > _WIDEST_INTEGER or not array.dtype.isnative or len(runs) not in (1, 2):
        return None
    words = array.view(f"i{size}")
    *outer, (columns, step) = [(length, stride // size) for length, stride in runs]
    rows, pitch = outer[0] if outer else (1, 0)
    span = (columns - 1) * abs(step) + 1
    if not (words.flags.aligned and step and (rows == 1 or abs(pitch) >= span)):
        return None
    lowest = words[tuple(slice(None, None, -1 if each < 0 else 1) for each in words.strides)]
    # The last row of this matrix may reach past the array's memory, but no one reads that part.
    width = max(abs(pitch), span)
    wide = as_strided(lowest, (rows, width), (width * size, size), writeable=False)
    first = (rows - 1) * (pitch < 0), (span - 1) * (step < 0)
    window = np.array([*first, rows, columns, -1 if pitch < 0 else 1, step], np.int64)
    packed: Array = _program(size, step == 1)(wide, window, np.zeros((), words.dtype))
    return packed.view(array.dtype).reshape(array.shape)
