"""Interpolation by tiles of keys, each of which searches only between its least and its greatest.

So keys that are sorted, or merely close, take few steps or none. Others start from a guide.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from mlirops.dialect import fusion
from mlirops.dialect.interp import Curve, Interp
from mlirops.emit import control, machine, native, structured, tensors, types, vectors
from mlirops.emit.scalar import Scalar, boolean, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.search.guide import Guide
from mlirops.passes.cpu.tuning import host


def _least(a: Scalar, b: Scalar) -> Scalar:
    return select(b < a, b, a)


def _greatest(a: Scalar, b: Scalar) -> Scalar:
    return select(b > a, b, a)


def _across_lanes(pick: Callable[[Scalar, Scalar], Scalar], values: Scalar) -> Scalar:
    while (half := (values.lanes or 1) // 2) > 0:
        values = pick(*(vectors.shuffle(values, range(n, n + half)) for n in (0, half)))
    return vectors.lane(values, 0)


def _extremes(keys: Value, count: Scalar, lanes: int) -> list[Scalar]:
    """Without NaN, whose value does not depend on its rank."""
    picks = _least, _greatest

    def step(at: Scalar, *so_far: Scalar) -> list[Scalar]:
        following = vectors.load(keys, [at], lanes)
        return [pick(each, following) for pick, each in zip(picks, so_far)]

    start = [constant(float(n), types.real(64)).broadcast(lanes) for n in ("inf", "-inf")]
    return list(map(_across_lanes, picks, control.fold(0, count, start, step, step=lanes)))


class _Points:
    """A curve's points, as a guide reads them."""

    def __init__(self, curve: Curve) -> None:
        self.table, self.descending = curve.xs, boolean(False)

    def comparable(self, element: Scalar) -> Scalar:
        return element.to(types.real(64))

    def precedes(self, element: Scalar, bound: Scalar) -> Scalar:
        return self.comparable(element) <= bound


def _ranks(
    curve: Curve, guide: Guide, keys: Value, count: Scalar, ends: Sequence[Scalar], lanes: int
) -> Value:
    """All keys take each step together, so that their cache misses overlap."""
    ranks, (lowest, highest) = tensors.buffer(tensors.shape(keys), types.index()), ends

    def from_guide() -> list[Scalar]:
        with control.loop(0, count, lanes) as at:
            buckets = guide.buckets.of(vectors.load(keys, [at], lanes))
            for lane in range(lanes):
                rank = guide.lowest(index(vectors.lane(buckets, lane)))
                tensors.store(rank.min(curve.length() - guide.stretch), ranks, at + lane)
        return [guide.stretch]

    def from_lowest() -> list[Scalar]:
        structured.fill(lowest, ranks)
        return [highest - lowest]

    def halve(span: Scalar) -> list[Scalar]:
        half = span + 1 >> 1
        with control.loop(0, count, 2) as pair:
            for at in (pair, pair + 1):
                rank = curve.step(tensors.load(keys, at), tensors.load(ranks, at), half)
                tensors.store(rank, ranks, at)
        return [span - half]

    saves_steps = guide.is_profitable & (guide.stretch * 4 < highest - lowest)
    span = control.branch(saves_steps, from_guide, from_lowest)
    control.repeat(span, lambda span: span > 0, halve)
    return ranks


def _in_place(
    curve: Curve, guide: Guide, keys: Value, count: Scalar, lanes: int, wide: int
) -> None:
    """Turns keys into values. `count` is a multiple of `wide`, and that of `lanes`."""
    lowest, highest = curve.ranks(*_extremes(keys, count, wide))

    def each_vector(points_at: Callable[[Scalar], Sequence[Scalar]]) -> None:
        with control.loop(0, count, lanes) as at:
            vectors.store(curve.at(vectors.load(keys, [at], lanes), points_at(at)), keys, [at])

    def on_one_piece() -> None:
        points = curve.around([lowest])
        each_vector(lambda _: points)

    def on_several() -> None:
        values = tensors.as_buffer(curve.ys)
        ranks = _ranks(curve, guide, keys, count, [lowest, highest], lanes)
        spread = (highest - lowest) * types.byte_size(tensors.element_type(curve.ys))
        with control.loop(0, select(spread > host().llc_bytes // 4, count, 0)) as at:
            machine.prefetch(native.element_address(values, [tensors.load(ranks, at).value]))
        each_vector(lambda at: curve.around([tensors.load(ranks, at + n) for n in range(lanes)]))

    control.branch(highest > lowest, on_several, on_one_piece)


class TiledInterp(Interp):
    def _emit(
        self,
        curve: Curve,
        reader: fusion.Elementwise,
        sources: Sequence[Value],
        writer: fusion.Elementwise,
    ) -> Value:
        tuning, double, total = host(), types.real(64), tensors.dim(sources[0], 0)
        lanes, size = tuning.lanes([double]), tuning.interpolated_per_tile
        wide = lanes * tuning.strip_vectors
        sources = list(map(tensors.as_buffer, sources))
        result = tensors.buffer([total], tensors.element_type(writer.arrays[0]))
        guide = Guide(_Points(curve), total, curve.length().bit_length(), 0, tuning)
        copy = functools.partial(structured.elementwise, variant="row")

        def interpolate(task: Scalar) -> None:
            start, count = tensors.tile_of(task, size, total)
            keys, tile = tensors.buffer([size], double), Window([start], [count])
            used, padded = Window([index(0)], [count]).of(keys), count + wide - 1 & -wide
            vectors.store(constant(float("nan"), double).broadcast(wide), keys, [padded - wide])
            copy(list(map(tile.of, sources)), [used], lambda *at: reader.apply(at))
            _in_place(curve, guide, keys, padded, lanes, wide)
            copy([used], [tile.of(result)], lambda *at: writer.apply(at), variant="row.written")

        tensors.forall([total.ceil_div(size)], [], interpolate, variant="interpolation")
        return tensors.as_tensor(result)
