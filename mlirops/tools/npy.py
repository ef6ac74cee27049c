"""Arrays in .npy and .npz files, which may be pipes."""

from __future__ import annotations

import functools
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from tokenize import TokenError
from types import SimpleNamespace
from typing import IO, Any, BinaryIO

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import Array
from mlirops.errors import ArgumentError
from mlirops.tools import files

Named = list[tuple[str | None, Array]]

# What NumPy and zipfile raise for damaged contents.
_DAMAGE_ERRORS = (
    *(ValueError, TypeError, LookupError, ArithmeticError, MemoryError, SyntaxError, TokenError),
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError),
)


def _read_one(file: IO[bytes]) -> Array:
    array: Array = np.lib.format.read_array(file)
    # np.save writes a bfloat16 as two bytes of no type.
    return array.view(dtypes.resolve("bfloat16", "a file")) if array.dtype == "V2" else array


def _read_concatenated(file: BinaryIO) -> Iterator[Array]:
    """Reads arrays until the file ends, since np.save may have been called on it several times."""
    end = file.seek(0, io.SEEK_END)
    file.seek(0)
    yield _read_one(file)
    while file.tell() < end:
        yield _read_one(file)


def _read_archive(file: BinaryIO) -> Named:
    """Reads arr_0 and so on first, and then the named arrays, which np.savez stores before them."""

    def position(name: str) -> float:
        return int(name[4:]) if re.fullmatch("arr_[0-9]+", name) else np.inf

    with zipfile.ZipFile(file) as archive:
        found = [
            (member.filename.removesuffix(".npy"), _read_one(archive.open(member)))
            for member in archive.infolist()
        ]
    return [*sorted(found, key=lambda each: position(each[0]))]


def read(path: str) -> Named:
    """The arrays of a file, with their names if it is an archive."""
    with files.opened(path) as given:
        file = given if path != "-" and given.seekable() else io.BytesIO(given.read())
        is_archive = file.read(2) == b"PK"
        try:
            return (
                _read_archive(file) if is_archive else [(None, x) for x in _read_concatenated(file)]
            )
        except _DAMAGE_ERRORS as error:
            kind = "an .npz" if is_archive else "a .npy"
            problem = str(error) if file.tell() else "it is empty"
            if "magic string" in problem:
                problem = "expected what np.save or np.savez writes"
            what = f"{files.name_of(path)} is not {kind} file of numbers"
            raise ArgumentError(f"{what}: {problem}") from None


def in_order(given: Sequence[Named], find_names: Callable[[], Sequence[str | None]]) -> list[Array]:
    """Puts the files' arrays in the order of the arguments.

    Each file gives the next few arguments. Among those, an array goes to the one of its name.
    """
    arguments: list[Array] = []
    for arrays in given:
        wanted: Sequence[str | None] = []
        if len(arrays) > 1 and any(name for name, _ in arrays):
            wanted = find_names()[len(arguments) :][: len(arrays)]
        rest = list(arrays)
        matched = {}
        for position, name in enumerate(wanted):
            if name and name in (names := [each for each, _ in rest]):
                matched[position] = rest.pop(names.index(name))
        arguments += [(matched.get(position) or rest.pop(0))[1] for position in range(len(arrays))]
    return arguments


def _write_concatenated(arrays: Sequence[Array], file: BinaryIO) -> None:
    stream: Any = SimpleNamespace(write=file.write)  # NumPy would ask a pipe for its position
    for array in arrays:
        np.lib.format.write_array(stream, np.asarray(array))


def _write_archive(arrays: Sequence[Array], file: BinaryIO) -> None:
    # With no `tell`, zipfile does not seek, which a file that is open for appending ignores.
    stream: Any = SimpleNamespace(write=file.write, flush=file.flush, read=None)
    np.savez(stream, *arrays)


def write(paths: Sequence[str], results: Sequence[Array]) -> None:
    """One path for each result. A single archive, or standard output, takes them all."""

    def is_archive(path: str) -> bool:
        return path.lower().endswith(".npz")

    if len(paths) == 1 and (paths[0] == "-" or is_archive(paths[0])):
        groups = [results]
    elif len(paths) == len(results):
        groups = [[result] for result in results]
    else:
        expected = f"{len(results)}, one per result, or once with '-' or an .npz file"
        raise ArgumentError(f"-o is given {len(paths)} times; expected {expected}")
    files.write(
        [
            (
                path,
                functools.partial(
                    _write_archive if is_archive(path) else _write_concatenated, group
                ),
            )
            for path, group in zip(paths, groups)
        ]
    )
