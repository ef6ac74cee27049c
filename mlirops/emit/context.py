"""Contexts, upstream passes, and MLIR's diagnostics as exceptions."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlir import ir
from mlir._mlir_libs import _mlir
from mlir.passmanager import PassManager

from mlirops import limits
from mlirops.emit import rewrite
from mlirops.errors import CompileError, Diagnostic

# Builders cannot load a dialect; the parser and the passes load any others themselves.
DIALECTS = "affine arith bufferization cf complex func linalg llvm math memref scf tensor".split()
DIALECTS += ["gpu", "nvvm", "transform", "ub", "vector"]
_WITHOUT_CLASSES = "affine", "linalg"  # their ops are built by name

_TEXT = "-"
_COMMENT_OR_STRING = re.compile(r'//.*|"[^"\\\n]*(?:\\.[^"\\\n]*)*"')
_BRACKET = re.compile(
    rf"{_COMMENT_OR_STRING.pattern}|->|[<>]=|(?P<opens>[(\[{{<])|(?P<closes>[)\]}}>])"
)
_ESCAPE = re.compile(rb"\\\\|\\([0-9a-fA-F]{2})")


def new_context() -> ir.Context:
    """Makes one compilation's context: a shared one aborts, and a threaded one hangs after fork."""
    context: ir.Context = ir.Context(load_on_create_dialects=[])  # type: ignore[call-arg]
    context.enable_multithreading(False)
    load_dialects(context)
    return context


def load_dialects(context: ir.Context) -> None:
    for name in DIALECTS:
        context.get_dialect_descriptor(name)  # loads it
        if name not in _WITHOUT_CLASSES:
            context.dialects[name]  # and its Python module


@contextmanager
def no_dialect_imports() -> Iterator[None]:
    """Keeps the bindings from importing a dialect's Python module when they meet one of its ops.

    Linalg's is slow to import, and one for our own dialect would be sought again for each op.
    """
    usual, _mlir.globals.dialect_search_modules = _mlir.globals.dialect_search_modules, []
    try:
        yield
    finally:
        _mlir.globals.dialect_search_modules = usual


def diagnostic(location: ir.Location, message: str, severity: str = "error") -> Diagnostic:
    if location.is_a_file():
        position = location.filename, location.start_line, location.start_col
        return Diagnostic(*position, message, severity)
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
        failure = CompileError(found or [Diagnostic("-", 0, 0, str(error))])
        try:
            raise failure from None
        finally:  # Dask pickles an error with its context, and MLIR's cannot be pickled
            failure.__context__ = None


@contextmanager
def warnings_as_errors() -> Iterator[None]:
    """Raises what MLIR warns of, and prints its remarks."""
    warned = []

    def handle(report: Any) -> bool:
        if report.severity == ir.DiagnosticSeverity.WARNING:
            warned.append(diagnostic(report.location, report.message))
        elif report.severity == ir.DiagnosticSeverity.REMARK:
            print(diagnostic(report.location, report.message, "remark"), file=sys.stderr)
        return bool(report.severity != ir.DiagnosticSeverity.ERROR)

    context: Any = ir.Context.current
    with context.attach_diagnostic_handler(handle):
        yield
    if warned:
        raise CompileError(warned)


def _check_strings(text: str) -> None:
    """An MLIR string can spell any bytes, but the bindings abort on those that are not UTF-8."""
    for token in _COMMENT_OR_STRING.finditer(text) if "\\" in text else []:
        spelled = token[0].encode(errors="replace")
        raw = _ESCAPE.sub(lambda found: bytes([int(found[1] or b"5c", 16)]), spelled)
        if raw.startswith(b'"') and raw.decode(errors="ignore").encode() != raw:
            raise _error_in_text(token, "the string is not UTF-8")


def _check_nesting(text: str) -> None:
    """Refuses brackets nested so deep that the parser would overflow the stack."""
    depth = 0
    for token in _BRACKET.finditer(text):
        depth += (token.lastgroup == "opens") - (token.lastgroup == "closes")
        if depth > limits.MAX_NESTING:
            problem = f"brackets are nested {depth} deep; at most {limits.MAX_NESTING} is supported"
            raise _error_in_text(token, problem)


def _error_in_text(token: re.Match[str], problem: str) -> CompileError:
    lines = token.string[: token.start() + 1].split("\n")
    return CompileError([Diagnostic("-", len(lines), len(lines[-1]), problem)])


def parse(text: str, name: str = _TEXT) -> ir.Module:
    """`name` is the file that locations in `text` get."""
    try:
        _check_strings(text)
        _check_nesting(text)
        with upstream_errors():  # as bytes, since a lone surrogate cannot cross into C++
            raw = text.removeprefix("\ufeff").encode(errors="replace")
            module: ir.Module = ir.Module.parse(raw)
    except CompileError as error:
        raise CompileError(each.in_file(name) for each in error.diagnostics) from None
    for op in rewrite.walk(module) if name != _TEXT else []:
        op.location = ir.Location.file(*diagnostic(op.location, "").in_file(name)[:3])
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
