"""The CPU schedule of each variant, as steps of the transform dialect."""

from __future__ import annotations

from mlirops.passes.recipes import indexing, scans, searches, tiles
from mlirops.passes.recipes.common import Recipe

RECIPES = scans.RECIPES | searches.RECIPES | indexing.RECIPES | tiles.RECIPES


def recipe_of(variant: str) -> Recipe | None:
    """What follows a dot tells apart ops that share a recipe but differ in their operands."""
    return RECIPES.get(variant.partition(".")[0])
