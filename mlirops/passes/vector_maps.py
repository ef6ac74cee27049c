"""Elementwise work in vectors, with a masked one for the rest of each row.

Upstream's vectorizer needs a peeled loop, which no static size gives, and LLVM's gives up on the
rare branches in sin and log.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from mlir import ir
from mlir.dialects import vector

from mlirops.dialect import fusion
from mlirops.emit import control, rewrite, tensors, types, vectors
from mlirops.emit.context import error_at, run_upstream
from mlirops.emit.maps import Axes, Map
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import Value


def vectorize_maps(module: ir.Module) -> None:
    """Vectorizes the elementwise ops that the schedule marked `mlirops.map_lanes`."""
    if any(rewrite.find(op, "affine.apply") for op in rewrite.marked(module, "map_lanes")):
        run_upstream(module.operation, "lower-affine")  # tiling offsets each linalg.index with one
    for op in rewrite.marked(module, "map_lanes"):
        work, lanes = Map.of(op), rewrite.attribute(op, "mlirops.map_lanes")
        if work is None or op.results or not work.rank or lanes not in (2, 4, 8, 16, 32, 64):
            problem = "expected an elementwise op on buffers, and a power of two up to 64"
            raise error_at(op, f"cannot be vectorized: {problem}")
        if fusion.on_real_numbers(work):
            with rewrite.before(op):
                _vectorize(work, lanes)
            op.erase()


def _vectorize(work: Map, lanes: int) -> None:
    sizes = tensors.shape(work.outs[0])
    longer = [axis for axis, size in enumerate(sizes) if isinstance(size, Scalar) or size != 1]
    inner = longer[-1] if longer else 0
    length = index(sizes[inner])
    whole = length & -lanes
    with ExitStack() as nest:
        place = [
            index(0) if axis == inner else nest.enter_context(control.loop(0, size))
            for axis, size in enumerate(sizes)
        ]
        with control.loop(0, whole, lanes) as place[inner]:
            _Step(place, inner, lanes, None).emit(work)
        place[inner] = whole
        with control.when(whole < length):
            _Step(place, inner, lanes, length - whole).emit(work)


class _Step:
    """One vector along the loop `inner`, of which only `count` lanes exist unless that is None."""

    def __init__(
        self, place: Sequence[Scalar], inner: int, lanes: int, count: Scalar | None
    ) -> None:
        self._place, self._inner, self._lanes, self._count = place, inner, lanes, count
        self._mask = None if count is None else vectors.first_lanes(count, lanes)

    def emit(self, work: Map) -> None:
        place = list(self._place)
        if self._inner in work.counted_axes:
            steps = vector.step(ir.VectorType.get([self._lanes], types.index()))
            place[self._inner] += Scalar(steps)
        results = work.compute([self._load(*each) for each in work.ins], place)
        for result, out in zip(results, work.outs):
            self._store(result.spread(self._lanes), out, tuple(range(work.rank)))

    def _at(self, axes: Axes, lane: Scalar | int = 0) -> list[Scalar]:
        return [self._place[n] + lane if n == self._inner else self._place[n] for n in axes]

    def _is_contiguous(self, array: Value, axes: Axes) -> bool:
        """mlirops-flip-transfers takes whole vectors of a reversed view."""
        stride = ir.MemRefType(array.type).get_strides_and_offset()[0][-1]
        return axes[-1] == self._inner and (stride == 1 or (stride == -1 and self._count is None))

    def _load(self, array: Value, axes: Axes) -> Scalar:
        if self._inner not in axes:
            return tensors.load(array, *self._at(axes))
        if self._is_contiguous(array, axes):
            return vectors.load(array, self._at(axes), self._lanes, self._mask)
        last = index(self._lanes - 1) if self._count is None else self._count - 1
        places = (self._at(axes, last.min(lane)) for lane in range(self._lanes))
        return vectors.from_lanes([tensors.load(array, *at) for at in places])

    def _store(self, value: Scalar, array: Value, axes: Axes) -> None:
        if self._is_contiguous(array, axes):
            vectors.store(value, array, self._at(axes), self._mask)
        elif self._count is None:
            for lane in range(self._lanes):
                tensors.store(vectors.lane(value, lane), array, *self._at(axes, lane))
        else:
            with control.loop(0, self._count) as number:
                element = Scalar(vector.extract(value.value, [number.value], [types.DYNAMIC]))
                tensors.store(element, array, *self._at(axes, number))
