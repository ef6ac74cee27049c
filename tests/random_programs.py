"""Seeded programs of several ops, as source text, with inputs and NumPy's answers.

A line is drawn and tried in NumPy at every size. It stays only if it has exactly one right answer.
The exceptions are `logcumsumexp`, which no later line reads, and the signs of some zeros.
"""

import functools
import math
import random
import re
from types import SimpleNamespace
from warnings import catch_warnings, filterwarnings

import ml_dtypes
import numpy as np
import oracles
from expressions import PLAIN, listed
from support import affine, expected_scan, expected_search, sample

from mlirops.dtypes import accumulator, is_float

DTYPES = """bool int8 uint8 int16 int32 uint32 int64 int64
    float16 bfloat16 float32 float32 float64 complex64 complex128""".split()

# $a is an array, $b another that broadcasts to it, $c any other, and $x an axis of $a.
# $s is $a where no grouping rounds its sums, and $w where none does in their accumulator.
# $i holds places along $x, $o places that may lie outside it, and $f places in $a flattened.
GLUE = listed("""
    $a + $b; $a - $b; $a * $b; $a * $n + $b; $a // 2; $a % 5; $a / 2; -$a; abs($a); $a ** 2; $a + k
    $a > $b; $a == $n; ($a > 0) & ($b < 2); $a ^ $b; $a >> 1; np.maximum($a, $b); np.sign($a)
    np.where($a > $n, $a, $b); np.where($a == 2, np.nan, $a); np.clip($a, 0, k); $a.astype($t)
    np.floor(np.sqrt(abs($a))); $a + $a.shape[$x]; $a - mo.arange($a.shape[-1]); $a * $c.size
    $a.T; np.swapaxes($a, 0, $x); $a.ravel(); $a.ravel().reshape($a.shape[::-1]); $a[None]
    $a[..., None]; $a[$p1:]; $a[$p:-1]; $a[$p::-1]; $a[$p::2]; $a[$p-2::-3]; $a[$pk:]; $a[$p-1]
    $a[$p: $a.shape[$x] // 2]; np.diff($a, axis=$x); np.roll($a, k, $x); np.append($a, $c)
    np.concatenate([$a, $a[$p::-1] * 2], $x); np.stack([$a, $a + $b], $x); np.stack([$a, $a], -1)
    np.broadcast_to($b, $a.shape); $a[..., None] + mo.arange(k); np.full_like($a, k)
    np.diff($a, axis=$x, prepend=0); mo.arange($a.size).reshape($a.shape)
    $a[..., None] * np.array([1, 0, -2], "i1"); mo.take(np.arange(9) ** 2, $a.astype(int) % 9)
    $a[$p:k]; $a[1:, ..., ::2]; np.concatenate([$a[$p:k], $a[$p-2:]], $x); $a.astype("c8").real
    $a + $b * 1j; $a.imag; np.conjugate($a); np.where($a == 0, -$a, $a)
    $a * len($c); np.r_[1, $a.ravel(), $c.ravel()]; np.array($a, $t, ndmin=2); np.ones($a.shape, $t)
    $a[$p: min(len($c), 3)]; $a + np.arange($a.shape[-1]); np.full(len($a), int(k)); $a * float(k)
    put($a, np.s_[$p1:], $a[$p:-1]); put($a, np.s_[$p::-2], $n); put($a, np.s_[$p-1], $a[$p0])
    put($a, $a > $n, 0); added($a, np.s_[$pk:], $a[$p: -int(k)]); added($a, np.s_[$p::-1], $b)
    np.pad($a, 1); np.pad($a, (k, 0), "edge"); np.tile($a, 2); np.insert($a, 1, $n, $x)
    np.delete($a, -1, $x); np.column_stack([$a.ravel(), $a.T.ravel()]); np.nan_to_num($a, posinf=9)
    np.tril($a[None], k); np.rot90($a); np.array_split($a, 3, $x)[1]
    np.select([$a > $n], [$b], $a); np.ediff1d($a); $a.ravel("F"); np.diagonal($a)""")
