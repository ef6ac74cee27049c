"""A program's source, and what its compilation gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mlirops import abi
from mlirops.runtime import calling, support_library
from mlirops.runtime.loader import Code


class Source(NamedTuple):
    """All that it takes to compile a program again, anywhere."""

    text: str
    target: str
    schedule: str | None


class Compiled(NamedTuple):
    source: Source
    signature: abi.Signature
    kernels: abi.Kernels | None
    code: Code

    def bind(self) -> Callable[..., Any]:
        """The function that `runtime.bridge` describes."""
        entry = self.code.address_of(self.signature.name)
        if self.kernels is None:
            bridge = support_library.bridge().address_of("bridge")
            return calling.bind(self.signature, entry, bridge, self.code)
        from mlirops.runtime.cuda.calling import Function

        service = support_library.device_services().address_of
        return Function(self.signature, entry, self.kernels, service, self.code)
