"""Machine code from the LLVM dialect, held by an ExecutionEngine."""

from __future__ import annotations

import ctypes
import functools
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from mlir import ir
from mlir.execution_engine import ExecutionEngine

from mlirops.emit import machine, rewrite
from mlirops.emit.context import error_at, new_context, run_upstream
from mlirops.errors import Error
from mlirops.runtime import bridge
from mlirops.runtime.cuda import services


class Code:
    """Addresses are valid for as long as this object lives."""

    def __init__(self, module: ir.Module, name: str, optimization: int = 2) -> None:
        machine.load_compiler_runtime()
        for op in rewrite.walk(module)[1:]:
            if not op.name.startswith("llvm."):
                raise error_at(op, "cannot be lowered to LLVM")
        try:
            self._engine = ExecutionEngine(module, opt_level=optimization)
            self.address = self.address_of(name)
        except RuntimeError:
            self.address = 0
        if not self.address:
            raise error_at(module.operation, "could not be compiled or linked by LLVM")

    def address_of(self, name: str) -> int:
        return int(self._engine.raw_lookup(name))

    def assembly(self) -> str:
        """Disassembles the very code that runs."""
        bundled = Path(sysconfig.get_path("platlib"), "llvm", "bin", "llvm-objdump")
        disassembler = shutil.which(bundled) or shutil.which("llvm-objdump")
        if disassembler is None:
            raise Error("the assembly stage needs llvm-objdump on PATH")
        with tempfile.TemporaryDirectory() as folder:
            self._engine.dump_to_object_file(str(Path(folder, "program.o")))
            command = [
                disassembler,
                "-dr",
                "--no-show-raw-insn",
                "--symbolize-operands",
                "program.o",
            ]
            return subprocess.check_output(command, cwd=folder, encoding="utf-8", errors="replace")


def _compile_for_good(emit: Callable[[], None], name: str) -> Code:
    with new_context(), ir.Location.unknown():
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            emit()
        run_upstream(
            module.operation, "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
        )
        code = Code(module, name, optimization=0)
    # Workers and arrays' destructors run this code until the process ends.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(code))
    return code


@functools.cache
def compiled_runtime() -> Code:
    return _compile_for_good(bridge.emit, bridge.NAME)


@functools.cache
def compiled_device_services() -> Code:
    return _compile_for_good(services.emit, "allocate")
