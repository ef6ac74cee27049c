"""Reads and checks the arguments of NumPy's functions, any of which may be traced."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from mlirops.errors import ArgumentTypeError
from mlirops.numpy import subscripts
from mlirops.ops import arranging
from mlirops.trace import options
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Dim, Traced


def array(value: object) -> Traced:
    """`value` as a traced array. A Python number gets its default dtype, as in np.asarray."""
    return arranging.copy(arranging.lifted(value))


def integers(op: str, name: str, value: object) -> Traced:
    """An array of integers or bools, as int64."""
    given = array(subscripts.typed(value))
    if given.dtype.kind != "b":
        options.require_integers(op, name, given.dtype)
    return array(given.astype(INDEX))


def is_sequence(value: object) -> bool:
    return bool(getattr(value, "ndim", isinstance(value, tuple | list | range)))


def items(op: str, name: str, value: object) -> list[object]:
    """The items of a sequence, or a single value as one item. Their number is compiled in."""
    if not (isinstance(value, Iterable) and is_sequence(value)):
        return [value]
    if not isinstance(value, Traced) or not isinstance(length := value.shape[0], Dim):
        return list(value)
    if length.specialize is None:
        raise ArgumentTypeError(
            f"{op}: the length of `{name}` is not known until the program runs; pass a tuple"
        )
    return [value[number] for number in range(length.specialize())]


def require_all(holds: Traced, *message: object, error: str = "value") -> None:
    """Makes the program raise unless every element of `holds` is true."""
    passed = options.size("", "", (holds.all() if holds.ndim else holds).astype(INDEX))
    arranging.require_between(passed, 1, 1, *message, error=error)


def axis_or_flat(op: str, a: object, axis: object) -> tuple[Traced, int]:
    """The array and a checked axis. With `axis=None`, it is flattened."""
    given = array(a)
    if axis is None:
        return arranging.ravel(given), 0
    return given, options.axis_of(op, axis, given.ndim)


def sliced(a: Traced, axis: int, start: int | Dim, length: int | Dim) -> Traced:
    """`length` slices of `a` along `axis`, from `start`. They must lie within it."""
    shape = (*a.shape[:axis], length, *a.shape[axis + 1 :])
    if isinstance(length, int) and not length:  # MLIR refuses an empty window at the end of a dim
        start = 0
    windows = [(start if each == axis else 0, size, 1) for each, size in enumerate(shape)]
    return a.trace.record("shapes.sliced", [a], [windows], (a.dtype, shape))[0]


def along(vector: Traced, axis: int, rank: int) -> Traced:
    """`vector` as dim `axis` of an array of `rank`, so that it broadcasts over the others."""
    return arranging.expand_dims(vector, [each for each in range(rank) if each != axis])


def count(op: str, name: str, value: object) -> int | Dim:
    """An integer that must not be negative."""
    size = options.size(op, name, value)
    problem = f"{op}: `{name}` holds ", size, "; expected 0 or more"
    arranging.require_between(size, 0, np.iinfo(INDEX).max, *problem)
    return size
