"""Writes files so that a failure leaves what was there before."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

Writer = Callable[[BinaryIO], object]

_OPEN_STREAMS = "/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"


def is_stream(path: str) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which no other file can replace."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or os.path.abspath(path).startswith(_OPEN_STREAMS)


@contextmanager
def _blamed_on(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), path) from None


def write_all(outputs: Iterable[tuple[str, Writer]]) -> None:
    """Each file is written beside its path, and takes its place once all of them are whole."""
    drafts = []
    with ExitStack() as cleanup:
        for path, write in outputs:
            with _blamed_on(path):
                if is_stream(path) or path.endswith(os.sep):
                    with open(path, "ab") as file:
                        write(file)
                    continue
                target = Path(os.path.realpath(path))
                if exists := target.exists():
                    target.open("ab").close()  # a rename would also replace a read-only file
                draft = target.with_name(f".mlirops-{os.urandom(8).hex()}")
                with open(draft, "xb") as file:
                    cleanup.callback(draft.unlink, missing_ok=True)
                    if exists:
                        shutil.copymode(target, draft)
                    write(file)
                drafts.append((path, draft, target))
        for path, draft, target in drafts:
            with _blamed_on(path):
                draft.replace(target)
