"""Elementwise steps for the ops that are built from other ops."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mlirops.dtypes import DType
from mlirops.ops import arranging
from mlirops.trace import element
from mlirops.trace.element import Element
from mlirops.trace.recorder import INDEX
from mlirops.trace.scalar_expr import ScalarExpr
from mlirops.trace.tracers import Dim, Recorder, Traced


def apply(op: str, function: Callable[..., Element], *inputs: Traced) -> Traced:
    """Records `function` of one element of each input, as one step. The inputs broadcast."""
    arguments = [element.argument(x.dtype) for x in inputs]
    expr = ScalarExpr.between(arguments, [result := function(*arguments)])
    shape = arranging.broadcast_shapes(op, [x.shape for x in inputs])
    described, inputs = (result.dtype, shape), tuple(arranging.stretched(x, shape) for x in inputs)
    return inputs[0].trace.record("elements.broadcast", inputs, (op, expr, shape), described)[0]


def defined_as(result: Traced, definition: Callable[..., Traced], *inputs: Traced) -> Traced:
    """`result`, with the gradient of `definition(*inputs)`, a plainer way to the same values.

    It is for a fast way whose own steps have no gradient, or a wrong one. `definition` is part of
    the program's key, and runs only under a transform.
    """
    described = result.dtype, result.shape
    return result.trace.record("shapes.defined", [result, *inputs], [definition], described)[0]


def bitcast(x: Element, dtype: DType) -> Element:
    """The same bits as another dtype of that width. Neither may be bool or complex."""
    return x if x.dtype == dtype else Element("bitcast", dtype, x)


def bits_of(x: Element) -> Element:
    """A real number, a date or a duration as the signed integer with its bits. True is 1."""
    dtype = np.dtype(f"i{x.dtype.itemsize}")
    return x.astype(dtype) if x.dtype.kind == "b" else bitcast(x, dtype)


def from_bits(bits: Element, dtype: DType) -> Element:
    """The inverse of `bits_of`."""
    return bits.astype(dtype) if dtype.kind == "b" else bitcast(bits, dtype)


def iota(trace: Recorder, length: int | Dim) -> Traced:
    """0, 1, 2 and so on."""
    return trace.record("shapes.positions", [], [length], (INDEX, [length]))[0]
