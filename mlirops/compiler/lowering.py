"""Takes a program's source through the pipeline, and works out the rest from it on demand."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from mlir import ir

from mlirops import abi, dialect
from mlirops.compiler.artifacts import Compiled, Profile, Source
from mlirops.dialect import signature
from mlirops.emit import machine, rewrite
from mlirops.emit.context import diagnostic, error_at, parse
from mlirops.errors import Diagnostic
from mlirops.passes import driver, pipeline
from mlirops.passes.common import schedule, shapes, to_llvm
from mlirops.passes.cuda import kernels
from mlirops.runtime import engine, float16, llvm
from mlirops.runtime.locks import compiling
from mlirops.runtime.stacks import on_a_large_stack


def _load(source: Source) -> tuple[ir.Module, abi.Signature]:
    """Parses and verifies a program, whose other public functions become private."""
    module = parse(source.text)
    if source.schedule is not None:
        schedule.embed(module, parse(source.schedule, "schedule"))
    driver.run(module, ["mlirops-verify"])
    public = {rewrite.attribute(f, "sym_name"): f for f in signature.public_functions(module)}
    if len(public) != 1 and "main" not in public:
        found = f"has the public functions {list(public)}"
        raise error_at(module.operation, f"{found}; expected just one, or one named main")
    main = public.pop("main" if "main" in public else next(iter(public)))
    for helper in public.values():
        helper.attributes["sym_visibility"] = ir.StringAttr.get("private")
    return module, signature.read(main)


def lower(source: Source, profile: Profile | None = None) -> tuple[ir.Module, abi.Signature]:
    module, described = _load(source)
    is_edited = driver.is_edited(module)
    for stage, passes in list(pipeline.STAGES[source.target].items())[1:]:
        if stage == "variants" and profile is not None:
            rewrite.mark(module.operation, "examples", profile.examples)
            if profile.with_rare:
                rewrite.mark(module.operation, "with_rare")
        for name in passes:
            if name == "mlirops-lower-bfloat16" and "bf16" not in source.text:
                continue  # it would have to print all the IR to find that out
            driver.run_pass(module, name, is_edited)
    if machine.X86 and re.search("(?<!b)f16", source.text):
        float16.add_conversions(module)
    return module, described._replace(failures=to_llvm.failures(module))


def compile_source(source: Source, profile: Profile | None = None) -> Compiled:
    with compiling, dialect.context():
        module, described = lower(source, profile)
        ptx = kernels.take_ptx(module) if source.target == "cuda" else None
        return Compiled(source, described, ptx, engine.Engine(module, described.name), profile)


@on_a_large_stack
def stages(compiled: Compiled) -> dict[str, str]:
    """Lowers the program again, since printing would slow down every compilation."""
    texts = {}
    with compiling, dialect.context():
        module, _ = _load(compiled.source)
        for name, passes in pipeline.STAGES[compiled.source.target].items():
            driver.run(module, passes)
            texts[name] = str(schedule.find(module) if name == "schedule" else module)
    if compiled.kernels is not None:
        texts["llvm"] = re.sub(r"LLVMIRToISATimeInMs = \d+ : i64, ", "", texts["llvm"])
        return texts | {"ptx": compiled.kernels.ptx}
    options = "-dr", "--no-show-raw-insn", "--symbolize-operands", "-"
    parts = (llvm.run_tool("llvm-objdump", *options, given=x) for x in compiled.code.object_files)
    return texts | {"assembly": b"".join(parts).decode(errors="replace")}


@on_a_large_stack
def argument_names(text: str) -> list[str | None]:
    """The parser keeps no `%name`, but an argument's location says where it stands."""
    with compiling, dialect.context():
        module, _ = _load(Source(text, "cpu", None))
        [main] = signature.public_functions(module)
        places = [diagnostic(each.location, "") for each in rewrite.body(main).arguments]
    lines = text.encode().split(b"\n")

    def name_at(place: Diagnostic) -> str | None:
        line = b"".join(lines[place.line - 1 : place.line]) if place.file == "-" else b""
        found = re.match(rb"%([\w$.-]+)", line[place.column - 1 :])
        return found[1].decode() if found else None

    return list(map(name_at, places))


@on_a_large_stack
def shape_function(source: Source) -> Callable[[Sequence[shapes.Shape]], list[shapes.Shape]]:
    """From the shapes of the arguments to those of the results."""
    with compiling, dialect.context():
        module, _ = _load(source._replace(schedule=None))
        driver.run(module, pipeline.CPU_STAGES["linalg"])

    @on_a_large_stack
    def result_shapes(arguments: Sequence[shapes.Shape]) -> list[shapes.Shape]:
        with compiling, module.context:
            [main] = signature.public_functions(module)
            return shapes.result_shapes(main, arguments)

    return result_shapes
