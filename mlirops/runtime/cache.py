"""The disk cache. Whatever is wrong with it is a miss.

An entry is a file: a checksum, a line of JSON, and object files. docs/storing.md has the rules.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlirops.runtime import keys, llvm
from mlirops.runtime.environment import limit_from
from mlirops.runtime.loader import Code, Loaded

# The folder may hold the user's own files too. A longer name is that of an unfinished entry.
_OURS = re.compile(r"[0-9a-f]{64,}\.mlirops")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _limit() -> int:
    """Only libLLVM can load an entry."""
    return limit_from("MLIROPS_CACHE_MIB", 512) if llvm.is_installed() else 0


def _path(digest: str) -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("MLIROPS_CACHE_DIR") or os.path.join(caches, "mlirops")
    if (folder := os.path.expanduser(folder)).startswith("~"):
        raise FileNotFoundError("the user has no home")
    return Path(folder, keys.digest((digest, keys.compiler())) + ".mlirops")


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name, so that no entry passes for another."""
    state = hashlib.sha256(path.name.encode())
    state.update(content)
    return state.digest()


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)


def _read(path: Path) -> bytes:
    with open(path, "rb", opener=_open_private) as file:
        status = os.fstat(file.fileno())
        is_private = status.st_uid == os.geteuid() and not status.st_mode & 0o022
        if not (is_private and stat.S_ISREG(status.st_mode) and status.st_size <= _limit()):
            raise PermissionError(path)
        checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    if checksum != _checksum(path, content):
        raise OSError(f"{path} is damaged")
    return content


def load(digest: str) -> tuple[Code, Any] | None:
    """The code and the notes that were stored under a digest of `keys`."""
    if not _limit():
        return None
    try:
        content = io.BytesIO(_read(path := _path(digest)))
        name, sizes, metadata = json.loads(content.readline())
        code = Loaded([content.read(size) for size in sizes], name)
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return code, metadata


def store(digest: str, code: Code, name: str, metadata: Any = None) -> None:
    """`name` is a function of `code`, and `notes` is anything that JSON can hold."""
    if not (limit := _limit()):
        return
    with suppress(OSError):
        line = json.dumps([name, list(map(len, code.object_files)), metadata]) + "\n"
        path, content = _path(digest), b"".join([line.encode(), *code.object_files])
        if _CHECKSUM_BYTES + len(content) <= limit and not keys.source_has_changed():
            _write(path, content)
            _evict(path.parent, limit)


def _write(path: Path, content: bytes) -> None:
    """Readers see a whole entry or none, so nobody needs a lock."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    unfinished = path.with_stem(path.stem + os.urandom(8).hex())
    try:
        with open(unfinished, "xb", opener=_open_private) as file:
            file.writelines([_checksum(path, content), content])
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _evict(folder: Path, limit: int) -> None:
    entries = []
    for name in filter(_OURS.fullmatch, os.listdir(folder)):
        with suppress(OSError):  # another process may be evicting too
            status = os.lstat(folder / name)
            entries.append((status.st_mtime_ns, status.st_size, name))
    for _, size, name in sorted(entries, reverse=True):
        if (limit := limit - size) < 0:
            with suppress(OSError):
                os.unlink(folder / name)
