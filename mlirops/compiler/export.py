"""A CPU program as an object file and a header, for use without Python."""

from __future__ import annotations

import functools
import sys
import tempfile
from pathlib import Path

from mlir import ir
from mlir.dialects.llvm import translate_module_to_llvmir

from mlirops import cpu_caches, dialect
from mlirops.compiler import header, lowering, outputs
from mlirops.compiler.artifacts import Source
from mlirops.emit import machine
from mlirops.errors import Error
from mlirops.runtime import cpus, engine, llvm, standalone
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
    target = f"-mtriple={llvm.host().triple}", "-relocation-model=pic"
    public = f"-internalize-public-api-list={symbol},{symbol}{standalone.SET_THREADS}"
    passes = "-passes=internalize,default<O2>"
    optimized = llvm.run_tool("opt", *target, passes, public, given=linked)
    return llvm.run_tool("llc", *target, "-O2", "-filetype=obj", given=optimized)


@on_a_large_stack
def export(source: Source, stem: str, name: str, cpu_name: str | None) -> tuple[Path, Path]:
    if not machine.LINUX:
        raise Error(f"export: the platform is {sys.platform!r}; expected 'linux'")
    symbol = header.symbol_for(name)
    with compiling:
        cpu = cpus.default() if cpu_name is None else cpus.named(cpu_name)
        caches = cpu_caches.assuming(cpu_caches.host() if cpu_name is None else cpu_caches.USUAL)
        with dialect.context(), machine.with_vector_bytes(cpu.vector_bytes), caches:
            module, signature = lowering.lower(source)
            emit = functools.partial(standalone.emit, signature, symbol, cpu)
            caller = engine.lower_emitted(emit)
            cpus.compile_for(module, cpu)
            cpus.compile_for(caller, None)
            texts = _llvm_ir(module), _llvm_ir(caller)
    code, declarations = _object_file(*texts, symbol), header.text(signature, symbol, cpu)
    outputs.write_all(
        [
            (f"{stem}.o", lambda file: file.write(code)),
            (f"{stem}.h", lambda file: file.write(declarations.encode("ascii"))),
        ]
    )
    return Path(f"{stem}.o"), Path(f"{stem}.h")
