"""A case, its inputs, and the check of an answer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

# The same values, with other strides.
LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "transposed": np.asfortranarray,
    "every other": lambda x: np.repeat(x, 2, -1)[..., ::2],
}


@dataclass(frozen=True)
class Problem:
    """A case's inputs and the answer to them."""

    inputs: dict[str, Array]
    expected: Array
    dtype: str  # of the result; `expected` may be wider
    tolerance: Array | None = None  # absolute, per element; None asks for equality

    def save(self, directory: Path) -> None:
        for name, array in (self.inputs | {"expected": self.expected}).items():
            np.save(directory / name, array)
        if self.tolerance is not None:
            np.save(directory / "tolerance", self.tolerance)
        (directory / "dtype").write_text(self.dtype)

    @classmethod
    def load(cls, directory: Path, layout: str | None) -> "Problem":
        """Maps the answer, which all processes can share, and copies the inputs to plain arrays."""
        mapped = {path.stem: np.load(path, mmap_mode="r") for path in directory.glob("*.npy")}
        expected, tolerance = mapped.pop("expected"), mapped.pop("tolerance", None)
        inputs = {name: np.array(array) for name, array in mapped.items()}
        for name in inputs.keys() & {"x", "keys"} if layout else ():
            inputs[name] = LAYOUTS[str(layout)](inputs[name])
        return cls(inputs, np.asarray(expected), (directory / "dtype").read_text(), tolerance)

    @staticmethod
    def joined(result: Any) -> Array:
        """Several results are compared as one flat array."""
        if isinstance(result, tuple):
            return np.concatenate([np.ravel(np.asarray(each)) for each in result])
        return np.asarray(result)

    def mismatch(self, result: Array, *, any_index_type: bool = False) -> str | None:
        """Says what is wrong with `result`, if anything is."""
        if result.shape != self.expected.shape:
            return f"shape is {result.shape}, expected {self.expected.shape}"
        if result.dtype != self.dtype and not (any_index_type and result.dtype.kind == "i"):
            return f"dtype is {result.dtype}, expected {self.dtype}"
        if self.tolerance is None:
            good = result == self.expected
        else:
            good = np.abs(result - self.expected) <= self.tolerance
        if good.all():
            return None
        at = tuple(int(i) for i in np.unravel_index(good.argmin(), good.shape))
        return (
            f"{good.size - np.count_nonzero(good)} of {good.size} values differ; "
            f"the first, at {at}, is {result[at]}, expected {self.expected[at]}"
        )


@dataclass(frozen=True)
class Case:
    """One row of the report. A contestant gets it as `family(**inputs, **options)`."""

    name: str
    family: str
    make: Callable[[np.random.Generator], Problem]
    options: dict[str, Any] = field(default_factory=dict)
    goal: float | None = None  # the least acceptable (best peer's time / our time)
    layout: str | None = None  # of the input `x` or `keys`
    against: str | None = None  # the contestant that the goal is set against, if not the best peer

    def laid_out(self, layout: str) -> "Case":
        return replace(self, name=f"{self.name}, {layout}", layout=layout)
