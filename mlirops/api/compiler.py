"""Takes a module through the pipeline and into the ExecutionEngine."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

from mlir import ir

from mlirops import abi, dialect
from mlirops.dialect import signature
from mlirops.emit import rewrite
from mlirops.emit.context import error_at, parse
from mlirops.errors import ArgumentTypeError
from mlirops.passes import pipeline, schedule, to_llvm
from mlirops.runtime import calling, engine

# A fork waits for a compilation to end, so that the child finds LLVM's own locks free.
_compiling = threading.RLock()
os.register_at_fork(
    before=_compiling.acquire,
    after_in_parent=_compiling.release,
    after_in_child=_compiling._at_fork_reinit,  # type: ignore[attr-defined]
)


def _text(name: str, source: Any) -> str:
    if isinstance(source, ir.Module):
        return str(source.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))
    if not isinstance(source, str):
        got = type(source).__name__
        raise ArgumentTypeError(f"compile: `{name}` is a {got}; expected an MLIR module or text")
    return source


def _load(source: str, schedule_source: str | None) -> tuple[ir.Module, abi.Signature]:
    """Parses and verifies a program, whose other public functions become private."""
    module = parse(source)
    if schedule_source is not None:
        schedule.embed(module, parse(schedule_source))
    pipeline.run(module, ["mlirops-verify"])
    public = {rewrite.attribute(f, "sym_name"): f for f in signature.public_functions(module)}
    if len(public) != 1 and "main" not in public:
        found = f"has the public functions {list(public)}"
        raise error_at(module.operation, f"{found}; expected just one, or one named main")
    main = public.pop("main" if "main" in public else next(iter(public)))
    for helper in public.values():
        helper.attributes["sym_visibility"] = ir.StringAttr.get("private")
    return module, signature.read(main)


def compile_for_cpu(
    source: Any, schedule_source: Any
) -> tuple[abi.Signature, Callable[..., Any], Callable[[], dict[str, str]]]:
    """Returns the signature, the native function, and a function that lists the stages."""
    texts = (
        _text("module", source),
        None if schedule_source is None else _text("schedule", schedule_source),
    )
    with _compiling, dialect.context():
        module, described = _load(*texts)
        pipeline.run(module, pipeline.PIPELINES["mlirops-to-llvm"][1:])
        described = described._replace(failures=to_llvm.failures(module))
        code = engine.Code(module, described.name)
        native = calling.bind(described, code.address, engine.compiled_runtime().address, code)
    return described, native, functools.partial(_stages, *texts, code)


def _stages(source: str, schedule_source: str | None, code: engine.Code) -> dict[str, str]:
    """Lowers the program again, since printing would slow down every compilation."""
    stages = {}
    with _compiling, dialect.context():
        module, _ = _load(source, schedule_source)
        for name, passes in pipeline.CPU_STAGES.items():
            pipeline.run(module, passes)
            stages[name] = str(schedule.find(module) if name == "schedule" else module)
        return stages | {"assembly": code.assembly()}
