"""Takes a module through the pipeline and into the ExecutionEngine."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from mlirops import abi, dialect
from mlirops.dialect import signature
from mlirops.emit import rewrite
from mlirops.emit.context import error_at, parse
from mlirops.errors import ArgumentTypeError
from mlirops.passes import pipeline, schedule, shapes, to_llvm
from mlirops.passes.cuda import kernels
from mlirops.runtime import calling, engine
from mlirops.runtime.cuda.calling import Function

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
        schedule.embed(module, parse(schedule_source, "schedule"))
    pipeline.run(module, ["mlirops-verify"])
    public = {rewrite.attribute(f, "sym_name"): f for f in signature.public_functions(module)}
    if len(public) != 1 and "main" not in public:
        found = f"has the public functions {list(public)}"
        raise error_at(module.operation, f"{found}; expected just one, or one named main")
    main = public.pop("main" if "main" in public else next(iter(public)))
    for helper in public.values():
        helper.attributes["sym_visibility"] = ir.StringAttr.get("private")
    return module, signature.read(main)


class Compiled:
    """A program's code, and its source, from which the rest is worked out on demand."""

    def __init__(self, source: Any, target: str, schedule_source: Any) -> None:
        self.target, self._stages = target, pipeline.STAGES[target]
        self._source = _text("module", source)
        self._schedule = None if schedule_source is None else _text("schedule", schedule_source)
        with _compiling, dialect.context():
            module, described = _load(self._source, self._schedule)
            for passes in list(self._stages.values())[1:]:
                pipeline.run(module, passes)
            self.signature = described._replace(failures=to_llvm.failures(module))
            self._kernels = kernels.take_ptx(module) if target == "cuda" else None
            self._code = engine.Code(module, described.name)
            self.native = self._bind()

    def _bind(self) -> Callable[..., Any]:
        code = self._code
        if self._kernels is None:
            return calling.bind(
                self.signature, code.address, engine.compiled_runtime().address, code
            )
        service = engine.compiled_device_services().address_of
        return Function(self.signature, code.address, self._kernels, service, code)

    def stages(self) -> dict[str, str]:
        """Lowers the program again, since printing would slow down every compilation."""
        stages = {}
        with _compiling, dialect.context():
            module, _ = _load(self._source, self._schedule)
            for name, passes in self._stages.items():
                pipeline.run(module, passes)
                stages[name] = str(schedule.find(module) if name == "schedule" else module)
            if self._kernels is not None:
                return stages | {"ptx": self._kernels.ptx}
            return stages | {"assembly": self._code.assembly()}

    @functools.cached_property
    def _expanded(self) -> ir.Module:
        with dialect.context():
            module, _ = _load(self._source, None)
            pipeline.run(module, pipeline.CPU_STAGES["linalg"])
            return module

    def result_shapes(self, arguments: Sequence[shapes.Shape]) -> list[shapes.Shape]:
        with _compiling, self._expanded.context:
            [main] = signature.public_functions(self._expanded)
            return shapes.result_shapes(main, arguments)
