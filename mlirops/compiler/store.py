"""Finds a compiled program in the disk cache, or compiles it and puts it there."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlirops import abi, dtypes
from mlirops.compiler.artifacts import Compiled, Profile, Source
from mlirops.runtime import cache, keys
from mlirops.runtime.loader import Code
from mlirops.runtime.locks import compiling, import_late
from mlirops.runtime.stacks import on_a_large_stack

if TYPE_CHECKING:
    from mlir import ir

NEW = "it is new, or has new dtypes, ranks or options"
log = logging.getLogger("mlirops")


def _to_metadata(compiled: Compiled) -> Any:
    name, arguments, results, nesting, failures = compiled.signature
    arrays = [[(x.dtype.name, x.shape) for x in group] for group in (arguments, results)]
    return compiled.source, name, arrays, nesting, failures, compiled.kernels, compiled.profile


def _from_metadata(code: Code, metadata: Any) -> Compiled:
    source, name, arrays, nesting, failures, kernels, profile = metadata
    arguments, results = (
        tuple(abi.ArrayType(dtypes.resolve(dtype, name), tuple(shape)) for dtype, shape in group)
        for group in arrays
    )
    failures = tuple(abi.Failure(error, tuple(texts), how) for error, texts, how in failures)
    signature = abi.Signature(name, arguments, results, nesting, failures)
    kernels = kernels and abi.Kernels(kernels[0], tuple(kernels[1]))
    if profile is not None:
        examples = (tuple(x if type(x) is int else tuple(x) for x in each) for each in profile[0])
        profile = Profile(tuple(examples), profile[1])
    return Compiled(Source(*source), signature, kernels, code, profile)


@on_a_large_stack
def find(digest: str) -> Compiled | None:
    found = cache.load(digest)
    return found and _from_metadata(*found)


def compile_and_store(digest: str, source: Source, profile: Profile | None, why: str) -> Compiled:
    lowering, start = import_late("mlirops.compiler.lowering"), time.perf_counter()
    compiled: Compiled = lowering.compile_source(source, profile)
    name, arguments, *_ = compiled.signature
    taken = ", ".join(f"{x.dtype}[{', '.join('?' * len(x.shape))}]" for x in arguments)
    served = f"the arguments {list(profile.examples[-1])}" if profile else "every shape"
    ops = sorted(set(re.findall(r'"mlirops\.(\w+)"\(', source.text)) - {"require"})
    what = f"{name}({taken}) with {', '.join(ops) or 'elementwise work'}"
    seconds = time.perf_counter() - start
    log.info("compiled %s for %s in %.3f s: %s", what, served, seconds, why)
    cache.store(digest, compiled.code, name, _to_metadata(compiled))
    return compiled


@on_a_large_stack
def find_or_compile(key: object, make_source: Callable[[], Source]) -> Compiled:
    """The whole program. `make_source` runs only if the disk cache lacks it."""
    if found := find(digest := keys.digest(key)):
        return found
    with compiling:  # another thread may compile it meanwhile
        return find(digest) or compile_and_store(digest, make_source(), None, NEW)


@on_a_large_stack
def text_of(module: ir.Module) -> str:
    return str(module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))
