"""Damaged models give a result or an `mo.Error`, and never a crash."""

import random

import numpy as np
import pytest
from onnx_models import ints, parse, ramp

import mlirops as mo
from mlirops.frontends.onnx import Backend, load, support

SEEDS = [
    (
        """(float[a,b] x, int64 axis) => (float[a,b] y, float[?] z) <int64[1] last = {-1}> {
            two = Constant<value = float {2}>()
            t = Mul(x, two)
            y = CumSum<reverse = 1>(t, axis)
            z = ReduceSum<keepdims = 0>(y, last)}""",
        [ramp(2, 3), np.array(1)],
    ),
    (
        """(float[a,3] x, int64[k,1] i) => (float[a,3] y, int64[2,?] at, float[?] kept)
            <bool[2] mask = {1, 0}> {
            g = GatherND(x, i)
            y = ScatterND<reduction = "add">(x, i, g)
            at = NonZero(g)
            kept = Compress(y, mask)}""",
        [ramp(2, 3), ints(1, -2)[:, None]],
    ),
    (
        """(int32[a,b] x) => (int32[?,?] y, int32[?,?] z)
            <int64 one = {1}, int64[1] zero = {0}, int64[1] back = {-1}, int64[1] far = {-9}> {
            s = Shape(x)
            n = Gather(s, one)
            m = Unsqueeze(n, zero)
            shape = Concat<axis = 0>(m, back)
            r = Reshape(x, shape)
            t = Transpose<perm = [1, 0]>(r)
            y = Slice(t, back, far, zero, back)
            steps = Range(one, n, one)
            c = Cast<to = 6>(steps)
            z = Expand(c, m)}""",
        [ramp(3, 2, dtype="int32")],
    ),
    (
        """(float[a,4] x, int64[4] pads) => (float[?,?] y, float[?,?] z) <int64[2] twice = {1, 2}> {
            p, q = Split<axis = 1, num_outputs = 2>(x)
            low = Less(p, q)
            w = Where(low, p, q)
            y = Pad<mode = "constant">(w, pads)
            c = ConstantOfShape<value = float[1] {3}>(twice)
            z = Tile(c, twice)}""",
        [ramp(2, 4), ints(1, 0, 0, 2)],
    ),
]
NUMBERS = [0, 1, -1, 2, -2, 3, 7, 9, 64, 2**45, -(2**45), 2**63 - 1, -(2**63)]


def fields_of(message):
    """Each field that is set, at any depth, with the message that has it."""
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from fields_of(each)


def changed_field(model, rng):
    message, field = rng.choice(list(fields_of(model)))
    value = getattr(message, field.name)
    names = [name for node in model.graph.node for name in (*node.input, *node.output)]
    if field.type == field.TYPE_STRING:
        choices = sorted(support.CONVERTERS) if field.name == "op_type" else [*names, "", "?"]
    elif field.type == field.TYPE_BYTES:
        choices = [b"", b"\xff", b"mean", b"max", b"wrap", b"edge"]
    else:
        choices = NUMBERS if field.type == field.TYPE_INT64 else range(15)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif not hasattr(value, "append"):
        if not field.message_type:
            setattr(message, field.name, rng.choice(choices))
    elif field.message_type or rng.random() < 0.2:
        place = rng.randrange(len(value))
        value.append(value[place]) if rng.random() < 0.5 else value.pop(place)
    else:
        value[rng.randrange(len(value))] = rng.choice(choices)


def mutants(seed, count):
    rng = random.Random(seed)
    for number in range(count):
        text, inputs = rng.choice(SEEDS)
        model = parse(text)
        for _ in range(rng.choice([1, 1, 2]) if number % 3 else 0):
            changed_field(model, rng)
        raw = bytearray(model.SerializeToString())
        for _ in range(0 if number % 3 else rng.choice([1, 1, 3])):
            place = rng.randrange(len(raw))
            raw[place : place + rng.choice([1, 1, 1, 0, 4])] = [rng.randrange(256)]
        yield bytes(raw), inputs


def refusals(attempt, seed, count):
    refused = 0
    for raw, inputs in mutants(seed, count):
        print(raw)
        try:
            attempt(raw, inputs)
        except mo.Error as error:
            assert not isinstance(error, mo.CompileError), "the frontend emitted bad IR"
            refused += 1
    return refused


def test_mutants_load_or_are_refused():
    assert 200 < refusals(lambda raw, _: load(raw).operation.verify(), 0, 600) < 550


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(2, 14))]
)
def test_mutants_run_or_are_refused(seed):
    assert 0 < refusals(Backend.run_model, seed, 30) < 30
