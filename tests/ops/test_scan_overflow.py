"""Sums and products of narrow integers raise exactly where a result does not fit."""

import itertools

import numpy as np
import pytest
from support import (
    assert_same,
    column_shapes,
    compiled,
    dask_array,
    exhaustive_but,
    exhaustive_rows_but,
    raises,
    row_shapes,
)

import mlirops as mo


def overflows(what, dtype):
    return raises(OverflowError, f"a {what} does not fit in {dtype}; pass a wider `dtype`")


def test_a_sum_raises_unless_its_dtype_is_named():
    x = np.full(3, 2**30, "int32")
    with overflows("sum", "int32"):
        mo.cumsum(x)
    assert_same(mo.cumsum(x, dtype="int32"), np.cumsum(x, dtype="int32"))
    assert_same(mo.cumsum(x, out=np.empty_like(x)), np.cumsum(x, dtype="int32"))
    assert_same(mo.cumsum(x, dtype="int64"), np.cumsum(x))


def test_offsets_of_bytes():
    x = np.full(4, 100, "uint8")
    with overflows("sum", "uint8"):
        mo.exclusive_scan(x)
    assert_same(mo.exclusive_scan(x[:3]), np.uint8([0, 100, 200]))
    with overflows("sum", "uint8"):
        mo.exclusive_scan(x[:3], return_reduction=True)


def test_64_bits_and_functions_wrap():
    for combine, x in [
        ("add", np.full(3, 2**62)),
        (lambda a, b: a + b, np.full(3, 2**30, "int32")),
    ]:
        assert_same(mo.scan(combine, x), np.cumsum(x, dtype=x.dtype))


