"""The mlirops dialect: its IRDL definition, and each op's checks, result shape and expansion."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mlir import ir
from mlir.dialects import irdl

from mlirops.dialect.argwhere import ArgWhere
from mlirops.dialect.collapse_sum import CollapseSum
from mlirops.dialect.compress import Compress
from mlirops.dialect.gather_nd import GatherND
from mlirops.dialect.get_valid_counts import GetValidCounts
from mlirops.dialect.interp import Interp
from mlirops.dialect.op import Op
from mlirops.dialect.repeat import Repeat
from mlirops.dialect.require import Require
from mlirops.dialect.scan import Scan
from mlirops.dialect.scatter_nd import ScatterND
from mlirops.dialect.searchsorted import SearchSorted
from mlirops.dialect.sort import Sort
from mlirops.emit import rewrite
from mlirops.emit.context import load_dialects, new_context, no_dialect_imports

_OPS: dict[str, type[Op]] = {
    op.name: op
    for op in (
        Scan,
        SearchSorted,
        GatherND,
        ScatterND,
        CollapseSum,
        ArgWhere,
        Compress,
        GetValidCounts,
        Repeat,
        Interp,
        Sort,
        Require,
    )
}


def load(context: ir.Context) -> None:
    """Loads the dialect into `context`, with those that its ops expand to. Twice is harmless."""
    load_dialects(context)
    if not context.is_registered_operation(Scan.name):
        definition = Path(__file__).with_name("mlirops.irdl.mlir").read_text("utf-8")
        irdl.load_dialects(ir.Module.parse(definition, context))


@contextmanager
def context() -> Iterator[None]:
    """Enters a new context that knows the dialect."""
    made = new_context()
    with made, ir.Location.unknown(), no_dialect_imports():
        load(made)
        yield


def ops_in(module: ir.Module, forms: Iterable[type[Op]] = ()) -> list[Op]:
    """`forms` are subclasses that expand their ops in another way."""
    classes = _OPS | {form.name: form for form in forms}
    return [classes[op.name](op) for op in rewrite.find(module, *classes)]
