"""Eager calls. Each runs a program of one op, which is cached under a key that needs no IR."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops.compiler import packing, strides
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.ops.emission import program_of
from mlirops.runtime import arrays, libraries
from mlirops.runtime.arrays import target_for
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.trace import layouts, operands
from mlirops.trace.graph import Graph
from mlirops.trace.operands import Operand, concrete
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Tensor

# Records an op on tracers. It is part of its program's key, so it must be hashable.
Emit = Callable[..., Any]

CACHED_PROGRAMS = 512


class _OfParent(NamedTuple):
    """`emit`, for a first array that comes as the parent of a view."""

    emit: Emit
    layout: strides.Layout

    def graph(self, arguments: Sequence[Tensor]) -> Graph:
        parent, *others = arguments[: len(arguments) - bool(self.layout.steps)]
        view = Tensor([None] * self.layout.rank, parent.dtype)
        return layouts.of_parents(
            Trace(libraries.NUMPY).run(self.emit, [view, *others]), [self.layout]
        )


@functools.lru_cache(CACHED_PROGRAMS)
def program(
    emit: Emit | _OfParent, target: str, *types: tuple[DType, int], whole: bool = False
) -> Callable[..., Any]:
    """The native function for arrays of these dtypes and ranks."""
    arguments = [Tensor([None] * rank, dtype) for dtype, rank in types]
    if isinstance(emit, _OfParent):
        record = functools.partial(emit.graph, arguments)
    else:
        record = functools.partial(Trace(libraries.NUMPY).run, emit, arguments)
    return program_of((emit, arguments), record, target, whole).bind()


def run(
    emit: Emit | _OfParent, inputs: Sequence[Array], *out_buffers: Array | DeviceArray | None
) -> Any:
    """Runs what `emit` builds on contiguous arrays. A result may go into its out buffer."""
    given = *inputs, *out_buffers
    target, types = target_for(given), [(x.dtype, x.ndim) for x in inputs]
    if any(each is not None for each in out_buffers):  # it cannot start again once it has written
        return program(emit, target, *types, whole=True)(*given)
    return program(emit, target, *types)(*given)


def run_for_list(emit: Emit, inputs: Sequence[Array]) -> list[Array]:
    """`run`, with the results in a list however many there are."""
    results = run(emit, inputs)
    return list(results) if type(results) is tuple else [results]


class PreparedCall(NamedTuple):
    """An eager call whose checks are done: it runs `emit` on `inputs`, and reshapes to `shape`.

    The inline cache reuses it, so neither `emit` nor `shape` may depend on the arrays' values.

    `inputs` begins with the op's arrays, each of which may be reshaped, converted or broadcast.
    With an `order` of axes, the only array went in transposed by it, and the result comes out so.
    """

    emit: Emit | _OfParent
    inputs: Sequence[Array]
    shape: tuple[int, ...]
    order: Sequence[int] | None = None
    # For an `out`: the shape in which `emit` makes its result, and whether it can work in place.
    made_as: tuple[int, ...] = ()
    may_overwrite_first: bool = False
    library: libraries.Library = libraries.NUMPY
    # For a size that depends on the data: `shape` has a -1, for this dim of the program's result.
    count_axis: int | None = None
    view: strides.View | None = None  # what the first array is of the first of `inputs`

    def reading_in_place(self, view: strides.View) -> PreparedCall:
        """The same call, whose first input is this view and is not copied."""
        first, *others = self.inputs
        assert not isinstance(self.emit, _OfParent)
        inputs = [view.parent(first), *others, *view.window]
        return self._replace(emit=_OfParent(self.emit, view.layout), inputs=inputs, view=view)

    def finisher(self) -> Callable[[Array], Array]:
        """A function that gives the program's result its final shape. It holds on to no array."""
        # NumPy works a -1 out faster, but not beside a 0. A GPU's array never does.
        axis = self.count_axis
        if axis is not None and (0 in self.shape or target_for(self.inputs) == "cuda"):
            at = self.shape.index(-1)
            before, after = self.shape[:at], self.shape[at + 1 :]
            return lambda result: result.reshape(*before, result.shape[axis], *after)
        if (order := self.order) is None:
            return operator.methodcaller("reshape", self.shape)
        shape, back = self.shape, arrays.inverse(order)
        padded = (1,) * (len(order) - len(shape)) + shape
        laid_out = [padded[axis] for axis in order]
        return lambda result: result.reshape(laid_out).transpose(back).reshape(shape)

    def run(self) -> Any:
        return self.library.wrap(self.finisher()(run(self.emit, self.inputs)))


