"""Each family of cases: its random inputs and its NumPy reference."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.problem import Array, Case, Problem, Shape


def _size(n: int) -> str:
    if n >= 2**16 and n.bit_count() == 1:
        return f"2^{n.bit_length() - 1}"
    if n >= 10**5 and str(n).rstrip("0") == "1":
        return f"10^{len(str(n)) - 1}"
    return str(n)


def _label(shape: Shape) -> str:
    sizes = ", ".join(map(_size, shape))
    return sizes if len(shape) == 1 else f"({sizes})"


def _shape(shape: int | Shape) -> Shape:
    return (shape,) if isinstance(shape, int) else shape


def _terms(rng: np.random.Generator, shape: Shape, dtype: str) -> Array:
    """Numbers whose sums fit their dtype, since an overflow raises."""
    return rng.integers(-100, 101, shape, dtype) if dtype == "int32" else _random(rng, shape, dtype)


def _random(rng: np.random.Generator, shape: Shape, dtype: str) -> Array:
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if np.dtype(dtype).kind == "i":
        return rng.integers(-(2**30), 2**30, shape).astype(dtype)
    return rng.standard_normal(shape).astype(dtype)


_UFUNCS: dict[str, np.ufunc] = {
    "cumsum": np.add,
    "cumprod": np.multiply,
    "cummax": np.maximum,
    "logcumsumexp": np.logaddexp,
}


def _scan_reference(op: str, x: Array, axis: int, dtype: str) -> tuple[Array, Array | None]:
    """The inclusive scan of `x`, and how far a result may stray from it."""
    if x.dtype.kind != "f" or op == "cummax":
        return _UFUNCS[op].accumulate(x, axis, dtype), None
    exact = _UFUNCS[op].accumulate(x, axis, "float64")
    # Rounding errors add up as a random walk. The worst-case bound, n * eps, would accept any
    # result at 2^24 float32 values.
    if op == "cumprod":
        walk = 4 * np.abs(exact) * np.sqrt(np.ones_like(exact).cumsum(axis))
    else:
        walk = np.sqrt((1 + exact**2).cumsum(axis))
    accumulator = np.promote_types(dtype, "float32")
    return exact, 4 * np.finfo(accumulator).eps * walk + np.finfo(dtype).eps * np.abs(exact)


def scan(
    shape: int | Shape,
    dtype: str = "float32",
    *,
    op: str = "cumsum",
    axis: int = 0,
    reverse: bool = False,
    exclusive: bool = False,
    positive: bool = False,
    goal: float | None = None,
) -> Case:
    """A cumulative op along one axis. Only sums may be `exclusive`."""
    dims = _shape(shape)
    result_dtype = "int64" if dtype == "bool" else dtype

    def orient(a: Array) -> Array:
        return np.flip(a, axis) if reverse else a

    def make(rng: np.random.Generator) -> Problem:
        x = _terms(rng, dims, dtype) if op == "cumsum" else _random(rng, dims, dtype)
        if positive:
            x = np.abs(x)
        if op == "cumprod":
            x = np.exp(x / 256)  # a long product must neither overflow nor turn subnormal
        terms = orient(x)
        if exclusive:
            terms = np.insert(np.delete(terms, -1, axis), 0, 0, axis)
        expected, tolerance = _scan_reference(op, terms, axis, result_dtype)
        if tolerance is not None:
            tolerance = orient(tolerance)
        return Problem({"x": x}, orient(expected), result_dtype, tolerance)

    flags = {
        f"axis {axis}": len(dims) > 1,
        "reverse": reverse,
        "exclusive": exclusive,
        "positive": positive,
    }
    name = " ".join([op, _label(dims), dtype, *(flag for flag, on in flags.items() if on)])
    options = dict(op=op, axis=axis, dtype=result_dtype, reverse=reverse, exclusive=exclusive)
    return Case(name, "scan", make, options, goal)


def search(
    table: int | Shape,
    keys: int | Shape,
    dtype: str = "float32",
    *,
    sorted_keys: bool = False,
    sorter: bool = False,
    goal: float | None = None,
) -> Case:
    """Keys in one table, or each row of keys in its own row of tables."""
    table_dims, key_dims = _shape(table), _shape(keys)

    def make(rng: np.random.Generator) -> Problem:
        unsorted, values = _random(rng, table_dims, dtype), _random(rng, key_dims, dtype)
        ordered = np.sort(unsorted)
        if sorted_keys:
            values.sort()
        if ordered.ndim == 1:
            expected = ordered.searchsorted(values)
        else:
            expected = np.array([t.searchsorted(k) for t, k in zip(ordered, values, strict=True)])
        inputs = {"table": ordered, "keys": values}
        if sorter:
            inputs |= {"table": unsorted, "sorter": unsorted.argsort()}
        return Problem(inputs, expected, "int64")

    kind = "sorted keys" if sorted_keys else "keys"
    name = f"searchsorted {_label(key_dims)} {kind} in {_label(table_dims)} {dtype}"
    return Case(name + (" sorter" if sorter else ""), "search", make, goal=goal)


def _indices(rng: np.random.Generator, sizes: Shape, count: int, spread: str) -> Array:
    """Tuples along axis 0. Skewed ones follow Zipf's law, with their favourites anywhere."""
    total = int(np.prod(sizes))
    flat = rng.integers(0, total, count)
    if spread == "skewed":
        flat = rng.permutation(total)[(rng.zipf(1.2, count) - 1) % total]
    return np.stack(np.unravel_index(np.sort(flat) if spread == "sorted" else flat, sizes))


