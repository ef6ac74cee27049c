"""Which of NumPy's functions and methods a traced array has, and what to write for the others."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentTypeError
from mlirops.numpy import (
    arguments,
    arithmetic,
    creation,
    dates,
    float_errors,
    lists,
    numbers,
    ordering,
    reductions,
    segments,
    subscripts,
    windows,
    writing,
)
from mlirops.numpy.calls import call
from mlirops.ops import arranging, combiners, indexing, scans, searches, selections, sorts
from mlirops.runtime.locks import import_on_use
from mlirops.trace import element, operands, options, refusals
from mlirops.trace.tracers import Dim, ItemTypes, NumPy, Traced, value_of

_Function = Callable[..., object]


def _cumulative(scan: _Function) -> _Function:
    def function(
        a: Traced, axis: int | None = None, dtype: object = None, *, include_initial: bool = False
    ) -> object:
        if scan is scans.cumsum and a.dtype.kind == "m" and dtype is None:
            return dates.summed(lambda x: scans.cumsum(x, axis, include_initial=include_initial), a)
        dtype = reductions.summed_as(f"np.{scan.__name__}", a, dtype)
        return scan(a, axis, dtype, include_initial=include_initial)

    return function


def _searchsorted(a: object, v: object, side: str = "left", sorter: object = None) -> object:
    return searches.searchsorted(a, v, side, sorter=sorter)


def _sort(sort: _Function) -> _Function:
    """Adapts a sort to NumPy's signature. Every `kind` gets the stable sort."""
    return lambda a, axis=-1, kind=None, *, stable=None: sort(a, axis)


def _unique(ar: Traced, *flags: Any, sorted: bool = True, **named: Any) -> object:
    find = dates.unique if dtypes.is_time(ar.dtype) else sorts.unique
    return find(ar, *flags, **named)  # NumPy may sort them even if it need not


_FUNCTIONS: dict[str, _Function] = {
    **dict.fromkeys(["cumsum", "cumulative_sum"], _cumulative(scans.cumsum)),
    **dict.fromkeys(["cumprod", "cumulative_prod"], _cumulative(scans.cumprod)),
    "searchsorted": _searchsorted,
    "digitize": searches.digitize,
    "argwhere": lambda a: selections.argwhere(a),
    "nonzero": lambda a: selections.nonzero(a),
    "flatnonzero": lambda a: selections.nonzero(a.flatten())[0],
    "compress": lambda condition, a, axis=None: selections.compress(condition, a, axis),
    "extract": lambda condition, arr: selections.compress(arranging.lifted(condition).ravel(), arr),
    "r_": creation.joined,
    "flipud": lambda m: subscripts.flip(m, 0),
    "fliplr": lambda m: subscripts.flip(m, 1),
    "sort": _sort(ordering.sort),
    "argsort": _sort(ordering.argsort),
    "unique": _unique,
    "sum": reductions.sum,
    "prod": reductions.prod,
    "any": reductions.any_of,
    "all": reductions.all_of,
    **dict.fromkeys(["max", "amax"], reductions.maximum),
    **dict.fromkeys(["min", "amin"], reductions.minimum),
    **dict.fromkeys(["round", "around"], arithmetic.rounded),
    "shape": lambda a: operands.read(a, "np.shape").shape,
    "ndim": lambda a: operands.read(a, "np.ndim").ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    **{
        name: getattr(module, name)
        for module, names in {
            arithmetic: "astype clip imag real result_type where",
            arranging: "append broadcast_arrays broadcast_to concatenate copy expand_dims hstack "
            "moveaxis ravel reshape squeeze stack swapaxes transpose vstack",
            creation: "arange array asanyarray asarray ascontiguousarray atleast_1d atleast_2d "
            "empty empty_like full full_like linspace logspace ones ones_like zeros zeros_like",
            reductions: "argmax argmin count_nonzero mean ptp std var",
            subscripts: "diff flip roll rot90 take take_along_axis",
            writing: "copyto put_along_axis",
        }.items()
        for name in names.split()
    },
    **ordering.FUNCTIONS,
    **windows.FUNCTIONS,
}

