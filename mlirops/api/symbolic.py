"""The arrays that a function sees while it is built into a program."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from mlirops import abi, dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError

if TYPE_CHECKING:
    from mlirops.api.tracing.function import Trace
    from mlirops.emit.scalar import Scalar
    from mlirops.emit.types import Value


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
        if len(self.shape) > abi.MAX_RANK:
            raise ArgumentError(
                f"Tensor: `shape` has {len(self.shape)} dims; expected at most {abi.MAX_RANK}"
            )


def _declared_dim(dim: Any) -> int | str | None:
    problem = f"Tensor: a dim is {dim!r}; expected a size, a name or None"
    if dim is None or isinstance(dim, str):
        if dim is not None and not (dim and dim.isprintable()):
            raise ArgumentError(problem)
        return dim
    if isinstance(dim, bool) or not hasattr(dim, "__index__"):
        raise ArgumentTypeError(problem)
    if not 0 <= operator.index(dim) < 1 << 63:
        raise ArgumentError(problem)
    return operator.index(dim)


@dataclass(frozen=True, eq=False)
class Dim:
    """A size that is known only when the program runs."""

    size: Scalar
    name: str | None = None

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

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"Traced({self.shape}, {self.dtype})"

    def concrete(self) -> Any:
        if self.pin is None:
            raise ArgumentTypeError(f"{self} has no values until the program runs")
        return self.pin()

    def __index__(self) -> int:
        return operator.index(self.concrete())

    def __float__(self) -> float:
        return float(self.concrete())

    def __bool__(self) -> bool:
        return bool(self.concrete())

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ArgumentTypeError(
            f"{self} can be given only to mlirops functions; do other work outside the program"
        )

    __array__ = __array_ufunc__ = __array_function__ = __len__ = __getitem__ = __neg__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __truediv__ = __rtruediv__ = _refuse
    __hash__ = object.__hash__
