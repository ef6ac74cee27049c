"""A pickled program opens in another process, on another CPU, and in every later release."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import raises, run_python

import mlirops as mo

# Never make this file again: it stands for the pickles that users have.
FORMAT_1 = Path(__file__).parents[1] / "format1.pickle"


@pytest.fixture(scope="module")
def module():
    return mo.build(lambda x, at: (mo.gather_nd(x, at),), mo.Tensor(["n"]), mo.Tensor([1, 2], "i8"))


def test_a_pickle_of_format_1_opens():
    sample = pickle.loads(FORMAT_1.read_bytes())
    found, (cdf,) = sample([[1, 1, 2]], [[0.5, 3.0]])
    assert (found.tolist(), found.dtype, cdf.tolist()) == ([[0, 2]], np.int64, [[1, 2, 4]])
    with raises(ValueError, "the size of 'b'"):
        sample([[1]], [[1], [2]])


@pytest.mark.parametrize("target, schedule", [("cpu", None), ("cpu", ""), ("cuda", None)])
def test_it_keeps_the_source_the_target_and_the_schedule(module, target, schedule):
    program = mo.compile(module, target, schedule=schedule)
    pickled = pickle.dumps(program)
    assert b"mlirops.gather_nd" in pickled and b"ELF" not in pickled and b".entry" not in pickled
    assert pickle.loads(pickled).stages == program.stages
    assert copy.copy(program) is copy.deepcopy(program) is program


def test_it_opens_with_other_vectors(module):
    code = f"""
        import pickle
        print(*pickle.loads({pickle.dumps(mo.compile(module))!r})([1, 2, 3], [[2, 0]]))
    """
    narrow = "X86_V4 AVX512_ICL AVX512_SPR"
    assert run_python(code, NPY_DISABLE_CPU_FEATURES=narrow) == "[3. 1.]"


def test_a_later_format_is_refused():
    pickled = FORMAT_1.read_bytes().replace(b"(I1\n", b"(I99\nNN")
    with raises(ValueError, "has format 99; .* a later release"):
        pickle.loads(pickled)
