"""Sends calls that are written for NumPy's arrays to the GPU, and brings the results back."""

import functools
import inspect

import numpy as np
from numpy.lib.array_utils import byte_bounds

import mlirops as mo
from gpu.memory import Foreign, part_of, upload
from mlirops import dtypes
from mlirops.runtime import arrays
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.trace import operands
from mlirops.trace.tracers import Dim, Traced

_OPS = """argsort argwhere bucketize collapse_sum collapse_sum_like compress cummax cummin cumprod
    cumsum digitize exclusive_scan gather_nd get_valid_counts logcumsumexp nonzero scan scatter_nd
    searchsorted sort unique bincount interp repeat linear_recurrence top_k""".split()
_OPERANDS = """x seq values sorter boundaries bins data indices updates like mask boxes out counts
    weights xp fp a b initial segments""".split()


def _leaves(value):
    return [x for item in value for x in _leaves(item)] if type(value) is tuple else [value]


def _mapped(function, value):
    if type(value) is tuple:
        return tuple(_mapped(function, item) for item in value)
    return function(value)


def _as_array(value):
    """What mlirops refuses stays as it is, so that the op is the one to refuse it."""
    try:
        return arrays.as_array(value, "")
    except mo.Error:
        return None


def _can_go(value):
    return type(value) is np.ndarray and _as_array(value) is not None


def _is_plain(array):
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def _upload_together(given):
    """Contiguous arrays that overlap on the host do so on the device too."""
    sent = {}
    for array in given:
        group = [x for x in given if _is_plain(x) and np.may_share_memory(x, array)]
        if id(array) in sent:
            continue
        if len(group) < 2 or not _is_plain(array):
            sent[id(array)] = upload(array)
            continue
        starts, ends = zip(*map(byte_bounds, group))
        image = np.zeros(max(ends) - min(starts), np.uint8)
        for each, start, end in zip(group, starts, ends):
            image[start - min(starts) : end - min(starts)] = each.ravel().view(np.uint8)
        whole = upload(image)
        sent |= {id(x): part_of(whole, at - min(starts), x) for x, at in zip(group, starts)}
    return sent


def _call(function, values, out=None):
    """Calls `function` on `values` with their arrays on the device, where only `out` may change."""
    leaves = _leaves(values)
    if any(isinstance(each, Traced | Dim) for each in leaves):
        return function(values)
    given = [x for x in leaves if _can_go(x) and (x is not out or x.flags.writeable)]
    sent = _upload_together(given)
    lent = {key: x if dtypes.is_time(x.dtype) else Foreign(x) for key, x in sent.items()}
    try:
        results = function(_mapped(lambda x: lent.get(id(x), x), values))
    finally:
        for array in given:
            copy = sent[id(array)]
            if array is not out and not copy.overlaps(sent.get(id(out))):
                assert copy.numpy().tobytes() == array.astype(copy.dtype).tobytes()
        if id(out) in sent:
            out[...] = sent[id(out)].numpy()

    def bring_back(result):
        if result is lent.get(id(out)):
            return out
        assert isinstance(result, DeviceArray) == bool(sent)
        return result.numpy()[()] if sent else result

    return _mapped(bring_back, results)


def _from_python(value):
    """Lists and numbers would leave the work to the CPU."""
    if type(value) is tuple and not all(map(operands.is_number, value)):
        return tuple(map(_from_python, value))
    return value if (array := _as_array(value)) is None else array


def _routed_op(op):
    signature = inspect.signature(op)

    @functools.wraps(op)
    def routed(*positional, **keywords):
        named = signature.bind(*positional, **keywords).arguments
        if any(isinstance(each, Traced | Dim) for each in _leaves(tuple(named.values()))):
            return op(*positional, **keywords)
        names = [name for name in named if name in _OPERANDS]
        if not any(map(_can_go, _leaves(tuple(named[name] for name in names)))):
            named[names[0]] = _from_python(named[names[0]])
        values = tuple(named[name] for name in names)
        return _call(lambda sent: op(**named | dict(zip(names, sent))), values, named.get("out"))

    return routed


def _routed(function):
    return lambda *values, **keywords: _call(lambda sent: function(*sent, **keywords), values)


def _compile(module, target="cuda", *, compile=mo.compile, **options):
    return _routed(compile(module, target, **options))


def _jit(function, jit=mo.jit):
    return _routed(jit(function))


# What stands in for each public function of mlirops.
ROUTED = {name: _routed_op(getattr(mo, name)) for name in _OPS} | {"compile": _compile, "jit": _jit}
