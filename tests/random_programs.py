"""Seeded programs of several ops, as source text, with inputs and NumPy's answers.

A line is drawn and tried in NumPy at every size. It stays only if it has exactly one right answer.
"""

import math
import random
import re
from types import SimpleNamespace

import numpy as np
from expressions import PLAIN, listed
from support import affine, expected_scan, expected_search, sample

DTYPES = "bool int8 uint8 int16 int32 uint32 int64 int64 float16 float32 float32 float64".split()

# $a is an array, $b another that broadcasts to it, $c any other, and $x an axis of $a.
# $s is $a where no grouping rounds its sums. $i holds places along $x, and $f in $a flattened.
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
    $a[$p:k]; $a[1:, ..., ::2]; np.concatenate([$a[$p:k], $a[$p-2:]], $x); $a.astype("c8").real""")
OPS = listed("""
    np.cumsum($s, $x); np.cumsum($s); np.maximum.accumulate($a, $x); np.sign($a).cumprod($x)
    mo.scan("add", $s, $x, exclusive=$q, reverse=$q); mo.scan("min", $a, $x, reverse=$q)
    mo.scan("add", $s, $x, return_reduction=True)[1]; mo.scan("xor", $a, $x, exclusive=$q)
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
    np.unique($a, return_counts=True)[1]""")

# (n, m, length) of the arguments `x[n, m]`, `y[n, m]`, `v[m]` and `w[length]`.
SMALL = [(2, 3, 5), (7, 16, 33), (17, 5, 64), (33, 31, 2), (4, 130, 300)]
MEDIUM = [(3, 2500, 700), (1100, 7, 9000), (70, 129, 4100), (300, 33, 17)]
LARGE = [(2, 150_001, 1000), (40_003, 7, 300_000), (515, 530, 70_001), (9, 33_000, 600_001)]
DEGENERATE = [(0, 3, 4), (3, 0, 0), (1, 1, 1), (1, 40, 0), (40, 1, 3)]
_MOST_ELEMENTS = 3_000_000


def _scan(combine, x, axis, exclusive=False, reverse=False, return_reduction=False):
    if callable(combine):
        return expected_scan(combine, x, axis, reverse=reverse)
    ufunc = {"add": np.add, "min": np.minimum, "xor": np.bitwise_xor}[combine]
    x = x.astype(int) if combine == "add" and x.dtype == bool else x
    ordered = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        ordered = np.concatenate([np.zeros_like(ordered[:1]), ordered[:-1]])
    scanned = ufunc.accumulate(ordered, 0, x.dtype)[:: -1 if reverse else 1]
    scanned = np.moveaxis(scanned, 0, axis)
    return (scanned, ufunc.reduce(x, axis, x.dtype)) if return_reduction else scanned


def _scatter(data, indices, updates, mode):
    result = data.copy()
    if mode == "update":
        result[indices[0].ravel()] = updates.reshape(indices[0].size, *data.shape[1:])
    else:
        {"add": np.add, "max": np.maximum}[mode].at(result, indices, updates)
    return result


REFERENCE = SimpleNamespace(
    **vars(PLAIN), scan=_scan, scatter_nd=_scatter, searchsorted=expected_search
)


def _sums_exactly(array):
    if array.dtype.kind != "f":
        return True
    quarters = 4 * abs(array[~np.isnan(array)].astype(float))
    unit = 1 if (quarters % 4).any() else 4
    return not (quarters % 1).any() and quarters.sum() / unit < 2 ** np.finfo(array.dtype).nmant


class Case(dict):
    """The value of each name at one size."""

    def __init__(self, sizes, dtypes, seed):
        n, m, length = self.sizes = sizes
        shapes = {"x": (n, m), "y": (n, m), "v": m, "w": length}
        for number, (name, shape) in enumerate(shapes.items()):
            self[name] = sample(shape, dtypes[name], [seed, number])
        self["k"] = np.int64(2 + seed % 3)
        self.arguments = list(self.values())

    def evaluate(self, expression):
        """None where NumPy refuses, or leaves the answer to the CPU."""
        try:
            with np.errstate(invalid="raise", divide="raise", over="ignore"):
                names = {"np": np, "mo": REFERENCE, "affine": affine}
                return np.asarray(eval(expression, names | self))
        except (ArithmeticError, IndexError, TypeError, ValueError):
            return None


class Program:
    def __init__(self, seed):
        self._random = rng = random.Random(seed)
        dtypes = {name: rng.choice(DTYPES) for name in "xyvw"}
        sizes = [*rng.sample(SMALL, 2), rng.choice(MEDIUM), rng.choice(LARGE)]
        self.cases = [Case(each, dtypes, seed) for each in sizes + rng.sample(DEGENERATE, 2)]
        self._lines = {}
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
        names = {"np": np, "mo": ops, "affine": affine}
        exec(self.source, names)
        return names["program"]

    def _pick(self, fits=lambda name: True):
        """Mostly a late value, so that lines form chains."""
        names = [name for name in ["v", "w", "y", "x", *self._lines] if fits(name)]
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
        fixed = {
            **{"a": a, "s": a, "b": self._pick(lambda name: self._broadcasts(name, a)), "c": c},
            **{"x": str(axis), "p": ":, " * axis, "f": f"({c}.astype(int) * 7919 % {a}.size)"},
            "i": f"({c}.astype(int) * 31 % {a}.shape[{axis}])",
        }
        drawn = {
            "n": [0, 1, 2],
            "t": DTYPES if self.cases[0][a].dtype.kind != "f" else ["bool", "i8", "f4", "f8"],
            "q": [False, True],
            "d": ["left", "right"],
            "m": ["update", "add", "max"],
        }
        line = re.sub(
            r"\$(.)",
            lambda m: fixed[m[1]] if m[1] in fixed else repr(rng.choice(drawn[m[1]])),
            template,
        )
        return self._is_well_defined(template, a, c, axis) and self._try(line)

    def _is_well_defined(self, template, a, c, axis):
        """Also keeps the arrays small, and to what NumPy and mlirops promise alike."""
        arrays = [(case[a], case[c]) for case in self.cases]
        own, other = arrays[0]
        if not own.ndim or ("$s" in template and not all(_sums_exactly(x) for x, _ in arrays)):
            return False
        if "unique" in template and own.dtype == "float16":
            return False  # with AVX-512, NumPy's unstable sort misplaces some
        if "$c.astype($a" in template and other.dtype.kind == "f" and own.dtype.kind != "f":
            return False
        if "searchsorted" in template and {own.dtype.kind, other.dtype.kind} & {"f"}:
            # NumPy would round a large integer to compare it with a float.
            return not any(x.dtype.itemsize == 8 and x.dtype.kind in "iu" for x in (own, other))
        if "$i" in template:
            rows = [max(math.prod(x.shape[1:]), x.size // max(x.shape[axis], 1)) for x, _ in arrays]
            return all(n * at.size < _MOST_ELEMENTS for n, (_, at) in zip(rows, arrays))
        return "$c, mode" not in template or other.dtype.kind in "iu"

    def _try(self, line):
        """A degenerate size is given up where a line needs elements."""
        values = []
        for case in self.cases:
            values.append(value := case.evaluate(line))
            if value is None and case.sizes not in DEGENERATE:
                return False
            if value is not None and (value.size > _MOST_ELEMENTS or value.ndim > 4):
                return False
        self._lines[name := f"t{len(self._lines)}"] = line
        for case, value in zip(self.cases, values):
            case[name] = value
        self.cases = [case for case in self.cases if case[name] is not None]
        return True
