"""Bad input gets an exception that names the op, the argument, what came and what was expected."""

import pickle

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support import affine, compiled, raises

import mlirops as mo

V, M = np.ones(3), np.ones((2, 3))
FROZEN = np.broadcast_to(0.0, 3)
MASKED = np.ma.array([1.0, 2.0], mask=[0, 1])

CALLS = [
    (lambda: mo.cumsum(M, 2), AxisError, "cumsum: axis 2 is out of bounds .* 2"),
    (lambda: mo.cummax(V, -2), AxisError, "cummax: axis -2"),
    (lambda: mo.exclusive_scan(V, 2**70), AxisError, "exclusive_scan: axis"),
    (lambda: mo.cumsum(M, 1.0), TypeError, "cumsum: `axis` is 1.0; expected an integer"),
    (lambda: mo.cumsum(M, True), TypeError, "`axis` is True"),
    (lambda: mo.cumsum(V, dtype="real"), TypeError, "cumsum: `dtype` is real; expected"),
    (lambda: mo.cumsum(V, dtype=object), TypeError, "cumsum: `dtype` is object"),
    (lambda: mo.cumsum(V, dtype=[]), TypeError, "cumsum: `dtype`"),
    (lambda: mo.cumsum(V.astype("m8[s]")), TypeError, "cumsum: .*timedelta64"),
    (lambda: mo.cumsum(V + 1j, dtype=float), TypeError, "cumsum: complex128 .* float64"),
    (lambda: mo.cumsum(V, reverse="no"), TypeError, "`reverse` is 'no'; expected True or False"),
    (lambda: mo.cumsum(V, exclusive=True, include_initial=True), ValueError, "both set"),
    (lambda: mo.cumsum([[1], [1, 2]]), ValueError, "cumsum: `x` cannot be read"),
    (lambda: mo.cummax(V + 1j), TypeError, "cummax: .*complex128"),
    (lambda: mo.logcumsumexp(V, dtype=int), TypeError, "logcumsumexp: .*int64; expected a float"),
    (lambda: mo.cumsum(M, 1, out=V), ValueError, r"`out` has shape \(3,\); expected \(2, 3\)"),
    (lambda: mo.cumsum(V, out=FROZEN), ValueError, "cumsum: `out` is read-only"),
    (lambda: mo.cumsum(V, out=[0, 0, 0]), TypeError, "cumsum: `out` is a list"),
    (lambda: mo.cumsum(V, out=V.astype(int)), TypeError, "`out` is int64; expected float64"),
    (lambda: mo.cumsum(V[:2], out=MASKED), TypeError, "cumsum: `out` is a masked"),
    (lambda: mo.scan("xor", V), TypeError, "scan: .*xor.*float64"),
    (lambda: mo.scan("logaddexp", V), ValueError, "scan: the combiner is 'logaddexp'"),
    (lambda: mo.scan(np.add, V, exclusive=True), ValueError, "scan: `identity` is None"),
    (lambda: mo.scan("add", [1], identity=0.5), ValueError, "`identity` is 0.5; .* int64"),
    (lambda: mo.scan("add", [1], identity=np.nan), ValueError, "`identity` is nan"),
    (lambda: mo.scan("add", V, identity=V), TypeError, "`identity` .* expected one value"),
    (lambda: mo.scan(affine, (V, V), identity=(1,)), ValueError, "`identity` has 1 entries"),
    (lambda: mo.scan(affine, (V, M)), ValueError, r"shapes \(3,\) and \(2, 3\)"),
    (lambda: mo.scan(lambda a, b: a[0], (V, V)), ValueError, "expected a tuple of 2"),
    (lambda: mo.searchsorted(V, V, "l"), ValueError, "searchsorted: `side` is 'l'"),
    (lambda: mo.searchsorted(V, V, "right", right=False), ValueError, "expected them to agree"),
    (lambda: mo.searchsorted(1.0, V), ValueError, r"`seq` has shape \(\)"),
    (lambda: mo.searchsorted(M, V), ValueError, r"`values` has shape \(3,\); expected \(2,\)"),
    (lambda: mo.searchsorted(M, M.T), ValueError, r"`values` has shape \(3, 2\)"),
    (lambda: mo.searchsorted(M, 1.0), ValueError, r"`values` has shape \(\)"),
    (lambda: mo.searchsorted(V, V + 1j), TypeError, "`values` is complex128, which has no order"),
    (lambda: mo.searchsorted(V, V, dtype="int16"), TypeError, "int16; expected int32 or int64"),
    (lambda: mo.searchsorted(V, V, out=V.copy()), TypeError, "`out` is float64"),
    (lambda: mo.searchsorted(V, V, out=np.zeros(2, int)), ValueError, r"`out` has shape \(2,\)"),
    (lambda: mo.searchsorted(V, V, sorter=V), TypeError, "`sorter` is float64; expected integers"),
    (lambda: mo.searchsorted(V, V, sorter=[0]), ValueError, r"`sorter` has shape \(1,\)"),
    (lambda: mo.bucketize(V, M), ValueError, "bucketize: `boundaries` .* expected one dim"),
    (lambda: mo.digitize(V, M), ValueError, "digitize: `bins` .* expected one dim"),
    (lambda: mo.set_num_threads(0), ValueError, "set_num_threads: `n` is 0"),
    (lambda: mo.set_num_threads(2.0), TypeError, "set_num_threads: `n` is 2.0"),
    (lambda: mo.Tensor(3), TypeError, "Tensor: `shape` is 3"),
    (lambda: mo.Tensor([-1]), ValueError, "Tensor: a dim is -1"),
    (lambda: mo.Tensor([2**40, None, 2**40]), ValueError, "at most 2..62 elements"),
    (lambda: mo.Tensor([1] * 65), ValueError, "65 dims"),
    (lambda: mo.Tensor([1], str), TypeError, "Tensor: `dtype`"),
    (lambda: mo.build(mo.cumsum, V), TypeError, "build: argument 0 is a ndarray"),
    (lambda: mo.build(lambda: None), TypeError, "returns None"),
    (lambda: mo.jit(3), TypeError, "jit: `function` is 3"),
    (lambda: mo.jit(mo.cumsum)(V, {1}), TypeError, "`axis` is .1.; expected an integer"),
    (lambda: mo.jit(mo.cumsum)(V, out=V), TypeError, "`out` cannot be used inside a program"),
    (lambda: mo.compile(3), TypeError, "compile: `module` is a int"),
    (lambda: mo.compile("", "tpu"), ValueError, "compile: `target` is 'tpu'"),
    (lambda: mo.compile("func.func @f("), ValueError, ":1:.*error"),
]


