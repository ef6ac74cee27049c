"""From tensors to buffers."""

from __future__ import annotations

from mlir import ir

from mlirops.dialect import signature
from mlirops.emit import rewrite, structured
from mlirops.emit.context import run_upstream

_ONE_SHOT = (
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map}"
)


def bufferize(module: ir.Module) -> None:
    """Gives each tensor a buffer, in place where it can, and never writes to an argument."""
    for function in signature.public_functions(module):
        _protect_arguments(function)
    # Tiles are written back by copies onto themselves, which only CSE reveals as such.
    run_upstream(module.operation, f"{_ONE_SHOT},canonicalize,cse,canonicalize")
    for copy in rewrite.find(module, "memref.copy"):
        with rewrite.before(copy):  # a strided memref.copy would need MLIR's runner library
            structured.copy(*copy.operands)
        copy.erase()


def _protect_arguments(function: ir.Operation) -> None:
    count = len(rewrite.body(function).arguments)
    notes = [
        {note.name: note.attr for note in each} | {"bufferization.writable": ir.BoolAttr.get(False)}
        for each in rewrite.attribute(function, "arg_attrs", [[]] * count)
    ]
    function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(each) for each in notes])