OPS = listed("""
    np.cumsum($s, $x); np.cumsum($s); np.maximum.accumulate($a, $x); np.sign($a).cumprod($x)
    mo.scan("add", $w, $x, exclusive=$q, reverse=$q); mo.scan("min", $a, $x, reverse=$q)
    mo.scan("add", $w, $x, return_reduction=True)[1]; mo.scan("xor", $a, $x, exclusive=$q)
    mo.scan(affine, ($a.astype(int) | 1, $a.astype(int)), $x, reverse=$q)[1]
    $s.sum($x, keepdims=$q); $s.sum(); $s.sum((0, -1)); $a - $s.sum($x, keepdims=True)
    $a.max($x); $a.min(); $a - $a.max($x, keepdims=True); $a.argmax($x); $a.argmin(); $a.any($x)
    np.searchsorted(np.sort($a, None, kind="stable"), $c, $d)
    np.searchsorted(np.cumsum($a > 0), $c, $d)
    np.searchsorted(mo.arange($a.size) * 2, $c); mo.searchsorted(np.cumsum($a != 0, -1), $a, $d)
    np.take($a, $i, $x); $a[$p$i]; $a.ravel()[$f]; $a[$i % $a.shape[0], $i % $a.shape[1]]
    np.take_along_axis($a, $a.astype(int) % $a.shape[$x], $x); np.take($a, $c, mode="clip")
    mo.scatter_nd($a.ravel(), ($f,), $c.astype($a.dtype), $m)
    mo.scatter_nd($a, ($i % $a.shape[0],), $a[$i % $a.shape[0] // 2], $m)
    mo.scatter_nd(mo.zeros($a.size, int), ($f,), 1, "add")
    mo.scatter_nd(mo.zeros(k, $a.dtype), ($a.astype(int) % k,), $a, $m)
    $a[$a > $n]; np.argwhere($a); np.flatnonzero($a > $b); np.nonzero($a)[$x]
    np.compress(mo.arange($a.shape[$x]) % k > 0, $a, $x); np.count_nonzero($a, $x)
    np.sort($a, $x, kind="stable"); np.argsort($a, $x, kind="stable"); np.unique($a)
    np.unique($a, return_counts=True)[1]; mo.collapse_sum($w, $w.shape[1:])
    mo.cummax($a, $x, reverse=$q); mo.cummin($a, $x, reverse=$q); mo.cummin($a * 0, $x)
    mo.cummax(np.where($a > 0, -0.0, $a), $x, reverse=$q); mo.logcumsumexp($a, $x, reverse=$q)
    mo.logcumsumexp(np.where($a > $n, -np.inf, $a), $x, exclusive=$q)
    np.searchsorted($a.ravel(), $c, $d, sorter=np.argsort($a, None, kind="stable"))
    mo.searchsorted($a, $a[..., ::-2], $d, sorter=np.argsort($a, kind="stable"))
    mo.gather_nd($a, ($a.astype(int) % $a.shape[-1],), $a.ndim - 1)
    mo.gather_nd($a, ($a.astype(int) % 9 * 5 - 20,), $a.ndim - 1, bounds=$g, fill_value=$n)
    mo.gather_nd($a, (mo.arange($a.shape[0])[:, None] + mo.arange(k),), 1, bounds=$g)
    mo.gather_nd(np.swapaxes($a, 0, $x), ($o,), bounds=$g, fill_value=$n)
    mo.gather_nd($a, np.stack([$o, $a.shape[1] - $o], -1), index_axis=-1, bounds=$g)
    mo.scatter_nd(np.swapaxes($a, 0, $x), ($o,), np.swapaxes($a, 0, $x)[$i], $m, bounds=$e)
    mo.scatter_nd(mo.zeros(k, $a.dtype), ($a.astype(int) % 13 - 6,), $a, $m, bounds=$e)
    mo.scatter_nd($a, ($o, $a.shape[1] - $o), $n, $m, bounds=$e)
    mo.get_valid_counts(np.stack([$a, $a[$p::-1], -$a], -1), $n, $l, 1)[$r]
    mo.get_valid_counts(np.stack([$a.ravel(), $a.T.ravel()], -1)[None], k - 3, $l, 0)[$r]
    put($a, np.s_[$p$i], $n); added($a, np.s_[$p$i], $a[$p$i]); added($a, $a != $n, $a[$a != $n])
    at(np.add, $a.ravel(), $f, 1); at(np.maximum, np.zeros(k, $a.dtype), $a.astype(int) % k, $a)
    np.repeat($a, np.arange($a.shape[$x]) % k, $x); np.bincount($a.astype(int).ravel() % 9)
    np.isin($a.astype(int), $c.astype(int)); np.add.reduceat($a.astype(int), np.sort($i, None), $x)
    np.lexsort(($a.ravel() > 0, $a.ravel() > 1)); np.nansum($s, $x); np.nancumsum($s, $x)
    np.median($a.astype(int), $x); np.histogram($a.astype(int), [-2, 0, 1, 5])[0]
    np.sort(np.partition($a.astype(int), 1, $x)[$p:1], $x); np.unravel_index($f, $a.shape)[$x]
    np.lib.stride_tricks.sliding_window_view($a, 2, $x).max(-1); np.ptp($a.astype(int), $x)""")

