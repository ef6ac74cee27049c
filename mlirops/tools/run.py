"""Compiles the function in an MLIR file or an ONNX model, and runs it on .npy or .npz files."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirops.api.program import compile
from mlirops.dtypes import Array
from mlirops.runtime.locks import import_late
from mlirops.tools import exits, files, npy


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mlirops-run", description=__doc__)
    parser.add_argument("file", metavar="FILE.mlir", help="or FILE.onnx; '-' reads stdin")
    parser.add_argument(
        "arguments", nargs="*", metavar="ARG.npy", help="or ARGS.npz; '-' reads stdin"
    )
    parser.add_argument(
        "-o",
        action="append",
        metavar="OUT.npy",
        help="saves a result; give it once for each, or once as OUT.npz or '-', which is stdout "
        "(default: print them)",
    )
    parser.add_argument("--target", default="cpu", help="cpu, the default, or cuda")
    parser.add_argument("--schedule", metavar="FILE", help="a schedule in place of the default")
    return parser


def _leaves(results: Any) -> list[Array]:
    return [x for item in results for x in _leaves(item)] if type(results) is tuple else [results]


def _results(options: argparse.Namespace) -> list[Array]:
    files.check_inputs(options.file, options.schedule, *options.arguments)
    source = files.read_program(options.file)
    schedule = options.schedule and files.read_text(options.schedule)
    given = list(map(npy.read, options.arguments))
    if isinstance(source, str):
        program = compile(source, options.target, schedule=schedule)
        arguments = npy.in_order(given, lambda: _argument_names(source))
        return _leaves(program(*arguments))
    from mlirops.frontends.onnx import reading
    from mlirops.frontends.onnx.backend import Prepared

    prepared = Prepared(model := reading.model(source), options.target, schedule)
    names = list(reading.inputs(model.graph))
    if sum(map(len, given)) > len(names):  # so the initializers are overridden too
        names = [info.name for info in model.graph.input]
    return list(prepared.run(npy.in_order(given, lambda: names)))


def _argument_names(text: str) -> Sequence[str | None]:
    names: list[str | None] = import_late("mlirops.compiler.lowering").argument_names(text)
    return names


def _run(options: argparse.Namespace) -> None:
    results = _results(options)
    if options.o is not None:
        return npy.write(options.o, results)
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        for result in results:
            print(result, file=files.standard_output())


def main(words: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(words)
    return exits.status_of("mlirops-run", options.file, lambda: _run(options), options.schedule)


if __name__ == "__main__":
    sys.exit(main())
