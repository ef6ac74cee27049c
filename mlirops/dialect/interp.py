"""mlirops.interp: the piecewise linear function through some points, at each key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from mlirops.dialect import fusion
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require, require_same_dims
from mlirops.emit import control, structured, tensors, types, vectors
from mlirops.emit.scalar import Scalar, select
from mlirops.emit.types import Value


class Curve(NamedTuple):
    """A key's rank is the number of points that are not after it."""

    xs: Value
    ys: Value
    left: Scalar
    right: Scalar

    def length(self) -> Scalar:
        return tensors.dim(self.xs, 0)

    def step(self, key: Scalar, rank: Scalar, half: Scalar) -> Scalar:
        """One step of a binary search."""
        return select(_read(self.xs, [rank + half - 1]) <= key, rank + half, rank)

    def ranks(self, *keys: Scalar) -> list[Scalar]:
        def halve(span: Scalar, *ranks: Scalar) -> list[Scalar]:
            half = span + 1 >> 1
            return [span - half, *(self.step(*each, half) for each in zip(keys, ranks))]

        start: list[control.Given] = [self.length(), *[0] * len(keys)]
        found: list[Scalar] = control.repeat(start, lambda span, *_: span > 0, halve)
        return found[1:]

    def around(self, ranks: Sequence[Scalar]) -> list[Scalar]:
        """The two points around a rank, or vectors of those around several. Outside, an end."""
        sides = [(n - 1).max(0) for n in ranks], [n.min(self.length() - 1) for n in ranks]
        return [_read(table, at) for table in (self.xs, self.ys) for at in sides]

    def at(self, x: Scalar, points: Sequence[Scalar]) -> Scalar:
        """NumPy's steps, and so its bits. An infinite end gives NaN, so it then tries the other."""
        x0, x1, y0, y1 = points
        slope = (y1 - y0) / (x1 - x0)
        forward, back = slope * (x - x0) + y0, slope * (x - x1) + y1
        back = select(back.is_nan() & y0.eq(y1), y0, back)
        inside = select(x.eq(x0), y0, select(forward.is_nan(), back, forward))
        inside = select(x.is_nan(), select(self.length().eq(1), y0, x), inside)
        return select(x < x0, self.left, select(x > x1, self.right, inside))

    def value(self, x: Scalar) -> Scalar:
        return self.at(x, self.around(self.ranks(x)))


def _read(table: Value, positions: Sequence[Scalar]) -> Scalar:
    found = [tensors.load(table, at) for at in positions]
    return (vectors.from_lanes(found) if found[1:] else found[0]).to(types.real(64))


class Interp(Op):
    name = "mlirops.interp"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {}

    def verify_types(self) -> None:
        (keys, xp, fp, *ends), double = self.operation.operands, types.real(64)
        shape = self.check_tensor("'keys'", keys.type).shape
        self.check_array("'keys'", keys.type, shape, double)
        self.check_array("the result", self.operation.result.type, shape, double)
        for name, end in zip(("'left'", "'right'"), ends):
            self.check_array(name, end.type, [], double)
        points = self.check_tensor("'xp'", xp.type).shape
        self.check_shape("'xp'", points, [types.DYNAMIC])
        self.check_shape("'fp'", self.check_tensor("'fp'", fp.type).shape, points)
        for name, element in zip(("'xp'", "'fp'"), map(tensors.element_type, (xp, fp))):
            expected = "expected f32, f64, i32 or i64"
            self.check(str(element)[1:] in ("32", "64"), f"{name} holds {element}; {expected}")

    def expand(self) -> None:
        op, (keys, xp, fp, *ends) = self.operation, self.operation.operands
        require_same_dims("interp", "`fp`", fp, "`xp`", xp, range(1))
        require(tensors.dim(xp, 0) > 0, "interp: `xp` is empty")
        reader = fusion.producers(op, [keys], fusion.on_real_numbers)
        fusion.tell_sizes(op.result, tensors.shape(reader.arrays[0]))
        writer = fusion.single_consumer(op)

        def emit(xs: Value, ys: Value, left: Scalar, right: Scalar, *sources: Value) -> list[Value]:
            return [self._emit(Curve(xs, ys, left, right), reader, sources, writer)]

        tables, sources = map(tensors.flatten, (xp, fp)), map(tensors.flatten, reader.arrays)
        [flat] = self.outline(emit, *tables, *map(tensors.load, ends), *sources)
        fusion.finish(
            op, writer, [tensors.unflatten(flat, tensors.shape(reader.arrays[0]))], reader
        )

    def _emit(
        self,
        curve: Curve,
        reader: fusion.Elementwise,
        sources: Sequence[Value],
        writer: fusion.Elementwise,
    ) -> Value:
        result = tensors.allocate(tensors.shape(sources[0]), tensors.element_type(writer.arrays[0]))
        value = lambda *at: writer.apply([curve.value(*reader.apply(at))])  # noqa: E731
        return structured.elementwise(sources, [result], value)[0]