# NumPy orders complex numbers, which mlirops refuses. The others round, or drop a part.
_NEEDS_REALS = re.compile(
    r"[<>]|max|min|sort|unique|clip\(|sign|abs|\*\*|log|any|valid|astype|np\.array"
)
# Which zero these give depends on NumPy's loop, and for `sign` on the dtype.
_GIVES_EITHER_ZERO = re.compile(r"sum|unique|sign|clip\(|\b(max|min|add)(imum)?\b")

# (n, m, length) of the arguments `x[n, m]`, `y[n, m]`, `v[m]` and `w[length]`.
SMALL = [(2, 3, 5), (7, 16, 33), (17, 5, 64), (33, 31, 2), (4, 130, 300)]
MEDIUM = [(3, 2500, 700), (1100, 7, 9000), (70, 129, 4100), (300, 33, 17)]
LARGE = [(2, 150_001, 1000), (40_003, 7, 300_000), (515, 530, 70_001), (9, 33_000, 600_001)]
DEGENERATE = [(0, 3, 4), (3, 0, 0), (1, 1, 1), (1, 40, 0), (40, 1, 3)]
_MOST_ELEMENTS = 3_000_000


_LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda x: np.flip(np.flip(x).copy()),
    lambda x: np.repeat(x, 3, -1)[..., 1::3],
    lambda x: np.repeat(x, 2, 0)[::2],
]
_UFUNCS = {"add": np.add, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor}


def put(array, key, values):
    array = array.copy()
    array[key] = values
    return array


def added(array, key, values):
    array = array.copy()
    array[key] += values
    return array


def at(ufunc, array, key, values):
    ufunc.at(array := array.copy(), key, values)
    return array


_HELPERS = {"np": np, "affine": affine, "put": put, "added": added, "at": at}


def _accumulate(ufunc, x, axis, exclusive=False, reverse=False):
    """16-bit floats are carried in float32, and of equal zeros an extreme keeps the first."""
    step, carried = -1 if reverse else 1, accumulator(x.dtype)
    ordered = np.moveaxis(x, axis, 0)[::step].astype(carried)
    if exclusive:
        start = np.full_like(ordered[:1], ufunc.identity)
        ordered = np.concatenate([start, ordered[:-1]])
    with np.errstate(invalid="ignore"):
        scanned = ufunc.accumulate(ordered, 0, carried)
    if ufunc in (np.maximum, np.minimum) and x.size:
        first_zeros = np.take_along_axis(ordered, (ordered == 0).argmax(0)[None], 0)
        scanned = np.where(scanned == 0, first_zeros, scanned)
    return np.moveaxis(scanned[::step], 0, axis).astype(x.dtype)


def _scan(combine, x, axis, exclusive=False, reverse=False, return_reduction=False):
    if callable(combine):
        return expected_scan(combine, x, axis, reverse=reverse)
    x = x.astype(int) if combine == "add" and x.dtype == bool else x
    scanned = _accumulate(_UFUNCS[combine], x, axis, exclusive, reverse)
    is_checked = combine == "add" and x.dtype.kind in "iu" and x.itemsize < 8
    if (
        is_checked
        and (scanned != _accumulate(np.add, x.astype(int), axis, exclusive, reverse)).any()
    ):
        raise OverflowError
    if not return_reduction:
        return scanned
    return scanned, _UFUNCS[combine].reduce(x, axis, accumulator(x.dtype)).astype(x.dtype)


def _logcumsumexp(x, axis, **options):
    scanned = _accumulate(np.logaddexp, x.astype(float), axis, **options)
    return scanned.astype(x.dtype if is_float(x.dtype) else float)


def _search(table, keys, side="left", sorter=None):
    ordered = table if sorter is None else np.take_along_axis(table, sorter, -1)
    return expected_search(ordered, keys, side)


def _get_valid_counts(boxes, *options):
    if boxes.ndim != 3 or boxes.dtype.kind in "bu":
        raise TypeError
    return oracles.get_valid_counts(boxes, *options)