def _unless_usual(word: str) -> str:
    return "" if word in ("float32", "uniform") else f" {word}"


def _indexing(
    family: str,
    problem: Callable[[np.random.Generator, Array, Array], Problem],
    table: Shape,
    depth: int,
    count: int,
    dtype: str = "float32",
    *,
    spread: str = "uniform",
    goal: float | None = None,
) -> Case:
    """`count` tuples index the first `depth` dims. `problem` is given the data and the tuples."""

    def make(rng: np.random.Generator) -> Problem:
        return problem(rng, _random(rng, table, dtype), _indices(rng, table[:depth], count, spread))

    kind = "points" if depth == len(table) else "rows" if depth == 1 else "rows by pairs"
    tuples = f"{_size(count)}{_unless_usual(spread)} {kind}"
    name = f"{family.replace('_', '-')} {tuples} of {_label(table)}{_unless_usual(dtype)}"
    return Case(name, family, make, goal=goal)


def _gather_problem(_: np.random.Generator, data: Array, indices: Array) -> Problem:
    return Problem({"data": data, "indices": indices}, data[tuple(indices)], data.dtype.name)


def _sum_problem(inputs: dict[str, Array], add_up: Callable[..., Array], dtype: str) -> Problem:
    """`add_up(prepare)` adds up the inputs, each of which it puts through `prepare`."""
    if np.dtype(dtype).kind == "i":
        return Problem(inputs, add_up(np.copy).astype(dtype), dtype)
    exact, magnitude = add_up(lambda a: a.astype("float64")), add_up(np.abs)
    return Problem(inputs, exact, dtype, 10 * np.finfo(dtype).eps * magnitude)


def _scatter_add_problem(rng: np.random.Generator, data: Array, indices: Array) -> Problem:
    (depth, count), dtype = indices.shape, data.dtype.name
    updates = _random(rng, (count, *data.shape[depth:]), dtype)

    def add_up(prepare: Callable[[Array], Array]) -> Array:
        np.add.at(total := prepare(data), tuple(indices), prepare(updates))
        return total

    return _sum_problem({"data": data, "indices": indices, "updates": updates}, add_up, dtype)


gather = partial(_indexing, "gather", _gather_problem)
scatter_add = partial(_indexing, "scatter_add", _scatter_add_problem)


def collapse(
    shape: Shape, target: Shape, dtype: str = "float32", *, goal: float | None = None
) -> Case:
    padded = (1,) * (len(shape) - len(target)) + target
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)

    def make(rng: np.random.Generator) -> Problem:
        x = _terms(rng, shape, dtype)
        return _sum_problem({"x": x}, lambda prepare: prepare(x).sum(axes).reshape(target), dtype)

    name = f"collapse {_label(shape)} to {_label(target)}{_unless_usual(dtype)}"
    return Case(name, "collapse", make, {"target": target, "axes": axes}, goal)


def argwhere(shape: Shape, share: float, *, goal: float | None = None) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        x = rng.random(shape) < share
        return Problem({"x": x}, np.argwhere(x), "int64")

    return Case(f"argwhere {_label(shape)}, {share:.1%} true", "argwhere", make, goal=goal)


def compress(length: int, share: float) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        mask, x = rng.random(length) < share, _random(rng, (length,), "float32")
        return Problem({"mask": mask, "x": x}, x[mask], "float32")

    return Case(f"compress {_size(length)}, {share:.1%} true", "compress", make)


