"""The capsules that go out and come in, against real libraries. Only their device differs here."""

import weakref

import numpy as np
import pytest
from gpu.memory import upload
from gpu.stand_ins import Versioned
from support import COMPLEX, REALS, assert_same, offset_by, raises, sample

import mlirops as mo
from mlirops.runtime.cuda import dlpack

pytestmark = pytest.mark.cuda

CPU = 1
READ_ONLY, IS_COPIED = 1, 2
SHAPES = [(), (0, 3), (3, 1, 5)]


class Exported:
    """A capsule as it is made for a GPU, but of the host's memory."""

    def __init__(self, array):
        self._capsule = dlpack.write(
            dlpack.Description(array.ctypes.data, array.shape, array.dtype), 0, array
        )
        tensor = dlpack._Tensor.from_address(dlpack.open_capsule(self._capsule, b"dltensor"))
        assert tensor.device_type == dlpack.CUDA
        tensor.device_type = CPU

    def __dlpack_device__(self):
        return CPU, 0

    def __dlpack__(self, **_):
        return self._capsule


def values_of(name, array):
    if name == "torch":
        return np.array(array.tolist(), str(array.dtype)[6:]).reshape(array.shape)
    return np.asarray(array)


@pytest.mark.parametrize("name", ["numpy", "torch", "jax.numpy"])
def test_libraries_read_our_capsules_and_we_read_theirs(name):
    library = pytest.importorskip(name)
    lacking = {"numpy": ["bfloat16"], "jax.numpy": ["int64", "uint64", "float64", "complex128"]}
    for dtype in set(REALS + COMPLEX) - set(lacking.get(name, [])):
        for shape in SHAPES:
            x = offset_by(np.asarray(sample(shape, dtype)), 0)
            theirs = library.from_dlpack(Exported(x))
            assert_same(values_of(name, theirs), x)
            # NumPy takes such a capsule to be read-only, and then will not pass it on.
            described = dlpack.read((x if library is np else theirs).__dlpack__(), "x")
            assert (described.shape, described.dtype) == (shape, x.dtype)
            assert described.address == x.ctypes.data or not x.size


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_the_memory_lives_as_long_as_the_consumers_array(name):
    x = np.ones(3)
    theirs, alive = pytest.importorskip(name).from_dlpack(Exported(x)), weakref.ref(x)
    del x
    assert alive() is not None
    del theirs
    assert alive() is None


def test_layouts_that_a_kernel_cannot_read_are_refused():
    x = np.ones((4, 4), "float32")
    assert dlpack.read(x[1:2, :3].__dlpack__(), "x").shape == (1, 3)
    for view in (x.T, x[:, ::2], x[::-1]):
        with raises(TypeError, "x is a strided view"):
            dlpack.read(view.__dlpack__(), "x")
    with raises(TypeError, "x is not aligned"):
        dlpack.read(offset_by(x, 1).__dlpack__(), "x")


@pytest.mark.parametrize("wish", [{"copy": True}, {"dl_device": (CPU, 0)}])
def test_a_result_is_exported_only_as_it_is(wish):
    with pytest.raises(BufferError, match="without a copy"):
        upload(np.ones(3)).__dlpack__(**wish)


def test_versioned_capsules_of_real_libraries():
    pytest.importorskip("numpy", "2.1")
    x = np.ones((2, 3), "float32")
    tensor = pytest.importorskip("torch").from_numpy(x)
    for array in (x, tensor):
        assert dlpack.read(dlpack.export(array, None), "x") == (x.ctypes.data, (2, 3), "f4", True)
    x.flags.writeable = False
    assert not dlpack.read(dlpack.export(x, None), "x").is_writable


@pytest.mark.parametrize("flags", [READ_ONLY, IS_COPIED])
def test_an_array_that_cannot_be_written_is_an_input_but_no_out(flags):
    x = sample((3, 40), "float32")
    fixed, out = Versioned(x, flags), Versioned(x)
    with raises(ValueError, "cumsum: `out` is read-only"):
        mo.cumsum(out, 1, out=fixed)
    assert mo.cumsum(fixed, 1, out=out) is out
    assert_same((fixed.memory.numpy(), out.memory.numpy()), (x, x.cumsum(1)))


def test_a_later_major_version_is_not_read():
    with raises(TypeError, "cumsum: `x` comes in DLPack 2.0; expected 1"):
        mo.cumsum(Versioned(np.ones(3), major=2))
