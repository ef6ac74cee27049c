"""mlirops.collapse_sum: the sum over the dims that a broadcast would add or stretch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from mlir import ir
from mlir.dialects import complex as complex_

from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, constant, index, select
from mlirops.emit.types import Value
from mlirops.errors import overflow_message


class CollapseSum(Op):
    name = "mlirops.collapse_sum"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "overflow": ("signed", "unsigned"),
        "seeded": ir.UnitAttr,
        "exact": ir.UnitAttr,
    }

    def verify_types(self) -> None:
        given, *dynamic = self.operation.operands
        source = self.check_tensor("the input", given.type)
        result = self.check_tensor("the result", self.operation.result.type)
        element = source.element_type
        self.check(
            result.element_type == element,
            f"the result holds {result.element_type}; expected {element}",
        )
        self.check(
            not (types.is_float(element) and types.bits(element) == 16),
            f"would accumulate in {element}; extend the input to f32 first",
        )
        self.check(
            self.get("overflow") is None or element == types.integer(32),
            f"checks sums of {element} for overflow; expected i32",
        )
        self.check(
            result.rank <= source.rank,
            f"the result has rank {result.rank}; expected at most {source.rank}",
        )
        wanted = result.shape.count(types.DYNAMIC)
        self.check(
            len(dynamic) == wanted,
            f"has {len(dynamic)} sizes; expected {wanted}, one for each '?' of the result",
        )
        aligned = source.shape[source.rank - result.rank :]
        expected = [1 if size == 1 else full for size, full in zip(result.shape, aligned)]
        self.check_shape("the result", result.shape, expected)

    def checked_target(self, sizes: Sequence[Scalar]) -> tuple[list[Index], list[Scalar]]:
        """The result's shape, and for each of the input's `sizes` whether it is summed."""
        dynamic = list(self.operation.operands)[1:]
        target = tensors.join_static(dynamic, tensors.static_shape(self.operation.result))
        dropped = len(sizes) - len(target)
        for axis, (given, size) in enumerate(zip(target, sizes[dropped:])):
            wanted, must_agree = index(given), self.get("exact") and isinstance(given, Scalar)
            require(
                wanted.eq(size) if must_agree else wanted.eq(1) | wanted.eq(size),
                *(f"collapse_sum: dim {axis} of `shape` is ", wanted),
                *("; expected " if must_agree else "; expected 1, or ", size),
                f" as in dim {axis + dropped} of `x`",
            )
        return target, [index(size).eq(1) for size in [1] * dropped + target]

    def expand(self) -> None:
        """Each result is a nest of loops over its terms, which are added in 64 bits."""
        source = self.operation.operands[0]
        element, sizes = tensors.element_type(source), list(map(index, tensors.shape(source)))
        target, summed = self.checked_target(sizes)
        dropped, is_unsigned = len(sizes) - len(target), self.get("overflow") == "unsigned"
        is_float = not isinstance(element, ir.IntegerType)
        wide = types.real(64) if is_float else types.integer(64)

        def add_terms(position: list[Scalar], at: list[Scalar], sums: Sequence[Scalar]) -> Any:
            if (axis := len(at)) == len(sizes):
                term = parts_of(tensors.load(source, *at).as_unsigned(is_unsigned))
                return [total + part.to(wide) for total, part in zip(sums, term)]
            end = select(summed[axis], sizes[axis], position[axis] + 1)
            inner = lambda n, *held: add_terms(position, [*at, n], held)  # noqa: E731
            return control.fold(position[axis], end, sums, inner)

        def total() -> list[Scalar]:
            # -0.0 changes no term, so a sum that starts from it starts from its first.
            zero = constant(-0.0 if is_float and not self.get("seeded") else 0, wide)
            start = select(tensors.product(sizes).eq(0), 0, zero)
            position = [index(0)] * dropped + list(map(structured.position, range(len(target))))
            sums = add_terms(position, [], [start] * (2 if types.is_complex(element) else 1))
            if not isinstance(element, ir.ComplexType):
                return [sums[0].to(stored)]
            parts = (each.to(element.element_type).value for each in sums)
            return [Scalar(complex_.create_(element, *parts))]

        stored = wide if self.get("overflow") else element
        [sums] = structured.elementwise([], [tensors.empty(target, stored)], total)
        if self.get("overflow"):
            require_sums_fit(sums, is_unsigned)
            narrow = tensors.empty(target, element)
            [sums] = structured.elementwise([sums], [narrow], lambda x: [x.to(element)])
        self.replace([sums])


def parts_of(number: Scalar) -> list[Scalar]:
    if not types.is_complex(number.type):
        return [number]
    return [Scalar(complex_.re(number.value)), Scalar(complex_.im(number.value))]


def require_sums_fit(sums: Value, is_unsigned: bool) -> None:
    """Checks that sums of 64 bits fit in 32."""
    dtype, minimum = ("uint32", 0) if is_unsigned else ("int32", -(1 << 31))
    require(
        ~structured.any_of([sums], lambda total: (total - minimum >> 32).ne(0)),
        overflow_message("collapse_sum", "sum", dtype),
        error="overflow",
    )
