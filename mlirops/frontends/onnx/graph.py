"""A walk of a model's graph, which calls a converter for each node while `build` records."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import onnx

import mlirops as mo
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frontends.onnx import reading, support, values
from mlirops.frontends.onnx.node import Node
from mlirops.frontends.onnx.values import Value
from mlirops.ops import arranging
from mlirops.trace import options
from mlirops.trace.tracers import Traced

if TYPE_CHECKING:
    from mlir import ir

_Attributes = Mapping[str, onnx.AttributeProto]


def _value(scope: Mapping[str, Value], name: str) -> Value:
    if scope.get(name) is None:
        raise ArgumentError(
            f"{name!r} is not defined; expected each node after those that it reads"
        )
    return scope[name]


def _bound(node: onnx.NodeProto, caller: _Attributes) -> onnx.NodeProto:
    """`node`, with the caller's attributes in place of its references to them."""
    bound = onnx.NodeProto(op_type=node.op_type, input=node.input, output=node.output)
    for attribute in node.attribute:
        if source := caller.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            bound.attribute.append(source)
            bound.attribute[-1].name = attribute.name
    return bound


def _locate_steps(first: int, label: str, number: int) -> None:
    """Sets the location of the steps from `first` on to their node, for error messages."""
    steps = arranging.trace_of("", []).steps
    steps[first:] = [step._replace(file=label, line=number) for step in steps[first:]]


class _Walk:
    """Converts the main graph or a local function, which is inside the functions `calls`."""

    def __init__(self, model: onnx.ModelProto, dynamic_ones: bool, *calls: onnx.FunctionProto):
        self._model, self._dynamic_ones, self._calls = model, dynamic_ones, calls
        self._imports = [*(calls[-1] if calls else model).opset_import]
        declared = () if calls else (*model.graph.value_info, *model.graph.output)
        self._ranks = {info.name: reading.rank(info) for info in declared}

    def run(
        self, nodes: Iterable[onnx.NodeProto], scope: dict[str, Value], caller: _Attributes
    ) -> None:
        steps = arranging.trace_of("", []).steps
        for number, node in enumerate(nodes, 1):
            label, first = f"{reading.printable(node.op_type)} {support.label(node)}", len(steps)
            with reading.blamed_on(label):
                inputs = [_value(scope, name) if name else None for name in node.input]
                if function := support.function_called(self._model, node):
                    results = self._call(function, _bound(node, caller), inputs)
                else:
                    results = self._convert(label, _bound(node, caller), inputs)
                if len(results) < len(node.output):
                    raise ArgumentError(
                        f"it has {len(node.output)} outputs; expected {len(results)}"
                    )
                for name, result in zip(node.output, results):
                    if name in scope:
                        raise ArgumentError(f"{name!r} is defined again; expected a new name")
                    if name:
                        scope[name] = values.normalized(result)
            _locate_steps(first, label, number)

    def _convert(self, label: str, node: onnx.NodeProto, inputs: list[Value | None]) -> list[Value]:
        support.check(node, inputs, support.opset(self._imports))
        attributes = {each.name: reading.attribute(each) for each in node.attribute}
        described = Node(label, node.output, self._ranks.get(node.output[0]), self._dynamic_ones)
        results = support.CONVERTERS[node.op_type](described, *inputs, **attributes)
        return results if isinstance(results, list) else [results]

    def _call(
        self, function: onnx.FunctionProto, node: onnx.NodeProto, inputs: list[Value | None]
    ) -> list[Value]:
        if function in self._calls:
            raise ArgumentError("the function calls itself")
        scope = {name: value for name, value in zip(function.input, inputs) if value is not None}
        body = [onnx.NodeProto.FromString(each.SerializeToString()) for each in function.node]
        for each in body:  # an input that the caller leaves out is left out inside too
            each.input[:] = [
                "" if n in function.input and n not in scope else n for n in each.input
            ]
        attributes = {each.name: each for each in (*function.attribute_proto, *node.attribute)}
        _Walk(self._model, self._dynamic_ones, *self._calls, function).run(body, scope, attributes)
        return [_value(scope, name) for name in function.output]


def _output(scope: Mapping[str, Value], info: onnx.ValueInfoProto) -> Traced:
    with reading.blamed_on(f"output {info.name!r}"):
        result, code = values.traced(_value(scope, info.name)), info.type.tensor_type.elem_type
        if code and result.dtype != (declared := reading.dtype(code, "its type")):
            raise ArgumentTypeError(f"it is {result.dtype}; expected {declared}, as declared")
        return result


def module_of(
    model: onnx.ModelProto, types: Mapping[str, mo.Tensor], dynamic_ones: bool
) -> ir.Module:
    def main(*arguments: Traced) -> Traced | tuple[Traced, ...]:
        scope: dict[str, Value] = {
            tensor.name: reading.array(tensor) for tensor in model.graph.initializer
        }
        scope.update(zip(types, arguments))
        _Walk(model, dynamic_ones).run(model.graph.node, scope, {})
        first = len(arranging.trace_of("", []).steps)
        results = tuple(_output(scope, info) for info in model.graph.output)
        _locate_steps(first, "outputs", 1)
        return results if len(results) > 1 else results[0]

    return mo.build(main, *types.values())


def supported(source: reading.Source) -> onnx.ModelProto:
    model = reading.model(source)
    support.require_converters(model)
    return model


def load(model: reading.Source, *, dynamic_ones: bool = False) -> ir.Module:
    """A ModelProto, a path or a file's bytes as a module, for `compile`.

    Its arguments are the graph's inputs that have no initializer. With `dynamic_ones`, a dynamic
    dim that is 1 broadcasts in elementwise nodes, at the cost of a copy of their operands.
    """
    read = supported(model)
    dynamic_ones = options.flag("load", "dynamic_ones", dynamic_ones)
    return module_of(read, reading.inputs(read.graph), dynamic_ones)
