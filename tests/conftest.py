import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import mlirops as mo
from mlirops.api import attempts

pytest.register_assert_rewrite("support", "gpu")
pytest_plugins = ["gpu.plugin"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    meaning = "also run the tests that would take CI too long"
    parser.getgroup("mlirops").addoption("--exhaustive", action="store_true", help=meaning)
    parser.getgroup("mlirops").addoption("--seeds", help="the random programs to run, as FIRST:END")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--exhaustive"):
        config.hook.pytest_deselected(items=list(filter(_is_exhaustive, items)))
        items[:] = [test for test in items if not _is_exhaustive(test)]


def _is_exhaustive(test):
    return test.get_closest_marker("exhaustive")


def pytest_configure(config):
    config.addinivalue_line("markers", "exhaustive: runs only with --exhaustive")
    # Else each of the hundreds of subprocesses starts threads that spin while NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Workers and subprocesses inherit the variable, so the whole run shares one folder.
    if "MLIROPS_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="mlirops-", ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["MLIROPS_CACHE_DIR"] = folder.name


@pytest.fixture(autouse=True)
def _restore_thread_count():
    before = mo.get_num_threads()
    yield
    mo.set_num_threads(before)


@pytest.fixture
def compilations(monkeypatch):
    """The programs that had to be compiled. Those that only gained a variant are not among them."""
    from mlirops.compiler import lowering

    seen, compile_source = [], lowering.compile_source

    def count(source, profile):
        if not any(source is each for each in seen):
            seen.append(source)
        return compile_source(source, profile)

    monkeypatch.setenv("MLIROPS_CACHE_MIB", "0")
    monkeypatch.setattr(lowering, "compile_source", count)
    return seen


@pytest.fixture
def traces(monkeypatch):
    """The functions of the calls that `jit` had to trace."""
    seen, record = [], attempts.record

    def count(call, *others):
        seen.append(call.function)
        return record(call, *others)

    monkeypatch.setattr(attempts, "record", count)
    return seen
