"""An op in a function of its own, which remembers the op when it has been expanded."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import func

from mlirops.dialect import fusion, tuples
from mlirops.dialect.op import Op
from mlirops.emit import closures, control, rewrite, structured, tensors
from mlirops.emit.types import Value


def _is_tuple(value: Value) -> bool:
    return isinstance(value.type, ir.TupleType)


def isolate(op: Op) -> ir.Operation:
    """Moves `op` into a new function, where it can fuse with nothing, and returns its call."""
    operation = op.operation
    operands = [x for value in operation.operands for x in tuples.members(value) or []]
    results = [x for value in operation.results for x in tuples.members(value) or []]
    packers = [rewrite.producer(value) for value in operation.operands if _is_tuple(value)]
    unpackers = [user for x in operation.results if _is_tuple(x) for user in rewrite.users(x)]
    group = [*filter(None, packers), operation, *unpackers]

    def body(*arguments: control.Carried) -> list[Value]:
        copies = dict(zip(operands, control.unwrap(arguments)))
        for each in group:
            rewrite.clone(each, copies)
        return [copies[value] for value in results]

    with rewrite.before(operation):
        function = control.function(op.short_name, [value.type for value in operands], body)
        call = func.CallOp(function, operands)
    attributes = {name: operation.attributes[name] for name in operation.attributes}
    rewrite.mark(function, "expansion_of", [operation.name, ir.DictAttr.get(attributes)])
    for old, new in zip(results, call.results):
        old.replace_all_uses_with(new)
    rewrite.erase_unused(reversed(group))
    made: ir.Operation = call.operation
    return made


def with_producers(op: Op, fused: int | None) -> None:
    """Moves `op` into a new function, with the elementwise work behind its operand `fused`."""
    operation, operands = op.operation, list(op.operation.operands)
    reader = None if fused is None else fusion.producers(operation, [operands[fused]])
    sources = reader.arrays if reader and reader.ops else []
    direct = [x for number, x in enumerate(operands) if not (sources and number == fused)]
    used = [number for number, each in enumerate(operation.results) if rewrite.users(each)]

    def body(*arguments: control.Carried) -> list[Value]:
        values = control.unwrap(arguments)
        if reader and sources and fused is not None:
            arrays, given = values[len(direct) :], operands[fused]
            init = tensors.empty(tensors.shape(arrays[0]), tensors.element_type(given))
            [made] = structured.elementwise(arrays, [init], lambda *at: reader.apply(at))
            values.insert(fused, tensors.cast(made, tensors.static_shape(given)))
        rewrite.mark(control.enclosing_op(), "shared")
        copy = operation.clone().operation
        for number in range(len(operands)):
            copy.operands[number] = values[number]
        return [copy.results[number] for number in used]

    taken = [*direct, *sources]
    call = closures.define(f"shared_{op.short_name}", [x.type for x in taken], body)
    for number, made in zip(used, control.unwrap(call(*taken))):
        operation.results[number].replace_all_uses_with(made)
    operation.erase()
    rewrite.erase_unused(reader.ops if reader else [])


def restore_ops(module: ir.Module) -> list[ir.Operation]:
    """Turns each call of such a function into its op again, which must have no region.

    Returns the functions that now hold ops.
    """
    expansions, callers = rewrite.marked(module, "expansion_of"), []
    by_name = {rewrite.attribute(each, "sym_name"): each for each in expansions}
    for call in rewrite.find(module, "func.call") if expansions else []:
        if (function := by_name.get(rewrite.attribute(call, "callee"))) is None:
            continue
        name, held = rewrite.attribute(function, "mlirops.expansion_of")
        attributes = {each.name: each.attr for each in held}
        callers.append(next(op for op in rewrite.ancestors(call) if op.name == "func.func"))
        with rewrite.before(call):
            types = [result.type for result in call.results]
            op = ir.Operation.create(name, types, list(call.operands), attributes)
        rewrite.replace(call, op.results)
    for function in expansions:
        function.erase()
    return list(dict.fromkeys(callers))
