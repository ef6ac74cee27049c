"""Which nodes there are converters for, and whether a node is what ONNX defines."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Sequence

import onnx

from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frontends.onnx import broadcasting, elementwise, indexing, scans, shapes, slices
from mlirops.frontends.onnx.node import Converter
from mlirops.frontends.onnx.reading import blamed_on, printable
from mlirops.frontends.onnx.values import Value, dtype_of

CONVERTERS: dict[str, Converter] = {
    op: converter
    for module in (broadcasting, elementwise, indexing, scans, shapes, slices)
    for op, converter in module.CONVERTERS.items()
}

_STANDARD = "", "ai.onnx"


def function_called(model: onnx.ModelProto, node: onnx.NodeProto) -> onnx.FunctionProto | None:
    wanted = node.domain, node.op_type, node.overload
    return next((f for f in model.functions if (f.domain, f.name, f.overload) == wanted), None)


def _leaves(
    model: onnx.ModelProto, nodes: Iterable[onnx.NodeProto], seen: set[tuple[str, str, str]]
) -> Iterator[onnx.NodeProto]:
    """`nodes` and those of their subgraphs, with a local function's in place of its calls."""
    for node in nodes:
        if (function := function_called(model, node)) is None:
            yield node
        elif (key := (node.domain, node.op_type, node.overload)) not in seen:
            seen.add(key)
            yield from _leaves(model, function.node, seen)
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from _leaves(model, graph.node, seen)


def require_converters(model: onnx.ModelProto) -> None:
    missing: dict[str, list[str]] = {}
    with blamed_on("the model's functions"):  # they may nest too deeply
        nodes = list(_leaves(model, model.graph.node, set()))
    for node in nodes:
        domain = "" if node.domain in _STANDARD else f"{printable(node.domain)}."
        if domain or node.op_type not in CONVERTERS:
            missing.setdefault(domain + printable(node.op_type), []).append(label(node))
    if missing:
        lines = (f"\n  {op}: {', '.join(names)}" for op, names in sorted(missing.items()))
        raise ArgumentError(f"the model has nodes that are not supported:{''.join(lines)}")


def label(node: onnx.NodeProto) -> str:
    """A node without a name goes by its first output."""
    return repr(node.name or next(iter(node.output), ""))


def opset(imports: Iterable[onnx.OperatorSetIdProto]) -> int:
    version = max((each.version for each in imports if each.domain in _STANDARD), default=0)
    newest = onnx.defs.onnx_opset_version()
    if not 1 <= version <= newest:
        raise ArgumentError(f"the opset is {version or 'missing'}; expected 1 to {newest}")
    return version


def _require_known_form(node: onnx.NodeProto, version: int) -> None:
    """Refuses attributes that the converter does not take, such as `broadcast` before opset 7."""
    attributes = {each.name: each for each in node.attribute}
    try:
        inspect.signature(CONVERTERS[node.op_type]).bind(node, *node.input, **attributes)
    except TypeError:
        raise ArgumentError(
            f"its form in opset {version}, with the attributes {list(attributes)}, is not "
            "supported; onnx.version_converter can change a model's opset"
        ) from None


def check(node: onnx.NodeProto, inputs: Sequence[Value | None], version: int) -> None:
    """Checks a node's inputs, outputs, attributes and dtypes. Its converter checks shapes."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": version}
    onnx.checker.check_node(node, context)
    _require_known_form(node, version)
    formals = onnx.defs.get_schema(node.op_type, version).inputs
    bound: dict[str, set[str]] = {}
    for number, value in enumerate(inputs):
        formal = formals[min(number, len(formals) - 1)]
        if value is None:
            if formal.option != onnx.defs.OpSchema.FormalParameterOption.Optional:
                raise ArgumentError(f"`{formal.name}` is missing")
            continue
        code = onnx.helper.np_dtype_to_tensor_dtype(dtype_of(value))
        given = f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"
        allowed = bound.get(formal.type_str, formal.types)
        if given not in allowed:
            expected = " or ".join(sorted(allowed))
            raise ArgumentTypeError(f"`{formal.name}` is a {given}; expected {expected}")
        bound[formal.type_str] = {given}
