"""Takes the thread pool's tasks and their routines out of a program, each as a module of LLVM IR.

Its text does not say which program it is from, so equal ones are compiled once.
"""

from __future__ import annotations

import hashlib

from mlir import ir
from mlir.dialects import llvm

from mlirops import abi
from mlirops.emit import rewrite
from mlirops.emit.context import run_upstream
from mlirops.runtime.codegen import Unit

_REFERENCES = {"llvm.call": "callee", "llvm.mlir.addressof": "global_name"}
_KEPT = "llvm.compiler.used"  # lists functions that only LLVM's back end calls, by their names
_UNNAMED = "mlirops_unnamed_task"


def take(module: ir.Module) -> list[Unit]:
    """Leaves `module`, which is in the LLVM dialect, with declarations in their place."""
    variables = rewrite.find(module, "llvm.mlir.global")
    if any("constant" not in op.attributes and _name(op) != _KEPT for op in variables):
        return []  # each unit would have its own copy
    symbols = {_name(op): op for op in rewrite.find(module, "llvm.func") + variables}
    roots = rewrite.marked(module, "routine") + rewrite.marked(module, "task")
    units: dict[str, Unit] = {}
    # A callee reaches less than its callers, whose text must have its new name.
    for root in sorted(roots, key=lambda op: len(_reached(op, symbols))):
        unit = _unit(root, symbols)
        if (name := abi.ENTRY_PREFIX + unit.symbol) not in symbols:
            at_end = ir.InsertionPoint(module.body)
            declared = llvm.LLVMFuncOp(name, root.attributes["function_type"], ip=at_end)
            symbols[name] = declared.operation
        ir.SymbolTable.replace_all_symbol_uses(_name(root), name, module.operation)
        units[name] = unit
    if units:
        run_upstream(module.operation, "symbol-dce")
    return list(units.values())


def _name(symbol: ir.Operation) -> str:
    return str(rewrite.attribute(symbol, "sym_name"))


def _references(root: ir.Operation) -> list[tuple[ir.Operation, str]]:
    """The ops that name a symbol, each with the name."""
    ops = rewrite.find(root, *_REFERENCES)
    named = ((op, rewrite.attribute(op, _REFERENCES[op.name])) for op in ops)
    return [(op, name) for op, name in named if name is not None]


def _rename_references(root: ir.Operation, names: dict[str, str]) -> None:
    for op, name in _references(root):
        if name in names:
            op.attributes[_REFERENCES[op.name]] = ir.FlatSymbolRefAttr.get(names[name])


def _reached(root: ir.Operation, symbols: dict[str, ir.Operation]) -> list[ir.Operation]:
    found = [root]
    for symbol in found:
        used = dict.fromkeys(symbols[name] for _, name in _references(symbol))
        found += [each for each in used if each not in found]
    return found


def _unit(task: ir.Operation, symbols: dict[str, ir.Operation]) -> Unit:
    own = _reached(task, symbols)
    kept = _reached(symbols[_KEPT], symbols) if _KEPT in symbols else []
    defined = (op for op in own if op.name != "llvm.func" or len(op.regions[0].blocks))
    names = {_name(op): f"mlirops_{n}" for n, op in enumerate(defined)} | {_name(task): _UNNAMED}
    part = ir.Module.create()
    for original in own + kept:
        copy = original.clone(ir.InsertionPoint(part.body)).operation
        copy.attributes["sym_name"] = ir.StringAttr.get(names.get(_name(copy), _name(copy)))
        if original == task:
            copy.attributes["linkage"] = ir.Attribute.parse("#llvm.linkage<external>")
        elif "mlirops.kernel" in copy.attributes:
            copy.attributes["always_inline"] = ir.UnitAttr.get()
    _rename_references(part.operation, names)
    text = str(llvm.translate_module_to_llvmir(part.operation))
    is_scheduled = not rewrite.marked(part, "autovectorize")
    symbol = f"task_{hashlib.sha256(f'{is_scheduled} {text}'.encode()).hexdigest()[:32]}"
    return Unit(symbol, text.replace(_UNNAMED, abi.ENTRY_PREFIX + symbol).encode(), is_scheduled)
