"""What a compilation gives, and how the disk cache holds it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mlirops import abi, dtypes
from mlirops.runtime import cache, calling, keys, resident
from mlirops.runtime.loader import Code
from mlirops.runtime.locks import compiling, import_late
from mlirops.runtime.stacks import on_a_large_stack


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
            bridge = resident.bridge().address_of("bridge")
            return calling.bind(self.signature, entry, bridge, self.code)
        from mlirops.runtime.cuda.calling import Function

        service = resident.device_services().address_of
        return Function(self.signature, entry, self.kernels, service, self.code)


def _to_notes(compiled: Compiled) -> Any:
    name, arguments, results, nesting, failures = compiled.signature
    arrays = [[(x.dtype.name, x.shape) for x in group] for group in (arguments, results)]
    return compiled.source, name, arrays, nesting, failures, compiled.kernels


def _from_notes(code: Code, notes: Any) -> Compiled:
    source, name, arrays, nesting, failures, kernels = notes
    arguments, results = (
        tuple(abi.ArrayType(dtypes.resolve(dtype, name), tuple(shape)) for dtype, shape in group)
        for group in arrays
    )
    failures = tuple(abi.Failure(error, tuple(texts), how) for error, texts, how in failures)
    signature = abi.Signature(name, arguments, results, nesting, failures)
    kernels = kernels and abi.Kernels(kernels[0], tuple(kernels[1]))
    return Compiled(Source(*source), signature, kernels, code)


@on_a_large_stack
def find_or_compile(key: Any, make_source: Callable[[], Source]) -> Compiled:
    digest = keys.digest(key)
    if found := cache.load(digest):
        return _from_notes(*found)
    with compiling:
        compiler = import_late("mlirops.api.compiler")
        if found := cache.load(digest):  # another thread has compiled it meanwhile
            return _from_notes(*found)
        compiled: Compiled = compiler.compile_source(make_source())
        cache.store(digest, compiled.code, compiled.signature.name, _to_notes(compiled))
    return compiled
