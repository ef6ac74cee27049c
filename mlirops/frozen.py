"""Immutable dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which adds up in an import. Here the
classes share them, and it is the type checker that checks arguments and forbids assignments.
"""

from __future__ import annotations

import dataclasses
import operator
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:  # `typing` has it from Python 3.11

    def dataclass_transform(**options):
        return lambda kind: kind


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Frozen:
    """Each subclass is a dataclass. Without `eq`, it is compared and hashed by its identity."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[object]]]
    _compared: ClassVar[operator.attrgetter[object]]

    def __init_subclass__(cls, eq: bool = True) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or else one is made, slowly, of its signature
        dataclasses.dataclass(cls, init=False, repr=False, eq=False)
        names = (each.name for each in dataclasses.fields(cls) if each.compare)
        cls._compared = operator.attrgetter("__class__", *names)
        if not eq:
            cls.__eq__, cls.__hash__ = object.__eq__, object.__hash__  # type: ignore[method-assign]

    def __init__(self, *values: object, **named: object) -> None:
        """A field that is left out has the class's value."""
        vars(self).update(zip(self.__dataclass_fields__, values), **named)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared(self) == self._compared(other)

    def __hash__(self) -> int:
        return hash(self._compared(self))

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in self.__dataclass_fields__)
        return f"{type(self).__qualname__}({', '.join(shown)})"
