"""Runs the lit suite, so that pytest alone checks everything."""

import subprocess
import sys
from pathlib import Path

from mlirops.passes import pipeline

SUITE = Path(__file__).parents[1] / "test" / "lit"


def test_lit_suite_passes(tmp_path: Path) -> None:
    lit = [sys.executable, "-c", "from lit.main import main; main()"]
    command = [*lit, "-sv", f"-Doutput={tmp_path}", str(SUITE)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_pass_has_a_lit_test() -> None:
    tests = [*SUITE.rglob("*.mlir"), *SUITE.rglob("*.test")]
    runs = [line for test in tests for line in test.read_text().splitlines() if "RUN:" in line]
    flags = {word.removeprefix("--") for line in runs for word in line.split()}
    assert {*pipeline.PASSES, *pipeline.PIPELINES} - flags == set()
