"""A tracer for a list of numbers. It acts as an array only where a list has no other meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from mlirops.errors import ArgumentTypeError
from mlirops.numpy import arithmetic
from mlirops.ops import arranging
from mlirops.trace import element
from mlirops.trace.tracers import Dim, Traced

_SEQUENCES = list, tuple, range
_OF_PYTHON = bool, int, float, complex


def is_list(value: object) -> bool:
    """Whether it is a tracer for a list, or for a tuple or a range in one."""
    return isinstance(value, Traced) and value.given_as in _SEQUENCES


def _type_of(value: object) -> type:
    return value.stands_for if isinstance(value, Traced | Dim) else value.__class__


def is_sequence(value: object) -> bool:
    return issubclass(_type_of(value), _SEQUENCES)


def refuse(what: str) -> NoReturn:
    raise ArgumentTypeError(
        f"{what} has another meaning for a list than for an array, and a list of numbers is traced "
        "as an array; write np.asarray(x), and np.concatenate to join"
    )


def is_pythons(ufunc: np.ufunc, given: Sequence[object]) -> bool:
    """Whether Python's operator would join, repeat or compare whole sequences."""
    if len(given) != 2 or not any(map(is_sequence, given)):
        return False
    left, right = map(_type_of, given)
    other = right if is_sequence(given[0]) else left
    if ufunc is np.multiply:
        return issubclass(other, int | np.integer)
    if ufunc in (np.equal, np.not_equal):
        return not hasattr(other, "__array__")
    is_alike = issubclass(left, right) or issubclass(right, left)
    extends = type(given[0]) is list and is_sequence(given[1])  # `+=` takes any sequence
    return (is_alike or extends) and (ufunc is np.add or ufunc in element.COMPARISONS)


def like(result: Traced, x: Traced) -> Traced:
    """Returns `result`, which stands for a list if `x` does."""
    if is_list(x):
        result.given_as, result.item_types = x.given_as, x.item_types
    return result


def number_of(x: Traced, number: Traced) -> Traced:
    """Returns `number`, which is made of the items of `x`. It is Python's if they are."""
    if x.item_types and x.item_types[-1] in _OF_PYTHON and x.dtype in _OF_PYTHON:
        arithmetic.as_python(number)
    return number


def _is_position(key: object) -> bool:
    return issubclass(_type_of(key), int | np.integer)


def part_of(x: Traced, key: object, result: Traced) -> Traced:
    """`result` is `x[key]` for an array. Only an array takes any key but a slice or a position."""
    if isinstance(key, slice):
        return like(result if x.memory.is_borrowed else arranging.copy(result), x)
    if not (_is_position(key) and x.item_types):
        return result
    if not result.ndim:
        return number_of(x, result)
    result.given_as, result.item_types = x.item_types[0], x.item_types[1:]
    return result


def check_assignment(x: Traced, key: object, value: object) -> None:
    """A list would change its length, or keep the value as it is."""
    if isinstance(key, slice) and is_sequence(value):
        refuse("an assignment to a slice")
    if _is_position(key) and (
        x.ndim > 1 or not np.can_cast(arranging.lifted(value).dtype, x.dtype)
    ):
        refuse("this assignment")
