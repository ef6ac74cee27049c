"""The ops under Dask's query planning, which a process chooses before it imports dask.array."""

import pytest
from support import run_python

PLANNING = {"DASK_ARRAY__QUERY_PLANNING": "True"}


def test_ops_take_and_give_expressions():
    code = """
        import pickle
        import dask
        import dask.array as da
        import pytest
        x = np.arange(24.0).reshape(4, 6) % 5
        lazy = da.from_array(x - 1, chunks=(3, 2)) + 1
        at = np.array([[0], [3]]), np.array([5, 1, 2])
        for call in [
            lambda x: mo.cumsum(x) + 1,
            lambda x: mo.searchsorted(mo.cumsum(x)[2:], x),
            lambda x: mo.scan(np.maximum, x, 0, return_reduction=True)[1],
            lambda x: mo.linear_recurrence(0.5, mo.cumsum(x, 1, segments=x[0]), initial=x[:, 0]),
            lambda x: mo.digitize(x, [1, 3]) - mo.bucketize(x, [2]),
            lambda x: mo.collapse_sum(x, (6,)),
            lambda x: mo.collapse_sum(x[:0], ()),
            lambda x: mo.gather_nd(x, (at[0], x[0].astype(int))),
            lambda x: mo.argwhere(x),
            lambda x: mo.nonzero(x)[1],
            lambda x: mo.gather_nd(x, mo.argwhere(x), index_axis=-1),
        ]:
            got = call(lazy)
            assert type(got) is type(lazy) and hasattr(got, "expr")
            for each in got.compute(), *dask.compute(pickle.loads(pickle.dumps(got)), got):
                np.testing.assert_array_equal(each, call(x), strict=True)
        with pytest.raises(TypeError, match="this call has no Dask form"):
            mo.jit(lambda x: x + 1)(lazy)
        print(mo.cumsum(lazy).persist().max().compute())
    """
    assert run_python(code, **PLANNING) == "46.0"


@pytest.mark.exhaustive
def test_every_test_of_results():
    """Those of errors and of the graph's shape rely on parts that only graph arrays have."""
    code = """
        import pytest
        chosen = "not (has_no_dask_form or the_graph_of or bad_argument)"
        raise SystemExit(pytest.main(["-q", "tests/frontends/test_dask.py", "-k", chosen]))
    """
    assert " passed" in run_python(code, **PLANNING)
