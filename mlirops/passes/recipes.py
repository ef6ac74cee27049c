"""The CPU schedule of each variant, as steps of the transform dialect."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from mlirops.emit import rewrite, structured, tensors, transforms, types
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


def _has_complex(op: ir.Operation) -> bool:
    """No vector can hold a complex number."""
    return any(isinstance(element, ir.ComplexType) for element in _elements(op))


def _vectorize_body(loop: Handle, lanes: int) -> None:
    """For a tile that is 1 in all of its loops but one."""
    transforms.simplify(loop, drop_unit_dims=True)
    transforms.vectorize(transforms.match_name(loop, "linalg.generic"), lanes)


def _vectorize(target: Handle, sizes: list[int]) -> None:
    """Whole vectors along the last loop, then a scalar remainder."""
    _, innermost = transforms.tile(target, sizes)
    _vectorize_body(transforms.peel(innermost), sizes[-1])


def _vectorize_elementwise(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if not _has_complex(op):
        _vectorize(target, _last_dim(op, tuning.lanes(_elements(op))))


def _carries(op: ir.Operation) -> list[int]:
    """The numbers of the operands that lack the scan's axis."""
    return [n for n, array in enumerate(op.operands) if tensors.rank(array) < _rank(op)]


def _state_lanes(op: ir.Operation, tuning: Tuning) -> int:
    return tuning.lanes(_elements(op)[number] for number in _carries(op))


def _stream(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)
    transforms.mark(target, "stream_from", tuning.stream_from_bytes)


