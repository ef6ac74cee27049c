"""Compiles the function in an MLIR file or an ONNX model, and runs it on .npy files."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from tokenize import TokenError
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.api.program import compile
from mlirops.dtypes import Array
from mlirops.errors import ArgumentError
from mlirops.tools import files


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mlirops-run", description=__doc__)
    parser.add_argument("file", metavar="FILE.mlir", help="or FILE.onnx; '-' reads stdin")
    parser.add_argument("arguments", nargs="*", metavar="ARG.npy")
    parser.add_argument(
        "-o",
        action="append",
        metavar="OUT.npy",
        help="saves a result; give it once for each (default: print them)",
    )
    parser.add_argument("--target", default="cpu", help="cpu, the default, or cuda")
    parser.add_argument("--schedule", metavar="FILE", help="a schedule in place of the default")
    return parser


def _load(path: str) -> Array:
    with open(path, "rb") as file:
        try:
            array: Array = np.lib.format.read_array(file)
        except (ValueError, MemoryError, SyntaxError, TokenError) as error:
            raise ArgumentError(f"{path} is not a .npy file of numbers: {error}") from None
    # np.save writes a bfloat16 as two bytes of no type.
    return array.view(dtypes.resolve("bfloat16", path)) if array.dtype == "V2" else array


def _leaves(results: Any) -> list[Any]:
    return [x for item in results for x in _leaves(item)] if type(results) is tuple else [results]


def _results(options: argparse.Namespace) -> list[Any]:
    schedule = options.schedule and files.read_text(options.schedule)
    if files.is_model(options.file):
        from mlirops.frontends.onnx.backend import Prepared

        model = Prepared(options.file, options.target, schedule)
        return list(model.run(list(map(_load, options.arguments))))
    program = compile(files.read_program(options.file), options.target, schedule=schedule)
    return _leaves(program(*map(_load, options.arguments)))


def _run(options: argparse.Namespace) -> int:
    results = _results(options)
    if options.o is None:
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            for result in results:
                print(result)
        return 0
    if len(options.o) != len(results):
        raise ArgumentError(
            f"-o is given {len(options.o)} times; expected {len(results)}, one per result"
        )
    for path, result in zip(options.o, results):
        with open(path, "wb") as file:  # given a name, np.save would add a suffix
            np.save(file, result)
    return 0


def main(words: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(words)
    return files.exit_status("mlirops-run", options.file, lambda: _run(options), options.schedule)


if __name__ == "__main__":
    sys.exit(main())
