"""A guard repeats the reads of a traced function, as straight Python, and compares what it finds.

Names, keys and values reach its text only as the names of constants.
"""

from __future__ import annotations

import functools
import keyword
import weakref
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, NamedTuple

from mlirops.dtypes import Array
from mlirops.trace.capture import trust

# It takes the function and the objects among its arguments, and gives the hidden arguments, or
# None if anything differs from the trace.
Guard = Callable[[object, Sequence[object]], list[Array] | None]


class Source(NamedTuple):
    """Where a value came from: an expression of the guard, and the user's name for it."""

    code: str
    label: str


class GuardWriter:
    def __init__(self) -> None:
        self._lines: dict[str, None] = {}
        self._variables: dict[str, str] = {}
        self._constants: dict[str, object] = {}
        self._names: dict[int, str] = {}

    def constant(self, value: object) -> str:
        """The name by which the guard's code refers to `value`."""
        name = self._names.setdefault(id(value), f"c{len(self._names)}")
        self._constants[name] = value
        return name

    def weak(self, definition: object) -> str:
        """Like `constant`, but by a weak reference: a user's class may keep much else alive."""
        if trust.is_constant(definition):
            return self.constant(definition)
        return f"{self.constant(weakref.ref(definition))}()"

    def call(self, function: Callable[..., object], *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def read(self, expression: str, label: str = "") -> Source:
        """Assigns `expression` to a variable of the guard, once."""
        if expression not in self._variables:
            self._variables[expression] = variable = f"v{len(self._variables)}"
            self._lines[f"{variable} = {expression}"] = None
        return Source(self._variables[expression], label)

    def attribute(self, owner: Source, name: str) -> Source:
        is_spelled = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        code = f"{owner.code}.{name}" if is_spelled else None
        label = f"{owner.label}.{name}"
        return self.read(code or self.call(getattr, owner.code, self.constant(name)), label)

    def require(self, condition: str) -> None:
        self._lines[f"if not ({condition}): return"] = None

    def require_constant(self, code: str, value: object) -> None:
        held = self.constant(value)
        self.require(f"{code} is {held} or {self.call(trust.is_same, code, held)}")

    def finish(self, hidden: Sequence[str]) -> Guard:
        lines = *self._lines, f"return [{', '.join(hidden)}]"
        body = "".join(f"\n        {line}" for line in lines)
        text = f"def guard(function, objects):\n    try:{body}\n    except Exception:\n        pass"
        names: dict[str, Any] = dict(self._constants)
        exec(_compiled(text), names)
        guard: Guard = names.pop("guard")
        return guard


@functools.lru_cache(64)
def _compiled(text: str) -> CodeType:
    return compile(text, "<guard>", "exec")
