"""`np.errstate(...="raise")`. A program has no status flags, so it tells them from the values."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import _extobj_contextvar

from mlirops import dtypes
from mlirops.numpy import arguments, arithmetic
from mlirops.ops import arranging
from mlirops.trace import element, refusals
from mlirops.trace.element import Element
from mlirops.trace.tracers import Traced

_WORDS = {
    "divide": "divide by zero",
    "over": "overflow",
    "under": "underflow",
    "invalid": "invalid value",
}
# The operand whose 0 is a pole. Every infinity of a logarithm is one.
_POLES = {"divide": 1, "floor_divide": 1, "remainder": 1, "fmod": 1, "reciprocal": 0, "power": 0}
_SHRINKING = "multiply divide square reciprocal power exp exp2 astype".split()
_PRODUCTS = "prod cumprod cumulative_prod nanprod nancumprod multiply".split()
_SUMS = """sum cumsum cumulative_sum mean var std nansum nancumsum diff ptp average trapezoid dot
vdot vecdot inner matmul norm vector_norm median quantile percentile round around add""".split()

# NumPy's settings, or its argument if none were made. `np.geterr` is too slow for each call.
settings: Callable[[None], object] = _extobj_contextvar.get


def raising() -> tuple[str, ...]:
    """The kinds of error that NumPy raises for now."""
    return tuple([kind for kind, mode in np.geterr().items() if mode == "raise"])


def asked_by_user() -> tuple[str, ...]:
    """`raising`, but nothing inside an op, which has its own meaning."""
    kinds, frame = raising(), sys._getframe(1)
    while kinds and frame.f_back is not None and refusals.is_ours(frame):
        if frame.f_globals["__name__"].startswith(("mlirops.ops", "mlirops.frontends")):
            return ()
        frame = frame.f_back
    return kinds


def _require_none(what: str, kind: str, flags: Traced) -> None:
    arguments.require_all(~flags, f"{what}: {_WORDS[kind]} encountered", error="float")


def _is_inexact(value: object) -> bool:
    return isinstance(value, Traced) and (value.dtype.kind == "c" or dtypes.is_float(value.dtype))


def _every(flags: Sequence[Element]) -> Element:
    return functools.reduce(Element.__and__, flags)


def _is_finite(x: Element) -> Element:
    return _every([abs(part) < np.inf for part in x.parts])


def _is_tiny(x: Any) -> Any:
    return abs(x) < float(np.finfo(x.dtype if x.dtype.kind in "fc" else np.float32).tiny)


def _flag(name: str, kind: str, result: Element, *given: object) -> Any:
    """Whether the ufunc or conversion `name` sets the flag `kind` for these elements."""
    wide = np.dtype(complex if element.common_dtype(*given).kind == "c" else float)
    operands = [element.convert(each, wide) for each in given]
    never = element.constant(False, element.BOOL)
    is_pole = operands[_POLES[name]] == 0 if name in _POLES else never | name.startswith("log")
    if result.dtype.kind in "iu":
        if name == "astype" and kind == "invalid":
            is_wide = result.dtype.itemsize + (result.dtype.kind == "u") > 4
            limit = 2.0 ** (31 + 32 * is_wide + (result.dtype == np.uint64))
            return ~((operands[0].real >= -limit) & (operands[0].real < limit))
        return is_pole if kind == "divide" and name != "power" else never
    if kind == "invalid":
        return _every([result != result, *(each == each for each in operands)])
    are_finite = _every(list(map(_is_finite, operands)))
    if kind == "under":
        flags = [_is_tiny(result), are_finite, *(each != 0 for each in operands)]
        return _every(flags) if name in _SHRINKING else never
    return are_finite & (abs(result) == np.inf) & (is_pole if kind == "divide" else ~is_pole)


def check_elements(
    what: str, kinds: Sequence[str], given: Sequence[Any], result: object, where: object = True
) -> None:
    """For a ufunc or a conversion of `given`."""
    if not kinds or not isinstance(result, Traced) or result.dtype.kind in "bmM":
        return
    name, operands = what.rpartition(".")[2], list(map(arranging.lifted, given))
    if any(dtypes.is_time(each.dtype) for each in operands):
        return
    if not _is_inexact(result) and name not in _POLES and not _is_inexact(operands[0]):
        return
    for kind in kinds:
        rule = functools.partial(_flag, name, kind)
        _require_none(what, kind, arithmetic.each_element(what, rule, result, *operands) & where)


def check_scalars(ufunc: np.ufunc, given: Sequence[object], result: object) -> None:
    """Unlike a ufunc, an operator on NumPy's integer scalars reports that it wraps."""
    if not (isinstance(result, Traced) and result.is_scalar and result.dtype.kind in "iu"):
        return
    if ufunc in (np.add, np.subtract, np.multiply) and "over" in asked_by_user():
        with np.errstate(all="ignore"):
            exact = ufunc(*(arranging.lifted(each).astype(float) for each in given))
            wraps = abs(exact - result) > 2.0 ** (8 * result.dtype.itemsize - 1)
            _require_none(f"np.{ufunc.__name__}", "over", wraps)


def check_call(
    what: str,
    kinds: Sequence[str],
    function: Callable[..., object],
    given: Sequence[object],
    named: Mapping[str, object],
    result: object,
) -> None:
    """For a function that combines many elements.

    A second call, on NaN for each special element and 1 for the others, shows which results they
    reach. Those need no flag to be special too.
    """
    name = what.replace("linalg.", "").split(".")[1]  # "add" for np.add.reduce
    if name == "astype":
        check_elements(what, kinds, given[:1], result)
    if (
        name not in (*_SUMS, *_PRODUCTS)
        or not isinstance(result, Traced)
        or not _is_inexact(result)
    ):
        return

    def is_reached_by(is_special: Callable[[Any], Any], mark: float = np.nan) -> Any:
        found: list[Traced] = []

        def marked(x: Any) -> object:
            if not (_is_inexact(x) and x.ndim):
                return x
            found.append((special := is_special(x)).any())
            return np.where(special, mark, 1).astype(x.dtype)

        again: Any = function(*map(marked, given), **{key: marked(x) for key, x in named.items()})
        return ~(abs(again) < np.inf) & functools.reduce(operator.or_, found, False)

    mark = np.inf if name.startswith("nan") else np.nan
    if "invalid" in kinds:
        _require_none(what, "invalid", (result != result) & ~is_reached_by(lambda x: x != x))
    kind = "divide" if name in ("var", "std") and "divide" in kinds else "over"
    if kind in kinds:
        is_given = is_reached_by(lambda x: ~(abs(x) < np.inf), mark)
        _require_none(what, kind, (abs(result) == np.inf) & ~is_given)
    if "under" in kinds and name in _PRODUCTS:
        _require_none(what, "under", _is_tiny(result) & ~is_reached_by(lambda x: x == 0, mark))
