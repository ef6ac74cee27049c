"""A CPU program as an object file and a header, for use without Python."""

from __future__ import annotations

import functools
import tempfile
from pathlib import Path

from mlir import ir
from mlir.dialects.llvm import translate_module_to_llvmir

from mlirops import dialect
from mlirops.api import compiler, header
from mlirops.api.compiled import Source
from mlirops.runtime import engine, llvm, standalone
from mlirops.runtime.locks import compiling
from mlirops.runtime.stacks import on_a_large_stack


def _llvm_ir(module: ir.Module) -> bytes:
    with module.context:
        return str(translate_module_to_llvmir(module.operation)).encode()


def _object_file(program: bytes, caller: bytes, symbol: str) -> bytes:
    """They are separate modules so that the linker renames whatever they both keep private."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "caller.ll").write_bytes(caller)
        linked = llvm.run_tool("llvm-link", "-", str(Path(folder, "caller.ll")), given=program)
    cpu = f"-mtriple={llvm.host().triple}", "-mcpu=native", "-relocation-model=pic"
    public = f"-internalize-public-api-list={symbol},{symbol}{standalone.SET_THREADS}"
    optimized = llvm.run_tool("opt", *cpu, "-passes=internalize,default<O2>", public, given=linked)
    return llvm.run_tool("llc", *cpu, "-O2", "-filetype=obj", given=optimized)


@on_a_large_stack
def export(source: Source, stem: str, name: str) -> tuple[Path, Path]:
    symbol = header.symbol_for(name)
    with compiling, dialect.context():
        module, signature = compiler.lower(source)
        caller = engine.lower_emitted(functools.partial(standalone.emit, signature, symbol))
        texts = _llvm_ir(module), _llvm_ir(caller)
    object_path, header_path = Path(f"{stem}.o"), Path(f"{stem}.h")
    object_path.write_bytes(_object_file(*texts, symbol))
    header_path.write_text(header.text(signature, symbol), "ascii")
    return object_path, header_path
