"""The CPU schedule of each variant, as steps of the transform dialect."""

from __future__ import annotations

import functools
from collections.abc import Callable

from mlir import ir

from mlirops.emit import tensors, transforms, types
from mlirops.emit.transforms import Handle
from mlirops.passes.tuning import Tuning

# It is given a handle to the variant, and the variant itself to read ranks and types from.
Recipe = Callable[[Handle, ir.Operation, Tuning], None]


def _elements(op: ir.Operation) -> list[ir.Type]:
    return [tensors.element_type(array) for array in op.operands]


def _rank(op: ir.Operation) -> int:
    return max(map(tensors.rank, op.operands))


def _last_dim(op: ir.Operation, size: int) -> list[int]:
    """Tile sizes that are 1 in every loop but the last."""
    return [1] * (_rank(op) - 1) + [size]


def _vectorize(target: Handle, sizes: list[int]) -> None:
    """Whole vectors along the last loop, then a scalar remainder."""
    _, innermost = transforms.tile(target, sizes)
    whole = transforms.peel(innermost)
    transforms.simplify(whole, drop_unit_dims=True)
    transforms.vectorize(transforms.match_name(whole, "linalg.generic"), sizes[-1])


def _vectorize_elementwise(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if not any(isinstance(element, ir.ComplexType) for element in _elements(op)):
        _vectorize(target, _last_dim(op, tuning.lanes(_elements(op))))


def _carries(op: ir.Operation) -> list[int]:
    """The numbers of the operands that lack the scan's axis."""
    return [n for n, array in enumerate(op.operands) if tensors.rank(array) < _rank(op)]


def _stream(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)
    transforms.mark(target, "stream_from", tuning.stream_from_bytes)


def _parallelize_scan(target: Handle, op: ir.Operation, tuning: Tuning, sizes: list[int]) -> Handle:
    """Each task starts its own carries."""
    fills = [transforms.producer(target, number) for number in _carries(op)]
    tile, forall = transforms.parallelize(target, sizes)
    _stream(forall, op, tuning)
    for fill in fills:
        transforms.fuse_into(fill, forall)
    return tile


def _shuffle(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Upstream cannot vectorize along the axis, so whole tiles are marked for shuffles."""
    state = [_elements(op)[number] for number in _carries(op)]
    _, loop = transforms.tile(target, [0, tuning.lanes(state)])
    transforms.mark(transforms.match_name(transforms.peel(loop), "linalg.generic"), "shuffle")


def _serial_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _parallelize_scan(target, op, tuning, [1])


def _rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _shuffle(_parallelize_scan(target, op, tuning, [1]), op, tuning)


def _columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    block = 8 * tuning.column_block_bytes // max(map(types.bits, _elements(op)))
    _vectorize_elementwise(_parallelize_scan(target, op, tuning, [1, 0, block]), op, tuning)


def _in_lock_step(target: Handle, sizes: list[int], tuning: Tuning) -> tuple[Handle, ...]:
    """All the keys of a tile take each step together. Returns the bounds, a step and the finish."""
    finish, forall = transforms.parallelize_with_producers(target, sizes)
    transforms.deduplicate(forall)
    transforms.mark(forall, "cost", tuning.key_cost * tuning.keys_per_tile)
    transforms.mark(forall, "stream_from", tuning.stream_from_bytes)
    step, _ = transforms.tile(transforms.match(forall, "mlirops.steps"), [0] * len(sizes) + [1])
    return transforms.match(forall, "mlirops.bounds"), step, finish


def _search(target: Handle, op: ir.Operation, tuning: Tuning, sweeps: bool = False) -> None:
    bounds, step, finish = _in_lock_step(target, _last_dim(op, tuning.keys_per_tile), tuning)
    vectors = _last_dim(op, tuning.lanes(_elements(op)[:1]))
    for part in (bounds, step, finish) if sweeps else (bounds, finish):
        _vectorize(part, vectors)


def _few_keys(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A tile takes one key from each of many rows."""
    _in_lock_step(target, [tuning.keys_per_tile, 1], tuning)


def _sample(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _, forall = transforms.parallelize(target, _last_dim(op, tuning.keys_per_tile))
    transforms.mark(forall, "cost", tuning.sample_cost * tuning.keys_per_tile)


RECIPES: dict[str, Recipe] = {
    "rows": _rows,
    "serial_rows": _serial_rows,
    "columns": _columns,
    "chain": _stream,
    "chunk_rows": _shuffle,
    "chunk_columns": _vectorize_elementwise,
    "chunk_prefix": _vectorize_elementwise,
    "binary": _search,
    "indexed": _search,
    "few_keys": _few_keys,
    "swept": functools.partial(_search, sweeps=True),
    "sample": _sample,
}
