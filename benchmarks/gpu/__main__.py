"""Checks mlirops on a GPU, times it beside PyTorch, CuPy and a copy, and prints a Markdown table.

Exits with 1 if it cannot run, or if mlirops fails or is wrong. A missed goal is only reported.
"""

import argparse
import importlib.util
import sys

from benchmarks import filters


def _obstacle() -> str | None:
    if importlib.util.find_spec("torch") is None:
        return "PyTorch is not installed"
    import torch

    if torch.version.cuda is None:
        return f"PyTorch {torch.__version__} was built without CUDA"
    return None if torch.cuda.is_available() else "PyTorch finds no GPU"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    filters.add_to(parser)
    options = parser.parse_args()
    if obstacle := _obstacle():
        print(f"Cannot run the GPU benchmark: {obstacle}.")
        return 1
    from benchmarks.gpu import race
    from benchmarks.gpu.cases import CASES

    cases = [case for case in CASES if filters.admit(options, case.name)]
    if not cases:
        parser.error(f"no case matches; the cases are {'; '.join(case.name for case in CASES)}")
    return 0 if race.run(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
