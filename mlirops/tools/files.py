"""The files that both commands read and write, where "-" is standard input or output."""

from __future__ import annotations

import importlib.util
import io
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO, TextIO

from mlirops.compiler import outputs
from mlirops.errors import ArgumentError, CompileError, Diagnostic

_BYTECODE_START = b"ML\xefR"
_PRINT_BYTECODE = """
import sys
from mlir import ir
from mlirops import dialect
with dialect.context():
    ir.Context.current.allow_unregistered_dialects = True  # the next reader decides
    module = ir.Module.parse(sys.stdin.buffer.read())
    module.operation.print(file=sys.stdout.buffer, binary=True, enable_debug_info=True)
"""
_MODEL_START = b"\x08"  # protobuf's tag for a model's first field, which starts no text


def name_of(path: str) -> str:
    return "<stdin>" if path == "-" else path.encode(errors="backslashreplace").decode()


def check_inputs(*paths: str | None) -> None:
    if (count := sum(path in ("-", "/dev/stdin") for path in paths)) > 1:
        raise ArgumentError(f"{count} inputs are standard input; expected at most one")


def opened(path: str) -> AbstractContextManager[BinaryIO]:
    if path != "-":
        return open(path, "rb")
    if sys.stdin is None:
        raise ArgumentError("standard input is closed")
    return nullcontext(sys.stdin.buffer)


def _read(path: str) -> bytes:
    with opened(path) as file:
        return file.read()


def _decode(raw: bytes, path: str, expected: str) -> str:
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        problem = f"the file is not UTF-8 text; expected {expected}"
        raise CompileError([Diagnostic(name_of(path), line, 1, problem)]) from None


def _text_of_bytecode(raw: bytes, path: str) -> str:
    """Prints bytecode as text in another process, since MLIR may abort on a damaged file."""
    done = subprocess.run([sys.executable, "-c", _PRINT_BYTECODE], input=raw, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CompileError(
            [Diagnostic(name_of(path), 0, 0, f"the bytecode cannot be read: {said}")]
        )
    return done.stdout.decode()


def read_text(path: str) -> str:
    if (raw := _read(path)).startswith(_BYTECODE_START):
        return _text_of_bytecode(raw, path)
    return _decode(raw, path, "MLIR text, saved as UTF-8")


def read_program(path: str) -> str | Path | bytes:
    """MLIR as text, or an ONNX model: its path, or its bytes from a pipe, which has no suffix."""
    model: Path | bytes = Path(path)
    if Path(path).suffix.lower() != ".onnx":
        if (model := _read(path)).startswith(_BYTECODE_START):
            return _text_of_bytecode(model, path)
        if not (model.startswith(_MODEL_START) and (path == "-" or outputs.is_stream(path))):
            expected = "MLIR text, saved as UTF-8, or a model whose name ends in .onnx"
            return _decode(model, path, expected)
    if importlib.util.find_spec("onnx") is None:
        raise ArgumentError(f"{name_of(path)} needs the onnx package; run pip install onnx")
    return model


def write(writers: Sequence[tuple[str, outputs.Writer]]) -> None:
    to_files = [(path, writer) for path, writer in writers if path != "-"]
    targets = [os.path.realpath(path) for path, _ in to_files if not outputs.is_stream(path)]
    if repeated := [path for path in targets if targets.count(path) > 1]:
        raise ArgumentError(f"-o names {repeated[0]} twice; expected a file for each result")
    outputs.write_all(to_files)
    for path, writer in writers:
        if path == "-":
            with _buffered(standard_output().buffer) as file:
                writer(file)


def _buffered(file: BinaryIO) -> AbstractContextManager[BinaryIO]:
    """Buffers a raw file, whose writes may be short. Under PYTHONUNBUFFERED stdout is one."""
    is_raw = isinstance(file, io.FileIO)
    return open(file.fileno(), "wb", closefd=False) if is_raw else nullcontext(file)


def standard_output() -> TextIO:
    if sys.stdout is None:
        raise ArgumentError("standard output is closed")
    return sys.stdout
