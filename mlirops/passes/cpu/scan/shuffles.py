"""Turns a tile of a scan into a network of shuffles on one vector."""

from __future__ import annotations

import functools
import operator

from mlir import ir

from mlirops.emit import control, rewrite, tensors, types, vectors
from mlirops.emit.context import error_at, run_upstream
from mlirops.emit.lanes import LaneMoves
from mlirops.emit.scalar import Scalar
from mlirops.passes.cpu import tuning
from mlirops.passes.cpu.scan import bands
from mlirops.passes.match.scan_loop import ScanLoop

_CHEAP_COMBINER = 5  # ops, with its return
_BYTE_MAX = 255  # a schedule may ask for wider vectors


def shuffle_scans(module: ir.Module) -> None:
    """Vectorizes the scan tiles that the schedule marked `mlirops.shuffle` or `.transpose`."""
    run_upstream(module.operation, "loop-invariant-code-motion")
    for tile in rewrite.marked(module, "shuffle"):
        _vectorize(ScanLoop(tile))
    bands.transpose_bands(module)


def _vectorize(scan: ScanLoop) -> None:
    *rows, lanes = tensors.static_shape(scan.sources[0])
    if scan.op.results or rows != [1] or lanes < 2 or lanes.bit_count() != 1:
        raise error_at(scan.op, "cannot be shuffled: expected buffers of 1 x a power of two")

    # The carry stays broadcast in a vector of our own, which LLVM keeps in a register.
    scope = _carry_scope(scan)
    with rewrite.before(scope):
        held = [tensors.buffer([], ir.VectorType.get([lanes], each)) for each in scan.state]
        for carry, slot in zip(scan.carries, held):
            tensors.store(tensors.load(carry, 0).broadcast(lanes), slot)
    with ir.InsertionPoint.after(scope), scope.location:
        for carry, slot in zip(scan.carries, held):
            tensors.store(vectors.lane(tensors.load(slot), 0), carry, 0)

    moves = LaneMoves(ir.InsertionPoint(scope))
    with rewrite.before(scan.op):
        prefix, at_start = [tensors.load(slot) for slot in held], scan.begins_the_axis()
        terms = _read(scan, lanes)

        def advance() -> list[Scalar]:
            outputs, total = _outputs_and_total(scan, moves, prefix, terms, at_start)
            for value, slot in zip(scan.extend(prefix, total, at_start), held):
                tensors.store(value, slot)
            return outputs

        if scan.only_picks() and scope != scan.op:
            # Most vectors of a long running maximum hold no new record, and need no network.
            is_long = Scalar(scope.operands[1]) >= tuning.host().skip_from_vectors * lanes
            stays = control.both(
                is_long, lambda: _same(prefix, scan.extend(prefix, terms, at_start))
            )
            _write(scan, control.branch(stays, lambda: prefix, advance), lanes)
        else:
            _write(scan, advance(), lanes)
    scan.op.erase()


def _outputs_and_total(
    scan: ScanLoop, moves: LaneMoves, prefix: list[Scalar], terms: list[Scalar], at_start: Scalar
) -> tuple[list[Scalar], list[Scalar]]:
    """The total is of the terms alone, in every lane."""
    lanes = terms[0].lanes or 1
    # Subtraction is exact for integers, and cheaper than moving every lane.
    subtracts = scan.exclusive and scan.is_seeded and scan.only_adds() and not terms[0].is_float
    if scan.counts_truths() and lanes <= _BYTE_MAX:
        local, total = _count(terms[0], lanes, without_own=subtracts)
    else:
        local, total = _sklansky(scan, moves, terms, lanes)
        local = [local[0] - terms[0]] if subtracts else local
    outputs = scan.extend(prefix, local, at_start)
    if scan.exclusive and not subtracts:
        shifted = [0, *range(lanes, 2 * lanes - 1)]
        outputs = [vectors.shuffle(old, shifted, new) for old, new in zip(prefix, outputs)]
    return outputs, total


def _same(olds: list[Scalar], news: list[Scalar]) -> Scalar:
    """In every bit of every lane."""

    def bits(value: Scalar) -> Scalar:
        return value.bitcast(types.integer(value.bits)) if value.is_float else value

    masks = (bits(old).ne(bits(new)) for old, new in zip(olds, news))
    return vectors.to_bits(functools.reduce(operator.or_, masks)).eq(0)


def _carry_scope(scan: ScanLoop) -> ir.Operation:
    """The loop around the tile, if nothing else in it can see the carries; else the tile."""
    loop = scan.op.parent
    if loop is None or loop.name != "scf.for":
        return scan.op
    others = (op for op in rewrite.walk(loop) if op != scan.op and op.name != "memref.dim")
    touched = {value for op in others for value in [*op.operands, *op.results]}
    return loop if touched.isdisjoint(scan.carries) else scan.op


def _sklansky(
    scan: ScanLoop, moves: LaneMoves, values: list[Scalar], lanes: int
) -> tuple[list[Scalar], list[Scalar]]:
    """In blocks that double, the upper half takes the lower half's last lane as its prefix.

    Unlike shifting and adding, this keeps a float sum of non-negative values from decreasing.
    Also returns the last lane, in every lane.
    """

    def level(half: int, lower_ends: list[Scalar]) -> list[Scalar]:
        upper = [bool(lane & half) for lane in range(lanes)]
        combined = scan.combine(lower_ends, values)
        return [moves.blend(upper, new, old) for old, new in zip(values, combined)]

    for half in (1 << number for number in range(lanes.bit_length() - 2)):
        lower_end = [lane // (2 * half) * 2 * half + half - 1 for lane in range(lanes)]
        values = level(half, [moves.permute(each, lower_end) for each in values])
    lower_ends, upper_ends = map(list, zip(*map(moves.ends_of_halves, values)))
    values = level(lanes // 2, lower_ends)
    if len(rewrite.ops_of(rewrite.body(scan.combiner))) <= _CHEAP_COMBINER:
        return values, scan.combine(lower_ends, upper_ends)  # the same bits, and no wait
    return values, [moves.permute(each, [lanes - 1] * lanes) for each in values]


def _count(truths: Scalar, lanes: int, without_own: bool) -> tuple[list[Scalar], list[Scalar]]:
    """As `_sklansky`, but in bytes, since a register holds many and shifts them in one step."""
    counts = own = truths.to(types.integer(8), unsigned=True)
    for shift in (1 << number for number in range(lanes.bit_length() - 1)):
        counts += vectors.shuffle(own.like(0), range(lanes - shift, 2 * lanes - shift), counts)
    local = counts - own if without_own else counts
    total, element = vectors.shuffle(counts, [lanes - 1] * lanes), types.element_of(truths.type)
    return [local.as_unsigned().to(element)], [total.as_unsigned().to(element)]


def _read(scan: ScanLoop, lanes: int) -> list[Scalar]:
    """Complex numbers go in, and out, lane by lane."""
    if not tensors.any_complex(scan.sources):
        return scan.read([vectors.load(source, [0, 0], lanes) for source in scan.sources])
    each = [scan.read([tensors.load(s, 0, lane) for s in scan.sources]) for lane in range(lanes)]
    return [vectors.from_lanes(parts) for parts in zip(*each)]


def _write(scan: ScanLoop, outputs: list[Scalar], lanes: int) -> None:
    if not tensors.any_complex(scan.targets):
        for value, target in zip(scan.write(outputs), scan.targets):
            vectors.store(value, target, [0, 0])
        return
    for lane in range(lanes):
        values = scan.write([vectors.lane(output, lane) for output in outputs])
        for value, target in zip(values, scan.targets):
            tensors.store(value, target, 0, lane)
