"""Runs passes by name, ours and upstream's, and reads the text of a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mlir import ir

from mlirops import abi, dialect
from mlirops.dialect import runnable
from mlirops.emit import rewrite
from mlirops.emit.context import error_at, run_upstream, upstream_errors
from mlirops.errors import ArgumentTypeError, CompileError, Diagnostic, Error
from mlirops.passes.common import schedule
from mlirops.passes.pipeline import CPU_STAGES, CUDA_STAGES, PASSES, PIPELINES, STAGES

_ON_BUFFERS = [*CPU_STAGES["kernels"], *CPU_STAGES["host"]]
_ON_BUFFERS += [*CUDA_STAGES["gpu"], *CUDA_STAGES["host"]]
_KEEP_THE_DIALECT = "mlirops-verify", "mlirops-fuse"
_ANCHOR = "builtin.module("


def _bad_pipeline(message: str) -> CompileError:
    return CompileError([Diagnostic("pipeline", 0, 0, message)])


def split(text: str) -> Iterator[str]:
    """The top-level items of `builtin.module(a,b{c},func.func(d,e))`."""
    text = text.strip()
    if not (text.startswith(_ANCHOR) and text.endswith(")")):
        raise _bad_pipeline(f"expected 'builtin.module(...)', but got {text!r}")
    inner, depth, start = text[len(_ANCHOR) : -1] + ",", 0, 0
    for at, character in enumerate(inner):
        depth += (character in "({") - (character in ")}")
        if character == "," and depth == 0:
            if item := inner[start:at].strip():
                yield item
            start = at + 1
    if start != len(inner):
        raise _bad_pipeline(f"unbalanced brackets in {text!r}")


def until_scheduled(passes: list[str]) -> list[str]:
    """`passes`, or else the CPU pipeline, up to the one that attaches a schedule."""
    named = [each for name in passes or ["mlirops-to-llvm"] for each in PIPELINES.get(name, [name])]
    for count, name in enumerate(named, 1):
        if [name] in (stages["schedule"] for stages in STAGES.values()):
            return named[:count]
    raise _bad_pipeline("no pass makes a schedule; expected mlirops-schedule or a whole pipeline")


def _check_order(module: ir.Module, name: str) -> None:
    if name not in _ON_BUFFERS:
        return
    runnable.verify_calls(module)
    for op in rewrite.walk(module):
        if any(isinstance(v.type, ir.RankedTensorType) for v in [*op.operands, *op.results]):
            raise error_at(op, f"works on tensors; run mlirops-bufferize before {name}")
        if str(rewrite.attribute(op, "sym_name")).startswith(abi.ENTRY_PREFIX):
            raise error_at(op, f"has the C interface already, so it is too late for {name}")


def is_edited(module: ir.Module) -> bool:
    """Whether it has marks or a schedule, which may be hand-written and promise what is not so."""
    marks = {name for op in rewrite.walk(module) for name in rewrite.marks_of(op)}
    return bool(marks - {"returns"}) or schedule.find(module) is not None


def _run_own(module: ir.Module, name: str, is_edited: bool) -> None:
    """Unless the IR is edited, any other error than ours is a bug, and keeps its traceback."""
    try:
        with upstream_errors():
            PASSES[name](module)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        if isinstance(error, Error) or not is_edited:
            raise
        problem = f"is not in the form that {name} expects: {error}"
        raise error_at(module.operation, problem) from error


def _record_progress(module: ir.Module, name: str) -> None:
    """The text of a later stage says how far it has come, and for which target."""
    pipelines = [each for each, passes in PIPELINES.items() if name in passes]
    if name in _KEEP_THE_DIALECT or not pipelines:
        return
    rewrite.mark(module.operation, "after", name)
    if len(pipelines) == 1:
        rewrite.mark(module.operation, "pipeline", pipelines[0])


def _rest_of(name: str, module: ir.Module) -> list[str]:
    """The passes of a whole pipeline that `module` has not been through."""
    passes, last = PIPELINES[name], rewrite.attribute(module.operation, "mlirops.after")
    if last is None:
        return passes
    if (began := rewrite.attribute(module.operation, "mlirops.pipeline", name)) != name:
        problem = f"has been through {last}, a pass of {began}; it is too late for {name}"
        raise error_at(module.operation, problem)
    if last not in passes:
        raise error_at(module.operation, f"is marked as after {last}, which is no pass of {name}")
    return passes[passes.index(last) + 1 :]


def run_pass(module: ir.Module, name: str, is_edited: bool) -> None:
    if name in PASSES:
        _run_own(module, name, is_edited)
        _record_progress(module, name)
    elif "mlirops-" in name:
        raise _bad_pipeline(
            f"unknown pass {name!r}; mlirops passes take no options and cannot be nested"
        )
    else:
        run_upstream(module.operation, name)


def run(
    module: ir.Module, passes: list[str], after_each: Callable[[str], None] | None = None
) -> None:
    """With `after_each`, checks their order, and after each verifies the IR and calls that."""
    edited, waiting = is_edited(module), passes[::-1]
    while waiting:
        if (name := waiting.pop()) in PIPELINES:
            waiting += reversed(_rest_of(name, module))
            continue
        if after_each:
            _check_order(module, name)
        run_pass(module, name, edited)
        is_users_choice = after_each is not None and name in passes and name not in PASSES
        edited |= is_users_choice
        if after_each:
            with upstream_errors():
                module.operation.verify()
            after_each(name)


def run_pipeline(module: ir.Module, pipeline: str) -> None:
    """For a module of the caller's, in a context of the caller's."""
    if not isinstance(module, ir.Module) or not isinstance(pipeline, str):
        got = f"a {type(module).__name__} and a {type(pipeline).__name__}"
        raise ArgumentTypeError(f"passes.run: got {got}; expected an mlir.ir.Module and a str")
    dialect.load(module.context)
    with module.context, ir.Location.unknown():
        passes = list(split(pipeline))
        with upstream_errors():
            module.operation.verify()
        run(module, passes, lambda _: None)
