"""Contexts, upstream passes, and MLIR's diagnostics as exceptions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlir import ir
from mlir.passmanager import PassManager

from mlirops.errors import CompileError, Diagnostic

# Builders cannot load a dialect; the parser and the passes load any others themselves.
_DIALECTS = "affine arith bufferization cf complex func linalg llvm math memref scf tensor".split()
_DIALECTS += ["transform", "ub", "vector"]


def new_context() -> ir.Context:
    """One for each compilation: a shared context aborts, and a threaded one hangs after fork."""
    context: ir.Context = ir.Context(load_on_create_dialects=_DIALECTS)  # type: ignore[call-arg]
    context.enable_multithreading(False)
    return context


def diagnostic(location: ir.Location, message: str, severity: str = "error") -> Diagnostic:
    if location.is_a_file():
        place = location.filename, location.start_line, location.start_col
        return Diagnostic(*place, message, severity)
    if location.is_a_name():
        return diagnostic(location.child_loc, message, severity)
    if location.is_a_callsite():
        return diagnostic(location.callee, message, severity)
    if location.is_a_fused():
        return diagnostic(location.locations[0], message, severity)
    return Diagnostic("-", 0, 0, message, severity)


def error_at(op: ir.Operation | ir.OpView, message: str) -> CompileError:
    return CompileError([diagnostic(op.location, f"'{op.operation.name}' op {message}")])


@contextmanager
def upstream_errors() -> Iterator[None]:
    """Turns what MLIR reports into a `CompileError`."""
    try:
        yield
    except ir.MLIRError as error:  # type: ignore[attr-defined]
        reports: list[Any] = error.error_diagnostics
        found = [diagnostic(report.location, report.message) for report in reports]
        raise CompileError(found or [Diagnostic("-", 0, 0, str(error))]) from None


def parse(text: str) -> ir.Module:
    # As bytes, since a lone surrogate cannot cross into C++.
    with upstream_errors():
        module: ir.Module = ir.Module.parse(text.removeprefix("\ufeff").encode(errors="replace"))
    return module


def run_upstream(op: ir.Operation | ir.OpView, pipeline: str, verify: bool = False) -> None:
    """Runs upstream passes, given in mlir-opt's syntax, on `op`."""
    try:
        manager = PassManager.parse(f"{op.operation.name}({pipeline})")
    except ValueError as error:
        raise CompileError([Diagnostic("-", 0, 0, str(error).strip())]) from None
    manager.enable_verifier(verify)
    with upstream_errors():
        manager.run(op.operation)
