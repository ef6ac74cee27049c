"""What users call. Only `tracing` and `compiler` import MLIR, and they are imported late."""
