"""Run-time checks that upstream's generate-runtime-verification lacks, or spells at length."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mlir import ir

from mlirops.dialect.require import Require, require
from mlirops.emit import rewrite, tensors, types
from mlirops.emit.context import diagnostic, run_upstream
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Scalar, index

# What must hold, and what to say if it does not.
Conditions = Iterator[tuple[Scalar, str]]

_WINDOW = "static_offsets", "static_sizes", "static_strides"


def _slice(op: ir.Operation) -> Conditions:
    takes = op.name == "tensor.extract_slice"
    whole, name = op.operands[not takes], "extract_slice" if takes else "insert_slice"
    windows = zip(*tensors.mixed_lists(op, 2 - takes, *_WINDOW))
    steps = ir.DenseI64ArrayAttr(op.attributes["static_strides"])
    for axis, (offset, size, stride) in enumerate(windows):
        limit = tensors.dim(whole, axis)
        if steps[axis] == 1:
            inside = size.as_unsigned() <= limit - offset.as_unsigned().min(limit)
        else:
            first, count, step, end = (
                n.to(types.integer(128)) for n in (offset, size, stride, limit)
            )
            last = first + (count - 1) * step
            inside = count.eq(0) | (count > 0) & (first.min(last) >= 0) & (first.max(last) < end)
        yield inside, f"{name} runs out-of-bounds along dimension {axis}"


def _insert_slice(op: ir.Operation) -> Conditions:
    yield from _slice(op)
    part, sizes = op.operands[0], tensors.mixed_lists(op, 2, *_WINDOW)[1]
    # The source may lack dims of size 1, but its dynamic dims are those of the slice.
    given = [size for size in tensors.shape(part) if isinstance(size, Scalar)]
    static = ir.DenseI64ArrayAttr(op.attributes["static_sizes"])
    for size, expected in zip(given, (s for s, n in zip(sizes, static) if n == types.DYNAMIC)):
        yield size.eq(expected), "the source's shape is not that of the slice"


def _expand_shape(op: ir.Operation) -> Conditions:
    [sizes] = tensors.mixed_lists(op, 1, "static_output_shape")
    for axis, group in enumerate(rewrite.attribute(op, "reassociation")):
        left = tensors.dim(op.operands[0], axis)
        holds = tensors.product([sizes[n] for n in group]).eq(left)
        for n in group:  # these keep a product that wraps round from passing
            holds &= (sizes[n] >= 0) & (left.eq(0) | (sizes[n] <= left))
        yield holds, f"the output shape does not multiply to the size of dim {axis}"


def _concat(op: ir.Operation) -> Conditions:
    for axis, expected in enumerate(tensors.static_shape(op.result)):
        first, *others = (tensors.dim(array, axis) for array in op.operands)
        if axis == rewrite.attribute(op, "dim"):
            first, others = sum(others, first), []
        for size in others + [index(expected)] * (expected != types.DYNAMIC):
            yield first.eq(size), f"size mismatch of dim {axis}"


def _pad(op: ir.Operation) -> Conditions:
    pairs = zip(
        *tensors.mixed_lists(op, 1, "static_low", "static_high"), tensors.static_shape(op.result)
    )
    for axis, (low, high, expected) in enumerate(pairs):
        size = low + tensors.dim(op.operands[0], axis) + high
        yield low.min(high).min(size) >= 0, f"the padding of dim {axis} is negative or too large"
        if expected != types.DYNAMIC:
            yield size.eq(expected), f"size mismatch of dim {axis}"


def _cast(op: ir.Operation) -> Conditions:
    shapes = map(tensors.static_shape, (op.operands[0], op.result))
    for axis, (size, expected) in enumerate(zip(*shapes)):
        if size != expected != types.DYNAMIC:
            yield tensors.dim(op.operands[0], axis).eq(expected), f"size mismatch of dim {axis}"


def _map(op: ir.Operation) -> Conditions:
    work = Map(op)
    arrays = [*work.ins, *((out, range(work.rank)) for out in work.outs)]
    for number, (array, axes) in enumerate(arrays):
        for own, axis in enumerate(axes):
            agrees = tensors.dim(array, own).eq(tensors.dim(work.outs[0], axis))
            yield agrees, f"dim {own} of operand {number} is not as long as its loop"


_GUARDS: dict[str, Callable[[ir.Operation], Conditions]] = {
    "tensor.insert_slice": _insert_slice,
    "tensor.parallel_insert_slice": _insert_slice,
    "tensor.expand_shape": _expand_shape,
    "tensor.concat": _concat,
    "tensor.pad": _pad,
}


def _require_at(op: ir.Operation, condition: Scalar, problem: str) -> None:
    """Emits a check whose message gives the location of `op` in the source."""
    require(condition, str(diagnostic(op.location, problem)))


def guard_tensor_ops(module: ir.Module) -> None:
    for op in rewrite.find(module, *_GUARDS):
        in_terminator = op.name == "tensor.parallel_insert_slice"
        with rewrite.before(next(rewrite.ancestors(op)) if in_terminator else op):
            for condition, problem in _GUARDS[op.name](op):
                _require_at(op, condition, problem)


def guard(op: ir.Operation) -> None:
    """Checks a slice, a cast or a map that will be gone before `guard_the_rest` comes."""
    conditions = {"tensor.extract_slice": _slice, "tensor.cast": _cast, "linalg.generic": _map}
    with rewrite.before(op):
        for condition, problem in conditions[op.name](op) if op.name in conditions else []:
            _require_at(op, condition, problem)


def guard_the_rest(function: ir.Operation) -> None:
    """Upstream knows how to check its own casts and loops, but it would abort."""
    maps = [op for op in rewrite.find(function, "linalg.generic") if Map.of(op)]
    own = dict.fromkeys(maps, _map) | dict.fromkeys(
        rewrite.find(function, "tensor.extract_slice"), _slice
    )
    fences = set()  # what upstream puts between a fence and its op repeats our checks
    for op, conditions in own.items():
        with rewrite.before(op):
            for condition, problem in conditions(op):
                _require_at(op, condition, problem)
            fences.add(rewrite.producer(index(0).value))
    run_upstream(function, "generate-runtime-verification{verbose-level=0}")
    for block in {op.block for op in own}:
        is_repeated = False
        for op in reversed(rewrite.ops_of(block)):
            if is_repeated and op not in fences:
                op.erase()
            else:
                is_repeated = op in own
    run_upstream(function, "canonicalize,cse,canonicalize")  # most checks hold by construction
    for assertion in rewrite.find(function, "cf.assert"):
        lines = rewrite.attribute(assertion, "msg").splitlines() or [""]
        reason = next((line[2:] for line in lines if line.startswith("^ ")), lines[0])
        with rewrite.before(assertion):
            _require_at(assertion, Scalar(assertion.operands[0]), reason)
        assertion.erase()
    drop_checks_that_hold(function)


def drop_checks_that_hold(function: ir.Operation) -> None:
    for check in rewrite.find(function, Require.name):
        truth = rewrite.produced_by(check.operands[0], "arith.constant")
        if truth is not None and rewrite.attribute(truth, "value"):
            check.erase()
