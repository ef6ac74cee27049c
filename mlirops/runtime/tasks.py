"""Takes the thread pool's tasks and their routines out of a program, each as a module of LLVM IR.

Its text does not say which program it is from, so equal ones are compiled once.
"""

from __future__ import annotations

from mlir import ir
from mlir.dialects import llvm

from mlirops import abi
from mlirops.emit import native, rewrite
from mlirops.emit.context import run_upstream
from mlirops.runtime import keys
from mlirops.runtime.codegen import Unit

_REFERENCES = {"llvm.call": "callee", "llvm.mlir.addressof": "global_name"}
_KEPT = "llvm.compiler.used"  # lists functions that only LLVM's back end calls, by their names
_UNNAMED = "mlirops_unnamed_unit"
_EXTERNAL = "#llvm.linkage<external>"


def take(module: ir.Module) -> list[Unit]:
    """Leaves the host code in `module`, which is in the LLVM dialect.

    That finds each unit's function through a pointer, so it can be linked before they are compiled.
    """
    if not (roots := rewrite.marked(module, "task") + rewrite.marked(module, "routine")):
        return []
    splitter = _Splitter(rewrite.find(module, "llvm.func", "llvm.mlir.global"), roots)
    units = list(dict.fromkeys(splitter.unit(_name(root)) for root in roots))
    for op, name in _references(module.operation):
        if name in splitter.units:
            _refer_through_pointer(op, abi.ENTRY_PREFIX + splitter.units[name].symbol)
    for unit in units:
        name, linkage = abi.ENTRY_PREFIX + unit.symbol, ir.Attribute.parse(_EXTERNAL)
        llvm.GlobalOp(native.pointer_type(), name, linkage, ip=ir.InsertionPoint(module.body))
    run_upstream(module.operation, "symbol-dce")
    return units


def _name(symbol: ir.Operation) -> str:
    return str(rewrite.attribute(symbol, "sym_name"))


def _references(root: ir.Operation) -> list[tuple[ir.Operation, str]]:
    """The ops that name a symbol, each with the name."""
    ops = rewrite.find(root, *_REFERENCES)
    named = ((op, rewrite.attribute(op, _REFERENCES[op.name])) for op in ops)
    return [(op, name) for op, name in named if name is not None]


def _refer_through_pointer(op: ir.Operation, name: str) -> None:
    pointer = native.pointer_type()
    with rewrite.before(op):
        results = [llvm.load(pointer, llvm.mlir_addressof(pointer, name))]
        if op.name == "llvm.call":
            returned = op.result.type if len(op.results) else None
            results = list(llvm.CallOp(returned, [*results, *op.operands], [], []).results)
    rewrite.replace(op, results)


class _Splitter:
    """Makes a unit of a root, with copies of what that uses, and declarations of other roots.

    A program's globals are all constants, so they can be copied too.
    """

    def __init__(self, symbols: list[ir.Operation], roots: list[ir.Operation]) -> None:
        self._symbols = {_name(op): op for op in symbols}
        self._roots = set(map(_name, roots))
        self.units: dict[str, Unit] = {}

    def _reached(self, start: str) -> list[str]:
        found = [start]
        for name in found:
            if name == start or name not in self._roots:
                used = dict.fromkeys(each for _, each in _references(self._symbols[name]))
                found += [each for each in used if each not in found]
        return found

    def unit(self, root: str) -> Unit:
        if root not in self.units:
            part = self._module_of(root)
            text = str(llvm.translate_module_to_llvmir(part.operation))
            is_scheduled = not rewrite.marked(part, "autovectorize")
            symbol = f"unit_{keys.digest((text, is_scheduled))[:32]}"
            text += f"@{abi.ENTRY_PREFIX}{symbol} = constant ptr @{_UNNAMED}\n"
            self.units[root] = Unit(symbol, text.replace(_UNNAMED, symbol).encode(), is_scheduled)
        return self.units[root]

    def _module_of(self, root: str) -> ir.Module:
        part, names, declared = ir.Module.create(), {root: _UNNAMED}, set()
        at_end = ir.InsertionPoint(part.body)
        kept = self._reached(_KEPT) if _KEPT in self._symbols else []
        for name in self._reached(root) + kept:
            original = self._symbols[name]
            if name != root and name in self._roots:
                names[name] = symbol = self.unit(name).symbol
                if symbol not in declared:
                    llvm.LLVMFuncOp(symbol, original.attributes["function_type"], ip=at_end)
                declared.add(symbol)
                continue
            copy = original.clone(at_end).operation
            if name not in kept and (copy.name != "llvm.func" or len(copy.regions[0].blocks)):
                new = names.setdefault(name, f"mlirops_{len(names)}")
                copy.attributes["sym_name"] = ir.StringAttr.get(new)
            if name == root:
                copy.attributes["linkage"] = ir.Attribute.parse(_EXTERNAL)
            elif "mlirops.kernel" in copy.attributes:
                copy.attributes["always_inline"] = ir.UnitAttr.get()
        for op, name in _references(part.operation):
            op.attributes[_REFERENCES[op.name]] = ir.FlatSymbolRefAttr.get(names.get(name, name))
        return part
