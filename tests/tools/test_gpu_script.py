"""`.ci/gpu`, with the emulator as its driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import linux_only

pytestmark = linux_only

ROOT = Path(__file__).parents[2]


def run(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return done.returncode, done.stdout


def test_a_missing_gpu_fails_only_if_one_is_required():
    status, printed = run(".ci/gpu", CUDA_VISIBLE_DEVICES="")
    assert (status, printed.split(":")[0]) == (0, "Skipped the GPU checks")
    status, printed = run(".ci/gpu", "--require-gpu", CUDA_VISIBLE_DEVICES="")
    assert (status, printed.split(":")[0]) == (1, "Cannot run the GPU checks")


def test_a_step_that_hangs_or_fails_is_logged_and_the_next_one_runs(emulator, tmp_path):
    python = tmp_path / "python"
    python.write_text(
        '#!/bin/sh\necho "$2"\ncase "$2" in *kernels) sleep 600;; *tiles) exit 1;; esac\n'
    )
    python.chmod(0o755)
    arguments = "--logs", tmp_path, "--timeout=2", "smoke", "tiles", "threads"
    status, _ = run(".ci/gpu", *arguments, PYTHON=python, LD_LIBRARY_PATH=emulator.folder)
    assert status == 1
    for step, verdict in {"smoke": "timed out", "tiles": "failed", "threads": "passed"}.items():
        _, printed, last = (tmp_path / f"{step}.log").read_text().splitlines()
        assert printed.startswith("benchmarks.")
        assert last.startswith(f"{step}: {verdict} after")


def test_the_smoke_test_runs_a_kernel(emulator):
    arguments = "-m", "benchmarks.gpu.kernels", "--apart", "bucketize"
    status, printed = run(*arguments, LD_LIBRARY_PATH=emulator.folder)
    assert (status, printed.splitlines()) == (0, ["bucketize (100,) (333,) ok", "1 of 1 passed"])


@pytest.mark.exhaustive
def test_every_value_of_the_sweep_gives_the_same_results(emulator):
    arguments = "-m", "benchmarks.gpu.tiles", "--size=14", "loads"
    status, printed = run(*arguments, LD_LIBRARY_PATH=emulator.folder)
    assert status == 0
    assert "    chain_loads: int = " in printed
