"""NumPy's functions that NumPy cannot hand over, in a program or by themselves."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirops.api.jit import also_eager
from mlirops.numpy import creation, subscripts

arange = also_eager("arange")(creation.arange)
_full = also_eager("full")(creation.full)
_take = also_eager("take")(subscripts.take)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    """NumPy's `full`, whose shape and value may be known only when the program runs."""
    return _full(tuple(shape) if isinstance(shape, list | np.ndarray) else shape, fill_value, dtype)


def zeros(shape: Any, dtype: Any = "float64") -> Any:
    """NumPy's `zeros`, whose shape may be known only when the program runs."""
    return full(shape, False, dtype)


def ones(shape: Any, dtype: Any = "float64") -> Any:
    """NumPy's `ones`, whose shape may be known only when the program runs."""
    return full(shape, True, dtype)


def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    """NumPy's `take`, also for a concrete table and traced indices."""
    return _take(a, subscripts.typed(indices), axis, mode=mode)