REFERENCE = SimpleNamespace(
    **vars(PLAIN),
    scan=_scan,
    cummax=functools.partial(_accumulate, np.maximum),
    cummin=functools.partial(_accumulate, np.minimum),
    logcumsumexp=_logcumsumexp,
    searchsorted=_search,
    gather_nd=oracles.gather_nd,
    scatter_nd=oracles.scatter_nd,
    collapse_sum=oracles.collapse_sum,
    get_valid_counts=_get_valid_counts,
)


def _sums_exactly(array, dtype):
    if dtype.kind == "c":
        return all(_sums_exactly(part, part.dtype) for part in (array.real, array.imag))
    if not is_float(dtype):
        return True
    sizes = abs(array[~np.isnan(array)].astype(float))
    if (total := sizes.sum()) >= 2 ** ml_dtypes.finfo(dtype).nmant:
        return False
    unit = 0.25 if (sizes % 1).any() else 1
    return not (sizes % unit).any() and total / unit < 2 ** ml_dtypes.finfo(dtype).nmant


def _multiplies_exactly(array):
    """NumPy may fuse a complex product's multiplications and additions."""
    parts = np.stack([array.real, array.imag]).astype(float)
    return (abs(parts) < 256).all() and not (parts % 0.25).any()


def _argument(shape, dtype, seed):
    """Floats hold zeros of both signs, and sometimes a NaN. The seed alone picks the layout."""
    x, rng = sample(shape, dtype, seed), np.random.default_rng([*seed, 1])
    layout, has_nan = rng.choice(_LAYOUTS), rng.random() < 0.3
    if is_float(x.dtype) and x.size:
        x[(x == 0) & (rng.random(shape) < 0.5)] = -0.0
        if has_nan:
            x.flat[rng.integers(x.size)] = np.nan
    return layout(x)


class Case(dict):
    """The value of each name at one size."""

    def __init__(self, sizes, dtypes, seed):
        n, m, length = self.sizes = sizes
        shapes = {"x": (n, m), "y": (n, m), "v": m, "w": length}
        for number, (name, shape) in enumerate(shapes.items()):
            self[name] = _argument(shape, dtypes[name], [seed, number])
        self["k"] = np.int64(2 + seed % 3)
        self.arguments = list(self.values())

    def evaluate(self, expression):
        """None where NumPy refuses, or leaves the answer to the CPU."""
        try:
            with np.errstate(invalid="raise", divide="raise", over="ignore"), catch_warnings():
                filterwarnings("ignore", "Mean of empty slice")  # it goes on to raise
                return np.asarray(eval(expression, _HELPERS | {"mo": REFERENCE} | self))
        except (ArithmeticError, IndexError, TypeError, ValueError):
            return None