def apply(
    op: str,
    emit: Emit,
    inputs: Sequence[Operand],
    given: Sequence[object],
    prepare: Callable[[], PreparedCall],
    out: object = None,
) -> Any:
    """Finishes an op of one result: records `emit` in a trace, and else calls `prepare`.

    Without `out`, it returns the prepared call, for `entry` to run and cache. The result is an
    array of the library of `given`.
    """
    if (trace := operands.trace_among(op, inputs, out)) is not None:
        return emit(*map(trace.lift, inputs))
    call = prepare()
    if out is None:
        return call._replace(library=operands.library_among(given))
    _run_into(op, call, arrays.writable(out, f"{op}: `out`"))
    return arrays.written(out)


def apply_for_list(
    emit: Emit,
    inputs: Sequence[Operand],
    given: Sequence[object],
    compute: Callable[[], list[Array]] | None = None,
) -> list[Any]:
    """`apply` for any number of results. Without `compute`, `emit` runs on `inputs` as they are."""
    if (trace := operands.trace_among("", inputs)) is not None:
        return list(emit(*map(trace.lift, inputs)))
    results = (
        compute()
        if compute
        else run_for_list(emit, [packing.contiguous(concrete(x)) for x in inputs])
    )
    return list(map(operands.library_among(given).wrap, results))


def view_for_part(array: Array, count: int, other: Array, out: object) -> strides.View | None:
    """How to read about `count` elements of a strided array in place, if that beats a copy."""
    if count >= array.size or (view := strides.view_of(array)) is None:
        return None
    is_for_gpu = out is not None and arrays.is_on_gpu(arrays.writable(out, "`out`"))
    return None if is_for_gpu or arrays.is_on_gpu(other) else view


def around_axis(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    """Flattens to (outer, axis) or (outer, axis, inner), so two programs cover all ranks."""
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    return (outer, shape[axis]) if inner == 1 else (outer, shape[axis], inner)


def _run_into(op: str, call: PreparedCall, out: Array) -> None:
    if out.shape != call.shape:
        raise ArgumentError(f"{op}: `out` has shape {out.shape}; expected {call.shape}")
    out = out if call.order is None else out.transpose(call.order)
    emit, inputs, flat_shape = call.emit, call.inputs, call.made_as
    may_be_first = call.may_overwrite_first
    if isinstance(out, DeviceArray):
        _run_into_gpu(emit, inputs, out.reshape(flat_shape), may_be_first)
        return
    if target_for(inputs) == "cuda":
        raise ArgumentTypeError(
            f"{op}: `out` is on the CPU; expected it on the GPU, like the input"
        )
    in_place = may_be_first and out.ctypes.data == inputs[0].ctypes.data
    others = inputs[1:] if in_place else inputs
    is_direct = out.flags.c_contiguous and not any(np.may_share_memory(out, x) for x in others)
    out_buffer = out.reshape(flat_shape) if is_direct else None
    result = run(emit, inputs, out_buffer)
    if result is not out_buffer:
        np.copyto(out, result.reshape(out.shape), "equiv")


def _run_into_gpu(
    emit: Emit | _OfParent, inputs: Sequence[Any], out: DeviceArray, may_be_first: bool
) -> None:
    in_place = may_be_first and out.overlaps(inputs[0]) and out.address == inputs[0].address
    is_direct = not any(map(out.overlaps, inputs[in_place:]))
    result = run(emit, inputs, out if is_direct else None)
    if result is not out:
        out.copy_from(result)
    if out.write_back is not None:
        out.write_back()
