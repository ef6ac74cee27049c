"""A Python function as a func.func: its arguments, its constants and its results."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import arith

from mlirops import abi, dialect, dtypes
from mlirops.api.symbolic import Dim, Tensor, Traced
from mlirops.dialect import signature
from mlirops.emit import control, rewrite, tensors, types
from mlirops.emit.context import run_upstream
from mlirops.emit.scalar import Index
from mlirops.emit.types import Value
from mlirops.errors import ArgumentTypeError
from mlirops.runtime import arrays, libraries


class Trace:
    """The function that is being built."""

    def __init__(self, library: libraries.Library) -> None:
        self.library, self.is_open = library, True
        self._context, self._thread = ir.Context.current, threading.get_ident()
        self._named_dims: dict[str, Dim] = {}

    def _check_open(self) -> None:
        here = self._thread == threading.get_ident() and ir.Context.current is self._context
        if not (self.is_open and here):
            raise ArgumentTypeError(
                "a traced array is used outside the function that it was given to"
            )

    @contextmanager
    def at_caller(self) -> Iterator[None]:
        """Gives new ops the place of the user's call."""
        self._check_open()
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(
            ("mlirops.", "contextlib")
        ):
            frame = frame.f_back
        file = frame.f_code.co_filename.encode(errors="replace").decode()
        with ir.Location.file(file, frame.f_lineno, 1):
            yield

    def argument(self, value: Value, declared: Tensor) -> Traced:
        def dim(axis: int, size: int | str | None) -> int | Dim:
            if isinstance(size, int):
                return size
            measured = Dim(self, tensors.dim(value, axis), size)
            return measured if size is None else self._named_dims.setdefault(size, measured)

        return Traced(
            self, value, declared.dtype, [dim(*each) for each in enumerate(declared.shape)]
        )

    def lift(self, value: Any) -> Traced:
        """A concrete array becomes a constant of the program."""
        self._check_open()
        if isinstance(value, Traced):
            value.trace._check_open()
            return value
        array = arrays.contiguous(arrays.on_host(arrays.as_array(value, "a constant")))
        type_ = types.tensor(array.shape, types.storage(dtypes.of(array, "a constant")))
        raw = np.ravel(array).view(np.uint8)
        attribute = ir.DenseElementsAttr.get(raw, type=type_)  # type: ignore[call-overload]
        constant = arith.ConstantOp(type_, attribute).result
        return Traced(self, constant, dtypes.of(array, "a constant"), array.shape)


def sizes(shape: Sequence[int | Dim]) -> list[Index]:
    return [dim.size if isinstance(dim, Dim) else dim for dim in shape]


def _declared(array: Traced) -> abi.ArrayType:
    return abi.ArrayType(
        array.dtype, tuple(d.name if isinstance(d, Dim) else d for d in array.shape)
    )


def _flatten(returned: Any, trace: Trace, results: list[Traced]) -> Any:
    """Appends the arrays in `returned` to `results`, and gives their numbers in its nesting."""
    if isinstance(returned, tuple | list):
        return [_flatten(item, trace, results) for item in returned]
    if not hasattr(returned, "__array__") and not isinstance(returned, int | float | complex):
        raise ArgumentTypeError(f"the function returns {returned!r}; expected arrays or a tuple")
    results.append(trace.lift(returned))
    return len(results) - 1


def trace_module(
    function: Callable[..., Any], arguments: Sequence[Tensor], library: libraries.Library
) -> ir.Module:
    name = re.sub(r"[^\w]", "", str(getattr(function, "__name__", "")), flags=re.ASCII) or "main"
    results: list[Traced] = []
    nesting = None

    def body(*values: Value) -> list[Value]:
        nonlocal nesting
        trace = Trace(library)
        try:
            returned = function(*map(trace.argument, values, arguments))
            nesting = _flatten(returned, trace, results)
        finally:
            trace.is_open = False
        return [result.value for result in results]

    with dialect.context():
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            built = control.function(name, list(map(_tensor_type, arguments)), body, public=True)
        signature.annotate(built, "argument", [abi.ArrayType(a.dtype, a.shape) for a in arguments])
        signature.annotate(built, "result", list(map(_declared, results)))
        if nesting != signature.default_nesting(len(results)):
            built.attributes["mlirops.returns"] = rewrite.to_attribute(nesting)
        run_upstream(module.operation, "cse")  # also drops the dims that nothing asked for
    return module


def _tensor_type(declared: Tensor) -> ir.Type:
    shape = [dim if isinstance(dim, int) else types.DYNAMIC for dim in declared.shape]
    return types.tensor(shape, types.storage(declared.dtype))
