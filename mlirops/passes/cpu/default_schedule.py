"""The CPU schedule of each variant, as steps of the transform dialect."""

from __future__ import annotations

from mlir import ir

from mlirops.passes.common import schedule
from mlirops.passes.cpu import tiles, tuning
from mlirops.passes.cpu.indexing import recipes as indexing
from mlirops.passes.cpu.scan import recipes as scans
from mlirops.passes.cpu.search import recipes as searches
from mlirops.passes.cpu.sums import recipes as sums

RECIPES = scans.RECIPES | searches.RECIPES | indexing.RECIPES | sums.RECIPES | tiles.RECIPES


def attach_default(module: ir.Module) -> None:
    """Adds a schedule for the program's variants, unless it has one."""
    schedule.attach(module, RECIPES, tuning.host())
