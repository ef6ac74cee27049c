"""What a traced function may do with a tracer for a column of Polars or Arrow.

The ops, NumPy's functions, indexing and the four basic operators mean what they do for an ndarray.
Its other operators and its methods are its own: `std` has another default, and NaN equals NaN.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from mlirops.runtime import meanings

_BASIC = np.add, np.subtract, np.multiply, np.divide, np.negative


def _among(operands: Iterable[object]) -> Any:
    """The first tracer among `operands` that stands for a column, or None."""
    found = (x for x in operands if meanings.is_column(getattr(x, "__dict__", {}).get("given_as")))
    return next(found, None)


def refuse_method(x: Any, name: str) -> None:
    if _among([x]) is not None and callable(getattr(x.given_as, name, None)):
        raise meanings.refusal(x.given_as, f"the object of .{name}", meanings.UNTRACEABLE)


def refuse_operator(ufunc: np.ufunc, operands: Iterable[object]) -> None:
    if (x := _among(operands)) is not None and (ufunc not in _BASIC or x.dtype.kind == "b"):
        raise meanings.refusal(x.given_as, f"an operand of {ufunc.__name__}", meanings.UNTRACEABLE)


def like(result: Any, operands: Iterable[object]) -> Any:
    """Returns `result`, which stands for a column too if it was made of one."""
    if (x := _among(operands)) is not None and type(result) is type(x) and result.ndim:
        result.given_as = x.given_as
    return result
