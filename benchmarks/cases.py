"""What is measured: each case's inputs, its NumPy reference and its goal."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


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
    def load(cls, directory: Path) -> "Problem":
        """Maps the answer, which all processes can share, and copies the inputs to plain arrays."""
        mapped = {path.stem: np.load(path, mmap_mode="r") for path in directory.glob("*.npy")}
        expected, tolerance = mapped.pop("expected"), mapped.pop("tolerance", None)
        inputs = {name: np.array(array) for name, array in mapped.items()}
        return cls(inputs, np.asarray(expected), (directory / "dtype").read_text(), tolerance)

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


def _size(n: int) -> str:
    if n >= 2**16 and n.bit_count() == 1:
        return f"2^{n.bit_length() - 1}"
    if n >= 10**5 and str(n).rstrip("0") == "1":
        return f"10^{len(str(n)) - 1}"
    return str(n)


def _label(shape: Shape) -> str:
    sizes = ", ".join(map(_size, shape))
    return sizes if len(shape) == 1 else f"({sizes})"


def _shape(shape: int | Shape) -> Shape:
    return (shape,) if isinstance(shape, int) else shape


def _random(rng: np.random.Generator, shape: Shape, dtype: str) -> Array:
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if np.dtype(dtype).kind == "i":
        return rng.integers(-(2**30), 2**30, shape).astype(dtype)
    return rng.standard_normal(shape).astype(dtype)


_UFUNCS: dict[str, np.ufunc] = {
    "cumsum": np.add,
    "cumprod": np.multiply,
    "cummax": np.maximum,
    "logcumsumexp": np.logaddexp,
}


def _scan_reference(op: str, x: Array, axis: int, dtype: str) -> tuple[Array, Array | None]:
    """The inclusive scan of `x`, and how far a result may stray from it."""
    if x.dtype.kind != "f" or op == "cummax":
        return _UFUNCS[op].accumulate(x, axis, dtype), None
    exact = _UFUNCS[op].accumulate(x, axis, "float64")
    # Rounding errors add up as a random walk. The worst-case bound, n * eps, would accept any
    # result at 2^24 float32 values.
    if op == "cumprod":
        walk = 4 * np.abs(exact) * np.sqrt(np.ones_like(exact).cumsum(axis))
    else:
        walk = np.sqrt((1 + exact**2).cumsum(axis))
    accumulator = np.promote_types(dtype, "float32")
    return exact, 4 * np.finfo(accumulator).eps * walk + np.finfo(dtype).eps * np.abs(exact)


def scan(
    shape: int | Shape,
    dtype: str = "float32",
    *,
    op: str = "cumsum",
    axis: int = 0,
    reverse: bool = False,
    exclusive: bool = False,
    positive: bool = False,
    goal: float | None = None,
) -> Case:
    """A cumulative op along one axis. Only sums may be `exclusive`."""
    dims = _shape(shape)
    result_dtype = "int64" if dtype == "bool" else dtype

    def orient(a: Array) -> Array:
        return np.flip(a, axis) if reverse else a

    def make(rng: np.random.Generator) -> Problem:
        x = _random(rng, dims, dtype)
        if positive:
            x = np.abs(x)
        if op == "cumprod":
            x = np.exp(x / 256)  # a long product must neither overflow nor turn subnormal
        terms = orient(x)
        if exclusive:
            terms = np.insert(np.delete(terms, -1, axis), 0, 0, axis)
        expected, tolerance = _scan_reference(op, terms, axis, result_dtype)
        if tolerance is not None:
            tolerance = orient(tolerance)
        return Problem({"x": x}, orient(expected), result_dtype, tolerance)

    flags = {
        f"axis {axis}": len(dims) > 1,
        "reverse": reverse,
        "exclusive": exclusive,
        "positive": positive,
    }
    name = " ".join([op, _label(dims), dtype, *(flag for flag, on in flags.items() if on)])
    options = dict(op=op, axis=axis, dtype=result_dtype, reverse=reverse, exclusive=exclusive)
    return Case(name, "scan", make, options, goal)


def search(
    table: int | Shape,
    keys: int | Shape,
    dtype: str = "float32",
    *,
    sorted_keys: bool = False,
    sorter: bool = False,
    goal: float | None = None,
) -> Case:
    """Keys in one table, or each row of keys in its own row of tables."""
    table_dims, key_dims = _shape(table), _shape(keys)

    def make(rng: np.random.Generator) -> Problem:
        unsorted, values = _random(rng, table_dims, dtype), _random(rng, key_dims, dtype)
        ordered = np.sort(unsorted)
        if sorted_keys:
            values.sort()
        if ordered.ndim == 1:
            expected = ordered.searchsorted(values)
        else:
            expected = np.array([t.searchsorted(k) for t, k in zip(ordered, values, strict=True)])
        inputs = {"table": ordered, "keys": values}
        if sorter:
            inputs |= {"table": unsorted, "sorter": unsorted.argsort()}
        return Problem(inputs, expected, "int64")

    kind = "sorted keys" if sorted_keys else "keys"
    name = f"searchsorted {_label(key_dims)} {kind} in {_label(table_dims)} {dtype}"
    return Case(name + (" sorter" if sorter else ""), "search", make, goal=goal)


GOALS = [
    scan(2**16, goal=3),
    scan(2**24, goal=1.5),
    scan(2**24, "int64", goal=0.9),
    scan((4096, 4096), axis=1, goal=1.3),
    scan((4096, 4096), axis=0, goal=8),
    scan((2**20, 8), axis=1, goal=1),
    search(2**8, 2**22, goal=5),
    search(2**16, 2**22, goal=8),
    search(2**24, 2**22, goal=5),
    search((8192, 64), (8192, 128), goal=4),
    scan(16, goal=1 / 7),
]

# Cases around the goals, where a strategy tuned for those could fall off a cliff.
NEARBY = [
    *(scan(n) for n in (1000, 10_007, 2**16 + 1, 300_000, 2**20, 3_000_017, 10**7)),
    scan((2**22, 3), axis=0),
    scan((2**18, 50), axis=0),
    scan((65536, 256), axis=0),
    scan((3, 2**22), axis=0),
    scan((64, 512, 512), axis=1),
    scan((2**18, 8, 4), axis=1),
    *(scan((2**22 // n, n), axis=1) for n in (3, 7, 100, 1000)),
    scan((3, 2**21), axis=1),
    *(scan(2**22, dtype) for dtype in ("float64", "int32", "float16", "bool")),
    scan(2**20, positive=True),  # much longer, and a serial float32 sum drifts out of tolerance
    scan(2**22, op="cummax"),
    scan((2048, 2048), op="cummax", axis=0),
    scan(2**22, op="cumprod"),
    scan((2048, 2048), op="cumprod", axis=1),
    scan(2**16, op="logcumsumexp"),
    scan((1024, 1024), op="logcumsumexp", axis=1),
    scan(2**22, reverse=True),
    scan(2**22, exclusive=True),
    scan((2048, 2048), axis=1, reverse=True, exclusive=True),
    *(search(n, 2**20) for n in (10, 1000, 10**5, 10**6)),
    search(10**5, 2**20, "float64"),
    search(10**5, 2**20, "int64"),
    search(10**6, 2**20, sorted_keys=True),
    search(10**7, 100),
    search(10**5, 10_007),
    search((65536, 64), (65536, 1)),
    search((65536, 64), (65536, 4)),
    search((4096, 1000), (4096, 1)),
    search(10**5, 2**20, sorter=True),
]
