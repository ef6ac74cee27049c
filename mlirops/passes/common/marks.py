"""Every `mlirops.*` attribute by which one step tells a later one something."""

from __future__ import annotations

from typing import NamedTuple


class Marks(NamedTuple):
    names: str
    set_by: str
    read_by: str


TABLE = [
    # A program's signature, a schedule's header, and how far a module has come.
    Marks("dims dtype returns", "the user, or ops.to_mlir", "dialect.signature"),
    Marks("variants format", "common.schedule", "common.schedule"),
    Marks("after pipeline", "driver", "driver"),
    # The op that an expansion stands for.
    Marks("scan search gather scatter map reduce check", "dialect", "each target's specialize"),
    Marks("fold", "common.folds", "match.fold, each target's specialize"),
    Marks("short_sums", "common.sum_blocks", "each target's specialize"),
    Marks("expansion_of shared", "common.isolate", "common.isolate, common.expand"),
    # The parts of an expansion or a variant.
    Marks("regroup overflow seeded", "dialect.scan, common.sum_blocks", "match"),
    Marks("overflow_check called", "dialect.scan", "the variants of a scan"),
    Marks("carry", "dialect.scan", "CSE, which it keeps from merging two fills"),
    Marks("bounds steps starts sweep leaf", "dialect.searchsorted, match.search", "cpu.search"),
    Marks("rows from_end may_wait columns", "dialect.indexing, dialect.scatter_nd", "cpu.indexing"),
    Marks("tile_of_rows unrolled", "match.gather, cpu.indexing", "the recipes"),
    Marks("range part", "common.ranges", "common.ranges"),
    Marks("examples with_rare", "compiler.lowering", "common.prune"),
    Marks("rare", "the variants", "common.prune"),
    Marks("variant", "each target's specialize", "the schedule"),
    # What a schedule asks for that the transform dialect cannot do. See docs/schedules.md.
    Marks("shuffle transpose", "the schedule", "cpu.scan.shuffles, cpu.scan.bands"),
    Marks("lanes streams", "the schedule", "cpu.sums.sum_lanes"),
    Marks("map_lanes halve_tail", "the schedule", "cpu.vector_maps"),
    Marks("overrun", "the schedule", "cpu.overrun_rows"),
    Marks("prefetch prefetch_stores stream_from", "the schedule", "cpu.streaming"),
    Marks("parallel autovectorize cost weight one_by_one", "the schedule", "cpu.outline"),
    Marks("warp_scan chain_scan warp_sum", "the schedule", "cuda.scans, cuda.sums"),
    Marks("name", "the schedule, emit.gpu", "cuda.launches"),
    # Between the passes on buffers.
    Marks("extreme extremes never", "common.extremes", "common.extremes"),
    Marks("own_loops own_loop owner", "common.expand, common.lifetimes", "common.lifetimes"),
    Marks("may_overwrite", "cpu.indexing", "common.lifetimes"),
    Marks("subroutine", "common.subroutines", "common.c_interface, common.to_llvm"),
    Marks("result", "common.lifetimes", "common.c_interface"),
    Marks("routine", "cpu.routines", "cpu.outline, common, runtime.tasks"),
    Marks("kernel", "cpu.outline", "common.c_interface, common.to_llvm"),
    Marks("task", "common.c_interface", "runtime.tasks"),
    Marks("kernels read_only long_parameters", "cuda.kernels", "cuda.kernels"),
    Marks("failures", "common.to_llvm", "compiler.lowering"),
]
KNOWN = frozenset(f"mlirops.{name}" for row in TABLE for name in row.names.split())
