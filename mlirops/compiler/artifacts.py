"""A program's source, and what its compilation gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from mlirops import abi
from mlirops.runtime import calling, support_library
from mlirops.runtime.loader import Code


class Source(NamedTuple):
    """All that it takes to compile a program again, anywhere."""

    text: str
    target: str
    schedule: str | None


# The shape of each argument of a call, or its value if it is a single integer.
Example = tuple[tuple[int, ...] | int, ...]


class Profile(NamedTuple):
    """The calls that a pruned program is for, and whether it has the paths for unusual data."""

    examples: tuple[Example, ...] = ()
    with_rare: bool = False

    def extends(self, other: Profile) -> bool:
        covers = set(self.examples) >= set(other.examples) and self.with_rare >= other.with_rare
        return covers and (len(self.examples), self.with_rare) > (len(other.examples), other[1])


class Compiled(NamedTuple):
    source: Source
    signature: abi.Signature
    kernels: abi.Kernels | None
    code: Code
    profile: Profile | None = None  # of a pruned program

    @property
    def entry(self) -> int:
        return self.code.address_of(self.signature.name)

    def _on_failure(self, stop: calling.Stop) -> NoReturn:
        raise self.signature.failures[stop.status - 1].exception(stop.details)

    def bind(self) -> Callable[..., Any]:
        """The function that `runtime.bridge` describes."""
        entry = self.entry
        if self.kernels is None:
            bridge = support_library.bridge().address_of("bridge")
            return calling.bind(self.signature, entry, bridge, self._on_failure)
        from mlirops.runtime.cuda.calling import Function

        return Function(self.signature, entry, self.kernels, self.code)
