"""Exported programs, linked into C and C++ programs and into a shared library."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from support import raises

import mlirops as mo

needs_compilers = pytest.mark.skipif(
    not (shutil.which("cc") and shutil.which("c++")), reason="needs a C and a C++ compiler"
)

# Its name and its message would break a header or a format. libc has a `free` too.
AWKWARD = r"""
func.func private @free(%n: index) -> index { return %n : index }
func.func @"*/ main; `x` \0A#error"(%x: tensor<?xf16> {mlirops.dims = ["*/ ??/"]}, %y: tensor<i8>)
    -> (tensor<?xf16>, tensor<i8>) {
  %zero = arith.constant 0 : index
  %size = tensor.dim %x, %zero : tensor<?xf16>
  %n = func.call @free(%size) : (index) -> index
  %is_empty = arith.cmpi eq, %n, %zero : index
  "mlirops.require"(%is_empty, %n) {error = "value", message = ["%s%n \22é\\ ", "%"]}
    : (i1, index) -> ()
  return %x, %y : tensor<?xf16>, tensor<i8>
}
"""

CALLER = r"""
#include <assert.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include "select.h"
#include "select.h"
#include "-odd name;.h"

enum { N = 1 << 21 };
static float x[N];

static int threads(void) {
  int count = -2;
  DIR *tasks = opendir("/proc/self/task");
  while (readdir(tasks)) count++;
  closedir(tasks);
  return count;
}

int main(void) {
  int64_t shape[] = {N}, at[] = {5, N - 1}, at_shape[] = {1, 2}, size[] = {0};
  MliropsFloat32Rank1 sums, picked;
  MliropsError error;
  assert(fread(x, sizeof *x, N, stdin) == N);
  assert(mlirops_select(x, shape, at, at_shape, &sums, &picked, &error) == MLIROPS_OK);
  assert(threads() == 3 && sums.shape[0] == N && picked.data[1] == sums.data[N - 1]);
  fwrite(sums.data, sizeof *x, N, stdout);
  free(sums.data), free(picked.data);

#ifndef __SANITIZE_ADDRESS__
  int status;
  if (!fork()) {
    mlirops_select_set_num_threads(2);
    _exit(mlirops_select(x, shape, at, at_shape, &sums, &picked, NULL) || threads() != 2);
  }
  assert(wait(&status) > 0 && status == 0);
#endif

  at[1] = N;
  assert(mlirops_select(x, shape, at, at_shape, &sums, &picked, NULL) == MLIROPS_INDEX_ERROR);
  assert(mlirops_select(x, shape, at, at_shape, &sums, &picked, &error) && !sums.data);
  fprintf(stderr, "%s\n", error.message);
  shape[0] = -4;
  assert(mlirops_select(x, shape, at, at_shape, &sums, &picked, &error) == MLIROPS_VALUE_ERROR);
  fprintf(stderr, "%s\n", error.message);

  int8_t seven = 7;
  MliropsFloat16Rank1 halves;
  MliropsInt8Rank0 number;
  assert(!mlirops_main_x_error(NULL, size, &seven, &halves, &number, NULL) && *number.data == 7);
  free(halves.data), free(number.data);
  size[0] = 3;
  assert(mlirops_main_x_error((uint16_t *)x, size, &seven, &halves, &number, &error));
  fprintf(stderr, "%s\n", error.message);
  return 0;
}
"""


def select(x, at):
    sums = mo.cumsum(x)
    return sums, mo.gather_nd(sums, at)


@pytest.fixture(scope="module")
def program():
    return mo.compile(mo.build(select, mo.Tensor(["n"]), mo.Tensor([1, "k"], "int64")))


@pytest.fixture(scope="module")
def folder(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    assert program.export(folder / "select.o") == (folder / "select.o", folder / "select.h")
    mo.compile(AWKWARD).export(f"{folder}/-odd name;")
    (folder / "caller.c").write_text(CALLER)
    return folder


def link(folder, *command):
    strict = "-Wall", "-Wextra", "-pedantic", "-Werror"
    objects = "-x", "none", "select.o", "./-odd name;.o"
    subprocess.run([*command, *strict, *objects, "-lm", "-pthread"], cwd=folder, check=True)


@needs_compilers
@pytest.mark.parametrize(
    "compiler",
    ["cc -std=c99", "c++ -x c++", "cc -fsanitize=address"],  # the last one fails on a leak
)
def test_c_gets_the_bits_and_the_messages_of_python(program, folder, compiler):
    link(folder, *compiler.split(), "caller.c", "-o", "caller")
    x = np.random.default_rng(0).random(1 << 21, np.float32)
    environment = {"MLIROPS_NUM_THREADS": "3", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        folder / "caller", input=x.tobytes(), env=environment, capture_output=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == program(x, [[0]])[0].tobytes()
    with pytest.raises(IndexError) as failure:
        program(x, [[5, x.size]])
    expected = [str(failure.value), "select: a dim is -4; expected at least 0", '%s%n "é\\ 3%']
    assert done.stderr.decode().splitlines() == expected


class Floats(ctypes.Structure):
    _fields_ = (("data", ctypes.POINTER(ctypes.c_float)), ("size", ctypes.c_int64))


@needs_compilers
def test_a_shared_library_holds_two_copies_under_different_names(program, folder):
    program.export(folder / "again", name="main")
    link(folder, "cc", "-shared", "-Wl,-z,text,-z,defs", "again.o", "-o", "both.so")
    library = ctypes.CDLL(folder / "both.so")
    x, at = np.float32([1, 2, 3]), np.int64([[2, 0]])
    for function in (library.mlirops_select, library.mlirops_main):
        sums, picked = Floats(), Floats()
        given = x.ctypes, x.ctypes.shape, at.ctypes, at.ctypes.shape
        assert function(*given, ctypes.byref(sums), ctypes.byref(picked), None) == 0
        assert (sums.data[: sums.size], picked.data[: picked.size]) == ([1, 3, 6], [6, 1])


HOST = r"""
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include "select.h"

