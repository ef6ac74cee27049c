"""mlirops.scan: every prefix along an axis, under an associative combiner."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from mlir import ir
from mlir.dialects import func, vector

from mlirops.dialect import fusion, scan_overflow, tuples
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require, require_same_dims
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.maps import Map
from mlirops.emit.scalar import (
    Index,
    Scalar,
    constant,
    from_attribute,
    index,
    number_attribute,
    select,
)
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

Combine = Callable[[Sequence[Scalar], Sequence[Scalar]], Sequence[Scalar]]

_CONVERSIONS = "arith.extf", "arith.truncf", "complex.create"
_SCALING = "arith.mulf", "arith.divf", "math.fma", "math.exp", "math.powf"


class Scan(Op):
    name = "mlirops.scan"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "axis": ir.IntegerAttr,
        "exclusive": ir.UnitAttr,
        "reverse": ir.UnitAttr,
        "include_initial": ir.UnitAttr,
        "identity": ir.ArrayAttr,
        "seeded": ir.UnitAttr,
        "regroup": ("always", "if_finite", "if_finite_input", "if_normal", "never"),
        "called": ir.StringAttr,
        "overflow": ir.ArrayAttr,
        "reduction": ("commutative", "idempotent", "logical", "first_best"),
    }

    @classmethod
    def build(
        cls, inputs: Sequence[Value], combine: Combine, totals: bool, **attributes: Any
    ) -> list[list[Value]]:
        """Returns the scanned arrays, then their totals if asked."""
        elements = [tensors.element_type(array) for array in inputs]
        shapes = _result_shapes(
            tensors.static_shape(inputs[0]), attributes["axis"], attributes["include_initial"]
        )
        results = [
            tuples.type_of([types.tensor(shape, element) for element in elements])
            for shape in shapes[: 1 + totals]
        ]
        op = cls.create(results, [tuples.pack(inputs)], regions=1, **attributes)
        with ir.InsertionPoint(block := op.regions[0].blocks.append(*elements, *elements)):
            given = control.wrap(block.arguments)
            vector.YieldOp(control.unwrap(combine(given[: len(inputs)], given[len(inputs) :])))
        return [tuples.unpack(result) for result in op.results]

    def arrays(self, value: Value) -> list[Value]:
        members = tuples.members(value)
        self.check(members, f"needs one {tuples.CAST} between {value.type} and its tensors")
        return members or []

    @property
    def inputs(self) -> list[Value]:
        return self.arrays(self.operation.operands[0])

    @property
    def state(self) -> list[ir.Type]:
        return [tensors.element_type(array) for array in self.inputs]

    @property
    def combiner(self) -> ir.Block:
        return rewrite.body(self.operation)

    def verify_types(self) -> None:
        inputs = [self.check_tensor("the input", array.type) for array in self.inputs]
        shape, axis = inputs[0].shape, self.checked_axis(inputs[0].rank)
        for number, array in enumerate(inputs):
            self.check_shape(f"input {number}", array.shape, shape)
            self.check(not types.is_complex(array), "takes a complex array as two real ones")
        self.check(
            not (self.get("exclusive") and self.get("include_initial")),
            "cannot have both 'exclusive' and 'include_initial'",
        )
        shapes = _result_shapes(shape, axis, self.get("include_initial"))
        for what, result, expected in zip(
            ("the result", "the total"), self.operation.results, shapes
        ):
            arrays = [self.check_tensor(what, type_) for type_ in tuples.member_types(result.type)]
            self.check_elements(what, [array.element_type for array in arrays], self.state)
            for array in arrays:
                self.check_shape(what, array.shape, expected)
            if rewrite.users(result):
                self.arrays(result)
        self._verify_identity()
        self.check_combiner(self.state)
        self.check(
            self.get("regroup") != "if_normal" or self._is_product(),
            """'regroup' is "if_normal"; expected the combiner to be a lone arith.mulf""",
        )
        if self.get("overflow") is not None:
            scan_overflow.verify(self, self.combiner)
        if self.get("reduction") is not None:
            self._verify_reduction()

    def _verify_reduction(self) -> None:
        kind, state = self.get("reduction"), self.state
        self.check(len(self.operation.results) == 2, "needs totals for 'reduction'")
        for name in ("overflow", "reverse"):
            self.check(self.get(name) is None, f"cannot have both 'reduction' and '{name}'")
        if kind == "logical":
            self.check_elements("a logical reduction's input", state, [types.integer(8)])
        self.check(
            kind != "first_best" or (len(state) > 1 and state[-1] == types.integer(64)),
            'needs keys, and then positions of i64, for "first_best"',
        )

    def _verify_identity(self) -> None:
        if self.get("identity") is None:
            for flag in ("exclusive", "include_initial", "seeded", "reduction"):
                self.check(not self.get(flag), f"needs an 'identity' for '{flag}'")
            return
        given = ir.ArrayAttr(self.operation.attributes["identity"])
        self.check(
            all(isinstance(number, ir.IntegerAttr | ir.FloatAttr) for number in given),
            f"'identity' is {given}; expected one number for each input",
        )
        self.check_elements("'identity'", [number.type for number in given], self.state)

    def _is_product(self) -> bool:
        step = rewrite.ops_of(self.combiner)[0]
        is_lone = len(rewrite.ops_of(self.combiner)) == 2 and len(self.state) == 1
        return is_lone and step.name == "arith.mulf"

    def regrouping(self) -> str:
        """Whether (ab)c may become a(bc). For a float product that can turn 0 into 0 * inf."""
        can_overflow = scales(self.combiner) or adds(self.combiner)
        inferred = "never" if self._is_product() else "if_finite" if can_overflow else "always"
        return str(self.get("regroup", inferred))

    def _may_be_redone(self) -> bool:
        """Whether every part of the state decides if regrouped results are done again in order."""
        return self.regrouping().startswith("if_finite") and scales(self.combiner)

    def _can_write_through(self, work: Map) -> bool:
        """Other work could drop a part of the state, which then would go unchecked."""
        checks_parts = self.get("overflow") is not None and len(self.state) > 1
        only_converts = all(step.name in _CONVERSIONS for step in work.steps)
        return only_converts or not (checks_parts or self._may_be_redone())

    def expand(self) -> None:
        op, axis = self.operation, self.get("axis")
        used = [result for result in op.results if rewrite.users(result)]
        scanned, totals = (
            self.arrays(op.results[n]) if n < len(op.results) and op.results[n] in used else []
            for n in range(2)
        )
        reader = fusion.producers(op, self.inputs)
        writer = fusion.consumer(op, scanned, self._can_write_through)
        first, *others = reader.arrays
        rank = tensors.rank(first)
        for array in others:
            require_same_dims("scan", "an array of `x`", array, "the first", first, range(rank))

        runs = tensors.runs_around(axis, rank)
        sources = [tensors.merge_dims(array, runs) for array in reader.arrays]
        # A total that is checked counts whether it is used or not.
        has_totals = bool(totals) or (len(op.results) > 1 and self.get("overflow") is not None)
        results = self.outline(lambda *x: self._emit(x, reader, writer, has_totals), *sources)

        sizes = tensors.shape(first)
        kept = sizes[:axis] + sizes[axis + 1 :]
        if self.get("include_initial"):
            sizes[axis] += 1
        prefixes, lasts = results[: len(writer.arrays)], results[len(results) - len(totals) :]
        shaped = [tensors.split_dims(each, runs, sizes) for each in prefixes]
        shaped += [tensors.split_dims(each, runs[::2], kept) for each in lasts]
        for old, new in zip(writer.arrays + totals, shaped, strict=True):
            old.replace_all_uses_with(tensors.cast(new, tensors.static_shape(old)))
        packing = [rewrite.produced_by(op.operands[0], tuples.CAST)]
        unpacking = [u for r in used for u in rewrite.users(r) if u.name == tuples.CAST]
        rewrite.erase_unused([*writer.ops, *unpacking, op, *filter(None, packing), *reader.ops])

    def _emit(
        self,
        sources: Sequence[Value],
        reader: fusion.Elementwise,
        writer: fusion.Elementwise,
        totals: bool,
    ) -> list[Value]:
        """One generic, whose loop `a` is a reduction so that tiling keeps its order."""
        outer, length, *inner = tensors.shape(sources[0])
        loops = "oai" if inner else "oa"
        initial, reverse = int(self.get("include_initial", False)), self.get("reverse", False)

        def along_axis(start: Index, size: Index, step: int = 1) -> Window:
            rank = len(loops)
            return Window([0, start, 0][:rank], [outer, size, *inner], [1, step, 1][:rank])

        if self.get("identity") is None:
            identity = [constant(0, element) for element in self.state]
            if totals:
                self._require_elements(length, [outer, *inner])
        else:
            identity = list(
                map(from_attribute, ir.ArrayAttr(self.operation.attributes["identity"]))
            )
        carries = [
            structured.fill(start, tensors.empty([outer, *inner], start.type)) for start in identity
        ]
        stored, write = [tensors.element_type(array) for array in writer.arrays], writer.apply
        called = self.get("called", "scan")
        checks = scan_overflow.checks_of(self.get("overflow", []), self.combiner, called)
        if not stored and (checks or self._may_be_redone()):  # the prefixes are what is checked
            stored, write = self.state, list
        for number, carry in enumerate(carries[1:], 1):  # or CSE would make them one
            rewrite.mark(carry.owner.operation, "carry", number)
        wholes = [tensors.allocate([outer, length + initial, *inner], each) for each in stored]
        # A reverse scan is a forward scan of reversed views.
        window = along_axis(length - 1, length, -1) if reverse else along_axis(initial, length)
        if reverse:
            sources = [window.of(source) for source in sources]
        targets = [window.of(whole) for whole in wholes] if reverse or initial else wholes

        combine = control.function(
            "combine", self.state * 2, lambda *pair: rewrite.inline(self.combiner, pair)
        )
        results = scan_generic(
            sources,
            targets,
            carries,
            reader.apply,
            combine,
            write if targets else lambda _: [],
            exclusive=self.get("exclusive", False),
            seeded=self.get("seeded", False),
            regroup=self.regrouping(),
            **({"overflow": self.get("overflow"), "called": called} if checks else {}),
        )
        if checks:
            steps = index(length) - int(self.get("exclusive", False) and not totals)
            seeds = identity if self.get("seeded") else None
            scan_overflow.require_fit(checks, sources, reader.apply, seeds, steps)
        scanned = results[: len(targets)]
        if reverse or initial:
            scanned = [window.put(part, whole) for part, whole in zip(scanned, wholes)]
        if initial and scanned:
            edge = along_axis(length if reverse else 0, 1)
            scanned = [
                edge.put(structured.fill(start, edge.of(whole)), whole)
                for start, whole in zip(write(identity), scanned)
            ]
        return scanned + results[len(targets) :] * totals

    @staticmethod
    def _require_elements(length: Index, kept: Sequence[Index]) -> None:
        require(
            index(length).ne(0) | tensors.product(kept).eq(0),
            "scan: the axis of `x` is empty; expected an `identity` to stand for its total",
        )


def scales(combiner: ir.Block) -> bool:
    """Whether it multiplies, divides or exponentiates floats."""
    return any(op.name in _SCALING for op in rewrite.ops_of(combiner))


def adds(combiner: ir.Block) -> bool:
    """Whether it adds or subtracts floats."""
    return any(op.name in ("arith.addf", "arith.subf") for op in rewrite.ops_of(combiner))


def _result_shapes(shape: Sequence[int], axis: int, include_initial: bool) -> list[list[int]]:
    """The static shapes of the scanned array and of its totals."""
    before, length, after = list(shape[:axis]), shape[axis], list(shape[axis + 1 :])
    grown = length + 1 if include_initial and length != types.DYNAMIC else length
    return [[*before, grown, *after], before + after]


def scan_generic(
    sources: Sequence[Value],
    targets: Sequence[Value],
    carries: Sequence[Value],
    read: Callable[[Sequence[Scalar]], Sequence[Scalar]],
    combine: func.FuncOp,
    write: Callable[[Sequence[Scalar]], Sequence[Scalar]],
    exclusive: bool,
    seeded: bool,
    **marks: rewrite.Mark,
) -> list[Value]:
    """The expanded form of a scan; `ScanLoop` reads it back."""
    loops = "oai"[: tensors.rank(sources[0])]

    def step(*at: Scalar) -> list[Scalar]:
        elements, so_far = read(at[: len(sources)]), at[len(sources) + len(targets) :]
        combined = control.call(combine, *so_far, *elements)
        if not seeded:
            first = structured.position(1).eq(0)
            combined = [select(first, alone, both) for alone, both in zip(elements, combined)]
        return [*write(so_far if exclusive else combined), *combined]

    return structured.generic(
        loops,
        [(source, loops) for source in sources],
        [(target, loops) for target in targets] + [(c, loops.replace("a", "")) for c in carries],
        step,
        in_order="a",
        scan="exclusive" if exclusive else "inclusive",
        **marks,
    )


def offsets_of(counts: Value, are_few: bool = True) -> Value:
    """For each row of counts: where each of its parts starts, and then its total."""
    [[offsets]] = Scan.build(
        [counts],
        lambda so_far, following: [so_far[0] + following[0]],
        totals=False,
        axis=1,
        include_initial=True,
        identity=[number_attribute(0, tensors.element_type(counts))],
        seeded=True,
        regroup="never" if are_few else None,  # a few are not worth compiling more variants
    )
    return offsets
