"""What a scan computes at each element: how it reads, combines and writes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.ops import regrouping
from mlirops.runtime import arrays
from mlirops.trace import element, scalar_expr
from mlirops.trace.element import Element, where
from mlirops.trace.scalar_expr import ScalarExpr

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
    may_wrap: bool = True  # the caller has named the dtype

    @property
    def carried(self) -> DType:
        return dtypes.accumulator(self.converted)

    @property
    def overflow(self) -> str:
        """As in mlirops.scan, for a sum or a product."""
        if self.may_wrap or self.carried.itemsize == 8:
            return "wrap"
        return {"i": "signed", "u": "unsigned"}.get(self.carried.kind, "wrap")


class Checked(NamedTuple):
    """A sum or a product that raises where one of these columns overflows."""

    name: str
    columns: tuple[Column, ...]

    @property
    def overflow(self) -> list[str]:
        """For each real number of the state."""
        return [c.overflow for c in self.columns for _ in range(1 + (c.carried.kind == "c"))]

    def widened(self) -> Combiner:
        """The same in a type that cannot wrap into range again: a product's is a float."""
        wide = np.dtype(np.int64 if self.name == "add" else np.float64)
        columns = [c if c.overflow == "wrap" else Column(c.given, wide, wide) for c in self.columns]
        return named(self.name, columns)


class Combiner(NamedTuple):
    """`read` maps the inputs to a state of real numbers, and `write` a state to the results."""

    read: ScalarExpr
    combine: ScalarExpr
    write: ScalarExpr
    identity: tuple[bytes, ...] | None
    regroup: str | None = None  # as in mlirops.scan; None until the combiner has been tried
    neutral: tuple[bytes, ...] | None = None  # a start that changes no bit of any result
    checked: Checked | None = None
    overflow: str | None = None  # the error to raise where a last, extra result of `write` is true
    reduction: str | None = None  # as in mlirops.scan

    def regrouping(self) -> str:
        """For a scan that is built around it. Only a product by itself can check its range."""
        own = self.regroup or regrouping.of(self.combine)
        return "never" if own == "if_normal" else own


def _parts(elements: Sequence[Element]) -> list[Element]:
    return [part for each in elements for part in each.parts]


def _state(columns: Sequence[Column]) -> list[Element]:
    return [element.split_argument(column.carried) for column in columns]


def _literals(numbers: Sequence[complex], columns: Sequence[Column]) -> tuple[bytes, ...]:
    held = [element.constant(number, column.carried) for number, column in zip(numbers, columns)]
    return tuple(part.literal for part in _parts(held))


def _assemble(
    combine: Callable[..., Sequence[Element]],
    columns: Sequence[Column],
    identity: Sequence[complex] | None,
) -> Combiner:
    given = [element.argument(column.given) for column in columns]
    read = [x.astype(c.converted).astype(c.carried) for x, c in zip(given, columns)]
    so_far, following = _state(columns), _state(columns)
    written = [x.astype(c.converted).astype(c.stored) for x, c in zip(so_far, columns)]
    return Combiner(
        ScalarExpr.between(given, _parts(read)),
        ScalarExpr.between(_parts(so_far + following), _parts(combine(so_far, following))),
        ScalarExpr.between(_parts(so_far), written),
        None if identity is None else _literals(identity, columns),
    )


def identity_of(name: str, dtype: DType) -> complex:
    lowest: float
    highest: float
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        lowest, highest = (0, 1) if dtype.kind == "b" else (-math.inf, math.inf)
    all_bits = -1 if dtype.kind == "i" else highest
    return {"mul": 1, "max": lowest, "min": highest, "and": all_bits}.get(name, 0)


def named(
    name: str, columns: Sequence[Column], identity: Sequence[complex] | None = None
) -> Combiner:
    if name == "logaddexp":
        return _log_sum(*columns)
    ufunc = UFUNCS[name]
    usual = [identity_of(name, column.carried) for column in columns]
    combiner = _assemble(lambda a, b: list(map(ufunc, a, b)), columns, identity or usual)
    combiner = combiner._replace(regroup=_named_regrouping(name, columns))
    if name in ("add", "mul") and any(column.overflow != "wrap" for column in columns):
        combiner = combiner._replace(checked=Checked(name, tuple(columns)))
    if name == "mul" and any(column.carried.kind == "c" for column in columns):
        return combiner  # 1 is not neutral: 0 * inf is NaN
    if name == "add":
        usual = [complex(-0.0, -0.0) if c.carried.kind == "c" else -0.0 for c in columns]
    return combiner._replace(neutral=_literals(usual, columns))


def _named_regrouping(name: str, columns: Sequence[Column]) -> str:
    inexact = [column for column in columns if column.carried.kind in "fc"]
    if name == "mul" and inexact:
        return "if_normal" if [c.carried.kind for c in columns] == ["f"] else "never"
    return "if_finite" if name == "add" and any(map(_has_large_terms, inexact)) else "always"


def _has_large_terms(column: Column) -> bool:
    """Whether a float sum's terms can come near the largest number that it carries."""
    given, carried = column.given, column.carried
    if given.kind in "biu" or np.dtype(np.float16) in (given, column.converted):
        return False
    return bool(np.finfo(dtypes.accumulator(given)).max >= np.finfo(carried).max)


def _log_sum(column: Column) -> Combiner:
    """The state (peak, rest) stands for exp(peak) * (1 + rest), so a step needs no logarithm."""
    if not dtypes.is_float(column.converted):
        raise ArgumentTypeError(f"the dtype is {column.converted}; expected a float")
    dtype = column.carried
    given = element.argument(column.given)
    arguments = [element.argument(dtype) for _ in range(4)]
    peak, rest, next_peak, next_rest = arguments
    stays = peak >= next_peak
    gap = where(peak == next_peak, 0, abs(peak - next_peak))  # inf - inf would be NaN
    lesser = (where(stays, next_rest, rest) + 1) * np.exp(-gap)
    combined = [where(stays, peak, next_peak), where(stays, rest, next_rest) + lesser]
    written = (peak + np.log1p(rest)).astype(column.converted).astype(column.stored)
    read = [given.astype(column.converted).astype(dtype), element.constant(0, dtype)]
    return Combiner(
        ScalarExpr.between([given], read),
        ScalarExpr.between(arguments, combined),
        ScalarExpr.between([peak, rest], [written]),
        _literals([-math.inf, 0], [column] * 2),
        "always",
    )


def traced(
    function: Callable[[Any, Any], Any],
    columns: Sequence[Column],
    identity: Sequence[complex] | None,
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

    return _assemble(scalar_expr.recording()(combine), columns, identity)


@arrays.refuses_deep("what the combiner returns")
def _returned(value: object, column: Column) -> Element:
    if value is None or isinstance(value, tuple | list):
        raise ArgumentTypeError(f"the combiner returns {value!r}; expected one element")
    dtype = element.common_dtype(value, element.argument(column.carried))
    if not dtypes.can_assign(dtype, column.carried):
        raise ArgumentTypeError(
            f"the combiner returns {dtype} for an array of {column.converted}; "
            f"pass a `dtype` that holds it"
        )
    return element.convert(value, column.carried)
