"""Runs the tests with the tools of the Python that runs lit, whatever PATH holds."""

import os
import platform
import sys
import sysconfig
from pathlib import Path

import lit.formats

from mlirops.emit import machine

config, lit_config = globals()["config"], globals()["lit_config"]
here = Path(__file__).resolve().parent

config.name = "mlirops"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = lit_config.params.get("output", str(here.parents[1] / "build" / "lit"))

llvm_tools = Path(sysconfig.get_path("platlib"), "llvm", "bin")  # has `not`
stock = Path(sysconfig.get_path("platlib"), "mlir")  # has mlir-opt and mlir-runner
folders = [sysconfig.get_path("scripts"), Path(sys.executable).parent, llvm_tools, stock / "bin"]
config.environment["PATH"] = os.pathsep.join([*map(str, folders), config.environment["PATH"]])
# NumPy tells mlirops the vector width, so this variable tries a narrower one.
for name in ("NPY_DISABLE_CPU_FEATURES", "OPENBLAS_NUM_THREADS", "PYTHONPATH"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
config.environment["MLIROPS_CACHE_DIR"] = str(Path(config.test_exec_root, "cache").resolve())

config.substitutions += [
    ("%{inputs}", f'"{here / "Inputs"}"'),
    ("%{python}", f'"{sys.executable}"'),
    (
        "%{runner-utils}",
        ",".join(
            str(each) for each in stock.glob("lib/*_runner_utils.*") if "_arm_" not in each.name
        ),
    ),
    ("%{f32-lanes}", str(machine.vector_bytes() // 4)),
    ("%{to-variants}", "--mlirops-expand --mlirops-specialize"),
    ("%{to-tiled}", "%{to-variants} --mlirops-schedule --mlirops-apply-schedule"),
    ("%{to-gpu-variants}", "--mlirops-gpu-expand --mlirops-gpu-specialize"),
    ("%{to-gpu-tiled}", "%{to-gpu-variants} --mlirops-gpu-schedule --mlirops-apply-schedule"),
    ("%{to-gpu-buffers}", "%{to-gpu-tiled} --mlirops-bufferize"),
    ("%{errors}", "--split-input-file --verify-diagnostics"),
    # Without `env`, lit's own cat and diff overwrite PYTHONPATH for the rest of the test.
    ("%{cat}", "env cat"),
    ("%{diff}", "env diff"),
]
config.recursiveExpansionLimit = 4
if platform.machine().lower() in ("x86_64", "amd64"):
    config.available_features.add("x86")
if machine.vector_bytes() == 64:
    config.available_features.add("avx512")