def _chain(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    _stream(target, op, tuning)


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
    _, loop = transforms.tile(target, [0, _state_lanes(op, tuning)])
    transforms.mark(transforms.match_name(transforms.peel(loop), "linalg.generic"), "shuffle")


def _serial_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _parallelize_scan(target, op, tuning, [1])


def _rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _shuffle(_parallelize_scan(target, op, tuning, [1]), op, tuning)


def _columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    block = 8 * tuning.column_block_bytes // max(map(types.bits, _elements(op)))
    _vectorize_elementwise(_parallelize_scan(target, op, tuning, [1, 0, block]), op, tuning)


def _row_by_row(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Columns too few for a vector take one with a mask, and their carries stay in it."""
    if not _has_complex(op):
        _, loop = transforms.tile(target, [0, 1, 0])
        _vectorize_body(loop, _state_lanes(op, tuning))
        transforms.keep_in_registers(loop)


def _narrow_columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    sizes = [1, 0, _state_lanes(op, tuning)]
    _row_by_row(_parallelize_scan(target, op, tuning, sizes), op, tuning)


def _tile_keys(target: Handle, sizes: list[int], tuning: Tuning) -> tuple[Handle, Handle]:
    """Returns the op that finishes a tile of keys, and the scf.forall."""
    finish, forall = transforms.parallelize_with_producers(target, sizes)
    transforms.deduplicate(forall)
    transforms.mark(forall, "cost", tuning.key_cost * tuning.keys_per_tile)
    transforms.mark(forall, "stream_from", tuning.stream_from_bytes)
    return finish, forall


def _in_lock_step(steps: Handle, op: ir.Operation) -> tuple[Handle, Handle]:
    """All the keys of a tile take each step together. Returns one step, and the loop."""
    return transforms.tile(steps, [0] * _rank(op) + [1])


def _key_lanes(op: ir.Operation, tuning: Tuning) -> int:
    return tuning.lanes(_elements(op)[:1])


def _search(target: Handle, op: ir.Operation, tuning: Tuning, has_leaves: bool = False) -> Handle:
    """Schedules all but the steps, and returns those."""
    finish, forall = _tile_keys(target, _last_dim(op, tuning.keys_per_tile), tuning)
    for part in (transforms.match(forall, "mlirops.bounds"), finish):
        _vectorize(part, _last_dim(op, _key_lanes(op, tuning)))
    if has_leaves:
        _in_lock_step(transforms.match(forall, "mlirops.leaf"), op)
    return transforms.match(forall, "mlirops.steps")


def _binary(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _in_lock_step(_search(target, op, tuning), op)


def _indexed(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _in_lock_step(_search(target, op, tuning, has_leaves=True), op)


def _gathered(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Left scalar, a step through a sorter would be compiled to branches that mispredict."""
    step, _ = _in_lock_step(_search(target, op, tuning), op)
    _vectorize(step, _last_dim(op, _key_lanes(op, tuning)))


def _swept(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A masked vector of keys takes all its steps in registers."""
    lanes = _key_lanes(op, tuning) * tuning.sweep_vectors
    vector, _ = transforms.tile(_search(target, op, tuning, has_leaves=True), _last_dim(op, lanes))
    _, loop = _in_lock_step(vector, op)
    _vectorize_body(loop, lanes)
    transforms.keep_in_registers(loop)


def _few_keys(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A tile takes one key from each of many rows."""
    _, forall = _tile_keys(target, [tuning.keys_per_tile, 1], tuning)
    _in_lock_step(transforms.match(forall, "mlirops.steps"), op)


def _sample(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _, forall = transforms.parallelize(target, _last_dim(op, tuning.keys_per_tile))
    transforms.mark(forall, "cost", tuning.sample_cost * tuning.keys_per_tile)


def _vectorize_rows(tile: Handle, rows: ir.Operation, tuning: Tuning) -> None:
    """Interleaved tuples stay scalar, since upstream would load them lane by lane in a loop."""
    columns = [rewrite.producer(column) for column in structured.operands(rows)[0]]
    strides = {ir.DenseI64ArrayAttr(op.attributes["static_strides"])[0] for op in columns if op}
    if strides == {1}:
        _vectorize_elementwise(tile, rows, tuning)


def _gather_points(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A tile finds all its rows first, so that its loads follow each other closely."""
    _, forall = transforms.parallelize_with_producers(target, [tuning.rows_per_tile])
    transforms.mark(forall, "cost", tuning.miss_cost * tuning.rows_per_tile)
    transforms.mark(forall, "prefetch", tuning.prefetch_bytes)
    _vectorize_rows(
        transforms.match(forall, "mlirops.rows"), op.operands[0].owner.operation, tuning
    )


def _with_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Each task computes the rows of its own index tuples."""
    transforms.mark(target, "parallel")
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)
    rows = transforms.producer(transforms.match(target, "mlirops.tile_of_rows"), 0)
    [tile] = rewrite.marked(op, "tile_of_rows")
    _vectorize_rows(transforms.fuse_into(rows, target), tile.operands[0].owner.operation, tuning)


def _update_row(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Whole vectors, then a masked one."""
    if not _has_complex(op):
        lanes = tuning.lanes(_elements(op))
        _, loop = transforms.tile(target, [lanes])
        for part in transforms.split_off_last(loop):
            _vectorize_body(part, lanes)
            transforms.lower_masks(part)


def _short_sums(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.parallelize(target, [tuning.rows_per_tile])


def _row_sum(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Upstream would add up a vector's lanes one by one, and start from +0.0."""
    if not _has_complex(op):
        transforms.mark(target, "lanes", tuning.sum_vectors * tuning.lanes(_elements(op)[-1:]))


def _parallel(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")


def _blocks(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)


def _left_to_llvm(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """For loops of any strides and static sizes, which LLVM's vectorizer is better at."""
    transforms.mark(target, "parallel")
    transforms.mark(target, "autovectorize")


def _map(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    rows = [1] * (_rank(op) - 2) + [tuning.elements_per_task // tuning.rows_per_tile]
    sizes = [*rows, tuning.elements_per_task][-_rank(op) :]
    _left_to_llvm(transforms.parallelize(target, sizes)[1], op, tuning)


def _ranks(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A masked vector of elements is compared with each of the others in registers."""
    lanes = tuning.lanes(_elements(op))
    elements, _ = transforms.tile(target, [lanes])
    _, loop = transforms.tile(elements, [0, 1])
    _vectorize_body(loop, lanes)
    transforms.keep_in_registers(loop)


RECIPES: dict[str, Recipe] = {
    "rows": _rows,
    "serial_rows": _serial_rows,
    "columns": _columns,
    "narrow_columns": _narrow_columns,
    "chunk_narrow": _row_by_row,
    "chain": _chain,
    "chunk_rows": _shuffle,
    "chunk_columns": _vectorize_elementwise,
    "chunk_prefix": _vectorize_elementwise,
    "binary": _binary,
    "gathered": _gathered,
    "indexed": _indexed,
    "few_keys": _few_keys,
    "swept": _swept,
    "sample": _sample,
    "gather_points": _gather_points,
    "with_rows": _with_rows,
    "update_row": _update_row,
    "tiles": _parallel,
    "blocks": _blocks,
    "run_sum": _vectorize_elementwise,
    "short_sums": _short_sums,
    "row_sum": _row_sum,
    "flags": _vectorize_elementwise,
    "partial_results": _left_to_llvm,
    "map": _map,
    "short_rows": _parallel,
    "ranks": _ranks,
}
