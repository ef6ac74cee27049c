"""The forms of a sort: by rank, by quicksort and by samplesort."""

from __future__ import annotations

import math

from mlirops.dialect.sort import Sort
from mlirops.emit import control, rewrite, tensors, types
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value
from mlirops.passes.cpu.sort import ranks
from mlirops.passes.cpu.sort.entries import Keys
from mlirops.passes.cpu.sort.rows import Rows, bucket_bits
from mlirops.passes.cpu.tuning import host


class TiledSort(Sort):
    def _element_for(self, key: Scalar) -> Scalar:
        """Undoes `_key`. Of the zeros and the NaNs it gives the usual one."""
        element, sign = tensors.element_type(self.operation.operands[0]), 1 << key.bits - 1
        key = (~key if self.get("descending") else key).as_unsigned(False)
        raw = key if self.get("unsigned") else key ^ sign
        if not types.is_float(element):
            return raw
        number = select(raw < 0, -raw | sign, raw).bitcast(element)
        return select(raw.eq(sign - 1), math.nan, number)

    def _emit(self, rows: Value) -> list[Value]:
        flat, tuning = tensors.flatten(rows), host()
        count, length = map(index, tensors.shape(rows))
        keys = Keys(lambda element: self._key(element)[0].as_unsigned(), self._element_for)
        sorted_, *orders = self.operation.results
        values = order = None
        if rewrite.users(sorted_) or not orders:
            values = tensors.buffer(tensors.shape(flat), tensors.element_type(flat))
        if orders:
            order = tensors.buffer(tensors.shape(flat), types.integer(64))

        def by_rank() -> None:
            ranks.sort_rows(flat, count, length, values, order, keys, tuning)

        def by_quicksort() -> None:
            sort = Rows(tensors.as_buffer(flat), count, length, values, order, keys, tuning)
            is_long = length >= tuning.samplesort_from_length
            has_more_tasks = 1 << bucket_bits(length, tuning) > 2 * count
            control.branch(is_long & has_more_tasks, sort.each_by_samplesort, sort.each_as_a_task)

        with control.when(tensors.dim(flat, 0) > 0):
            control.branch(length <= ranks.longest(flat, tuning), by_rank, by_quicksort)
        # Values that nothing uses are not made, and the input stands in for them.
        return [
            flat if each is None else tensors.as_tensor(each)
            for each in (values, order)[: 1 + len(orders)]
        ]