static __typeof__(mlirops_select) *call;

static void *work(void *unused) {
  static float x[1 << 21] = {7};
  int64_t shape[] = {1 << 21}, at[] = {-1}, at_shape[] = {1, 1};
  MliropsFloat32Rank1 sums, picked;
  assert(!call(x, shape, at, at_shape, &sums, &picked, NULL) && *picked.data == 7);
  free(sums.data), free(picked.data);
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, sysconf(_SC_THREAD_STACK_MIN));
  for (int turn = 0; turn < 20; turn++) {
    void *library = dlopen("./plugin.so", RTLD_NOW);
    call = dlsym(library, "mlirops_select");
    assert(!pthread_create(&thread, &small, work, NULL) && !pthread_join(thread, NULL));
    work(NULL);
    assert(!dlclose(library) && !dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD));
  }
  for (int count = 0; count != 3; usleep(1000)) {  // this thread, "." and ".."
    DIR *tasks = opendir("/proc/self/task");
    for (count = 0; readdir(tasks);) count++;
    closedir(tasks);
  }
}
"""


@needs_compilers
def test_a_library_is_called_on_the_smallest_stack_and_unloaded_with_its_workers(folder):
    link(folder, "cc", "-shared", "-o", "plugin.so")
    (folder / "host.c").write_text(HOST)
    subprocess.run(["cc", "host.c", "-o", "host", "-ldl", "-pthread"], cwd=folder, check=True)
    subprocess.run("./host", cwd=folder, env={"MLIROPS_NUM_THREADS": "3"}, check=True, timeout=60)


def test_an_export_that_fails_leaves_the_old_files(program, tmp_path):
    (tmp_path / "x.o").write_text("old")
    (tmp_path / "x.h").mkdir()
    with pytest.raises(IsADirectoryError, match=r"x\.h"):
        program.export(tmp_path / "x")
    assert (tmp_path / "x.o").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_what_cannot_be_exported(program, tmp_path):
    with raises(ValueError, "the program is for 'cuda'; expected 'cpu'"):
        mo.compile(mo.build(lambda x: x, mo.Tensor([2])), "cuda").export(tmp_path / "gpu")
    with raises(TypeError, "`path` is 3"):
        program.export(3)
    with raises(ValueError, "expected the name of a file"):
        program.export(f"{tmp_path}/")
    with raises(TypeError, "`name` is 3"):
        program.export(tmp_path / "x", name=3)
    assert not list(tmp_path.iterdir())