class Program:
    def __init__(self, seed):
        self._random = rng = random.Random(seed)
        dtypes = {name: rng.choice(DTYPES) for name in "xyvw"}
        sizes = [*rng.sample(SMALL, 2), rng.choice(MEDIUM), rng.choice(LARGE)]
        self.cases = [Case(each, dtypes, seed) for each in sizes + rng.sample(DEGENERATE, 2)]
        self._lines = {}
        self.has_either_zero = {name for name in dtypes if "complex" in dtypes[name]}
        self.rounded_axes = {}  # the axis of each logcumsumexp
        kinds = [OPS] * rng.randint(2, 3) + [GLUE] * rng.randint(3, 7)
        for templates in rng.sample(kinds, len(kinds)):
            while not self._add(rng.choice(templates)):
                pass
        read = set(re.findall(r"t\d+", " ".join(self._lines.values())))
        self.results = [name for name in self._lines if name not in read or rng.random() < 0.15]

    @property
    def source(self):
        lines = [f"{name} = {expression}" for name, expression in self._lines.items()]
        body = "\n    ".join([*lines, f"return {', '.join(self.results)},"])
        return f"def program(x, y, v, w, k):\n    {body}\n"

    def function(self, ops):
        names = _HELPERS | {"mo": ops}
        exec(self.source, names)
        return names["program"]

    def _pick(self, fits=lambda name: True):
        """Mostly a late value, so that lines form chains."""
        names = [name for name in ["v", "w", "y", "x", *self._lines] if fits(name)]
        names = [name for name in names if name not in self.rounded_axes]
        return self._random.choices(names, [2**n for n in range(len(names))])[0]

    def _broadcasts(self, name, to):
        shapes = [(case[name].shape, case[to].shape) for case in self.cases]
        return all(own == full[len(full) - len(own) :] for own, full in shapes)

    def _add(self, template):
        rng, a = self._random, self._pick()
        c, rank = self._random.choice(["w", "v", self._pick()]), self.cases[0][a].ndim
        if not rank and rng.random() < 0.9:
            a, rank = "x", 2
        axis = rng.randrange(max(rank, 1))
        b, size = self._pick(lambda name: self._broadcasts(name, a)), f"{a}.shape[{axis}]"
        fixed = {
            **{"a": a, "s": a, "w": a, "b": b, "c": c, "x": str(axis), "p": ":, " * axis},
            "f": f"({c}.astype(int) * 7919 % {a}.size)",
            "i": f"({c}.astype(int) * 31 % {size})",
            "o": f"({c}.astype(int) * 31 % (3 * {size} + 2) - 3 * {size} // 2 - 1)",
        }
        is_whole = self.cases[0][a].dtype.kind in "biu"
        drawn = {
            "n": [0, 1] if self.cases[0][a].dtype == bool else [0, 1, 2],
            "t": DTYPES if is_whole else ["bool", "i8", "bfloat16", "f4", "f8", "c16"],
            "q": [False, True],
            "d": ["left", "right"],
            "m": ["update", "add", "max"],
            "g": ["fill", "clip"],
            "e": ["drop", "clip"],
            "l": [-1, 0],
            "r": [0, 1, 2],
        }
        line = re.sub(
            r"\$(.)",
            lambda m: fixed[m[1]] if m[1] in fixed else repr(rng.choice(drawn[m[1]])),
            template,
        )
        read = {name for name in re.findall(r"\w+", line) if name in self.cases[0]}
        is_sound = self._suits_complex(line, read) and self._is_well_defined(template, a, c, axis)
        if not (is_sound and (name := self._try(line))):
            return False
        kind = self.cases[0][name].dtype.kind
        if kind not in "biu" and (
            kind == "c" or read & self.has_either_zero or _GIVES_EITHER_ZERO.search(line)
        ):
            self.has_either_zero.add(name)
        if "logcumsumexp" in line:
            self.rounded_axes[name] = axis
        return True

    def _suits_complex(self, line, read):
        if not any(self.cases[0][name].dtype.kind == "c" for name in read):
            return True
        factors = (case[name] for name in read for case in self.cases if " * " in line)
        return not _NEEDS_REALS.search(line) and all(map(_multiplies_exactly, factors))

    def _is_well_defined(self, template, a, c, axis):
        """Also keeps the arrays small, and to what NumPy and mlirops promise alike."""
        arrays = [(case[a], case[c]) for case in self.cases]
        own, other = arrays[0]
        if own.ndim < (2 if ", 1, bounds" in template else 1):  # a batch dim and an indexed one
            return False
        if own.dtype == ml_dtypes.bfloat16 and re.search(r"where\(.*(-0\.0|np\.inf)", template):
            return False  # NumPy widens the result to float32
        if "$s" in template or "$w" in template:
            carried = own.dtype if "$s" in template else accumulator(own.dtype)
            if not all(_sums_exactly(x, carried) for x, _ in arrays):
                return False
        if "unique" in template and own.dtype == "float16":
            return False  # with AVX-512, NumPy's unstable sort misplaces some
        if "$c.astype($a" in template and is_float(other.dtype) and own.dtype.kind in "biu":
            return False
        if "searchsorted" in template and (is_float(own.dtype) or is_float(other.dtype)):
            # NumPy would round a large integer to compare it with a float.
            return not any(x.dtype.itemsize == 8 and x.dtype.kind in "iu" for x in (own, other))
        if "$i" in template or "$o" in template:
            rows = [max(math.prod(x.shape[1:]), x.size // max(x.shape[axis], 1)) for x, _ in arrays]
            return all(n * at.size < _MOST_ELEMENTS for n, (_, at) in zip(rows, arrays))
        return "$c, mode" not in template or other.dtype.kind in "iu"

    def _try(self, line):
        """The line's name, if it stays. A degenerate size is given up where it needs elements."""
        values = []
        for case in self.cases:
            values.append(value := case.evaluate(line))
            if value is None and case.sizes not in DEGENERATE:
                return None
            if value is not None and (value.size > _MOST_ELEMENTS or value.ndim > 4):
                return None
        self._lines[name := f"t{len(self._lines)}"] = line
        for case, value in zip(self.cases, values):
            case[name] = value
        self.cases = [case for case in self.cases if case[name] is not None]
        return name
