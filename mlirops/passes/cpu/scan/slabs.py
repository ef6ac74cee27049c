"""A scan along a short axis, in vectors that span several rows.

A slab is what one outer index holds. Each lane folds the elements of its own column, from the first
up to its own. That repeats work, but it keeps the serial order and needs no shuffle.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mlir import ir
from mlir.dialects import vector

from mlirops.emit import control, rewrite, tensors, types, vectors
from mlirops.emit.control import Carried
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.scan_loop import ScanLoop


def can_scan(scan: ScanLoop, tuning: Tuning) -> bool:
    """Whether the arrays are real, maskable and whole, which a reverse scan's views are not."""
    arrays = [*scan.sources, *scan.targets]
    is_view = any(rewrite.produced_by(each, "tensor.extract_slice") for each in arrays)
    has_masks = tuning.has_masks(map(tensors.element_type, arrays))
    return has_masks and not is_view and not tensors.any_complex(arrays)


def is_profitable(scan: ScanLoop, length: Scalar, width: Scalar, tuning: Tuning) -> Scalar:
    """Whether slabs are small enough to beat the variants that take a vector for each row."""
    lanes = tuning.lanes(scan.state)
    return (
        (length <= min(tuning.slab_up_to_length, lanes - 1))
        & (length * width.min(lanes) <= tuning.slab_steps_per_row * lanes)
        & (width <= tuning.elements_per_slab_task // lanes)
    )


def emit(scan: ScanLoop, seeds: Sequence[Scalar], tuning: Tuning) -> list[Value]:
    sizes = tensors.shape(scan.sources[0])
    length, width, size = index(sizes[1]), tensors.product(sizes[2:]), tensors.product(sizes)
    sources = list(map(tensors.flatten, scan.sources))
    lanes = tuning.slab_vectors * tuning.lanes(scan.state)
    # As wide as the elements, so that one comparison gives the mask of a whole vector.
    counter = types.integer(max(32, *map(types.bits, scan.state)))
    row, slab = width.to(counter), (length * width).to(counter)

    def scan_vector(at: Scalar, positions: Scalar, exists: Scalar | None) -> list[Scalar]:
        """`positions` has each lane's position in its slab."""

        def read(at: Scalar, mask: Scalar | None) -> list[Scalar]:
            return scan.read([vectors.load(source, [at], lanes, mask) for source in sources])

        def step(iteration: Scalar, reached: Scalar, *so_far: Scalar) -> list[Scalar]:
            """`reached` has the positions that the lanes read from."""
            back, counts = (length - 1 - iteration) * width, reached >= 0
            extended = scan.extend(so_far, read(at - back, counts), reached < row)
            return [reached + row, *(select(counts, *pair) for pair in zip(extended, so_far))]

        if exists is not None:
            positions = select(exists, positions, -1)
        start = [positions + (row - slab), *(seed.broadcast(lanes) for seed in seeds)]
        _, *state = control.fold(0, length - 1, start, step)
        if not scan.exclusive:
            state = scan.extend(state, read(at, exists), positions < row)
        return scan.write(state)

    def scan_tile(task: Scalar, *wholes: Value) -> list[tensors.Part]:
        first, count = tensors.tile_of(task, tuning.elements_per_slab_task, size)
        window, whole = Window([first], [count]), count & -lanes

        def step(is_partial: bool, at: Scalar, positions: Scalar, *parts: Value) -> list[Carried]:
            exists = vectors.first_lanes(count - at, lanes) if is_partial else None
            results = scan_vector(first + at, positions, exists)
            stored = (vectors.store(x, part, [at], exists) for x, part in zip(results, parts))
            return [_wrapped(positions + advance, slab), *stored]

        advance, offset = slab.like(lanes) % slab, (first % index(slab)).to(counter)
        start: list[Carried] = [_wrapped(lane_positions + offset, slab), *map(window.of, wholes)]
        start = control.fold(0, whole, start, partial(step, False), step=lanes)
        _, *parts = control.fold(whole, count, start, partial(step, True), step=lanes)
        return [(part, window) for part in parts]

    lane_positions = _lane_numbers(lanes, counter) % slab
    tasks = size.ceil_div(tuning.elements_per_slab_task)
    flat = list(map(tensors.flatten, scan.targets))
    results = tensors.forall([tasks], flat, scan_tile, variant="slabs")
    return [tensors.unflatten(x, tensors.shape(like)) for x, like in zip(results, scan.targets)]


def _lane_numbers(lanes: int, element: ir.Type) -> Scalar:
    return Scalar(vector.step(ir.VectorType.get([lanes], types.index()))).to(element)


def _wrapped(positions: Scalar, slab: Scalar) -> Scalar:
    return select(positions < slab, positions, positions - slab)