# The modules whose `FUNCTIONS` join those, each when a name is not found before it.
_FURTHER = """composites weighted_sums joining nans quantiles formulas sets padding histograms grids
stencils coordinates"""


def _find(name: str) -> _Function | None:
    for module in _FURTHER.split():
        if name not in _FUNCTIONS:
            _FUNCTIONS.update(import_on_use(f"{__package__}.{module}").FUNCTIONS)
    return _FUNCTIONS.get(name)


def implementation(name: str) -> _Function:
    return _find(name) or _FUNCTIONS[name]


# Those that NumPy also has as methods with the same arguments.
_METHODS = """all any argmax argmin argsort clip cumprod cumsum max mean min nonzero prod ravel
round searchsorted squeeze std sum swapaxes take var astype argpartition dot repeat diagonal
trace""".split()


_REDUCTIONS = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
    np.logical_or: "any",
    np.logical_and: "all",
    np.fmax: "nanmax",
    np.fmin: "nanmin",
}

_ADVICE = {
    **dict.fromkeys(
        ["einsum", "tensordot"], "do it outside the function; a short one can be (a * b).sum(axis)"
    ),
    **dict.fromkeys(["cov", "corrcoef"], "write np.dot of the centred vectors, or do it outside"),
    "apply_along_axis": "pass `axis` to the function itself",
    "histogram2d": "write np.digitize and np.add.at",
    **dict.fromkeys(["choose", "piecewise"], "write np.select"),
    **dict.fromkeys(["put", "putmask", "place", "fill_diagonal"], "write x[index] = y"),
    "tolist": "use the traced array itself, or return it",
}


def _refuse(what: str, name: str) -> NoReturn:
    advice = _ADVICE.get(name, "write it with those that are, or call it outside the function")
    raise ArgumentTypeError(f"{what} is not supported on traced arrays; {advice}")


def _unsupported(
    what: str, name: str, numpy: _Function, given: Sequence[object], named: dict[str, object]
) -> object:
    """Refuses, unless every tracer is a number given to `jit`: NumPy then gets their values."""
    symbols = [each for each in (*given, *named.values()) if isinstance(each, Traced | Dim)]
    if not symbols or not all(isinstance(x, Traced) and x.specialize is not None for x in symbols):
        _refuse(what, name)
    return numpy(*map(value_of, given), **{key: value_of(each) for key, each in named.items()})


def function(
    numpy: _Function, kinds: Sequence[type], given: Sequence[object], named: dict[str, object]
) -> object:
    if element.Element in kinds:
        return NotImplemented
    name = f"{numpy.__module__}.{numpy.__name__}".removeprefix("numpy.")
    if (ours := _find(name)) is None:
        return _unsupported(f"np.{name}", numpy.__name__, numpy, given, named)
    if given and isinstance(given[0], Dim):
        given = arranging.lifted(given[0]), *given[1:]
    return call(f"np.{name}", ours, *given, **named)


