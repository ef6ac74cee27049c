"""A search for a few keys in a table that is a view, which reads it in place."""

from __future__ import annotations

from mlir import ir

from mlirops.dialect.require import require_same_dims
from mlirops.dialect.searchsorted import SearchSorted
from mlirops.emit import closures, control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value
from mlirops.limits import ELEMENTS_PER_KEY_IN_PLACE
from mlirops.passes.common import lazy


def search_views(function: ir.Operation) -> None:
    """With more keys, a copy of the table pays for itself, so the op stays as the other branch."""
    for op in rewrite.find(function, SearchSorted.name):
        reads_all = len(op.operands) > 2 or "monotonic" in op.attributes  # to check them
        if not reads_all and lazy.is_scattered(op.operands[0]):
            with rewrite.before(op):
                _branch(SearchSorted(op))
            lazy.erase_unread(function)


def _branch(search: SearchSorted) -> None:
    op, views = search.operation, lazy.views_behind(search.operation.operands[0])
    table, keys = op.operands
    elements = lazy.Elements(op, views)
    count, size = (tensors.product(elements.sizes(each)) for each in (keys, table))
    length = index(elements.sizes(table)[-1])
    batch = range(tensors.rank(table) - 1)
    require_same_dims("searchsorted", "`values`", keys, "`seq`", table, batch)
    if types.bits(tensors.element_type(op.result)) == 32:
        search.require_countable(length)
    found = closures.define("search_in_place", [], lambda: _in_place(search, elements, length))

    def of_a_copy() -> list[Value]:
        copies: dict[Value, Value] = {}
        for each in (*views[::-1], op):
            rewrite.clone(each, copies)
        return [copies[op.result]]

    is_sparse = count < size // ELEMENTS_PER_KEY_IN_PLACE
    rewrite.replace(op, control.branch(is_sparse, found, of_a_copy))


def _in_place(search: SearchSorted, elements: lazy.Elements, length: Scalar) -> list[Value]:
    (table, keys), order, result = search.operation.operands, search.order, search.operation.result
    sizes = tensors.shape(flat := tensors.flatten(keys))
    *batch, _ = elements.sizes(table)

    def find(key: Scalar) -> list[Scalar]:
        strict = search.get("side", "left") == "left"
        bound = order.bound(key.as_unsigned(search.is_unsigned("keys")), strict)
        rows = []
        if batch:
            row = structured.position(0) // elements.sizes(keys)[-1]
            rows = list(zip(tensors.unravel(row, list(map(index, batch))), batch))

        def halve(_: Scalar, low: Scalar, high: Scalar) -> list[Scalar]:
            middle = (low + high >> 1).min(length - 1)
            element = elements.at(table, [*rows, (middle, elements.sizes(table)[-1])])
            precedes = order.comparable(element) <= bound.value
            return [select(precedes, middle + 1, low), select(precedes, high, middle)]

        _, position = control.fold(0, length.bit_length(), [0, length], halve)
        _, before_all, after_all = bound
        position = select(before_all, 0, select(after_all, length, position))
        return [position.to(tensors.element_type(result))]

    init = tensors.allocate(sizes, tensors.element_type(result))
    [found] = structured.elementwise([flat], [init], find, variant="in_place")
    return [
        tensors.cast(tensors.unflatten(found, tensors.shape(keys)), tensors.static_shape(result))
    ]
