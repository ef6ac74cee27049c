"""Exceptions. Each derives from `Error` and from the built-in that NumPy would raise."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import NamedTuple

from numpy import exceptions

# While a function is traced: what notes an error that it must not catch. See `trace.refusals`.
on_refusal: ContextVar[Callable[[Exception], None] | None] = ContextVar("on_refusal", default=None)


class Error(Exception):
    """The base of every exception that mlirops raises."""


class ArgumentError(Error, ValueError):
    """A shape or a value that the op does not accept."""


class ArgumentTypeError(Error, TypeError):
    """A dtype or a kind of object that the op does not accept."""

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        if (note := on_refusal.get()) is not None:
            note(self)


class AxisError(Error, exceptions.AxisError):
    """An axis that the array does not have."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without it, Dask would pickle this without NumPy's slots."""
        return type(self), self.args


class BoundsError(Error, IndexError):
    """An index outside its dim."""


class RangeError(Error, OverflowError):
    """A number that does not fit in its dtype."""


class DivisionError(Error, ZeroDivisionError):
    """A Python number that is divided by 0."""


class FloatError(Error, FloatingPointError):
    """Arithmetic that `np.errstate` asks to raise for."""


class AllocationError(Error, MemoryError):
    """An array that does not fit in memory."""


class DeviceError(Error, RuntimeError):
    """A GPU that is missing, or a call of its driver that failed."""


class Diagnostic(NamedTuple):
    """A message about a place in IR. `line` is 0 where the place is unknown."""

    file: str
    line: int
    column: int
    message: str
    severity: str = "error"

    def in_file(self, name: str) -> Diagnostic:
        """MLIR calls all parsed text "-"."""
        return self._replace(file=name) if self.file == "-" else self

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return f"{place}: {self.severity}: {self.message}"


class CompileError(Error, ValueError):
    """IR, a schedule or a pass pipeline that is malformed or cannot be compiled."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def overflow_message(op: str, what: str, dtype: object) -> str:
    """For the RangeError of a sum or a product."""
    return f"{op}: a {what} does not fit in {dtype}; pass a wider `dtype`, or {dtype} to wrap"


# What compiled code can raise, by the name that `mlirops.require` gives it.
RUN_TIME_ERRORS: dict[str, type[Error]] = {
    "value": ArgumentError,
    "index": BoundsError,
    "memory": AllocationError,
    "device": DeviceError,
    "overflow": RangeError,
    "division": DivisionError,
    "float": FloatError,
}
