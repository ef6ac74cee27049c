"""Programs that several files of GPU tests share, so that each is compiled once."""

import functools

from support import affine, compiled

import mlirops as mo


def _along_rows(op, **options):
    return lambda x: op(x, 1, **options)


def _scatter(mode, **options):
    return lambda x, at, updates: mo.scatter_nd(x, at, updates, mode, **options)


def _points(dtype):
    return (1, dtype), (2, "int64"), (1, dtype)


def _recurrence(a, b):
    return mo.scan(affine, (a, b), 1, identity=(1, 0), return_reduction=True)


def _gather(x, at):
    return mo.gather_nd(x, at, index_rank=1, bounds="clip")


def _sorted_by(table, keys, sorter):
    return mo.searchsorted(table, keys, sorter=sorter)


# A function, and the rank and dtype of each argument.
PROGRAMS = {
    "sum": (_along_rows(mo.cumsum), (2, "float32")),
    "sum of columns": (_along_rows(mo.cumsum), (3, "float32")),
    "sum of bytes": (_along_rows(mo.cumsum, exclusive=True, reverse=True), (2, "int8")),
    "real product": (_along_rows(mo.cumprod), (2, "float32")),
    "product of columns": (_along_rows(mo.cumprod), (3, "float64")),
    "total product": (lambda x: x.prod(1), (2, "float32")),
    "product": (_along_rows(mo.cumprod), (2, "complex128")),
    "maximum": (_along_rows(mo.cummax), (2, "bfloat16")),
    "log sum": (_along_rows(mo.logcumsumexp), (2, "float32")),
    "log sum of doubles": (_along_rows(mo.logcumsumexp), (2, "float64")),
    "recurrence": (_recurrence, (2, "float32"), (2, "float32")),
    "complex recurrence": (mo.linear_recurrence, (2, "complex64"), (2, "complex64")),
    "checked sum": (_along_rows(mo.cumsum), (3, "int32")),
    "search": (mo.searchsorted, (1, "float32"), (1, "float32")),
    "search with a sorter": (_sorted_by, (2, "float16"), (2, "int64"), (2, "int32")),
    "digitize": (mo.digitize, (1, "uint8"), (1, "float64")),
    "gather of points": (_gather, (1, "int8"), (2, "int64")),
    "gather of rows": (_gather, (2, "float32"), (2, "int64")),
    "ordered sums": (_scatter("add"), *_points("float32")),
    "ordered sums of rows": (_scatter("add"), (2, "float32"), (2, "int64"), (2, "float32")),
    "unordered sums": (_scatter("add", ordered=False), *_points("float32")),
    "integer sums": (_scatter("add"), *_points("int64")),
    "integer maxima": (_scatter("max"), *_points("uint32")),
    "wrapping collapse": (
        lambda x, like: mo.collapse_sum_like(x, like, "int32"),
        (3, "int32"),
        (3, "bool"),
    ),
    "collapse": (mo.collapse_sum_like, (3, "float32"), (3, "bool")),
    "argwhere": (mo.argwhere, (2, "float16")),
    "compress": (lambda mask, x: mo.compress(mask, x, 1), (1, "bool"), (3, "float64")),
    "boxes": (mo.get_valid_counts, (3, "float32")),
    "argsort": (mo.argsort, (2, "int16")),
    "unique": (lambda x: mo.unique(x, True, True, True), (1, "float64")),
}


def compile_anew(name):
    return compiled(*PROGRAMS[name], target="cuda")


program = functools.cache(compile_anew)


def ptx(name):
    return program(name)._compiled.kernels.ptx  # `stages` would lower the program again
