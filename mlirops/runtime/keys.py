"""Digests of what decides a program's code: its description, the compiler and the CPU."""

from __future__ import annotations

import dataclasses
import functools
import os
import struct
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from mlirops import cpu_caches
from mlirops.runtime import llvm, stacks
from mlirops.runtime.locks import compiling

try:  # hashlib takes this very function from there, but also loads OpenSSL, which is slow
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

new_hash = functools.partial(blake2b, digest_size=32)

_PACKAGE = str(Path(__file__).parent.parent)
_BLOCK = 1 << 16  # a shorter read has reached the file's end
_IMPORTED_AT = time.time()

_ATOMS: dict[type, Callable[[Any], bytes]] = {
    type(None): lambda _: b"",
    bool: lambda value: bytes([value]),
    int: lambda value: b"%x" % value,
    float: lambda value: struct.pack("<d", value),
    complex: lambda value: struct.pack("<dd", value.real, value.imag),
    str: lambda value: value.encode(errors="surrogatepass"),
    bytes: lambda value: value,
}


class NotAKeyError(TypeError):
    """A value whose meaning a digest might not capture."""


def _name_of(definition: Any) -> str:
    """A name stands only for what the digest of the package's source covers."""
    module, name = definition.__module__, definition.__qualname__
    found = sys.modules.get(module) if str(module).partition(".")[0] == "mlirops" else None
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is not definition:
        raise NotAKeyError(f"a key cannot hold {definition!r}, which is no global of mlirops")
    return f"{module}:{name}"


def _parts(value: Any) -> tuple[str, Any]:
    """The kind of a value that is no atom, and the values that make it up."""
    kind = type(value)
    if kind in (tuple, list):
        return kind.__name__, value
    if isinstance(value, np.dtype) and not (value.fields or value.subdtype or value.metadata):
        return "dtype", (value.name, value.str)
    if kind is FunctionType or isinstance(value, type):
        return "definition", [_name_of(value)]
    if kind is MethodType:
        return "method", (value.__func__, value.__self__)
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return _name_of(kind), value
    if dataclasses.is_dataclass(value):
        return _name_of(kind), [getattr(value, each.name) for each in dataclasses.fields(value)]
    raise NotAKeyError(f"a key cannot hold a {kind.__name__}")


def _feed(value: Any, update: Callable[[bytes], None]) -> None:
    if (encode := _ATOMS.get(type(value))) is not None:
        content = encode(value)
        update(f"{type(value).__name__} {len(content)} ".encode())
        update(content)
        return
    kind, parts = _parts(value)
    update(f"{kind} {len(parts)} ".encode())
    for part in parts:
        _feed(part, update)


def digest(key: Any) -> str:
    """The same in every process, and different wherever a type or a bit is."""
    state = new_hash()
    _feed(key, state.update)
    return state.hexdigest()


def _source_files() -> Iterator[str]:
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        yield from (f"{folder}/{name}" for name in sorted(names) if not name.startswith("."))


def _read(path: str) -> bytes:
    """`open` would take twice as long for hundreds of small files."""
    file = os.open(path, os.O_RDONLY)
    try:
        content = os.read(file, _BLOCK)
        while content and len(content) % _BLOCK == 0 and (more := os.read(file, _BLOCK)):
            content += more
        return content
    finally:
        os.close(file)


def _source_digest() -> bytes:
    state = new_hash()
    for path in _source_files():
        content = _read(path)
        state.update(os.fsencode(f"{path.removeprefix(_PACKAGE)} {len(content)} ") + content)
    return state.digest()


def source_has_changed() -> bool:
    """If so, this process may run a mix of two versions, which no digest describes."""
    return any(os.stat(path).st_ctime > _IMPORTED_AT for path in _source_files())


@functools.cache
def compiler() -> str:
    """Covers all that is the same for every program of this process."""
    with compiling, stacks.meanwhile(llvm.preload):
        source, caches = _source_digest(), cpu_caches.host()
    # The names of these folders hold the versions, which importlib.metadata is slow to find.
    wheels = sorted(n for n in os.listdir(llvm.folders("llvm")[0].parent) if n.startswith("xtc_"))
    bindings = [each for folder in llvm.folders("mlir") for each in folder.glob("_mlir_libs/lib*")]
    sizes = sorted(each.stat().st_size for each in bindings)  # tell another build from the wheel's
    # NumPy's view of the CPU, which a user can narrow, sets the vector width.
    in_use = [name for name, is_on in __cpu_features__.items() if is_on]
    cpu = llvm.host(), in_use, caches
    return digest((source, wheels, sizes, sys.version, np.__version__, cpu))
