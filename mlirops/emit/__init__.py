"""A thin typed layer over the MLIR bindings, so that a lowering reads like the loop it emits."""
