"""Machine code from the LLVM dialect, held by an ExecutionEngine."""

from __future__ import annotations

import functools
import os
import resource
import tempfile
from collections.abc import Callable
from typing import IO

from mlir import ir
from mlir.execution_engine import ExecutionEngine

from mlirops.emit import rewrite
from mlirops.emit.context import error_at, new_context, run_upstream
from mlirops.runtime import cpus, llvm
from mlirops.runtime.locks import compiling


def _scratch_file() -> IO[bytes]:
    """In memory where that is possible, since LLVM ends the process if a write fails."""
    if 0 <= resource.getrlimit(resource.RLIMIT_FSIZE)[0] < 1 << 30:
        raise OSError("an object file might exceed this process's limit on the size of files")
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("mlirops"), "rb")
    return tempfile.TemporaryFile()


class Engine:
    """A `loader.Code` that was compiled in this process, and defines `name`."""

    def __init__(self, module: ir.Module, name: str, optimization: int = 2) -> None:
        llvm.load_compiler_runtime()
        for op in rewrite.walk(module)[1:]:
            if not op.name.startswith("llvm."):
                raise error_at(op, "cannot be lowered to LLVM")
        if llvm.is_installed():
            cpus.narrow(module)
        try:
            self._engine = ExecutionEngine(module, opt_level=optimization)
            address = self.address_of(name)
        except RuntimeError:
            address = 0
        if not address:
            raise error_at(module.operation, "could not be compiled or linked by LLVM")

    def address_of(self, name: str) -> int:
        return int(self._engine.raw_lookup(name))

    @functools.cached_property
    def object_file(self) -> bytes:
        with _scratch_file() as file:
            self._engine.dump_to_object_file(f"/dev/fd/{file.fileno()}")
            file.seek(0)
            return file.read()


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
