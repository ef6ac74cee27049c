"""Which of NumPy's functions and methods a traced array has, and what to write for the others."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from mlirops import dtypes
from mlirops.api import combiners, element, operands, options, scans, searches, selections, sorts
from mlirops.api.glue import arithmetic, arranging, creation, reductions, subscripts
from mlirops.api.symbolic import Dim, Traced
from mlirops.errors import ArgumentTypeError


def _cumulative(scan: Callable[..., Any]) -> Callable[..., Any]:
    def function(
        a: Traced, axis: Any = None, dtype: Any = None, *, include_initial: bool = False
    ) -> Any:
        dtype = reductions.summed_as(f"np.{scan.__name__}", a, dtype)
        return scan(a, axis, dtype, include_initial=include_initial)

    return function


def _searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    return searches.searchsorted(a, v, side, sorter=sorter)


def _sort(sort: Callable[..., Any]) -> Callable[..., Any]:
    """Every kind of sort is served by the stable one."""
    return lambda a, axis=-1, kind=None, *, stable=None: sort(a, axis)


def _unique(ar: Traced, *flags: Any, sorted: bool = True, **named: Any) -> Any:
    return sorts.unique(ar, *flags, **named)  # NumPy may sort them even if it need not


def _stack_along(axis: int, rank: int) -> Callable[..., Any]:
    def function(tup: Any) -> Any:
        parts = [arranging.copy(arranging.lifted(each)) for each in tup]
        parts = [arranging.expand_dims(x, [*range(rank - x.ndim)]) for x in parts]
        return arranging.concatenate(parts, min(axis, parts[0].ndim - 1))

    return function


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["cumsum", "cumulative_sum"], _cumulative(scans.cumsum)),
    **dict.fromkeys(["cumprod", "cumulative_prod"], _cumulative(scans.cumprod)),
    "searchsorted": _searchsorted,
    "digitize": searches.digitize,
    "argwhere": lambda a: selections.argwhere(a),
    "nonzero": lambda a: selections.nonzero(a),
    "flatnonzero": lambda a: selections.nonzero(a.flatten())[0],
    "compress": lambda condition, a, axis=None: selections.compress(condition, a, axis),
    "sort": _sort(sorts.sort),
    "argsort": _sort(sorts.argsort),
    "unique": _unique,
    "sum": reductions.total,
    "prod": reductions.product,
    "any": reductions.any_of,
    "all": reductions.all_of,
    **dict.fromkeys(["max", "amax"], reductions.maximum),
    **dict.fromkeys(["min", "amin"], reductions.minimum),
    **dict.fromkeys(["round", "around"], arithmetic.rounded),
    "empty_like": creation.zeros_like,
    "hstack": _stack_along(1, rank=1),
    "vstack": _stack_along(0, rank=2),
    "shape": lambda a: operands.read(a, "np.shape").shape,
    "ndim": lambda a: operands.read(a, "np.ndim").ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "result_type": lambda *given: element.common_dtype(*map(_as_element, given)),
    **{
        name: getattr(module, name)
        for module, names in {
            arithmetic: "astype clip imag real where",
            arranging: "broadcast_arrays broadcast_to concatenate copy expand_dims moveaxis ravel "
            "reshape squeeze stack swapaxes transpose",
            creation: "full_like ones_like zeros_like",
            reductions: "argmax argmin count_nonzero mean",
            subscripts: "diff flip take take_along_axis",
        }.items()
        for name in names.split()
    },
}

# Those that NumPy also has as methods with the same arguments.
_METHODS = """all any argmax argmin argsort clip copy cumprod cumsum max mean min nonzero prod ravel
round searchsorted squeeze sum swapaxes take astype""".split()

_REDUCTIONS = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
    np.logical_or: "any",
    np.logical_and: "all",
}

_ADVICE = {
    **dict.fromkeys(
        "matmul dot vdot inner einsum tensordot convolve correlate".split(),
        "do it outside the function; a short one can be (a * b).sum(axis)",
    ),
    "bincount": "write mo.scatter_nd(mo.zeros(n, int), (x,), 1, 'add')",
    "histogram": "write np.searchsorted, and then mo.scatter_nd(..., 'add')",
    "interp": "write np.searchsorted and np.take, and then the arithmetic",
    "repeat": "write np.searchsorted(np.cumsum(counts), mo.arange(total), 'right') as an index",
    **dict.fromkeys(["at", "put", "put_along_axis", "putmask", "copyto"], "write mo.scatter_nd"),
    **dict.fromkeys(["pad", "roll", "append", "tile"], "write slices and np.concatenate"),
    **dict.fromkeys(["item", "tolist"], "use the traced array itself, or return it"),
    **dict.fromkeys(["std", "var"], "write it with np.mean"),
    "sort": "write x = np.sort(x)",
    "fill": "write x = np.full_like(x, value)",
    "outer": "write a[:, None] * b",
}


def _as_element(value: Any) -> Any:
    if isinstance(value, Traced | Dim):
        return element.argument((traced := arranging.lifted(value)).dtype, traced.weak)
    return (
        value if type(value) in (int, float, complex) else element.argument(np.result_type(value))
    )


def _refuse(what: str, name: str) -> NoReturn:
    advice = _ADVICE.get(name, "write it with those that are, or call it outside the function")
    raise ArgumentTypeError(f"{what} is not supported on traced arrays; {advice}")


def _unsupported(what: str, name: str, numpy: Any, given: Sequence[Any], named: Any) -> Any:
    """NumPy itself can work on the numbers given to `jit`, which compiles them in."""
    symbols = [each for each in (*given, *named.values()) if isinstance(each, Traced | Dim)]
    if not symbols or not all(isinstance(x, Traced) and x.pin is not None for x in symbols):
        _refuse(what, name)

    def concrete(value: Any) -> Any:
        return value.concrete() if isinstance(value, Traced) else value

    return numpy(*map(concrete, given), **{key: concrete(each) for key, each in named.items()})


def _call(what: str, ours: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    named = {key: each for key, each in named.items() if not (key == "out" and each is None)}
    try:
        inspect.signature(ours).bind(*given, **named)
    except TypeError as error:
        raise ArgumentTypeError(
            f"{what}: {error}; on traced arrays it takes only {_parameters(ours)}"
        ) from None
    return ours(*given, **named)


def _parameters(function: Callable[..., Any]) -> str:
    return f"({', '.join(inspect.signature(function).parameters)})"


def function(numpy: Any, kinds: Sequence[type], given: Sequence[Any], named: Any) -> Any:
    if element.Element in kinds:
        return NotImplemented
    name = numpy.__name__
    if numpy.__module__ != "numpy" or name not in _FUNCTIONS:
        return _unsupported(
            f"{numpy.__module__.replace('numpy', 'np')}.{name}", name, numpy, given, named
        )
    if given and isinstance(given[0], Dim) and name != "clip":
        given = arranging.lifted(given[0]), *given[1:]
    return _call(f"np.{name}", _FUNCTIONS[name], *given, **named)


def attribute(x: Traced, name: str) -> Any:
    if name in _METHODS:
        return functools.partial(_call, f"x.{name}", _FUNCTIONS[name], x)
    values: dict[str, Callable[[], Any]] = {
        "T": lambda: arranging.transpose(x),
        "mT": lambda: arranging.swapaxes(x, -1, -2),
        "real": lambda: arranging.shared(x, arithmetic.real(x)),
        "imag": lambda: arranging.shared(x, arithmetic.imag(x)),
        "itemsize": lambda: x.dtype.itemsize,
        "nbytes": lambda: x.size * x.dtype.itemsize,
    }
    methods: dict[str, Any] = {
        "reshape": lambda *shape, order="C": arranging.reshape(x, _spelled(shape), order),
        "transpose": lambda *axes: arranging.transpose(x, _spelled(axes) if axes else None),
        "flatten": lambda order="C": arranging.copy(arranging.ravel(arranging.copy(x), order)),
        "compress": lambda condition, axis=None: selections.compress(condition, x, axis),
        **dict.fromkeys(["conj", "conjugate"], lambda: np.conjugate(x)),
    }
    if name in values:
        return values[name]()
    if name not in methods and not callable(getattr(np.ndarray, name)):
        raise AttributeError(f"a traced array has no attribute {name!r}")
    return methods.get(name, lambda *_, **__: _refuse(f"x.{name}", name))


def _spelled(items: tuple[Any, ...]) -> Any:
    """`f(a, b)` is `f((a, b))`."""
    return items[0] if len(items) == 1 else items


def _accumulate(numpy: np.ufunc, array: Traced, axis: int = 0, dtype: Any = None) -> Any:
    """Only an associative ufunc can be regrouped."""
    op = f"np.{numpy.__name__}.accumulate"
    axis = options.axis_of(op, axis, array.ndim)
    if numpy is np.logaddexp:
        return scans.logcumsumexp(
            array, axis, np.result_type(array.dtype, np.float16) if dtype is None else dtype
        )
    if numpy in (np.add, np.multiply):
        dtype = reductions.summed_as(op, array, dtype)
    name = numpy.__name__
    if name.startswith("logical_"):
        array, dtype = array.astype(bool), None
    known = {ufunc: combine for combine, ufunc in combiners.UFUNCS.items()}
    if numpy not in known and name not in (
        "logical_and",
        "logical_or",
        "logical_xor",
        "fmax",
        "fmin",
    ):
        raise ArgumentTypeError(f"{op} is not associative; write mo.scan with a combiner that is")
    return scans.scan(known.get(numpy, numpy), array, axis, dtype=dtype)


def _in_place(op: str, target: Any, result: Any) -> Any:
    """`x += y`, and `out=x`. A number is not changed but replaced, as in Python."""
    if isinstance(target, Dim) or (isinstance(target, Traced) and not target.ndim):
        return result
    if not isinstance(target, Traced) or target.is_shared:
        raise ArgumentTypeError(
            f"{op} cannot change an argument, a constant or a view in place; write x = x + y"
        )
    if not dtypes.can_assign(result.dtype, target.dtype):
        raise ArgumentTypeError(f"{op} gives {result.dtype}, which {target} cannot hold")
    target.number = arranging.spread(result.astype(target.dtype), target.shape, op).number
    return target


def ufunc(numpy: np.ufunc, method: str, given: Sequence[Any], named: dict[str, Any]) -> Any:
    if any(isinstance(each, element.Element) for each in given):
        return NotImplemented
    name = numpy.__name__
    what = f"np.{name}" if method == "__call__" else f"np.{name}.{method}"
    if method == "accumulate":
        return _call(what, functools.partial(_accumulate, numpy), *given, **named)
    if method == "reduce" and numpy in _REDUCTIONS:
        return _call(what, _FUNCTIONS[_REDUCTIONS[numpy]], *given, **{"axis": 0} | named)
    if method == "__call__" and numpy is np.divmod and not named:
        return np.floor_divide(*given), np.remainder(*given)
    if method != "__call__" or not element.is_supported(numpy):
        return _unsupported(
            what, method if method != "__call__" else name, getattr(numpy, method), given, named
        )
    [target] = named.pop("out", [None])
    result = _call(what, functools.partial(arithmetic.call, numpy), *given, **named)
    return result if target is None else _in_place(what, target, result)
