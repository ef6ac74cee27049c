"""For scale: our scan of the same input, as one segment."""

import mlirops as mo
from benchmarks.contestants import Spellings
from benchmarks.problem import Array


def describe() -> str:
    return "the same scan without `segments`"


def segmented(x: Array, ids: Array) -> Spellings:
    return {"cumsum": lambda: mo.cumsum(x)}
