"""The commands mlirops-opt and mlirops-run."""