def argsort(
    shape: int | Shape,
    dtype: str,
    *,
    presorted: bool = False,
    has_ties: bool = True,
    goal: float | None = None,
) -> Case:
    """Without ties, an unstable sort is a peer too."""
    dims, size = _shape(shape), int(np.prod(shape))

    def make(rng: np.random.Generator) -> Problem:
        x = np.arange(dims[0], dtype=dtype) if presorted else _random(rng, dims, dtype)
        if not has_ties:
            x = rng.permutation(np.unique(_random(rng, (2 * size,), dtype)))[:size].reshape(dims)
        return Problem({"x": x}, x.argsort(kind="stable"), "int64")

    name = f"{'stable ' * has_ties}argsort {_label(dims)} {dtype}{' presorted' * presorted}"
    return Case(name, "argsort", make, {"has_ties": has_ties}, goal)


def unique_values(length: int, dtype: str, *, goal: float | None = None) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        x = _random(rng, (length,), dtype)
        return Problem({"x": x}, np.unique(x), dtype)

    return Case(f"unique {_size(length)} {dtype}", "unique_values", make, goal=goal)


def unique(length: int, below: int, *, goal: float | None = None) -> Case:
    """The answer is the values and then the inverse, in one array."""

    def make(rng: np.random.Generator) -> Problem:
        x = rng.integers(0, below, length, np.int32)
        return Problem({"x": x}, np.concatenate(np.unique(x, return_inverse=True)), "int64")

    return Case(
        f"unique with inverse {_size(length)} int32 below {_size(below)}", "unique", make, goal=goal
    )


def math(function: str, dtype: str, length: int = 2**16) -> Case:
    """By default short enough to stay in cache, and long enough to hide the call."""

    def make(rng: np.random.Generator) -> Problem:
        x = rng.uniform(0.1, 10, length).astype(dtype)
        exact = getattr(np, function)(x.astype(np.longdouble))
        return Problem({"x": x}, exact, dtype, 4 * np.abs(np.spacing(exact.astype(dtype))))

    return Case(f"{function} {_size(length)} {dtype}", "math", make, {"function": function}, 1)


def sort(shape: int | Shape, dtype: str, *, goal: float | None = None) -> Case:
    """Values only, so an unstable sort is a peer too."""
    dims = _shape(shape)

    def make(rng: np.random.Generator) -> Problem:
        x = _random(rng, dims, dtype)
        return Problem({"x": x}, np.sort(x), dtype)

    return Case(f"sort {_label(dims)} {dtype}", "sort", make, goal=goal)


def reduce(
    op: str, shape: int | Shape, dtype: str, axis: int = 0, *, goal: float | None = None
) -> Case:
    """`op` is "max", "argmax", "sum", "median" or "any", for which nothing is true."""
    dims = _shape(shape)

    def make(rng: np.random.Generator) -> Problem:
        x = np.zeros(dims, dtype) if op == "any" else _random(rng, dims, dtype)
        if op == "sum":
            return _sum_problem({"x": x}, lambda prepare: np.asarray(prepare(x).sum(axis)), dtype)
        expected = np.asarray(getattr(np, op)(x, axis))
        tolerance = np.asarray(np.finfo(dtype).eps) if op == "median" else None
        return Problem({"x": x}, expected, expected.dtype.name, tolerance)

    name = f"{op} {_label(dims)} {dtype}" + f" axis {axis}" * (len(dims) > 1)
    return Case(name, "reduce", make, {"op": op, "axis": axis}, goal)


def pooled(op: str, table: Shape, picks: Shape, dtype: str, *, goal: float | None = None) -> Case:
    """`table[ids]` reduced over the last dim of `ids`. `op` is "max" or "sum"."""

    def make(rng: np.random.Generator) -> Problem:
        x, ids = rng.integers(-9, 9, table).astype(dtype), rng.integers(0, table[0], picks)
        return Problem({"x": x, "ids": ids}, getattr(x[ids], op)(len(picks) - 1), dtype)

    name = f"{op} of {_label(picks)} rows of {_label(table)} {dtype}"
    return Case(name, "pooled", make, {"op": op}, goal)


def top_k(shape: int | Shape, k: int, dtype: str = "float32", *, goal: float | None = None) -> Case:
    """Each library finds the indices too, but only values are compared, since ties may differ."""
    dims = _shape(shape)

    def make(rng: np.random.Generator) -> Problem:
        x = _random(rng, dims, dtype)
        return Problem({"x": x}, np.sort(x)[..., ::-1][..., :k], dtype)

    return Case(f"top_k {k} of {_label(dims)} {dtype}", "top_k", make, {"k": k}, goal)


