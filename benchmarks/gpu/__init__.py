"""Races mlirops against PyTorch and CuPy on a GPU: `python -m benchmarks.gpu --help`.

`python -m benchmarks.gpu.kernels` runs each kind of kernel once, for a sanitizer to watch.
`python -m benchmarks.gpu.tiles` sweeps the tile sizes.
"""
