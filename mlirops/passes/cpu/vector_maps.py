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
    has_unrolled = False
    for op in rewrite.marked(module, "map_lanes"):
        work, lanes = Map.of(op), rewrite.attribute(op, "mlirops.map_lanes")
        if work is None or op.results or not work.rank or lanes not in (2, 4, 8, 16, 32, 64):
            problem = "expected an elementwise op on buffers, and a power of two up to 64"
            raise error_at(op, f"cannot be vectorized: {problem}")
        if fusion.on_real_numbers(work):
            has_unrolled |= work.unrolled > 1
            with rewrite.before(op):
                _vectorize(work, lanes)
            op.erase()
    if has_unrolled:  # each iteration keeps only the work that its index selects
        run_upstream(module.operation, "canonicalize,cse")


def _vectorize(work: Map, lanes: int) -> None:
    sizes = tensors.shape(work.outs[0])[: work.rank - (work.unrolled > 1)]
    inner = (work.long_loops or [0])[-1]
    length = index(sizes[inner])
    whole = length & -lanes
    with ExitStack() as nest:
        indices = [
            index(0) if axis == inner else nest.enter_context(control.loop(0, size))
            for axis, size in enumerate(sizes)
        ]
        with control.loop(0, whole, lanes) as indices[inner]:
            _Step(work, indices, inner, lanes, None).emit()
        if "mlirops.halve_tail" not in work.op.attributes:
            indices[inner] = whole
            with control.when(whole < length):
                _Step(work, indices, inner, lanes, length - whole).emit()
            return
        for part in (lanes >> level for level in range(1, lanes.bit_length())):
            indices[inner] = length & -2 * part
            with control.when((length & part).ne(0)):
                _Step(work, indices, inner, part, None).emit()


class _Step:
    """One vector along the loop `inner`, of which only `count` lanes exist unless that is None.

    An unrolled last loop takes one such vector for each of its iterations.
    """

    def __init__(
        self, work: Map, indices: Sequence[Scalar], inner: int, lanes: int, count: Scalar | None
    ) -> None:
        self._work, self._inner, self._lanes, self._count = work, inner, lanes, count
        self._iterations = [[*indices, index(n)][: work.rank] for n in range(work.unrolled)]

    def emit(self) -> None:
        loaded = [self._load(*each) for each in self._work.ins]
        results = []
        for number, indices in enumerate(map(list, self._iterations)):
            if self._inner in self._work.counted_axes:
                steps = vector.step(ir.VectorType.get([self._lanes], types.index()))
                indices[self._inner] += Scalar(steps)
            results.append(self._work.compute([each[number] for each in loaded], indices))
        for values, out in zip(zip(*results), self._work.outs):
            self._store([value.broadcast(self._lanes) for value in values], out)

    def _at(self, indices: Sequence[Scalar], axes: Axes, lane: Scalar | int = 0) -> list[Scalar]:
        return [indices[n] + lane if n == self._inner else indices[n] for n in axes]

    def _mask(self, unroll: int = 1) -> Scalar | None:
        if self._count is None:
            return None
        return vectors.first_lanes(self._count * unroll, self._lanes * unroll)

    def _is_contiguous(self, array: Value, axes: Axes) -> bool:
        """Whether one transfer will do. mlirops-flip-transfers takes whole reversed vectors."""
        stride = tensors.last_stride(array)
        return axes[-1] == self._inner and (stride == 1 or (stride == -1 and self._count is None))

    def _interleaved(self, array: Value, axes: Axes) -> tuple[Value, list[Scalar]] | None:
        """Where the vectors of all iterations lie interleaved, if they do."""
        has_both = len(self._iterations) > 1 and axes[-2:] == (self._inner, self._work.rank - 1)
        if not has_both or (joined := tensors.with_rows_joined(array)) is None:
            return None
        *outer, row, _ = self._at(self._iterations[0], axes)
        return joined, [*outer, row * len(self._iterations)]

    def _load(self, array: Value, axes: Axes) -> list[Scalar]:
        """Loads a vector for each unrolled iteration."""
        unroll, width = len(self._iterations), len(self._iterations) * self._lanes
        if (found := self._interleaved(array, axes)) is None:
            return [self._load_one(indices, array, axes) for indices in self._iterations]
        mixed = vectors.load(*found, width, self._mask(unroll))
        return [vectors.shuffle(mixed, range(number, width, unroll)) for number in range(unroll)]

    def _load_one(self, indices: Sequence[Scalar], array: Value, axes: Axes) -> Scalar:
        # LLVM would turn a select on vectors of one lane into a branch.
        if self._inner not in axes or self._lanes == 1:
            return tensors.load(array, *self._at(indices, axes))
        if self._is_contiguous(array, axes):
            return vectors.load(array, self._at(indices, axes), self._lanes, self._mask())
        last = index(self._lanes - 1) if self._count is None else self._count - 1
        per_lane = (self._at(indices, axes, last.min(lane)) for lane in range(self._lanes))
        return vectors.from_lanes([tensors.load(array, *at) for at in per_lane])

    def _store(self, values: Sequence[Scalar], array: Value) -> None:
        axes = tuple(range(self._work.rank))
        if (found := self._interleaved(array, axes)) is not None:
            vectors.store(vectors.interleave(values), *found, self._mask(len(values)))
            return
        for value, indices in zip(values, self._iterations):
            if self._is_contiguous(array, axes):
                vectors.store(value, array, indices, self._mask())
            elif self._count is None:
                for lane in range(self._lanes):
                    tensors.store(vectors.lane(value, lane), array, *self._at(indices, axes, lane))
            else:
                with control.loop(0, self._count) as number:
                    element = Scalar(vector.extract(value.value, [number.value], [types.DYNAMIC]))
                    tensors.store(element, array, *self._at(indices, axes, number))
