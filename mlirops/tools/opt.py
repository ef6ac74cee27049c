"""Runs mlirops passes and upstream's on MLIR or a .onnx model, as mlir-opt does."""

from __future__ import annotations

import argparse
import functools
import io
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from mlir import ir

from mlirops import dialect
from mlirops.emit.context import parse
from mlirops.errors import CompileError
from mlirops.passes import driver, pipeline
from mlirops.passes.common import schedule
from mlirops.tools import exits, expectations, files

_SEPARATOR = "// -----"


def _parser() -> argparse.ArgumentParser:
    listed = {name: (run.__doc__ or "").splitlines()[0] for name, run in pipeline.PASSES.items()}
    listed["mlirops-to-llvm"] = "The whole CPU pipeline."
    listed["mlirops-to-nvvm"] = "The whole GPU pipeline, to PTX and host code."
    parser = argparse.ArgumentParser(
        prog="mlirops-opt",
        usage="%(prog)s [FILE] [--PASS[=OPTIONS] ...] [options]",
        description=__doc__,
        epilog="passes, which run in the order given; every upstream pass is a flag too:\n"
        + "\n".join(f"  --{name}\n      {summary}" for name, summary in listed.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: stdin")
    parser.add_argument("-o", default="-", metavar="FILE", help="the output (default: stdout)")
    parser.add_argument("--pass-pipeline", metavar="TEXT", help="as in 'builtin.module(a,b)'")
    parser.add_argument("--schedule", metavar="FILE", help="a schedule in place of the default")
    for flag, meaning in {
        "allow-unregistered-dialect": "take ops of dialects that are not registered",
        "emit-bytecode": "write MLIR bytecode in place of text",
        "print-schedule": "stop once the program has a schedule, and print just that",
        "split-input-file": f"run each part between '{_SEPARATOR}' lines alone",
        "verify-diagnostics": "succeed if the errors are those of the expected-error comments",
        "mlir-print-ir-after-all": "print the IR to stderr after each pass",
        "mlir-print-op-generic": "print ops in their generic form",
        "mlir-print-debuginfo": "print locations",
    }.items():
        parser.add_argument(f"--{flag}", action="store_true", help=meaning)
    return parser


def _read_command(words: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Returns the options, and the flags that name passes, as pipeline text."""
    parser, own, passes = _parser(), [], []
    for word in words:
        name, _, settings = word.lstrip("-").partition("=")
        if not re.match(r"--?[a-z][\w-]{2,}", word):
            own.append(word)
        elif f"--{name}" in parser._option_string_actions:
            own.append(f"--{word.lstrip('-')}")
        else:
            passes.append(f"{name}{{{settings}}}" if settings else name)
    options = parser.parse_args(own)
    if passes and options.pass_pipeline is not None:
        parser.exit(1, "mlirops-opt: error: give --pass-pipeline or pass flags, not both\n")
    if options.emit_bytecode and (options.split_input_file or options.print_schedule):
        parser.exit(1, "mlirops-opt: error: --emit-bytecode writes one whole module\n")
    return options, passes


def _parts(source: str) -> Iterator[str]:
    """Splits at the separators. Each part is padded with blank lines to keep its line numbers."""
    lines = 0
    for part in re.split(rf"(?m)^[ \t]*{_SEPARATOR}[ \t\r]*$", source):
        yield "\n" * lines + part
        lines += part.count("\n")


def _transform(source: str, passes: list[str], options: argparse.Namespace) -> bytes:
    def show() -> str:
        generic, locations = options.mlir_print_op_generic, options.mlir_print_debuginfo
        return str(
            module.operation.get_asm(print_generic_op_form=generic, enable_debug_info=locations)
        )

    def after_each(name: str) -> None:
        if options.mlir_print_ir_after_all:
            print(f"// -----// IR Dump After {name} //----- //\n{show()}", file=sys.stderr)

    with dialect.context():
        context: Any = ir.Context.current
        context.allow_unregistered_dialects = options.allow_unregistered_dialect
        module = parse(source)
        for op in dialect.ops_in(module):
            op.verify()
        if options.schedule is not None:
            schedule.embed(module, parse(options.schedule_text, files.name_of(options.schedule)))
        if options.print_schedule:
            driver.run(module, driver.until_scheduled(passes), after_each)
            return f"{schedule.find(module)}\n".encode()
        driver.run(module, passes, after_each)
        if not options.emit_bytecode:
            return show().encode()
        module.operation.write_bytecode(bytecode := io.BytesIO())
        return bytecode.getvalue()


def _read_source(path: str) -> str:
    if isinstance(program := files.read_program(path), str):
        return program
    from mlirops.frontends.onnx import load

    return str(load(program).operation.get_asm(enable_debug_info=True))


def _run(options: argparse.Namespace, passes: list[str]) -> None:
    if options.pass_pipeline is not None:
        passes = list(driver.split(options.pass_pipeline))
    files.check_inputs(options.file, options.schedule)
    source = _read_source(options.file)
    options.schedule_text = options.schedule and files.read_text(options.schedule)
    outputs, problems = [], []
    for part in _parts(source) if options.split_input_file else [source]:
        errors = []
        try:
            outputs.append(_transform(part, passes, options))
        except CompileError as error:
            errors = list(error.diagnostics)
        problems += expectations.mismatches(part, errors) if options.verify_diagnostics else errors
    text = f"{_SEPARATOR}\n".encode().join(outputs)
    if options.o == "-" or not problems:
        files.write([(options.o, lambda file: file.write(text))])
    if problems:
        raise CompileError(problems)


def main(words: Sequence[str] | None = None) -> int:
    """Runs `words`, or else the command line. That runs in a child, since MLIR may abort."""
    options, passes = _read_command(sys.argv[1:] if words is None else words)
    job = functools.partial(
        exits.status_of, "mlirops-opt", options.file, lambda: _run(options, passes)
    )
    return exits.supervised(options.file, job) if words is None else job()


if __name__ == "__main__":
    sys.exit(main())
