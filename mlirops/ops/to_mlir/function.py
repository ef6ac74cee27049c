"""A recorded function as a func.func."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from mlir import ir
from mlir.dialects import arith

from mlirops import dialect
from mlirops.dialect import signature
from mlirops.dialect.sort import Sort
from mlirops.emit import control, rewrite, tensors
from mlirops.emit.context import run_upstream
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value
from mlirops.ops.to_mlir.emitted import Emitted, tensor_type
from mlirops.trace.graph import Graph, Size, Step, needed_for


def _floor_divide(a: Scalar, b: Scalar) -> Scalar:
    return select(b.eq(0), 0, Scalar(arith.floordivsi(a.value, b.value)))


_ARITHMETIC: dict[str, Callable[[Scalar, Scalar], Scalar]] = {
    "add": Scalar.__add__,
    "subtract": Scalar.__sub__,
    "multiply": Scalar.__mul__,
    "floor_divide": _floor_divide,
    "remainder": lambda a, b: select(b.eq(0), 0, a - _floor_divide(a, b) * b),
    "minimum": Scalar.min,
    "maximum": Scalar.max,
    "less": lambda a, b: select(a < b, index(1), 0),
    "less_equal": lambda a, b: select(a <= b, index(1), 0),
    "greater": lambda a, b: select(a > b, index(1), 0),
    "greater_equal": lambda a, b: select(a >= b, index(1), 0),
    "equal": lambda a, b: select(a.eq(b), index(1), 0),
    "not_equal": lambda a, b: select(a.ne(b), index(1), 0),
}


class _Replay:
    """Emits a graph's steps as the body of a function."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._arrays: list[Emitted] = []
        self._sizes: dict[Size, Scalar] = {}

    def _size(self, size: Size) -> Scalar:
        for each in needed_for(size, self._graph.sizes, self._sizes):
            name, *operands = self._graph.sizes[each.number]
            left, right = self._resolved(tuple(operands))
            if name == "dim":
                found = tensors.dim(self._arrays[left].value, right)
            elif name == "value":
                number = self._arrays[left]
                found = tensors.load(number.value).as_unsigned(number.dtype.kind == "u")
            else:
                found = _ARITHMETIC[name](index(left), index(right))
            self._sizes[each] = index(found)
        return self._sizes[size]

    def _resolved(self, option: object) -> Any:
        """`option` with each `Size` replaced by its value in the IR."""
        if type(option) is Size:
            return self._size(option)
        return tuple(map(self._resolved, option)) if type(option) is tuple else option

    def _step(self, step: Step) -> None:
        module, _, name = step.emitter.partition(".")
        emitter = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        inputs = [self._arrays[number] for number in step.inputs]
        results = emitter(inputs, *self._resolved(step.options))
        self._arrays += results
        for array, (_, shape) in zip(results, step.results, strict=True):
            array.take_shape(self._resolved(shape))

    def __call__(self, *values: Value) -> list[Value]:
        for value, declared in zip(values, self._graph.signature.arguments):
            self._arrays.append(Emitted(value, declared.dtype, tensors.shape(value)))
        for number, (name, array, axis) in enumerate(self._graph.sizes):
            if name == "dim" and isinstance(array, int) and array < len(values):
                self._sizes[Size(number)] = index(self._arrays[array].shape[axis])  # type: ignore[index]
        for step in self._graph.steps:
            with ir.Location.file(step.file, step.line, 1):
                self._step(step)
        return [self._arrays[number].value for number in self._graph.returned]


def _drop_dead_code(module: ir.Module) -> None:
    """CSE keeps every mlirops op, since most can raise. A sort or a gather that fills cannot."""
    while True:
        run_upstream(module.operation, "cse")
        dead = [
            op.operation
            for op in dialect.ops_in(module)
            if (isinstance(op, Sort) or op.get("bounds") == "fill")
            and not any(map(rewrite.users, op.operation.results))
        ]
        if not dead:
            return
        rewrite.erase_unused(dead)


def emit(graph: Graph) -> ir.Module:
    name, arguments, results, nesting, _ = graph.signature
    with dialect.context():
        module, taken = ir.Module.create(), [tensor_type(*each) for each in arguments]
        with ir.InsertionPoint(module.body):
            built = control.function(name, taken, _Replay(graph), public=True)
        signature.annotate(built, "argument", arguments)
        signature.annotate(built, "result", results)
        if nesting != signature.default_nesting(len(results)):
            rewrite.mark(built, "returns", nesting)
        _drop_dead_code(module)
    return module
