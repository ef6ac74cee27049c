"""Objects that are exported for one CPU and run on another, which QEMU emulates."""

import ctypes
import platform
import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__
from support import assert_same, exhaustive_but, exhaustive_rows_but, raises, run_python

import mlirops as mo
from mlirops.runtime import llvm

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("cc"),
    reason="needs Linux on x86-64, and a C compiler",
)
needs_qemu = pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64")

N = 1 << 18
X = np.random.default_rng(0).integers(0, 9, N).astype(np.float32)

CALLER = r"""
#include <stdio.h>
#include "mixed.h"

int main(void) {
  static float x[N];
  int64_t shape[] = {fread(x, sizeof *x, N, stdin)};
  MliropsFloat32Rank1 sums = {x, {7}};
  MliropsInt64Rank1 found;
  MliropsFloat16Rank1 halves;
  MliropsError error;
  mlirops_mixed_set_num_threads(2);
  int64_t status = mlirops_mixed(x, shape, &sums, &found, &halves, &error);
  if (status == MLIROPS_CPU_ERROR && !sums.data && !sums.shape[0]) fputs(error.message, stderr);
  if (status) return status;
  fwrite(sums.data, sizeof *sums.data, N, stdout);
  fwrite(found.data, sizeof *found.data, N, stdout);
  fwrite(halves.data, sizeof *halves.data, N, stdout);
}
"""


def mixed(x):
    sums = np.cumsum(x)
    return sums, np.searchsorted(sums, x * 1000), np.floor(x * 1.5).astype(np.float16)


@pytest.fixture(scope="module")
def program():
    return mo.compile(mo.build(mixed, mo.Tensor(["n"])))


@pytest.fixture(scope="module")
def run(program, tmp_path_factory):
    executables = {}

    def run(made_for, emulated):
        if made_for not in executables:
            folder = tmp_path_factory.mktemp("cpu")
            program.export(folder / "mixed", cpu=made_for)
            (folder / "caller.c").write_text(CALLER)
            command = "cc", f"-DN={N}", "caller.c", "mixed.o", "-lm", "-pthread"
            subprocess.run(command, cwd=folder, check=True)
            executables[made_for] = folder / "a.out"
        command = "qemu-x86_64", "-cpu", emulated, executables[made_for]
        return subprocess.run(command, input=X.tobytes(), capture_output=True, timeout=300)

    return run


FITTING = [
    ("x86-64", "qemu64,-pni"),
    ("x86-64-v3", "Haswell"),
    ("x86-64-v2", "Nehalem"),
    ("sandybridge", "SandyBridge"),
    ("znver2", "Haswell"),  # which lacks only what the code has no use for
]


@needs_qemu
@pytest.mark.parametrize(("made_for", "emulated"), exhaustive_rows_but(FITTING, *FITTING[:2]))
def test_an_object_runs_on_the_cpu_that_it_was_made_for(run, made_for, emulated):
    done = run(made_for, emulated)
    assert done.returncode == 0, done.stderr
    assert done.stdout == b"".join(each.tobytes() for each in mixed(X))


@needs_qemu
@pytest.mark.parametrize(
    ("made_for", "emulated", "lacking"),
    [
        ("x86-64-v4", "Haswell", "avx512f, avx512dq, avx512cd, avx512bw, avx512vl"),
        ("x86-64-v4", "qemu64,-pni", "sse3, ssse3, fma, .*, avx512vl, lzcnt"),
        ("x86-64-v3", "SandyBridge", "fma, movbe, f16c, bmi, avx2, bmi2, lzcnt"),
        ("x86-64-v3", "Haswell,-bmi2", "bmi2"),
        ("x86-64-v3", "Haswell,level=4", "bmi, avx2, bmi2"),
        ("x86-64-v3", "Haswell,-xsave", "the operating system's support for the registers of AVX"),
    ],
)
def test_an_older_cpu_gets_a_status_and_a_message(run, made_for, emulated, lacking):
    done = run(made_for, emulated)
    assert (done.returncode, done.stdout) == (7, b"")
    expected = f"mixed: this CPU lacks {lacking}, which code that was exported for {made_for} needs"
    assert re.fullmatch(expected, done.stderr.decode().splitlines()[-1])


def widest_register(path):
    assembly = llvm.run_tool("llvm-objdump", "-d", "-", given=path.read_bytes()).decode()
    return max(re.findall(r"%([xyz]mm)", assembly))


@pytest.mark.parametrize("kept", exhaustive_but(["zmm", "ymm", "xmm"], "ymm"))
def test_the_default_is_the_cpu_that_numpy_is_told_to_use(kept, tmp_path):
    if not __cpu_features__[{"zmm": "AVX512_SKX", "ymm": "AVX2", "xmm": "SSE2"}[kept]]:
        pytest.skip("this CPU has no such vectors")
    pattern = {"zmm": "$^", "ymm": "AVX512|X86_V4", "xmm": "AVX|X86_V[34]|FMA|F16C"}[kept]
    code = f"mo.compile(mo.build(mo.cumsum, mo.Tensor([None]))).export({str(tmp_path / 'x')!r})"
    disabled = " ".join(each for each in __cpu_dispatch__ if re.match(pattern, each))
    run_python(code, NPY_DISABLE_CPU_FEATURES=disabled)
    assert widest_register(tmp_path / "x.o") == kept
    assert ("avx512f" in (tmp_path / "x.h").read_text()) == (kept == "zmm")


class Vector(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int64))


@pytest.mark.filterwarnings("ignore:invalid value")  # signalling NaNs
def test_float16_on_a_cpu_without_its_conversions_needs_no_libgcc(tmp_path):
    def convert(half, single, double):
        return half.astype(np.float32), single.astype(np.float16), double.astype(np.float16)

    half = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.append(np.sort(half[np.isfinite(half)]), [65536, np.inf, np.nan, 1e30]).astype(
        float
    )
    with np.errstate(all="ignore"):
        ties = np.append(finite, (finite[:-1] + finite[1:]) / 2)
        given = [half]
        for held in (ties.astype(np.float32), ties):
            given.append(np.r_[held, np.nextafter(held, np.inf), np.nextafter(held, -np.inf)])
        expected = convert(*given)
    program = mo.compile(mo.build(convert, *(mo.Tensor([None], x.dtype) for x in given)))
    assert_same(program(*given), expected)

    program.export(tmp_path / "convert", cpu="x86-64")
    link = "cc -shared -nodefaultlibs -Wl,-z,defs convert.o -lc -lpthread -o convert.so"
    subprocess.run(link.split(), cwd=tmp_path, check=True)
    arguments, results = [y for x in given for y in (x.ctypes, x.ctypes.shape)], (Vector * 3)()
    call = ctypes.CDLL(tmp_path / "convert.so").mlirops_convert
    assert call(*arguments, *map(ctypes.byref, results), None) == 0
    for result, array in zip(results, expected):
        assert_same(np.frombuffer(ctypes.string_at(result.data, array.nbytes), array.dtype), array)


@pytest.mark.parametrize(
    ("cpu", "error", "message"),
    [
        ("Haswell", ValueError, "expected one of LLVM's names, such as 'haswell'"),
        ("", ValueError, "expected one of LLVM's names"),
        ("apple-m1", ValueError, "expected one of LLVM's names"),
        ("i686", ValueError, "expected a CPU of 64 bits"),
        (3, TypeError, "`cpu` is 3; expected a str"),
    ],
)
def test_a_wrong_cpu(program, tmp_path, cpu, error, message):
    with raises(error, message):
        program.export(tmp_path / "x", cpu=cpu)
    assert not list(tmp_path.iterdir())
