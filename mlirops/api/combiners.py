"""What a scan computes at each element: how it reads, combines and writes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops import dtypes
from mlirops.api import element, tape
from mlirops.api.element import Element, where
from mlirops.api.tape import Tape
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.runtime import arrays

UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
NAMES = tuple(UFUNCS)


class Column(NamedTuple):
    """The dtypes of one array of a scan: as given, as converted before combining, and as stored."""

    given: DType
    converted: DType
    stored: DType

    @property
    def carried(self) -> DType:
        return dtypes.accumulator(self.converted)


class Combiner(NamedTuple):
    """`read` maps the inputs to a state of real numbers, and `write` a state to the results."""

    read: Tape
    combine: Tape
    write: Tape
    identity: tuple[bytes, ...] | None
    regroup: str | None = None  # as in mlirops.scan; None leaves it to the op
    neutral: tuple[bytes, ...] | None = None  # a start that changes no bit of any result


def _parts(elements: Sequence[Element]) -> list[Element]:
    return [part for each in elements for part in each.parts]


def _state(columns: Sequence[Column]) -> list[Element]:
    return [element.split_argument(column.carried) for column in columns]


def _literals(numbers: Sequence[Any], columns: Sequence[Column]) -> tuple[bytes, ...]:
    held = [element.constant(number, column.carried) for number, column in zip(numbers, columns)]
    return tuple(part.literal for part in _parts(held))


def _assemble(
    combine: Callable[..., Sequence[Element]],
    columns: Sequence[Column],
    identity: Sequence[Any] | None,
) -> Combiner:
    given = [element.argument(column.given) for column in columns]
    read = [x.astype(c.converted).astype(c.carried) for x, c in zip(given, columns)]
    so_far, following = _state(columns), _state(columns)
    written = [x.astype(c.converted).astype(c.stored) for x, c in zip(so_far, columns)]
    return Combiner(
        Tape.between(given, _parts(read)),
        Tape.between(_parts(so_far + following), _parts(combine(so_far, following))),
        Tape.between(_parts(so_far), written),
        None if identity is None else _literals(identity, columns),
    )


def _identity_of(name: str, dtype: DType) -> Any:
    lowest: float
    highest: float
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        lowest, highest = (0, 1) if dtype.kind == "b" else (-math.inf, math.inf)
    all_bits = -1 if dtype.kind == "i" else highest
    return {"mul": 1, "max": lowest, "min": highest, "and": all_bits}.get(name, 0)


def named(name: str, columns: Sequence[Column], identity: Sequence[Any] | None = None) -> Combiner:
    if name == "logaddexp":
        return _log_sum(*columns)
    ufunc = UFUNCS[name]
    is_inexact = any(column.carried.kind == "f" for column in columns)
    usual = [_identity_of(name, column.carried) for column in columns]
    combiner = _assemble(lambda a, b: list(map(ufunc, a, b)), columns, identity or usual)
    if name == "mul" and any(column.carried.kind == "c" for column in columns):
        return combiner._replace(regroup="never")  # and 1 is not neutral: 0 * inf is NaN
    if name == "add":
        usual = [complex(-0.0, -0.0) if c.carried.kind == "c" else -0.0 for c in columns]
    regroup = "never" if name == "mul" and is_inexact else None
    return combiner._replace(regroup=regroup, neutral=_literals(usual, columns))


def _log_sum(column: Column) -> Combiner:
    """The state (peak, rest) stands for exp(peak) * (1 + rest), so a step needs no logarithm."""
    if not dtypes.is_float(column.converted):
        raise ArgumentTypeError(f"the dtype is {column.converted}; expected a float")
    dtype = column.carried
    given = element.argument(column.given)
    arguments: list[Any] = [element.argument(dtype) for _ in range(4)]
    peak, rest, next_peak, next_rest = arguments
    stays = peak >= next_peak
    gap = where(peak == next_peak, 0, abs(peak - next_peak))  # inf - inf would be NaN
    lesser = (where(stays, next_rest, rest) + 1) * np.exp(-gap)
    combined = [where(stays, peak, next_peak), where(stays, rest, next_rest) + lesser]
    written = (peak + np.log1p(rest)).astype(column.converted).astype(column.stored)
    read = [given.astype(column.converted).astype(dtype), element.constant(0, dtype)]
    return Combiner(
        Tape.between([given], read),
        Tape.between(arguments, combined),
        Tape.between([peak, rest], [written]),
        _literals([-math.inf, 0], [column] * 2),
        "always",
    )


def traced(
    function: Callable[[Any, Any], Any],
    columns: Sequence[Column],
    identity: Sequence[Any] | None,
    on_tuples: bool,
) -> Combiner:
    def combine(so_far: list[Element], following: list[Element]) -> list[Element]:
        if not on_tuples:
            return [_returned(function(*so_far, *following), columns[0])]
        results = function(tuple(so_far), tuple(following))
        if not isinstance(results, tuple | list) or len(results) != len(columns):
            arrays.refuse_deep(results, "what the combiner returns")
            raise ArgumentError(
                f"the combiner returns {results!r}; expected a tuple of {len(columns)}, like `x`"
            )
        return [_returned(*pair) for pair in zip(results, columns)]

    return _assemble(tape.recording()(combine), columns, identity)


@arrays.refuses_deep("what the combiner returns")
def _returned(value: Any, column: Column) -> Element:
    if value is None or isinstance(value, tuple | list):
        raise ArgumentTypeError(f"the combiner returns {value!r}; expected one element")
    dtype = element.common_dtype(value, element.argument(column.carried))
    if not dtypes.can_assign(dtype, column.carried):
        raise ArgumentTypeError(
            f"the combiner returns {dtype} for an array of {column.converted}; "
            f"pass a `dtype` that holds it"
        )
    return element.convert(value, column.carried)
