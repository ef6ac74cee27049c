"""A tracer for a list of numbers. It acts as an array only where a list has no other meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from mlirops.errors import ArgumentTypeError
from mlirops.numpy import arithmetic
from mlirops.ops import arranging
from mlirops.trace import element, operands
from mlirops.trace.tracers import Dim, ItemTypes, Traced, value_of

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


def are_pythons(x: Traced) -> bool:
    """Whether the numbers in a list are Python's, so that their sum is one too."""
    levels, is_mixed, each = x.item_types
    if is_mixed and each is None and x.dtype.kind != "i":
        number_of(x, x)  # which refuses: the sum may be of another type than the array
    kinds = levels[-1:] if each is None else _flat(each)
    return bool(kinds) and x.dtype in _OF_PYTHON and all(kind in _OF_PYTHON for kind in kinds)


def number_of(x: Traced, number: Traced) -> Traced:
    """Returns `number`, which is made of the items of `x`. It is Python's if they are."""
    if x.item_types.is_mixed:
        raise ArgumentTypeError(
            "the numbers in this list differ in type, and the type of this one is not known until "
            "the program runs; give them one type, or write np.asarray(x)"
        )
    if are_pythons(x):
        arithmetic.as_python(number)
    return number


def _flat(types: Any) -> list[type]:
    return [kind for each in types for kind in _flat(each)] if type(types) is tuple else [types]


def _types_at(types: ItemTypes, key: Any) -> ItemTypes:
    """The types in `x[key]`, for a slice or a position. A mixed list specializes on the key."""
    is_slice = isinstance(key, slice)
    levels = types.levels if is_slice else types.levels[1:]
    parts = [key.start, key.stop, key.step] if is_slice else [key]
    if types.each is None or not all(x is None or operands.is_number(x) for x in parts):
        return ItemTypes(levels, types.is_mixed)
    each = types.each[slice(*map(value_of, parts)) if is_slice else value_of(key)]
    if len(kinds := set(_flat(each))) != 1:
        return ItemTypes(levels, True, each)
    return ItemTypes((*levels[:-1], *kinds))


def _as_items(result: Traced, types: ItemTypes) -> Traced:
    """A part of a mixed list gets the dtype of its own numbers."""
    kinds = _flat(types.each or ()) if types.is_mixed else types.levels[-1:]
    if not kinds or result.dtype == (dtype := np.result_type(*kinds)):
        return result
    return arithmetic.astype(result if dtype.kind == "c" else arithmetic.real(result), dtype)


def _is_position(key: object) -> bool:
    return issubclass(_type_of(key), int | np.integer)


def part_of(x: Traced, key: object, result: Traced) -> Traced:
    """`result` is `x[key]` for an array. Only an array takes any key but a slice or a position."""
    is_slice, levels = isinstance(key, slice), x.item_types.levels
    if not (is_slice or (_is_position(key) and levels)):
        return result
    types = _types_at(x.item_types, key)
    if x.item_types.is_mixed:
        result = _as_items(result, types)
    if is_slice and not x.memory.is_borrowed:
        result = arranging.copy(result)
    result.item_types = types if result.ndim or x.item_types.is_mixed else x.item_types
    if not result.ndim:
        return number_of(result, result)
    result.given_as = x.given_as if is_slice else levels[0]
    return result


def note_assignment(x: Traced, key: object, value: object) -> None:
    """A list would change its length, or keep the value as it is."""
    if isinstance(key, slice) and is_sequence(value):
        refuse("an assignment to a slice")
    if not _is_position(key):
        return
    if x.ndim > 1 or not np.can_cast(arranging.lifted(value).dtype, x.dtype):
        refuse("this assignment")
    if x.item_types.is_mixed or x.item_types.levels != (_type_of(value),):
        x.item_types = ItemTypes(x.item_types.levels, is_mixed=True)
