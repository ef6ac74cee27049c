"""The CPU schedule of each variant, as steps of the transform dialect."""

from __future__ import annotations

from mlirops.passes.recipes import indexing, scans, searches, tiles

RECIPES = scans.RECIPES | searches.RECIPES | indexing.RECIPES | tiles.RECIPES
