"""Finds a compiled program in the disk cache, or compiles it and puts it there."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlirops import abi, dtypes
from mlirops.compiler.artifacts import Compiled, Source
from mlirops.runtime import cache, keys
from mlirops.runtime.loader import Code
from mlirops.runtime.locks import compiling, import_late
from mlirops.runtime.stacks import on_a_large_stack

if TYPE_CHECKING:
    from mlir import ir


def _to_metadata(compiled: Compiled) -> Any:
    name, arguments, results, nesting, failures = compiled.signature
    arrays = [[(x.dtype.name, x.shape) for x in group] for group in (arguments, results)]
    return compiled.source, name, arrays, nesting, failures, compiled.kernels


def _from_metadata(code: Code, metadata: Any) -> Compiled:
    source, name, arrays, nesting, failures, kernels = metadata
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
        return _from_metadata(*found)
    with compiling:
        compiler = import_late("mlirops.compiler.lowering")
        if found := cache.load(digest):  # another thread has compiled it meanwhile
            return _from_metadata(*found)
        compiled: Compiled = compiler.compile_source(make_source())
        cache.store(digest, compiled.code, compiled.signature.name, _to_metadata(compiled))
    return compiled


@on_a_large_stack
def text_of(module: ir.Module) -> str:
    return str(module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))


def find_or_build(key: Any, make_module: Callable[[], ir.Module], target: str) -> Compiled:
    """The program that `key` describes. `make_module` runs only if the disk cache lacks it.

    `key` must decide all of the module, with any locations that matter: a hit has those of the
    module that was stored.
    """

    def make_source() -> Source:
        return Source(text_of(make_module()), target, None)

    try:
        return find_or_compile((key, target), make_source)
    except keys.NotAKeyError:  # an option is of a subclass of str, such as an enum
        source = make_source()
        return find_or_compile(source, lambda: source)