@pytest.mark.parametrize(("call", "builtin", "message"), CALLS, ids=[each[2] for each in CALLS])
def test_bad_calls(call, builtin, message):
    with raises(builtin, message):
        call()


@pytest.mark.parametrize("call", [lambda: mo.cumsum(M, 2), lambda: mo.compile("(")])
def test_errors_can_cross_processes(call):
    pytest.importorskip("tblib.pickling_support").install()  # as Dask does
    with pytest.raises(mo.Error) as caught:
        call()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (caught.type, str(caught.value))


@pytest.mark.parametrize(
    "bad",
    [
        *(MASKED, [MASKED, MASKED], [1.0, np.ma.masked], None, "12", {1, 2}),
        *(V.astype(dtype) for dtype in (object, str, "T", "f8,f8")),
    ],
    ids=repr,
)
def test_masked_object_and_string_arrays(bad):
    with raises(TypeError, "cumsum: .*`x`"):
        mo.cumsum(bad)
    with raises(TypeError, "searchsorted: `values`"):
        mo.searchsorted(V, bad)


def test_a_copy_that_does_not_fit_in_memory():
    with raises(MemoryError, "cannot allocate"):
        mo.cumsum(np.broadcast_to(1.0, 2**58))


@pytest.mark.parametrize("rows", [2**56, 2**62], ids=["too large", "overflows"])
def test_a_result_that_does_not_fit_in_memory(rows):
    program = compiled(lambda x: mo.cumsum(x, 1, include_initial=True), (2, "int8"))
    with raises(MemoryError, "bytes"):
        program(np.empty((rows, 0), "int8"))
    assert program(np.ones((1, 2), "int8")).tolist() == [[0, 1, 2]]
