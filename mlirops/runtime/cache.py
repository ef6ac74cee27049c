"""The disk cache. Whatever is wrong with it is a miss.

An entry is a file: a checksum, and a pickle with object files. docs/storing.md has the rules.
"""

from __future__ import annotations

import os
import pickle
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlirops.runtime import keys, llvm
from mlirops.runtime.environment import limit_from
from mlirops.runtime.loader import Code, Loaded

# The folder may hold the user's own files too. A longer name is that of an unfinished entry.
_OURS = r"[0-9a-f]{64,}\.mlirops"
_CHECKSUM_BYTES = keys.new_hash().digest_size
_WRITERS = 64  # so many processes can write at once before the folder exceeds its limit

_allowance: dict[tuple[Path, int], int] = {}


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
    state = keys.new_hash(path.name.encode())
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
    """The code and the metadata that were stored under a digest of `keys`."""
    if not _limit():
        return None
    try:
        name, object_files, metadata = pickle.loads(_read(path := _path(digest)))
        code = Loaded(object_files, name)
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return code, metadata


def store(digest: str, code: Code, name: str, metadata: Any = None) -> None:
    """`name` is a function of `code`, and `metadata` is anything that can be pickled."""
    if not (limit := _limit()):
        return
    with suppress(OSError):
        path, content = _path(digest), pickle.dumps((name, code.object_files, metadata))
        if _CHECKSUM_BYTES + len(content) <= limit and not keys.source_has_changed():
            _write(path, content)
            _keep_within(path.parent, limit, len(content))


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


def _keep_within(folder: Path, limit: int, added: int) -> None:
    """Looks at the folder only once this process has used up some of the room that it saw."""
    _allowance[folder, limit] = _allowance.get((folder, limit), 0) - added
    if _allowance[folder, limit] < 0:
        _allowance[folder, limit] = _evict(folder, limit) // _WRITERS


def _evict(folder: Path, limit: int) -> int:
    """Returns the bytes that are left, which are negative if it has removed entries."""
    entries = []
    for name in filter(re.compile(_OURS).fullmatch, os.listdir(folder)):
        with suppress(OSError):  # another process may be evicting too
            status = os.lstat(folder / name)
            entries.append((status.st_mtime_ns, status.st_size, name))
    for _, size, name in sorted(entries, reverse=True):
        if (limit := limit - size) < 0:
            with suppress(OSError):
                os.unlink(folder / name)
    return limit
