"""What changes a traced array in place, and the views through which a change is seen.

A program has only values, so a write gives the tracer a new one. A view that is linked to its base
passes a write on to it, and reads it again after one. Any other view raises once it is stale.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import assignment, creation
from mlirops.numpy.subscripts import Selection
from mlirops.ops import arranging
from mlirops.trace import options
from mlirops.trace.tracers import Link, Traced

# The functions that give a view, or the array itself, just where NumPy's do.
_VIEWS = """array asarray asanyarray ascontiguousarray atleast_1d atleast_2d astype copy diff
expand_dims flip fliplr flipud rot90 moveaxis ravel reshape squeeze swapaxes transpose""".split()
_REPEATING = "broadcast_to", "broadcast_arrays", "sliding_window_view"


def writable(op: str, target: object) -> Traced:
    if isinstance(target, Traced) and target.is_read_only:
        raise ArgumentError(f"{op} cannot change a read-only view; make a copy first")
    if not isinstance(target, Traced):
        raise ArgumentTypeError(
            f"{op} cannot put traced values in a NumPy array; write x = x + y, or make it with "
            "mo.zeros or mo.full"
        )
    if target.memory.is_borrowed or target.specialize or target.weak:
        raise ArgumentTypeError(
            f"{op} cannot change an argument or a constant in place; write x = x.copy() first"
        )
    return target


def subscript(x: Traced, key: object) -> Traced:
    selection = Selection(x, key)
    result = selection.read(x)
    if result.memory is x.memory:
        write = lambda base, values: assignment.updated(base, selection, values)  # noqa: E731
        result.link_to(Link(x, selection.read, write, key))
    return result


def assign(x: Traced, key: object, value: object) -> None:
    if x.is_scalar:
        raise TypeError(f"{x.stands_for.__name__!r} object does not support item assignment")
    writable("an assignment", x)
    link = value.link if isinstance(value, Traced) else None
    is_there = link is not None and link.base is x and link.key is key  # as after `x[key] += y`
    if not (is_there and _is_fixed(key)):
        x.overwrite(assignment.assigned(x, key, value))


def _is_fixed(key: object) -> bool:
    """Whether the key means what it did: only a 0-d array in it could have changed."""
    parts = (key.start, key.stop) if isinstance(key, slice) else key
    if isinstance(parts, tuple):
        return all(map(_is_fixed, parts))
    return key.is_scalar if isinstance(key, Traced) else not isinstance(key, np.ndarray)


def at(ufunc: np.ufunc, a: object, indices: object, b: object = None) -> None:
    target = writable(f"np.{ufunc.__name__}.at", a)
    target.overwrite(assignment.combined(ufunc, target, indices, 0 if b is None else b))


def put_along_axis(arr: object, indices: object, values: object, axis: int | None) -> None:
    op = "np.put_along_axis"
    target, picks = writable(op, arr), arranging.lifted(indices)
    options.require_integers(op, "indices", picks.dtype)
    axis = options.axis_of(op, axis, target.ndim)
    if picks.ndim != target.ndim:
        shapes = f"{target.shape} and {picks.shape}"
        raise ArgumentError(f"{op}: the shapes are {shapes}; expected one rank")
    dims = range(target.ndim)
    key = [
        arranging.expand_dims(creation.positions(size), [n for n in dims if n != each])
        for each, size in enumerate(target.shape)
    ]
    assign(target, (*key[:axis], picks, *key[axis + 1 :]), values)


def copyto(dst: object, src: object, casting: str = "same_kind", where: object = True) -> None:
    store("np.copyto", dst, src, casting, where)


def fill(x: Traced, value: object) -> None:
    if arranging.lifted(value).ndim:
        raise ArgumentError("x.fill is given an array; expected a number")
    assign(x, ..., value)


def sort(x: Traced, axis: int = -1, kind: object = None, *, stable: object = None) -> None:
    store("x.sort", x, np.sort(x, options.integer("x.sort", "axis", axis)))


def store(
    op: str, out: object, result: object, casting: str = "same_kind", where: object = True
) -> Traced:
    """Stores `result` in `out`, for `x += y` and `out=x`."""
    target, values = writable(op, out), arranging.lifted(result)
    options.choice(op, "casting", casting, ("same_kind", "unsafe"))
    if casting != "unsafe" and not dtypes.can_assign(values.dtype, target.dtype):
        raise ArgumentTypeError(f"{op} gives {values.dtype}, which {target} cannot hold")
    values = arranging.broadcast(creation.converted(op, result, target.dtype), target.shape, op)
    if where is not True:
        if (mask := arranging.lifted(where)).dtype.kind != "b":
            raise ArgumentTypeError(f"{op}: the dtype of `where` is {mask.dtype}; expected bool")
        values = assignment.where(mask, values, target)
    target.overwrite(values)
    return target


def unlinked(name: str, result: object, given: Sequence[object]) -> object:
    """The result of NumPy's function `name`, with no link where NumPy may have made a copy."""
    if type(result) is tuple:
        return tuple(unlinked(name, each, given) for each in result)
    if not isinstance(result, Traced) or name in _VIEWS:
        return result
    if result.link is not None or any(result is each for each in given):
        result = arranging.copy(result).as_view_of(result)
    result.is_read_only |= name in _REPEATING
    return result
