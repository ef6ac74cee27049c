"""The NumPy functions that cannot dispatch to a tracer. They work in a trace and eagerly."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirops.api.jit import also_eager
from mlirops.numpy import creation, subscripts

arange = also_eager("arange")(creation.arange)
_full = also_eager("full")(creation.full)
_take = also_eager("take")(subscripts.take)


def full(shape: object, fill_value: object, dtype: object = None) -> Any:
    """NumPy's `full`, whose shape and value may be known only when the program runs."""
    return _full(tuple(shape) if isinstance(shape, list | np.ndarray) else shape, fill_value, dtype)


def zeros(shape: object, dtype: object = "float64") -> Any:
    """NumPy's `zeros`, whose shape may be known only when the program runs."""
    return full(shape, False, dtype)


def ones(shape: object, dtype: object = "float64") -> Any:
    """NumPy's `ones`, whose shape may be known only when the program runs."""
    return full(shape, True, dtype)


def take(a: object, indices: object, axis: int | None = None, *, mode: str = "raise") -> Any:
    """NumPy's `take`, also for a concrete table and traced indices."""
    return _take(a, subscripts.typed(indices), axis, mode=mode)
