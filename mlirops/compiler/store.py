"""Finds a compiled program in the disk cache, or compiles it and puts it there."""

from __future__ import annotations

import functools
import logging
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from mlirops import dtypes
from mlirops.compiler.artifacts import Compiled, Profile, Source
from mlirops.runtime import cache, keys
from mlirops.runtime.loader import Code
from mlirops.runtime.locks import compiling, import_late
from mlirops.runtime.stacks import on_a_large_stack

if TYPE_CHECKING:
    from mlir import ir

NEW = "it is new, or has new dtypes, ranks or options"
log = logging.getLogger("mlirops")

# Threads that ask for a program at the same time share its compilation.
_under_way: WeakValueDictionary[str, Callable[[], Compiled]] = WeakValueDictionary()


def _from_metadata(code: Code, metadata: Any) -> Compiled:
    """A dtype comes out of a pickle as a copy, but a call is fastest with NumPy's own instance."""
    source, signature, kernels, profile = metadata
    arguments, results = (
        tuple(x._replace(dtype=dtypes.resolve(x.dtype.name, "dtype")) for x in group)
        for group in (signature.arguments, signature.results)
    )
    signature = signature._replace(arguments=arguments, results=results)
    return Compiled(source, signature, kernels, code, profile)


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
    metadata = source, compiled.signature, compiled.kernels, profile
    cache.store(digest, compiled.code, name, metadata)
    return compiled


@on_a_large_stack
def find_or_compile(key: object, make_source: Callable[[], Source]) -> Compiled:
    """The whole program. `make_source` runs only if the disk cache lacks it."""
    if found := find(digest := keys.digest(key)):
        return found

    def compile_it() -> Compiled:
        return find(digest) or compile_and_store(digest, make_source(), None, NEW)

    once = _under_way.setdefault(digest, functools.cache(compile_it))
    with compiling:
        return once()


@on_a_large_stack
def text_of(module: ir.Module) -> str:
    return str(module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))
