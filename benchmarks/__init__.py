"""Races mlirops against NumPy, PyTorch, JAX, Numba and TVM: `python -m benchmarks --help`.

To add an op family, give it a builder and cases in `cases.py`, and a function of the family's name
in each file under `contestants/` whose library has the op.
"""