def repeat(length: int, mean: int, dtype: str = "float32", *, goal: float | None = None) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        x, counts = _random(rng, (length,), dtype), rng.integers(0, 2 * mean + 1, length)
        return Problem({"x": x, "counts": counts}, x.repeat(counts), dtype)

    return Case(f"repeat {_size(length)} {dtype} about {mean} times", "repeat", make, goal=goal)


def bincount(length: int, bins: int, *, weighted: bool = False, goal: float | None = None) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        x = rng.integers(0, bins, length)
        if not weighted:
            return Problem({"x": x}, np.bincount(x), "int64")
        sums = np.bincount(x, weights := rng.random(length))
        return Problem({"x": x, "weights": weights}, sums, "float64", 1e-12 * sums)

    name = f"bincount {_size(length)} in {_size(bins)} bins{' weighted' * weighted}"
    return Case(name, "bincount", make, goal=goal)


def interp(points: int, keys: int, *, sorted_keys: bool = False, goal: float | None = None) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        x, xp, fp = rng.random(keys), np.sort(rng.random(points)), rng.random(points)
        x = np.sort(x) if sorted_keys else x
        inputs = {"x": x, "xp": xp, "fp": fp}
        return Problem(inputs, np.interp(**inputs), "float64", np.asarray(1e-12))

    name = f"interp {_size(keys)}{' sorted' * sorted_keys} keys in {_size(points)} float64"
    return Case(name, "interp", make, goal=goal)


def recurrence(
    shape: int | Shape, dtype: str = "float32", *, axis: int = 0, goal: float | None = None
) -> Case:
    dims = _shape(shape)

    def make(rng: np.random.Generator) -> Problem:
        a, b = rng.random(dims).astype(dtype), _random(rng, dims, dtype)
        gain, state = (x.swapaxes(0, axis).astype("float64") for x in (a, b))
        for gap in (1 << n for n in range(8)):  # after 256 steps, the gains have left nothing
            state[gap:] += gain[gap:] * state[:-gap]
            gain[gap:] *= gain[:-gap].copy()
        tolerance = np.asarray(100 * np.finfo(dtype).eps)
        return Problem({"a": a, "b": b}, state.swapaxes(0, axis), dtype, tolerance)

    name = f"linear_recurrence {_label(dims)} {dtype}" + f" axis {axis}" * (len(dims) > 1)
    return Case(name, "recurrence", make, {"axis": axis}, goal)


def recurrence_gradient(shape: Shape, *, goal: float | None = None) -> Case:
    """Along axis 1 in float32: the states, and the gradients of `a` and `b` from a cotangent."""

    def make(rng: np.random.Generator) -> Problem:
        a, b, g = (
            rng.random(shape).astype("float32"),
            *(_random(rng, shape, "float32") for _ in "bg"),
        )
        h, back = b.astype("float64"), g.astype("float64")
        for t in range(1, shape[1]):
            h[:, t] += a[:, t] * h[:, t - 1]
            back[:, -t - 1] += a[:, -t] * back[:, -t]
        of_a = np.insert(back[:, 1:] * h[:, :-1], 0, 0, axis=1)
        expected = Problem.joined((h, of_a, back))
        return Problem({"a": a, "b": b, "g": g}, expected, "float32", np.asarray(1e-4))

    name = f"linear_recurrence {_label(shape)} forward and backward"
    return Case(name, "recurrence_gradient", make, goal=goal)


def in_jax(case: Case, *, goal: float) -> Case:
    """A scan or a search inside `jax.jit`. Its goal is set against our eager call."""
    family, name = f"{case.family}_in_jax", f"{case.name}, inside jax.jit"
    return replace(case, name=name, family=family, goal=goal, against="plain")


def segmented(length: int, mean: int, *, goal: float | None = None) -> Case:
    """A cumsum of small whole numbers, which no grouping rounds, with int32 ids.

    Its goal is set against our plain cumsum.
    """

    def make(rng: np.random.Generator) -> Problem:
        x, heads = rng.integers(-3, 4, length), rng.random(length) < 1 / mean
        starts = np.maximum.accumulate(np.where(heads, np.arange(length), 0))
        inputs = {"x": x.astype("float32"), "ids": heads.cumsum(dtype="int32")}
        return Problem(inputs, x.cumsum() - (x.cumsum() - x)[starts], "float32")

    name = f"cumsum {_size(length)} in segments of about {_size(mean)}"
    return Case(name, "segmented", make, goal=goal, against="plain" if goal else None)
