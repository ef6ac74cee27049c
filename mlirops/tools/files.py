"""What both commands share: reading IR, and ending with a message in place of a traceback."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from mlirops.errors import ArgumentError, CompileError, Diagnostic, Error


def read_text(path: str, expected: str = "MLIR text, saved as UTF-8") -> str:
    """The text of a file, or of standard input for "-"."""
    raw = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        problem = Diagnostic(path, line, 1, f"the file is not UTF-8 text; expected {expected}")
        raise CompileError([problem]) from None


def is_model(path: str) -> bool:
    """Whether it names an ONNX model, which only the onnx package can read."""
    if Path(path).suffix.lower() != ".onnx":
        return False
    if importlib.util.find_spec("onnx") is None:
        raise ArgumentError(f"{path} needs the onnx package; run pip install 'mlirops[onnx]'")
    return True


def read_program(path: str) -> str:
    """The IR in a file, or that of an ONNX model."""
    if not is_model(path):
        return read_text(path, "MLIR text, saved as UTF-8, or a model whose name ends in .onnx")
    from mlirops.frontends.onnx import load

    return str(load(path).operation.get_asm(enable_debug_info=True))


def _name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def exit_status(
    command: str, path: str, job: Callable[[], int], schedule: str | None = None
) -> int:
    """`schedule` is the file whose text went to `compile`, which calls it "schedule"."""
    try:
        return job()
    except CompileError as error:
        for diagnostic in error.diagnostics:
            if schedule and diagnostic.file == "schedule":
                print(diagnostic._replace(file=_name(schedule)), file=sys.stderr)
            else:
                print(diagnostic.in_file(_name(path)), file=sys.stderr)
    except (Error, OSError) as error:
        message = str(error)
        if message.startswith("-:"):  # a run-time check that knows its line
            print(_name(path) + message[1:], file=sys.stderr)
        else:
            print(f"{command}: error: {message}", file=sys.stderr)
    return 1