def attribute(x: Traced, name: str, is_users: bool) -> object:
    if name == "copy" and is_users:
        return lambda order="C": lists.like(arranging.copy(x, order), x)
    if name in _METHODS:
        return functools.partial(call, f"x.{name}", implementation(name), x)
    values: dict[str, Callable[[], object]] = {
        "T": lambda: arranging.transpose(x),
        "mT": lambda: arranging.swapaxes(x, -1, -2),
        "real": lambda: arithmetic.real(x),
        "imag": lambda: arithmetic.imag(x),
        "itemsize": lambda: x.dtype.itemsize,
        "nbytes": lambda: x.size * x.dtype.itemsize,
    }
    methods: dict[str, _Function] = {
        "reshape": lambda *shape, order="C": arranging.reshape(x, _spelled(shape), order),
        "transpose": lambda *axes: arranging.transpose(x, _spelled(axes) if axes else None),
        "flatten": lambda order="C": arranging.copy(arranging.ravel(x, order), order),
        "copy": lambda order="C": arranging.copy(x, order),
        "sort": functools.partial(call, "x.sort", writing.sort, x),
        "item": functools.partial(call, "x.item", numbers.item, x),
        "fill": functools.partial(writing.fill, x),
        "compress": lambda condition, axis=None: selections.compress(condition, x, axis),
        "partition": functools.partial(call, "x.partition", _partition, x),
        "view": functools.partial(call, "x.view", dates.view, x),
        **dict.fromkeys(["conj", "conjugate"], lambda: _conjugate(x)),
    }
    if name in values:
        return values[name]()
    if name not in methods and not callable(getattr(np.ndarray, name)):
        raise refusals.refusal(AttributeError(f"a traced array has no attribute {name!r}"))
    return methods.get(name, lambda *_, **__: _refuse(f"x.{name}", name))


def _conjugate(x: Traced) -> object:
    """Unlike the ufunc, the method gives a real array itself."""
    return x if x.dtype.kind in "biu" or dtypes.is_float(x.dtype) else np.conjugate(x)


def _partition(x: Traced, kth: object, axis: int = -1, kind: str = "introselect") -> None:
    axis = options.axis_of("x.partition", axis, x.ndim)
    writing.store("x.partition", x, _FUNCTIONS["partition"](x, kth, axis, kind))


def _spelled(items: tuple[object, ...]) -> object:
    """Reads the arguments of a method that takes `f(a, b)` for `f((a, b))`."""
    return items[0] if len(items) == 1 else items


def _accumulate(numpy: np.ufunc, array: Traced, axis: int = 0, dtype: object = None) -> object:
    op = f"np.{numpy.__name__}.accumulate"
    axis = options.axis_of(op, axis, array.ndim)
    if dtypes.is_time(array.dtype) and dtype is None:
        return dates.accumulated(numpy, array, axis)
    if numpy is np.logaddexp:
        narrowest = np.result_type(array.dtype, np.float16) if array.dtype.kind in "biu" else None
        return scans.logcumsumexp(array, axis, narrowest if dtype is None else dtype)
    if numpy in (np.add, np.multiply):
        dtype = reductions.summed_as(op, array, dtype)
    if numpy.__name__.startswith("logical_"):
        array, dtype = array.astype(bool), None
    elif dtype is None and numpy.nin == 2 and not dtypes.is_time(array.dtype):
        dtype = numpy.resolve_dtypes((None, array.dtype, None), reduction=True)[-1]
    known = {ufunc: combine for combine, ufunc in combiners.UFUNCS.items()}
    return scans.scan(known.get(numpy, numpy), array, axis, dtype=dtype)


def _reduce(numpy: np.ufunc, array: Traced, axis: int | None = 0) -> object:
    """The last of the running values."""
    op = f"np.{numpy.__name__}.reduce"
    array, axis = arguments.axis_or_flat(op, array, axis)
    if numpy.identity is None:
        arranging.require_between(
            array.shape[axis], 1, arranging.LARGEST, f"{op}: the axis is empty"
        )
    running = arranging.moveaxis(arranging.lifted(_accumulate(numpy, array, axis)), axis, 0)
    start = np.array(numpy.identity or 0).astype(running.dtype)
    at = arranging.max_size(running.shape[0] - 1, 0)
    return indexing.gather_nd(running, (at,), bounds="fill", fill_value=start)


