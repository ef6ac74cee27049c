"""From a graph to a module, and to a program. MLIR is imported only if it has to be."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from mlirops.compiler import store
from mlirops.compiler.artifacts import Compiled, Source
from mlirops.compiler.on_demand import OnDemand
from mlirops.runtime import keys
from mlirops.runtime.locks import compiling, import_late
from mlirops.runtime.stacks import on_a_large_stack
from mlirops.trace.graph import Graph

if TYPE_CHECKING:
    from mlir import ir


# Any other module is the user's own IR, which may crash MLIR.
emitted: weakref.WeakSet[ir.Module] = weakref.WeakSet()


@on_a_large_stack
def module_of(graph: Graph) -> ir.Module:
    with compiling:
        module: ir.Module = import_late("mlirops.ops.to_mlir.function").emit(graph)
    emitted.add(module)
    return module


def program_of(
    key: object, record: Callable[[], Graph], target: str, whole: bool = False
) -> Compiled | OnDemand:
    """The program that `key` describes. `record` runs only if the disk cache lacks it.

    `key` must decide all of the graph, with any locations that matter. A `whole` program has every
    variant from the start, as one for a GPU does.
    """
    graph = functools.cache(record)

    def make_source() -> Source:
        return Source(store.text_of(module_of(graph())), target, None)

    try:
        digest = keys.digest((key, target))
    except keys.NotAKeyError:  # an option is of a subclass of str, such as an enum
        digest = keys.digest(make_source())
    if whole or target != "cpu":
        return store.find_or_compile((digest, "whole"), make_source)
    return OnDemand(digest, lambda: graph().signature, make_source).shared()
