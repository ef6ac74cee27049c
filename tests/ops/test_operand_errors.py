"""What the gathers, scatters, sums, selections and sorts refuse, and how they say so."""

import numpy as np
import pytest
from support import raises

import mlirops as mo

X, BOXES, AT = np.ones((2, 3)), np.ones((1, 2, 3)), [[0, 1]]
TIMES, DEEP = np.zeros(2, "datetime64[s]"), np.zeros((1,) * 40, int)


def built(function, *shapes):
    return mo.build(function, *(mo.Tensor(shape, "int64") for shape in shapes))


VALUE_ERRORS = {
    "gather_nd: `bounds` is 'drop'": lambda: mo.gather_nd(X, AT, bounds="drop"),
    "gather_nd: `indices` is 0-d": lambda: mo.gather_nd(X, 0),
    "gather_nd: `index_axis` is 1": lambda: mo.gather_nd(X, [AT], index_axis=1),
    "gather_nd: `index_rank` is 2; expected 1": lambda: mo.gather_nd(X, AT, 0, 2),
    "gather_nd: `batch_dims` is -1": lambda: mo.gather_nd(X, AT, -1),
    "gather_nd: an index tuple has length 3": lambda: mo.gather_nd(X, [0, 0, 0]),
    "gather_nd: the batch dims of `indices`": lambda: mo.gather_nd(X, [[0]], 1),
    "gather_nd: `fill_value` is 0.5": lambda: mo.gather_nd([1], AT, bounds="fill", fill_value=0.5),
    "gather_nd: `out` has shape": lambda: mo.gather_nd(X, AT, out=np.ones(6)),
    "gather_nd: `indices` names an array of 78 dims": lambda: mo.gather_nd(DEEP, DEEP),
    "gather_nd: .* expected `index_rank`": lambda: built(mo.gather_nd, (3,), (None, 2)),
    "gather_nd: the result's shape": lambda: built(mo.gather_nd, (2, 2**40), (1, 2**40)),
    "scatter_nd: `mode` is 'sum'": lambda: mo.scatter_nd(X, AT, 1, "sum"),
    "scatter_nd: `bounds` is 'fill'": lambda: mo.scatter_nd(X, AT, 1, bounds="fill"),
    r"scatter_nd: `updates` has shape \(2,\)": lambda: mo.scatter_nd(X, AT, [1, 2]),
    "scatter_nd: `out` is read-only": lambda: mo.scatter_nd(
        X, AT, 1, out=np.broadcast_to(X, X.shape)
    ),
    "scatter_nd: .* all of its dims": lambda: built(mo.scatter_nd, (3,), (None, 2), ()),
    "scatter_nd: the shape that": lambda: built(mo.scatter_nd, (2, 2**40), (1, 2**40), ()),
    r"collapse_sum: the target shape is \(2,\)": lambda: mo.collapse_sum(X, (2,)),
    r"collapse_sum: the target shape is \(-1,\)": lambda: mo.collapse_sum(X, (-1,)),
    r"collapse_sum: .* 2\*\*62": lambda: built(
        lambda x: mo.collapse_sum(x, (2**62, 9)), [None] * 2
    ),
    "collapse_sum_like: the target shape": lambda: mo.collapse_sum_like(X, BOXES),
    "nonzero: `x` is 0-d": lambda: mo.nonzero(1),
    "compress: `mask` has shape": lambda: mo.compress(X, X),
    "get_valid_counts: `boxes` has shape": lambda: mo.get_valid_counts(X),
}
TYPE_ERRORS = {
    "gather_nd: the dtype of `indices` is float64": lambda: mo.gather_nd(X, X),
    "gather_nd: the dtype of `indices` is bool": lambda: mo.gather_nd(X, [[True]]),
    "gather_nd: `data` is a masked": lambda: mo.gather_nd(np.ma.array(X), AT),
    "gather_nd: the dtype of `out`": lambda: mo.gather_nd(X, AT, out=X.astype("float32")),
    "gather_nd: `fill_value` is Traced": lambda: built(
        lambda x: mo.gather_nd([1], AT, bounds="fill", fill_value=x), ()
    ),
    "scatter_nd: complex128 cannot be converted": lambda: mo.scatter_nd(X, AT, 1j),
    "scatter_nd: .* not supported for complex": lambda: mo.scatter_nd(X * 1j, AT, 1, "max"),
    "scatter_nd: the dtype of `data`": lambda: mo.scatter_nd(TIMES, AT, 1),
    "scatter_nd: `out` cannot be used": lambda: built(
        lambda x: mo.scatter_nd(x, AT, 1, out=x), [2]
    ),
    "collapse_sum: `shape` is None": lambda: mo.collapse_sum(X, None),
    "collapse_sum: `shape` is ''": lambda: mo.collapse_sum(X, ""),
    r"collapse_sum: `shape` is \(3.0,\)": lambda: mo.collapse_sum(X, (3.0,)),
    "argwhere: `x`'s dtype is object": lambda: mo.argwhere([None]),
    "get_valid_counts: .* is uint8": lambda: mo.get_valid_counts(BOXES.astype("uint8")),
    "get_valid_counts: `score_threshold`": lambda: mo.get_valid_counts(BOXES, [0, 1]),
    "sort: `x` is complex128": lambda: mo.sort([1j]),
    "argsort: `descending` is 'yes'": lambda: mo.argsort(X, descending="yes"),
    "unique: `x`'s dtype is <U1": lambda: mo.unique(["a"]),
}
INDEX_ERRORS = {
    "get_valid_counts: `id_index` is 3": lambda: mo.get_valid_counts(BOXES, id_index=3),
    "get_valid_counts: `score_index` is -1": lambda: mo.get_valid_counts(BOXES, score_index=-1),
}
AXIS_ERRORS = {
    "compress: axis 2": lambda: mo.compress([1], X, 2),
    "sort: axis -3": lambda: mo.sort(X, -3),
    "unique: axis 2": lambda: mo.unique(X, axis=2),
}
OVERFLOW_ERRORS = {
    "scatter_nd: `updates` holds -1": lambda: mo.scatter_nd(X.astype("uint8"), AT, -1),
}
CALLS = {
    OverflowError: OVERFLOW_ERRORS,
    ValueError: VALUE_ERRORS,
    TypeError: TYPE_ERRORS,
    IndexError: INDEX_ERRORS,
    np.exceptions.AxisError: AXIS_ERRORS,
}


@pytest.mark.parametrize(("error", "message"), [(e, text) for e in CALLS for text in CALLS[e]])
def test_the_error_names_the_op_and_the_argument(error, message):
    with raises(error, message):
        CALLS[error][message]()