def operator(numpy: np.ufunc, given: Sequence[Any], is_in_place: bool, is_users: bool) -> object:
    """Applies one of Python's operators. As there, `n += 1` replaces a number with a new one."""
    if len(given) == 3:
        return _unsupported("pow with a modulus", "pow", pow, given, {})
    if is_users and lists.is_pythons(numpy, given):
        if any(map(lists.is_list, given)):
            lists.refuse(f"the operator for {numpy.__name__}")
        return NotImplemented  # Python does it, as for `[0] * k`
    if not all(map(numbers.is_python_number, given)):
        given = dates.with_numpys_nat(numpy, given)
        if numpy is np.power and type(given[1]) is int and given[1] == 2 and given[0].ndim:
            numpy, given = np.square, given[:1]  # as in NumPy, where bools then give int8
        changes_first = is_in_place and isinstance(given[0], Traced) and not given[0].is_scalar
        if changes_first and lists.is_list(given[0]):  # which only an array allows
            given[0].given_as, given[0].item_types = None, ItemTypes()
        result = numpy(*given, out=given[0]) if changes_first else numpy(*given)
        if is_users:
            float_errors.check_scalars(numpy, given, result)
        return result
    calculate = numbers.checked if is_users else numbers.unchecked
    if numpy is np.divmod:
        return calculate(np.floor_divide, given), calculate(np.remainder, given)
    return calculate(numpy, given)


def ufunc(numpy: np.ufunc, method: str, given: Sequence[Any], named: dict[str, Any]) -> object:
    if any(isinstance(each, element.Element) for each in given):
        return NotImplemented
    name = numpy.__name__
    what = f"np.{name}" if method == "__call__" else f"np.{name}.{method}"
    if method == "accumulate" and element.is_supported(numpy):
        return call(what, functools.partial(_accumulate, numpy), *given, **named)
    if method == "at":
        return call(what, functools.partial(writing.at, numpy), *given, **named)
    if method == "reduce" and numpy in _REDUCTIONS:
        return call(what, implementation(_REDUCTIONS[numpy]), *given, **{"axis": 0} | named)
    if method == "reduce" and element.is_supported(numpy):
        return call(what, functools.partial(_reduce, numpy), *given, **named)
    if method == "outer" and element.is_supported(numpy):
        return call(what, functools.partial(implementation("ufunc.outer"), numpy), *given, **named)
    if method == "reduceat" and element.is_supported(numpy):
        return call(what, functools.partial(segments.reduceat, numpy), *given, **named)
    if method == "__call__" and not element.is_supported(numpy) and (ours := _find(name)):
        return call(what, ours, *given, **named)  # such as matmul
    if method == "__call__" and numpy is np.divmod and not named:
        return np.floor_divide(*given), np.remainder(*given)
    if method != "__call__" or not element.is_supported(numpy):
        topic = name if method == "__call__" else method
        return _unsupported(what, topic, getattr(numpy, method), given, named)
    [out] = named.pop("out", [None])
    how = {key: named.pop(key) for key in ("casting", "where") if key in named and out is not None}
    kinds = float_errors.asked_by_user()
    with np.errstate(all="ignore") if kinds else contextlib.nullcontext():
        result = call(what, functools.partial(arithmetic.call, numpy), *given, **named)
        float_errors.check_elements(what, kinds, given, result, how.get("where", True))
        if "where" in how and isinstance(result, Traced) and dtypes.is_float(result.dtype):
            masked = arithmetic.under_mask(numpy, given, how["where"], result.dtype)
            result = call(what, functools.partial(arithmetic.call, numpy), *masked, **named)
    return result if out is None else writing.store(what, out, result, **how)


def subscript(x: Traced, key: object, is_users: bool) -> Traced:
    result = ordering.selected(x, key, writing.subscript(x, key))
    return lists.part_of(x, key, result) if is_users and lists.is_list(x) else result


def assign(x: Traced, key: object, value: object, is_users: bool) -> None:
    if is_users and lists.is_list(x):
        lists.note_assignment(x, key, value)
    writing.assign(x, key, value)


NUMPY = NumPy(ufunc, function, operator, attribute, subscript, assign, numbers.to_int)
