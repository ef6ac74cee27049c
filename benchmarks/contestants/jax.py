"""JAX, jitted for each case's shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from benchmarks.contestants import CPUS, Call, Spellings
from benchmarks.problem import Array, Shape
from benchmarks.workloads import in_jax

_OPS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "cumsum": (lax.cumsum, lax.add),
    "cumprod": (lax.cumprod, lax.mul),
    "cummax": (lax.cummax, lax.max),
    "logcumsumexp": (lax.cumlogsumexp, jnp.logaddexp),
}


def describe() -> str:
    return f"{jax.__version__}, threads: {CPUS}"


def _to_device(*arrays: Array | None, x64: bool) -> tuple[Any, ...]:
    jax.config.update("jax_enable_x64", x64)
    return tuple(None if array is None else jnp.array(array) for array in arrays)


def _jitted(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Call:
    compiled = jax.jit(function)
    return lambda: compiled(*arguments).block_until_ready()


def scan(x: Array, op: str, axis: int, dtype: str, reverse: bool, exclusive: bool) -> Spellings:
    arguments = _to_device(x, x64=dtype.endswith("64"))
    cumulative, combine = _OPS[op]

    def run(inclusive: Callable[..., Any], a: jax.Array) -> Any:
        a = a.astype("float32" if dtype == "float16" else dtype)
        if exclusive:
            shift = (-1, 1, 0) if reverse else (1, -1, 0)
            padding = [shift if dim == axis else (0, 0, 0) for dim in range(a.ndim)]
            a = lax.pad(a, jnp.zeros((), a.dtype), padding)
        return inclusive(a, axis=axis, reverse=reverse).astype(dtype)

    def stepwise(a: jax.Array, axis: int, reverse: bool) -> Any:
        start = {"cumsum": 0, "cumprod": 1}.get(op, -jnp.inf)
        steps = jnp.moveaxis(a, axis, 0)
        carry = jnp.full(steps.shape[1:], start, a.dtype)
        _, out = lax.scan(lambda c, step: (combine(c, step),) * 2, carry, steps, reverse=reverse)
        return jnp.moveaxis(out, 0, axis)

    forms: dict[str, Callable[..., Any]] = {
        f"lax.{cumulative.__name__}": cumulative,
        "associative_scan": partial(lax.associative_scan, combine),
        "lax.scan": stepwise,
    }
    return {name: _jitted(partial(run, form), arguments) for name, form in forms.items()}


def search(table: Array, keys: Array, sorter: Array | None = None) -> Spellings:
    arguments = _to_device(table, keys, sorter, x64=table.itemsize == 8)

    def run(method: str, t: jax.Array, k: jax.Array, order: jax.Array | None) -> Any:
        function = partial(jnp.searchsorted, sorter=order, method=method)
        return (jax.vmap(function) if t.ndim == 2 else function)(t, k)

    # Beyond these sizes the two other methods take seconds a call, and lose by far.
    methods = ["scan", "scan_unrolled"]
    if table.shape[-1] <= 256:
        methods.append("compare_all")
    if table.size + keys.size <= 2**20:
        methods.append("sort")
    return {method: _jitted(partial(run, method), arguments) for method in methods}


# JAX clamps or drops bad indices, where mlirops checks them. Its argwhere, unique, repeat and
# bincount need their sizes in advance, so they are not raced.


def gather(data: Array, indices: Array) -> Spellings:
    arguments = _to_device(data, indices, x64=True)
    return {"indexing": _jitted(lambda table, tuples: table[tuple(tuples)], arguments)}


def scatter_add(data: Array, indices: Array, updates: Array) -> Spellings:
    arguments = _to_device(data, indices, updates, x64=True)
    return {"at.add": _jitted(lambda table, tuples, u: table.at[tuple(tuples)].add(u), arguments)}


def collapse(x: Array, target: Shape, axes: Shape) -> Spellings:
    arguments = _to_device(x, x64=x.itemsize == 8)
    return {"sum": _jitted(lambda a: a.sum(axes, a.dtype).reshape(target), arguments)}


def argsort(x: Array, has_ties: bool) -> Spellings:
    return {"argsort": _jitted(jnp.argsort, _to_device(x, x64=x.itemsize == 8))}


def reduce(x: Array, op: str, axis: int) -> Spellings:
    if op == "median":  # a whole sort, which takes seconds
        return {}
    return {op: _jitted(partial(getattr(jnp, op), axis=axis), _to_device(x, x64=x.itemsize == 8))}


def pooled(x: Array, ids: Array, op: str) -> Spellings:
    function = getattr(jnp, op)
    arguments = _to_device(x, ids, x64=x.itemsize == 8)
    return {op: _jitted(lambda x, ids: function(x[ids], ids.ndim - 1), arguments)}


def top_k(x: Array, k: int) -> Spellings:
    arguments, compiled = _to_device(x, x64=x.itemsize == 8), jax.jit(partial(lax.top_k, k=k))
    return {"lax.top_k": lambda: jax.block_until_ready(compiled(*arguments))[0]}


def interp(x: Array, xp: Array, fp: Array) -> Spellings:
    return {"interp": _jitted(jnp.interp, _to_device(x, xp, fp, x64=True))}


def _recurrences(axis: int) -> dict[str, Callable[..., Any]]:
    def regrouped(a: jax.Array, b: jax.Array) -> Any:
        compose = lambda x, y: (x[0] * y[0], x[1] * y[0] + y[1])  # noqa: E731
        return lax.associative_scan(compose, (a, b), axis=axis)[1]

    def stepwise(*pair: jax.Array) -> Any:
        steps = [jnp.moveaxis(each, axis, 0) for each in pair]
        _, out = lax.scan(lambda h, x: (x[0] * h + x[1],) * 2, jnp.zeros_like(steps[1][0]), steps)
        return jnp.moveaxis(out, 0, axis)

    return {"associative_scan": regrouped, "lax.scan": stepwise}


def recurrence(a: Array, b: Array, axis: int) -> Spellings:
    arguments = _to_device(a, b, x64=a.itemsize == 8)
    return {name: _jitted(form, arguments) for name, form in _recurrences(axis).items()}


def recurrence_gradient(a: Array, b: Array, g: Array) -> Spellings:
    def both_ways(form: Callable[..., Any], a: jax.Array, b: jax.Array, g: jax.Array) -> Any:
        h, back = jax.vjp(form, a, b)
        return h, *back(g)

    def call(form: Callable[..., Any]) -> Call:
        compiled = jax.jit(partial(both_ways, form))
        return lambda: jax.block_until_ready(compiled(*arguments))

    arguments = _to_device(a, b, g, x64=False)
    return {name: call(form) for name, form in _recurrences(1).items()}


def workload(name: str, **saved: Array) -> Spellings:
    """Integers are sizes, which JAX has to compile in."""
    jax.config.update("jax_enable_x64", name == "systematic_resample")
    given = {key: jnp.array(x) if x.ndim else x.item() for key, x in saved.items()}
    sizes = {key: given.pop(key) for key in saved if type(given[key]) is int}

    def spelled(options: dict[str, Any]) -> Call:
        compiled = jax.jit(partial(getattr(in_jax, name), **sizes, **options))
        return lambda: jax.block_until_ready(compiled(**given))

    return {f"jit {each or ''}".strip(): spelled(each) for each in in_jax.SPELLINGS.get(name, [{}])}
