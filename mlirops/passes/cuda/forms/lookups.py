"""repeat and interp: a thread for each element of the result makes a binary search."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.dialect import fusion
from mlirops.dialect.interp import Curve, Interp
from mlirops.dialect.repeat import Repeat, Runs
from mlirops.emit import gpu, tensors
from mlirops.emit.types import Value


class _Repeat(Repeat):
    def _emit(self, runs: Runs) -> Value:
        result = tensors.buffer([runs.total], runs.element)
        with gpu.each("thread", "repeat", runs.total) as (position,):
            tensors.store(runs.value(runs.run_at(position)), result, position)
        return tensors.as_tensor(result)


class _Interp(Interp):
    def _emit(
        self,
        curve: Curve,
        reader: fusion.Elementwise,
        sources: Sequence[Value],
        writer: fusion.Elementwise,
    ) -> Value:
        count = tensors.dim(sources[0], 0)
        result = tensors.buffer([count], tensors.element_type(writer.arrays[0]))
        with gpu.each("thread", "interp", count) as (position,):
            [value] = writer.apply([curve.value(reader.load(sources, position))])
            tensors.store(value, result, position)
        return tensors.as_tensor(result)


FORMS = _Repeat, _Interp
