"""The PTX of every op: what its text must not have, and what NVIDIA's assembler makes of it."""

import os
import re
import shutil
import subprocess
from importlib import metadata

import pytest
from gpu.programs import PROGRAMS, program, ptx
from support import compiled, linux_only

import mlirops as mo

pytestmark = pytest.mark.cuda


def instructions(name):
    found = set(re.findall(r"^\s+(?:@!?%\w+\s+)?([a-z][\w.]*)[\s;]", ptx(name), re.M))
    assert "ret" in found
    return found


def matching(pattern, name):
    return {each for each in instructions(name) if re.search(pattern, each)}


def ptxas():
    """That of the test extra, or else of a CUDA toolkit."""
    try:
        return next(
            x.locate() for x in metadata.files("nvidia-cuda-nvcc-cu12") if x.name == "ptxas"
        )
    except metadata.PackageNotFoundError:
        toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        return shutil.which("ptxas") or f"{toolkit}/bin/ptxas"


def assemble(text, chip, folder):
    (folder / "in.ptx").write_text(text)
    command = [ptxas(), "--verbose", f"--gpu-name={chip}", "in.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("name", PROGRAMS)
class TestEachProgram:
    def test_floats_are_exact(self, name):
        assert not matching(r"\.(ftz|approx|full)\b", name)
        # The assembler may contract whatever does not name its rounding.
        assert not matching(r"^(add|sub|mul|mad)\.b?f\d", name)
        if not name.startswith("log sum"):  # whose polynomials ask for it
            assert not matching(r"^(fma|mad)\..*f\d", name)

    def test_atomics_are_relaxed_and_stay_within_the_device(self, name):
        strong = r"\.(sys|cta|volatile|acquire|release|acq_rel)\b|^(fence|membar)"
        assert matching(strong, name) <= {"fence.acq_rel.gpu"}  # before a line is scanned again

    def test_it_needs_no_library(self, name):
        assert not matching("^call", name)
        assert ".extern" not in ptx(name)

    @linux_only
    @pytest.mark.parametrize("chip", ["sm_80", "sm_90"])
    def test_it_assembles_without_spills(self, name, chip, tmp_path):
        report = assemble(ptx(name), chip, tmp_path)
        sizes = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", report)
        assert sizes == ["0"] * 3 * ptx(name).count(".entry "), report


def test_integer_extremes_take_one_atomic_instruction():
    kernels = [x for x in ptx("integer maxima").split(".entry ") if "atomic" in x.split("(")[0]]
    assert {found for x in kernels for found in re.findall(r"atom\S*global\.(\S+)", x)} == {
        "max.u32"
    }


def test_blocks_talk_through_atomics_of_device_scope():
    assert {"ld.relaxed.gpu.global.b64", "st.relaxed.gpu.global.b64"} <= instructions("sum")


@pytest.mark.parametrize("name", ["sum", "sum of columns"])
def test_fences_surround_the_count_of_finished_tiles(name):
    """The emulator cannot see one missing."""
    found = re.findall(r"\s(fence|atom\S*\.add)\.", ptx(name))
    assert [each[:4] for each in found] == ["atom", "fenc", "atom", "fenc"]


@pytest.mark.parametrize("name", ["sum", "sum of columns", "collapse", "boxes"])
def test_sizes_and_their_products_have_64_bits(name):
    assert set(re.findall(r"\.param \.[a-z](\d+)", ptx(name))) <= {"8", "64"}  # 8 for a truth
    for kernel in ptx(name).split(".entry "):
        if not kernel.startswith("column_scan"):  # which counts inside its tile with 32
            assert not re.search(r"\s(mul|mad)\.lo\.[su]32", kernel)


@linux_only
def test_only_a_kernel_with_many_arrays_needs_a_newer_driver(tmp_path):
    arguments = [(3, "int32")] * 32
    scan = compiled(lambda *x: mo.scan("add", x, 1), *arguments, target="cuda", schedule="")
    text = scan._compiled.kernels.ptx
    assert (".version 7.0" in ptx("sum"), ".version 8.1" in text) == (True, True)
    assert "Compiling entry function" in assemble(text, "sm_80", tmp_path)


def test_the_last_stage_is_the_ptx_that_runs():
    assert list(program("gather of points").stages.items())[-1] == ("ptx", ptx("gather of points"))
