"""The GPU schedule of each variant, as steps of the transform dialect."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import gpu, rewrite, structured, tensors, transforms
from mlirops.emit.transforms import Handle
from mlirops.passes.common import recipes as common
from mlirops.passes.common import schedule
from mlirops.passes.cuda.tuning import TUNING, Tuning

Recipe = common.Recipe[Tuning]


def _to_threads(forall: Handle, rank: int, variant: ir.Operation) -> None:
    """Neighbours in the last loop become neighbouring threads, so their accesses coalesce."""
    transforms.annotate(forall, "mapping", gpu.mapping("thread", rank))
    name = str(rewrite.attribute(variant, "mlirops.variant")).replace(".", "_")
    transforms.annotate(forall, "mlirops.name", name)


def _threads(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _to_threads(target, len(ir.DenseI64ArrayAttr(op.attributes["staticStep"])), op)


def _thread_for_each(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A thread computes one element of the result, and all that leads to it."""
    _, forall = transforms.parallelize_with_producers(target, [1] * common.rank(op))
    transforms.deduplicate(forall)
    _to_threads(forall, common.rank(op), op)


def _with_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Each thread computes the row of its own index tuple."""
    _threads(target, op, tuning)
    rows = transforms.producer(transforms.match(target, "mlirops.tile_of_rows"), 0)
    transforms.fuse_into(rows, target)


def _wide(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if (lanes := gpu.lanes_for(common.elements(op)[-1:])) > 1 and not common.has_complex(op):
        common.vectorize(target, [lanes])


def _row_sum(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if not common.has_complex(op):
        transforms.annotate(
            transforms.parent(target, "scf.forall"), "mapping", gpu.mapping("warp", 2)
        )
        transforms.mark(target, "warp_sum", gpu.lanes_for(common.elements(op)))


def _thread_scan(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A thread loads a tile into registers first, so that those loads are in flight together."""
    fills = [transforms.producer(target, number) for number in common.carries(op)]
    tile, forall = transforms.parallelize(target, [1, 0, 1][: common.rank(op)])
    _to_threads(forall, common.rank(op) - 1, op)
    for fill in fills:
        transforms.fuse_into(fill, forall)
    sources = structured.operands(op)[0]
    words = sum(gpu.word_count(tensors.element_type(source)) for source in sources)
    if (steps := tuning.words_in_flight // words) > 1:
        whole = transforms.peel(transforms.tile(tile, [0, steps])[1])
        transforms.simplify(whole)
        for number in range(len(sources)):
            transforms.load_ahead(transforms.match_name(whole, "linalg.generic"), number)


def _cooperative(name: str, loads: int) -> Recipe:
    """Upstream has no transform for threads that work together, so these are marks."""

    def recipe(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
        arrays = len(common.carries(op))
        transforms.mark(target, name, max(1, loads // arrays))

    return recipe


RECIPES: dict[str, Recipe] = {
    "thread_scan": _thread_scan,
    "warp_scan": _cooperative("warp_scan", TUNING.warp_loads),
    "chain_scan": _cooperative("chain_scan", TUNING.chain_loads),
    "binary": _thread_for_each,
    "indexed": _thread_for_each,
    "sample": _thread_for_each,
    "gather_points": _thread_for_each,
    "with_rows": _with_rows,
    "row": _wide,
    "runs": _threads,
    "blocks": _threads,
    "run_sum": _wide,
    "row_sum": _row_sum,
    "short_sums": _thread_for_each,
}


def attach_default(module: ir.Module) -> None:
    """Adds a schedule that maps the program's variants to threads and warps, unless it has one."""
    schedule.attach(module, RECIPES, TUNING)
