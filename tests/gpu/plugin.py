"""The options, marks and fixtures of the GPU tests."""

import functools
import gc
import os
import sys
import zlib

import emulator as emulation
import pytest

import mlirops as mo
from gpu import routing, selection, stand_ins
from mlirops.runtime.cuda import devices, driver

_MARKS = [
    "cuda: runs on the emulator of a GPU, or with --gpu on a real one",
    "real_gpu: runs only with --gpu",
]


def pytest_addoption(parser):
    group = parser.getgroup("mlirops")
    group.addoption("--gpu", action="store_true", help="use NVIDIA's driver, not the emulator")


def pytest_configure(config):
    for mark in _MARKS:
        config.addinivalue_line("markers", mark)
    # Else each worker that touches JAX takes 75% of the GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_generate_tests(metafunc):
    name = _short_name(metafunc.definition)
    if name.partition(".")[0] in selection.FILES and name not in selection.CPU_ONLY:
        marks = [pytest.mark.cuda, *[pytest.mark.real_gpu] * (name in selection.REAL_GPU_ONLY)]
        metafunc.parametrize("target", ["cpu", pytest.param("cuda", marks=marks)], indirect=True)


def _short_name(test):
    return f"{test.path.stem.removeprefix('test_')}.{test.originalname.removeprefix('test_')}"


def _is_routed(test):
    is_op_test = test.path.stem.removeprefix("test_") in selection.FILES
    return is_op_test and test.get_closest_marker("cuda")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    routed = {id(getattr(mo, name)): function for name, function in routing.ROUTED.items()}
    for test in filter(_is_routed, items):
        # A parameter that is a public function was looked up before any could be replaced.
        parameters = test.callspec.params
        parameters.update({name: routed.get(id(x), x) for name, x in parameters.items()})
        case = "-".join(part for part in test.callspec.id.split("-") if part != "cuda")
        if not selection.is_default(_short_name(test), case):
            test.add_marker(pytest.mark.exhaustive)


@functools.cache
def _why_no_gpu():
    try:
        devices.default_stream()
    except mo.Error as error:
        return f"--gpu found no GPU: {error}"
    return None


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--gpu") and (reason := _why_no_gpu()):
        terminalreporter.write_line(f"{reason}; the GPU tests were skipped", yellow=True)


@pytest.fixture(autouse=True)
def _driver(request, monkeypatch):
    """The emulator, with orders of this test's own, or else the real driver."""
    if not request.node.get_closest_marker("cuda"):
        yield
    elif request.config.getoption("--gpu"):
        if reason := _why_no_gpu():
            pytest.skip(reason)
        yield
    elif request.node.get_closest_marker("real_gpu"):
        pytest.skip("needs --gpu")
    else:
        controls = emulation.load()
        # By its name alone, a real driver that PyTorch or JAX has loaded would be found first.
        monkeypatch.setattr(driver, "_LIBRARY", str(controls.folder / "libcuda.so.1"))
        controls.seed(zlib.crc32(request.node.name.encode()))
        yield
        if fault := controls.last_fault():
            print("The emulator's last fault:", fault)  # pytest shows it if the test failed
        controls.reset()
        controls.set_memory_limit()


@pytest.fixture
def emulator(request):
    """Its controls. Nothing that earlier tests left behind is freed under this one's counters."""
    if request.config.getoption("--gpu"):
        pytest.skip("needs the emulator's controls")
    gc.disable()
    request.addfinalizer(gc.enable)
    mo.release_memory()
    return emulation.load()


@pytest.fixture
def installed(monkeypatch):
    """Puts the stand-in of that name in its library's place."""

    def install(name):
        monkeypatch.setitem(sys.modules, name.lower(), library := getattr(stand_ins, name)())
        return library

    return install


@pytest.fixture
def reseed(request):
    """Chooses other orders of threads and blocks. A real GPU varies them by itself."""
    return (lambda seed: None) if request.config.getoption("--gpu") else emulation.load().seed


@pytest.fixture(autouse=True)
def target(request, monkeypatch):
    """Where an op test runs. For "cuda", the public functions take NumPy's arrays there."""
    name = getattr(request, "param", "cpu")
    if name == "cuda":
        for public, routed in routing.ROUTED.items():
            monkeypatch.setattr(mo, public, routed)
    return name
