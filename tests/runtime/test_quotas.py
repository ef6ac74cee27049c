"""CPU quotas, as Python and an exported object read them from made-up control groups."""

import shutil
import subprocess

import pytest
from support import linux_only, run_python

import mlirops as mo
from mlirops.runtime import quotas


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


CPUS = 6

# The process's groups, the files under /sys/fs/cgroup, and the threads that they leave of CPUS.
CASES = {
    "v2 in a container": ("0::/", {"cpu.max": "200000 100000"}, 2),
    "no quota": ("0::/a", {"a/cpu.max": "max 100000"}, CPUS),
    "more than the CPUs": ("0::/", {"cpu.max": "6400000 100000"}, CPUS),
    "a fraction rounds up": ("0::/", {"cpu.max": "25000 10000"}, 3),
    "less than one": ("0::/", {"cpu.max": "1000 100000"}, 1),
    "an ancestor's": ("0::/a/b:c", {"a/cpu.max": "3 1", "a/b:c/cpu.max": "5 1"}, 3),
    "the group's own": ("0::/a/b c", {"a/cpu.max": "5 1", "a/b c/cpu.max": "4 1"}, 4),
    "a sibling's": ("0::/a", {"a/cpu.max": "max 1", "b/cpu.max": "1 1"}, CPUS),
    "v1": ("5:cpuset:/b\n4:cpu:/a\n0::/", v1("cpu/a", 300000) | v1("cpu/b", 1), 3),
    "v1 without a quota": ("4:cpu:/", v1("cpu", -1), CPUS),
    "v1 in a container": ("4:cpu,cpuacct:/docker/1f", v1("cpu,cpuacct", 200000), 2),
    "damaged": ("junk\n0::/a", {"cpu.max": "5 0", "a/cpu.max": ""}, CPUS),
    "no groups": (None, {}, CPUS),
}


@pytest.fixture(params=CASES)
def expected(request, tmp_path):
    groups, files, threads = CASES[request.param]
    files = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    return threads


def test_in_python(expected, tmp_path):
    assert quotas.cpu_limit(CPUS, tmp_path) == expected


@linux_only
@pytest.mark.parametrize(("asked", "threads"), [(None, "1 0"), ("3", "3 2")])
def test_the_pool_keeps_within_it_unless_told_otherwise(asked, threads):
    code = """
        import os
        from mlirops.runtime import quotas
        quotas._limits = lambda root: [1]
        before = len(os.listdir("/proc/self/task"))
        mo.cumsum(np.ones(2**22))
        print(mo.get_num_threads(), len(os.listdir("/proc/self/task")) - before)
    """
    assert run_python(code, MLIROPS_NUM_THREADS=asked, OMP_NUM_THREADS=None) == threads


# The object finds the files under the working directory, and CPUS CPUs.
CALLER = r"""
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include "sums.h"

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) { return __real_fopen(path + 1, mode); }

int __wrap_sched_getaffinity(int thread, size_t size, char *mask) {
  memset(mask, 0, size);
  *mask = (1 << CPUS) - 1;
  return 0;
}

int main(void) {
  static float x[1 << 22];
  int64_t shape[] = {1 << 22};
  MliropsFloat32Rank1 sums;
  if (mlirops_cumsum(x, shape, &sums, NULL)) return 1;
  int count = -2;
  for (DIR *tasks = opendir("/proc/self/task"); readdir(tasks);) count++;
  printf("%d", count);
}
"""


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    mo.compile(mo.build(mo.cumsum, mo.Tensor([None]))).export(folder / "sums")
    (folder / "caller.c").write_text(CALLER)
    command = f"cc -DCPUS={CPUS} caller.c sums.o -Wl,--wrap=fopen,--wrap=sched_getaffinity"
    subprocess.run([*command.split(), "-lm", "-pthread"], cwd=folder, check=True)
    return folder / "a.out"


@linux_only
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_in_an_exported_object(executable, expected, tmp_path):
    assert int(subprocess.check_output(executable, cwd=tmp_path, env={}, timeout=60)) == expected
