"""The arrays that a function sees while it is built into a program."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mlirops import abi, dtypes
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError

if TYPE_CHECKING:
    from mlirops.api.tracing.function import Trace
    from mlirops.emit.scalar import Scalar
    from mlirops.emit.types import Value

_MOST_ELEMENTS = 1 << 62


@dataclass(frozen=True, init=False)
class Tensor:
    """The type of an argument. A dim is an int, a name, or None for any size."""

    shape: tuple[int | str | None, ...]
    dtype: DType

    def __init__(self, shape: Iterable[int | str | None], dtype: Any = "float32") -> None:
        if isinstance(shape, str) or not isinstance(shape, Iterable):
            raise ArgumentTypeError(f"Tensor: `shape` is {shape!r}; expected a tuple of dims")
        object.__setattr__(self, "shape", tuple(map(_declared_dim, shape)))
        object.__setattr__(self, "dtype", dtypes.resolve(dtype, "Tensor: `dtype`"))
        check_extent("Tensor: `shape`", self.shape)


def check_extent(what: str, shape: tuple[Any, ...]) -> None:
    """MLIR aborts on a static shape whose strides overflow."""
    if len(shape) > abi.MAX_RANK:
        raise ArgumentError(f"{what} has {len(shape)} dims; expected at most {abi.MAX_RANK}")
    if math.prod(dim for dim in shape if isinstance(dim, int) and dim) > _MOST_ELEMENTS:
        raise ArgumentError(f"{what} is {shape}; expected at most 2**62 elements")


def _declared_dim(dim: Any) -> int | str | None:
    problem = f"Tensor: a dim is {dim!r}; expected a size, a name or None"
    if dim is None or isinstance(dim, str):
        if dim is not None and not (dim and dim.isprintable()):
            raise ArgumentError(problem)
        return dim
    if isinstance(dim, bool) or not hasattr(dim, "__index__") or getattr(dim, "shape", None):
        raise ArgumentTypeError(problem)
    if operator.index(dim) < 0:
        raise ArgumentError(problem)
    return operator.index(dim)


@dataclass(eq=False)
class Dim:
    """A size that is known only when the program runs."""

    trace: Trace
    size: Scalar
    name: str | None = None
    # For a dim of an array given to `jit`: its size, which the program then depends on.
    pin: Callable[[], int] | None = None

    def __repr__(self) -> str:
        return self.name or "?"

    def _refuse(self, *_: Any) -> NoReturn:
        raise ArgumentTypeError(f"the dim {self} has no value until the program runs")

    __index__ = __bool__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = _refuse
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return other is self or self._refuse()


class Traced:
    """An array that exists only when the program runs."""

    def __init__(
        self, trace: Trace, value: Value, dtype: DType, shape: Iterable[int | Dim]
    ) -> None:
        self.trace, self.value, self.dtype, self.shape = trace, value, dtype, tuple(shape)
        # For a Python number given to `jit`: its value, which the program then depends on.
        self.pin: Callable[[], Any] | None = None
        # For an argument of `jit`: what each call asks of it, as it was given and as an array.
        self.checks: list[Callable[[Any, Array], None]] = []

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"Traced({self.shape}, {self.dtype})"

    def concrete(self) -> Any:
        if self.pin is None:
            raise ArgumentTypeError(f"{self} has no values until the program runs")
        return self.pin()

    def _number(self) -> Any:
        return self._refuse() if self.pin is None else self.pin()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ArgumentTypeError(
            f"{self} can be given only to mlirops functions; do other work outside the program"
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self._number(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        return _on_numbers(getattr(ufunc, method))(*given, **options)

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        if not any(each is self for each in given):
            self._refuse()
        return _on_numbers(function)(*given, **options)

    __len__ = __getitem__ = _refuse
    __hash__ = object.__hash__


def _on_numbers(function: Callable[..., Any], order: int = 1) -> Callable[..., Any]:
    """Python's own work on the numbers given to `jit`, which compiles them in."""

    def call(*given: Any, **options: Any) -> Any:
        numbers = [each._number() if isinstance(each, Traced) else each for each in given]
        return function(*numbers[::order], **options)

    return call


for _function in (bool, int, float, complex, round):
    setattr(Traced, f"__{_function.__name__}__", _on_numbers(_function))
for _name in "index neg pos abs invert eq ne lt le gt ge".split():
    setattr(Traced, f"__{_name}__", _on_numbers(getattr(operator, _name)))
for _name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split():
    setattr(Traced, f"__{_name}__", _on_numbers(getattr(operator, f"__{_name}__")))
    setattr(Traced, f"__r{_name}__", _on_numbers(getattr(operator, f"__{_name}__"), order=-1))
