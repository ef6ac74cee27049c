"""From a graph to a module. MLIR is imported only now."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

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
