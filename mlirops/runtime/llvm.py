"""The LLVM that is installed beside MLIR: its C API and its tools. Neither needs `mlir`."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import platform
from contextlib import suppress
from ctypes import c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from mlirops.errors import Error

_TARGETS = {"x86_64": "X86", "aarch64": "AArch64", "arm64": "AArch64"}


class Host(NamedTuple):
    """What the ExecutionEngine compiles for."""

    triple: str
    cpu: str
    features: tuple[str, ...]


def folders(package: str) -> list[Path]:
    """Where a package is, without importing it."""
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise FileNotFoundError(f"the package {package!r} is not installed")
    return list(map(Path, spec.submodule_search_locations))


@functools.cache
def _library() -> ctypes.CDLL:
    """Its calls keep the GIL, so no thread forks in the middle of one."""
    library = ctypes.PyDLL(str(folders("llvm")[0] / "lib" / "libLLVM.so"))
    for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
        library[f"LLVMInitialize{_TARGETS[platform.machine()]}{part}"]()
    return library


def call(name: str, *arguments: Any) -> Any:
    """Calls a function of the C API whose arguments and result are as wide as pointers."""
    prototype = ctypes.PYFUNCTYPE(c_void_p, *[c_void_p] * len(arguments))
    return prototype((f"LLVM{name}", _library()))(*arguments)


def _text_from(name: str) -> str:
    text = ctypes.string_at(message := call(name)).decode()
    call("DisposeMessage", message)
    return text


@functools.cache
def host() -> Host:
    listed = _text_from("GetHostCPUFeatures").split(",")
    features = sorted(each[1:] for each in listed if each.startswith("+"))
    return Host(_text_from("GetDefaultTargetTriple"), _text_from("GetHostCPUName"), (*features,))


def load_compiler_runtime() -> None:
    """LLVM calls libgcc for the conversions that a CPU lacks."""
    with suppress(OSError):
        ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)


def run_tool(name: str, *arguments: str, given: bytes) -> bytes:
    """What a tool prints when it reads `given`."""
    import shutil
    import subprocess

    tool = shutil.which(name)
    with suppress(FileNotFoundError):
        tool = shutil.which(name, path=folders("llvm")[0] / "bin") or tool
    if tool is None:
        raise Error(f"{name} is neither in the package `llvm` nor on PATH")
    done = subprocess.run([tool, *arguments], input=given, capture_output=True)
    if done.returncode:
        raise Error(f"{name} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout
