"""Merges functions that are the same but for their names, so that each is compiled once."""

from __future__ import annotations

from mlir import ir

from mlirops.dialect import signature
from mlirops.emit import rewrite


def merge(module: ir.Module, mark: str | None = None) -> None:
    """Of the private functions, or of those with `mark`. Upstream's would merge public ones too."""
    while renamed := _erase_duplicates(module, mark):
        for call in rewrite.find(module, "func.call"):
            if (name := renamed.get(rewrite.attribute(call, "callee"))) is not None:
                call.attributes["callee"] = ir.FlatSymbolRefAttr.get(name)


def _erase_duplicates(module: ir.Module, mark: str | None) -> dict[str, str]:
    """Returns the function that takes the place of each."""
    private = (f for f in signature.functions(module) if "sym_visibility" in f.attributes)
    by_type: dict[ir.Attribute, list[ir.Operation]] = {}
    for function in private:
        if len(function.regions[0].blocks) and (not mark or mark in rewrite.marks_of(function)):
            by_type.setdefault(function.attributes["function_type"], []).append(function)
    renamed: dict[str, str] = {}
    for alike in (each for each in by_type.values() if len(each) > 1):
        first: dict[str, str] = {}
        for function in alike:
            name = rewrite.attribute(function, "sym_name")
            function.attributes["sym_name"] = ir.StringAttr.get("unnamed")
            text = str(function.get_asm(use_local_scope=True, assume_verified=True))
            function.attributes["sym_name"] = ir.StringAttr.get(name)
            if (kept := first.setdefault(text, name)) != name:
                renamed[name] = kept
                function.erase()
    return renamed
