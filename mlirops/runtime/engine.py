"""Machine code from the LLVM dialect, held by an ExecutionEngine."""

from __future__ import annotations

import ctypes
import functools
import os
import resource
import tempfile
from collections.abc import Callable
from typing import IO, cast

from mlir import ir
from mlir.execution_engine import ExecutionEngine

from mlirops import abi
from mlirops.emit import c_api, rewrite, search
from mlirops.emit.context import error_at, new_context, run_upstream
from mlirops.runtime import codegen, cpus, llvm, tasks
from mlirops.runtime.loader import Loaded
from mlirops.runtime.locks import compiling

# By their symbols, the pointers through which host code finds its tasks.
_Cells = dict[str, ctypes.c_void_p]


def _scratch_file() -> IO[bytes]:
    """In memory where that is possible, since LLVM ends the process if a write fails."""
    if 0 <= resource.getrlimit(resource.RLIMIT_FSIZE)[0] < 1 << 30:
        raise OSError("an object file might exceed this process's limit on the size of files")
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("mlirops"), "rb")
    return tempfile.TemporaryFile()


class _OtherDialects:
    """Contains the name of every op that LLVM cannot take."""

    def __contains__(self, name: object) -> bool:
        return not str(name).startswith("llvm.")


def _compile(module: ir.Module, name: str, optimization: int, cells: _Cells) -> ExecutionEngine:
    """The bindings would hold the GIL throughout, and so stop the threads that compile tasks."""
    options = optimization, 0, None, True, False  # no libraries, keep the object, and no PIC
    given = c_api.pointer_to(module, c_api.MODULE)
    if not (made := c_api.call_unlocked("ExecutionEngineCreate", given, *options)):
        raise OSError
    capsule = c_api.capsule(made, c_api.ENGINE, None)
    engine = cast(ExecutionEngine, ExecutionEngine._CAPICreate(capsule))
    for symbol, cell in cells.items():
        address = ctypes.c_void_p(ctypes.addressof(cell))
        engine.raw_register_runtime(abi.ENTRY_PREFIX + symbol, address)
    if not c_api.call_unlocked("ExecutionEngineLookupPacked", made, raw := name.encode(), len(raw)):
        raise OSError
    return engine


def _link(objects: list[bytes], cells: _Cells) -> Loaded:
    loaded = Loaded(objects, next(iter(cells)))
    for symbol, cell in cells.items():
        cell.value = ctypes.c_void_p.from_address(loaded.address_of(symbol)).value
    return loaded


class Engine:
    """A `loader.Code` that was compiled in this process, and defines `name`.

    The ExecutionEngine compiles the host code, which has little to gain from optimization.
    Meanwhile other threads compile the tasks.
    """

    def __init__(self, module: ir.Module, name: str, optimization: int = 1) -> None:
        llvm.load_compiler_runtime()
        for op in search.by_name(module.operation, _OtherDialects())[1:]:
            raise error_at(op, "cannot be lowered to LLVM")
        units = []
        if llvm.is_installed():
            cpus.narrow(module)
            units = tasks.take(module)
        if rewrite.marked(module, "task"):  # they could not be taken out
            optimization = 2
        cells = {unit.symbol: ctypes.c_void_p() for unit in units}
        try:
            with codegen.compile_meanwhile(units) as objects:
                self._engine = _compile(module, name, optimization, cells)
            self._cells, self._tasks = cells, _link(objects, cells) if cells else None
        except OSError:
            raise error_at(module.operation, "could not be compiled or linked by LLVM") from None

    def address_of(self, name: str) -> int:
        return int(self._engine.raw_lookup(name))

    @functools.cached_property
    def object_files(self) -> list[bytes]:
        with _scratch_file() as file:
            self._engine.dump_to_object_file(f"/dev/fd/{file.fileno()}")
            file.seek(0)
            return [file.read(), *(self._tasks.object_files if self._tasks else [])]


def lower_emitted(emit: Callable[[], None]) -> ir.Module:
    """What `emit` builds of `emit.native`'s functions, in the LLVM dialect."""
    with new_context(), ir.Location.unknown():
        module: ir.Module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            emit()
        run_upstream(
            module.operation, "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
        )
        return module


def compile_emitted(emit: Callable[[], None], name: str) -> Engine:
    with compiling:
        return Engine(lower_emitted(emit), name, optimization=0)
