"""An expanded scan on tensors, and the copies of it that become its variants."""

from __future__ import annotations

import copy

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value
from mlirops.passes.match.scan_loop import ScanLoop


class ExpandedScan(ScanLoop):
    """A scan on tensors. Each variant of it yields the results that are `used`."""

    def __init__(self, op: ir.Operation) -> None:
        super().__init__(op)
        self.fills = [f for c in self.carries if (f := rewrite.produced_by(c, "linalg.fill"))]
        read = [number for number, result in enumerate(op.results) if rewrite.users(result)]
        self.used = sorted({*range(len(self.targets)), *read})
        self.has_variants = bool(self.used) and len(self.fills) == len(self.carries)
        self.has_totals = len(self.used) > len(self.targets)

    def into(self, targets: list[Value]) -> ExpandedScan:
        """The same scan, whose variants write to other arrays."""
        twin = copy.copy(self)
        twin.targets = targets
        return twin

    def seeds(self) -> list[Scalar]:
        return [Scalar(fill.operands[0]) for fill in self.fills]

    def sizes(self) -> list[Scalar]:
        return [tensors.dim(self.sources[0], n) for n in range(tensors.rank(self.sources[0]))]

    def copy(self, variant: str, keeps_call: bool = False) -> list[Value]:
        """Clones the scan as `variant`. A kept call shows the combiner, but cannot vectorize."""
        mapping = dict(zip(structured.operands(self.op)[1], self.targets))
        for fill in self.fills:
            rewrite.clone(fill, mapping)
        twin = rewrite.clone(self.op, mapping)
        rewrite.mark(twin, "variant", variant)
        if not keeps_call:
            rewrite.inline_calls(twin)
        return [twin.results[number] for number in self.used]

    def untouched(self) -> list[Value]:
        """The results before any step."""
        results = [*self.targets, *(rewrite.clone(fill, {}).result for fill in self.fills)]
        return [results[number] for number in self.used]

    def if_empty(self) -> tuple[Scalar, control.Body]:
        """The case that skips an empty array, whose other dims could take for ever to loop over."""
        return tensors.product(self.sizes()).eq(0), self.untouched

    def replace(self, results: list[Value]) -> None:
        for number, result in zip(self.used, results):
            self.op.results[number].replace_all_uses_with(result)
        rewrite.erase_unused([self.op, *self.fills])
