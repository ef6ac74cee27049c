"""A process whose programs are on disk imports little, since imports are most of its time."""

import pkgutil
import subprocess
import sys

import pytest
from support import run_python

import mlirops as mo

CALLS = {
    "eager": "mo.cumsum(np.ones(9))",
    "jit": "mo.jit(lambda x: np.searchsorted(x.cumsum() / x.sum(), x[1:]))(np.ones(9))",
}
PACKAGES = {
    "eager": "abi compiler cpu_caches dtypes errors frozen limits ops passes runtime trace",
    "jit": "abi api compiler cpu_caches dtypes errors frozen limits numpy ops passes runtime trace",
}
UNUSED = """mlir torch jax dask onnx ml_dtypes json decimal fractions hashlib subprocess tempfile
    numpy.random numpy.ma mlirops.numpy.quantiles mlirops.numpy.sets mlirops.numpy.nans
    mlirops.ops.recurrences mlirops.passes.pipeline mlirops.compiler.sandbox"""


@pytest.mark.parametrize("kind", CALLS)
def test_the_modules_of_a_warm_start(kind, tmp_path):
    code = f"""import sys, numpy as np
before = set(sys.modules)
import mlirops as mo
{CALLS[kind]}
print(*set(sys.modules) - before)"""
    command = ["env", f"MLIROPS_CACHE_DIR={tmp_path}", sys.executable, "-c", code]
    cold, warm = (set(subprocess.check_output(command, text=True).split()) for _ in range(2))
    assert "mlir" in cold and not warm & set(UNUSED.split())
    ours = {name.split(".")[1] for name in warm if name.startswith("mlirops.")}
    assert ours <= set(PACKAGES[kind].split())


def test_every_public_name_is_found_and_listed():
    assert set(mo.__all__) == {name for names in mo._NAMES_IN.values() for name in names.split()}
    assert run_python("print(set(mo.__all__) <= set(dir(mo)), hasattr(mo, 'no'))") == "True False"
    assert all(callable(getattr(mo, name)) for name in mo.__all__)


def test_any_module_may_be_the_first():
    folders = {name: [f"{mo.__path__[0]}/{name}"] for name in ("api", "ops", "numpy")}
    names = [f"{x}.{m.name}" for x, path in folders.items() for m in pkgutil.iter_modules(path)]
    code = f"""
        import importlib, os
        for name in {names}:
            if (child := os.fork()) == 0:
                importlib.import_module("mlirops." + name)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0, name
    """
    run_python(code)