def test_jit_checks_results_that_other_work_takes_in():
    x = np.full(100, 2**30, "int32")
    with overflows("sum", "int32"):
        mo.jit(lambda x: mo.cumsum(x + 1) > 0)(x)
    with overflows("sum", "int32"):
        mo.jit(lambda x: mo.scan("add", (x // x, x))[0] * 2)(x)


def test_jax_without_x64_has_no_wider_dtype_to_promote_to():
    jnp = pytest.importorskip("jax.numpy")
    x = jnp.full(2**16 + 3, 2**15 - 1, "int16")
    assert int(mo.cumsum(x[1:])[-1]) == 2**31 - 2
    with overflows("sum", "int32"):
        mo.cumsum(x)


def expected(combine, x, exclusive, reverse, totals, identity):
    """In Python's integers. None if a result does not fit."""
    ufunc, step = {"add": np.add, "mul": np.multiply}[combine], -1 if reverse else 1
    start = ufunc.identity if identity is None else identity
    joined = np.insert(x[:, ::step].astype(object if combine == "mul" else int), 0, start, 1)
    states = ufunc.accumulate(joined, 1)
    results = [(states[:, :-1] if exclusive else states[:, 1:])[:, ::step], states[:, -1]]
    results, limits = results[: 1 + totals], np.iinfo(x.dtype)
    if any(((each < limits.min) | (each > limits.max)).any() for each in results):
        return None
    narrow = tuple(each.astype(x.dtype) for each in results)
    return narrow if totals else narrow[0]


def near_a_limit(combine, shape, dtype, reverse):
    """Arrays with one line that reaches a limit or just passes it, and then comes back."""
    rng, limits, length = np.random.default_rng(0), np.iinfo(dtype), shape[1]
    for end in sorted({1, length - 2, length - 1, int(rng.integers(1, length))} - {0}):
        limit = int(rng.choice([limits.max, limits.min or limits.max]))
        for beyond in (0, 1 if limit > 0 else -1):
            x = np.full(shape, combine == "mul", dtype)
            first, *others = (rng.choice([0, size - 1]) for size in (shape[0], *shape[2:]))
            line = x[(first, slice(None, None, -1 if reverse else 1), *others)]
            line[end + 1 : end + 2] = -beyond if combine == "add" and limits.min else 0
            if combine == "add":
                line[rng.integers(end)], line[end] = limit // 2, limit - limit // 2 + beyond
            else:
                line[rng.integers(end)], line[end] = limit // 2 + beyond, 2
            yield x


def assert_exact(scan, shapes, combine, dtype, *options):
    outcomes = set()
    for shape in (each for each in shapes if all(each) and each[1] > 1):
        for x in near_a_limit(combine, shape, dtype, reverse=options[1]):
            right = expected(combine, x, *options)
            outcomes.add(right is None)
            if right is None:
                with overflows("sum" if combine == "add" else "product", dtype):
                    scan(x)
            else:
                assert_same(scan(x), right)
    assert outcomes == {False, True}


def scanner(combine, exclusive, reverse, totals, identity):
    options = {"exclusive": exclusive, "reverse": reverse, "return_reduction": totals}
    return lambda x: mo.scan(combine, x, 1, identity=identity, **options)


# The combiner, dtype, exclusive, reverse, totals and identity.
CASES = [
    ("add", "int32", False, False, False, None),
    ("add", "uint32", True, False, True, None),
    ("add", "int8", True, True, False, None),
    ("mul", "int16", False, True, True, None),
    ("add", "int32", True, False, True, 1),
    ("add", "uint8", False, False, False, None),
    ("mul", "uint32", True, False, False, None),
]


@pytest.mark.parametrize(
    ("number", "rank"),
    exhaustive_rows_but(
        itertools.product(range(7), (2, 3)), (0, 2), (1, 2), (2, 3), (3, 2), (4, 3)
    ),
)
def test_every_variant(number, rank):
    combine, dtype, *options = case = CASES[number]
    shapes = (row_shapes if rank == 2 else column_shapes)(dtype)
    small = [each for each in shapes if combine == "add" or np.prod(each) < 10**5]
    assert_exact(scanner(combine, *options), small, *case)


def test_the_unscheduled_lowering():
    combine, dtype, *options = case = CASES[2]
    program = compiled(scanner(combine, *options), (3, dtype), schedule="")
    assert_exact(program, [(2, 9, 3)], *case)


def some(*chosen):
    return pytest.mark.parametrize("number", exhaustive_but(range(len(CASES)), *chosen))


@some(0, 1, 3)
def test_dask(number):
    combine, _, *options = case = CASES[number]

    def scan(x):
        chunks = (1, (0, 3, 0, 1, x.shape[1] - 4, 0), *x.shape[2:])
        return dask_array().compute(scanner(combine, *options)(dask_array().from_array(x, chunks)))[
            0
        ]

    assert_exact(scan, [(1, 5), (2, 50)], *case)


def test_a_later_chunk_alone_does_not_hide_an_overflow():
    sums = mo.cumsum(dask_array().from_array(np.int32([2**30] * 4 + [0] * 4), 4))
    with overflows("sum", "int32"):
        sums[-1].compute()


@pytest.mark.cuda
@some(0, 2, 4)
def test_gpu(number):
    combine, dtype, *options = case = CASES[number]
    program = compiled(scanner(combine, *options), (2, dtype), target="cuda")
    assert_exact(program, [(3, 5), (3, 700), (2, 20_000)], *case)


@pytest.mark.parametrize("ufunc", [np.add, np.multiply])
def test_numpys_name_for_a_combiner_is_checked_too(ufunc):
    with pytest.raises(OverflowError, match="pass a wider `dtype`"):
        mo.scan(ufunc, np.full(3, 2**30, "int32"))


@pytest.mark.parametrize("op", exhaustive_but(["cumsum", "cumprod", "exclusive_scan"], "cumsum"))
def test_the_message_names_the_op_that_was_called(op):
    with raises(OverflowError, f"^{op}: a (sum|product) does not fit in int32"):
        getattr(mo, op)(np.full(40, 2**30, "int32"))
