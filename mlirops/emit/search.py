"""Finds ops without a Python object for each op that is passed over.

The bindings' walk makes one, which takes twenty times as long as the test that search.mlir does.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Container
from ctypes import c_int, c_void_p, py_object
from pathlib import Path
from typing import cast

from mlir import ir
from mlir.execution_engine import ExecutionEngine

from mlirops.emit import c_api

_PRE_ORDER = 0
_walk = ctypes.PYFUNCTYPE(None, c_void_p, c_void_p, py_object, c_int)(
    c_api.address_of("OperationWalk").value or 0
)


@functools.cache
def _callbacks() -> dict[str, int]:
    context = ir.Context(load_on_create_dialects=["llvm"])  # type: ignore[call-arg]
    context.enable_multithreading(False)
    with context:
        module = ir.Module.parse(Path(__file__).with_suffix(".mlir").read_text("utf-8"))
        engine = ExecutionEngine(module, opt_level=0)
    ctypes.pythonapi.Py_IncRef(py_object(engine))  # the code stays until the process ends
    for name in ("OperationGetName", "IdentifierStr", "OperationGetAttributeByName"):
        engine.raw_register_runtime(f"mlir{name}", c_api.address_of(name))
    return {name: engine.raw_lookup(name) for name in ("by_name", "by_attribute")}


def _search(root: ir.Operation, callback: str, wanted: object) -> list[ir.Operation]:
    found: list[object] = []
    pointer = c_api.pointer_to(root, c_api.OPERATION)
    _walk(pointer, _callbacks()[callback], (wanted, c_api.OPERATION, found), _PRE_ORDER)
    return cast("list[ir.Operation]", list(map(ir.Operation._CAPICreate, found)))


def by_name(root: ir.Operation, names: Container[str]) -> list[ir.Operation]:
    """Those of `root` and the ops inside it that have one of `names`, outer ops first."""
    return _search(root, "by_name", names)


def by_attribute(root: ir.Operation, name: str) -> list[ir.Operation]:
    return _search(root, "by_attribute", name.encode())
