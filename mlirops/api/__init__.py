"""What users call: the ops by family, the NumPy `glue` between them, and `jit` and `build`.

A function is recorded as a `graph` without MLIR, so that the disk cache can be asked first. Only
`tracing`, `compiler` and `export` import MLIR, and they are imported late.
"""
