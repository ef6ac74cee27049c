"""What can be seen to be wrong with a user's schedule, before it runs and after."""

from __future__ import annotations

import math

from mlir import ir

from mlirops import limits
from mlirops.emit import rewrite, structured, tensors, types
from mlirops.emit.context import error_at
from mlirops.emit.types import Value
from mlirops.passes.common import marks

MAIN = "__transform_main"

_SIZES = "static_sizes", "static_tile_sizes", "static_num_threads", "static_vector_sizes"
_NAMED_BY = {"sym_name": "function", "mlirops.variant": "variant"}
# Only CPUs with wide vectors or masked loads get these, and a schedule may come from another CPU.
_OPTIONAL = {"mlirops.variant": {"piece.4", "piece.8", "piece.16", "slabs"}}
_PARALLELIZE = "transform.structured.tile_using_forall"
_LOOPS = "scf.for", "scf.forall"
_ASKS_NOTHING = "builtin.module", "transform.named_sequence", "transform.yield", "transform.print"


def verify(schedule: ir.Operation, program: ir.Module) -> None:
    """Refuses what the interpreter would abort on, would skip, or would turn into dead loops."""
    if MAIN not in ir.SymbolTable(schedule):
        raise error_at(schedule, f"is a schedule, but has no sequence @{MAIN}")
    for op in rewrite.walk(schedule)[1:]:
        parents = [parent.name for parent in rewrite.ancestors(op)]
        if not op.name.startswith("transform.") and "pdl.pattern" not in [op.name, *parents]:
            raise error_at(op, "is in a schedule; expected ops of the transform dialect")
        group = op.name.split(".")[1]
        if group.endswith("_patterns") and op.name.count(".") > 1 and group not in parents[0]:
            raise error_at(op, f"must be inside transform.{group}")
        for sizes in (op.attributes[name] for name in _SIZES if name in op.attributes):
            if isinstance(sizes, ir.DenseI64ArrayAttr) and any(
                types.DYNAMIC < n < 0 for n in sizes
            ):
                raise error_at(op, "has a negative size")
        if op.name == _PARALLELIZE and len(op.operands) == 1 and not _sizes_of(op):
            raise error_at(op, "has no size but 0, so it would make no loop")
    _verify_names(schedule, program)
    is_first_format = "mlirops.format" not in schedule.attributes  # it ignored such names
    for op in [] if is_first_format else rewrite.find(schedule, "transform.annotate"):
        name = rewrite.attribute(op, "name")
        if name.startswith("mlirops.") and name not in marks.KNOWN:
            raise error_at(op, f"sets {name!r}, which no pass reads")


def _sizes_of(op: ir.Operation) -> set[int]:
    lists = (ir.DenseI64ArrayAttr(op.attributes[name]) for name in _SIZES if name in op.attributes)
    return {size for sizes in lists for size in sizes if size}


def names_in(program: ir.Module, attribute: str) -> set[str]:
    """The values of `attribute` that a schedule can match."""
    named = (op for op in rewrite.walk(program) if attribute in op.attributes)
    return {str(rewrite.attribute(op, attribute)) for op in named}


def _verify_names(schedule: ir.Operation, program: ir.Module) -> None:
    """Refuses a match of an unknown name, for which upstream silently skips every later step."""
    outlined = rewrite.find(schedule, "transform.loop.outline")
    made = {rewrite.attribute(op, "func_name") for op in outlined}
    for name, kind in _NAMED_BY.items():
        present = names_in(program, name) | made
        allowed = present | _OPTIONAL.get(name, set())
        for match in rewrite.find(schedule, "transform.structured.match"):
            wanted = rewrite.attribute(match, "op_attrs", ())
            if name in wanted and (missing := str(rewrite.plain(wanted[name]))) not in allowed:
                found = f"the program has no such {kind}, only {sorted(present)}"
                raise error_at(match, f"looks for {missing!r}, but {found}")


def has_steps(schedule: ir.Operation) -> bool:
    return any(op.name not in _ASKS_NOTHING for op in rewrite.walk(schedule))


def verify_widths(program: ir.Module) -> None:
    """Covers the vectors that there are, and those that the schedule asks our passes for."""
    for op in rewrite.walk(program):
        widths = [math.prod(r.type.shape) for r in op.results if isinstance(r.type, ir.VectorType)]
        if "mlirops.shuffle" in op.attributes:
            arrays = (each for each in op.operands if isinstance(each.type, ir.RankedTensorType))
            widths += [size for array in arrays for size in tensors.static_shape(array)]
        if isinstance(lanes := rewrite.attribute(op, "mlirops.lanes"), int):
            widths.append(lanes)
        if (widest := max(widths, default=0)) > limits.MAX_LANES:
            supported = f"at most {limits.MAX_LANES} are supported"
            raise error_at(op, f"is scheduled on vectors of {widest} lanes; {supported}")


def verify_carries(program: ir.Module) -> None:
    """Each loop that walks along a scan's axis must hand the carry to the next iteration."""
    for scan in rewrite.marked(program, "scan"):
        # A chain's chunks start afresh on purpose, and are joined up afterwards.
        is_chunk = str(rewrite.attribute(scan, "mlirops.variant")).startswith("chunk_")
        if scan.name != "linalg.generic" or is_chunk:
            continue
        kinds = list(map(str, ir.ArrayAttr(scan.attributes["iterator_types"])))
        (source, *_), outs = structured.operands(scan)
        for axis in (axis for axis, kind in enumerate(kinds) if "reduction" in kind):
            for carry in (out for out in outs if tensors.rank(out) < len(kinds)):
                if not _loops_along(source, axis) <= _loops_that_carry(carry):
                    raise error_at(
                        scan,
                        "is a scan whose carry the schedule cuts: tile its axis only with "
                        "scf.for, and keep the fill of its carry outside that loop",
                    )


def _loop_of(value: Value) -> ir.Operation | None:
    owner = value.owner.owner.operation if isinstance(value.owner, ir.Block) else None
    return owner if owner is not None and owner.name in _LOOPS else None


def _loops_behind(number: Value) -> set[ir.Operation]:
    if (source := rewrite.producer(number)) is None:
        return set(filter(None, [_loop_of(number)]))
    is_arithmetic = source.name.startswith(("affine.", "arith."))
    return set().union(*map(_loops_behind, source.operands if is_arithmetic else ()))


def _loops_along(array: Value, axis: int) -> set[ir.Operation]:
    """The loops that decide where along `axis` this slice begins."""
    part = rewrite.produced_by(array, "tensor.extract_slice")
    if part is None or tensors.rank(part.operands[0]) != tensors.rank(array):
        return set()
    offsets = list(ir.DenseI64ArrayAttr(part.attributes["static_offsets"]))
    outer = _loops_along(part.operands[0], axis)
    if offsets[axis] != types.DYNAMIC:
        return outer
    return outer | _loops_behind(part.operands[1 + offsets[:axis].count(types.DYNAMIC)])


def _loops_that_carry(carry: Value) -> set[ir.Operation]:
    loop, source = _loop_of(carry), rewrite.producer(carry)
    if loop is not None and loop.name == "scf.for":
        return {loop} | _loops_that_carry(loop.operands[2 + ir.BlockArgument(carry).arg_number])
    if source is None or source.name == "linalg.fill":
        return set()
    arrays = (each for each in source.operands if isinstance(each.type, ir.RankedTensorType))
    return set().union(*map(_loops_that_carry, arrays))
