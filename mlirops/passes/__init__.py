"""Named passes, the transform schedules, their tuning numbers, and the pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlir import ir


def run(module: ir.Module, pipeline: str) -> None:
    """Runs "builtin.module(...)", of mlirops passes and upstream's, on `module` in place."""
    from mlirops.passes import driver  # some modules here are used without MLIR

    driver.run_pipeline(module, pipeline)
