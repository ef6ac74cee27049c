"""The schedules of the variants of a search."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import transforms
from mlirops.emit.transforms import Handle
from mlirops.passes.common import recipes as common
from mlirops.passes.cpu.tuning import Tuning


def _tile_keys(target: Handle, sizes: list[int], tuning: Tuning) -> tuple[Handle, Handle]:
    """Returns the op that finishes a tile of keys, and the scf.forall."""
    finish, forall = transforms.parallelize_with_producers(target, sizes)
    transforms.deduplicate(forall)
    transforms.mark(forall, "cost", tuning.key_cost * tuning.keys_per_tile)
    transforms.mark(forall, "stream_from", tuning.stream_from_bytes)
    return finish, forall


def _in_lock_step(steps: Handle, op: ir.Operation) -> tuple[Handle, Handle]:
    """All the keys of a tile take each step together. Returns one step, and the loop."""
    return transforms.tile(steps, [0] * common.rank(op) + [1])


def _key_lanes(op: ir.Operation, tuning: Tuning) -> int:
    return tuning.lanes(common.elements(op)[:-2])


def _search(target: Handle, op: ir.Operation, tuning: Tuning) -> Handle:
    """Schedules the first op and the last, and returns the scf.forall."""
    finish, forall = _tile_keys(target, common.last_dim(op, tuning.keys_per_tile), tuning)
    sizes = common.last_dim(op, _key_lanes(op, tuning))
    with transforms.each(transforms.match(forall, "mlirops.bounds")) as bounds:  # it may fold away
        transforms.mark(common.vectorize(bounds, sizes), "prefetch", tuning.prefetch_bytes)
    common.vectorize(finish, sizes)
    return forall


def _steps(forall: Handle) -> Handle:
    return transforms.match(forall, "mlirops.steps")


def _sweep_and_leaves(forall: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A masked vector of keys takes all the steps of a sweep in registers."""
    lanes = _key_lanes(op, tuning)
    with transforms.each(transforms.match(forall, "mlirops.starts")) as starts:
        common.vectorize(starts, common.last_dim(op, lanes))
    _in_lock_step(transforms.match(forall, "mlirops.leaf"), op)
    lanes *= tuning.sweep_vectors
    sweep = transforms.match(forall, "mlirops.sweep")
    _, loop = _in_lock_step(transforms.tile(sweep, common.last_dim(op, lanes))[0], op)
    common.vectorize_body(loop, lanes)
    transforms.keep_in_registers(loop)


def _binary(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _in_lock_step(_steps(_search(target, op, tuning)), op)


def _indexed(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    forall = _search(target, op, tuning)
    _in_lock_step(_steps(forall), op)
    _sweep_and_leaves(forall, op, tuning)


def _gathered(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Left scalar, a step through a sorter would be compiled to branches that mispredict."""
    step, _ = _in_lock_step(_steps(_search(target, op, tuning)), op)
    common.vectorize(step, common.last_dim(op, _key_lanes(op, tuning)))


def _swept(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _sweep_and_leaves(_search(target, op, tuning), op, tuning)


def _few_keys(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A tile takes one key from each of many rows."""
    _, forall = _tile_keys(target, [tuning.keys_per_tile, 1], tuning)
    _in_lock_step(_steps(forall), op)


def _sample(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _, forall = transforms.parallelize(target, common.last_dim(op, tuning.keys_per_tile))
    transforms.mark(forall, "cost", tuning.sample_cost * tuning.keys_per_tile)


def _interpolation(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    transforms.mark(target, "cost", tuning.key_cost * tuning.interpolated_per_tile)
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)


def _in_place(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _, forall = transforms.parallelize(target, [tuning.keys_per_tile])
    transforms.mark(forall, "cost", tuning.key_cost * tuning.keys_per_tile)


RECIPES: dict[str, common.Recipe[Tuning]] = {
    "in_place": _in_place,
    "binary": _binary,
    "gathered": _gathered,
    "indexed": _indexed,
    "few_keys": _few_keys,
    "swept": _swept,
    "sample": _sample,
    "interpolation": _interpolation,
}
