"""Random chains of nodes, with static and dynamic dims, against onnxruntime."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import assert_as_onnxruntime, ints, ramp, reference
from support import exhaustive_but


def steps(rng, shape):
    """Each node that suits an array of `shape`: its op, its other inputs and its attributes."""
    rank = len(shape)
    axis = rng.randrange(-rank, rank)
    length, along = shape[axis], {"axis": axis}
    thinned = [rng.choice([1, size]) for size in shape][rng.randrange(rank) :]
    limits = [ints(rng.randint(-5, 5)), ints(rng.choice([-99, -1, 0, 2, 99]))]
    yield "CumSum", [np.array(axis)], {"exclusive": rng.randrange(2), "reverse": rng.randrange(2)}
    yield "Slice", [*limits, ints(axis), ints(rng.choice([1, 2, -1]))], {}
    yield "Slice", [ints(rng.randint(0, 1)), ints(rng.choice([-1, 99])), ints(axis)], {}
    yield "Transpose", [], {"perm": rng.sample(range(rank), rank)}
    yield "Concat", ["same"], along
    yield "Flatten", [], along
    yield "Tile", [ints(*(rng.choice([1, 1, 2]) for _ in shape))], {}
    yield "Compress", [np.array([rng.random() < 0.7 for _ in range(length)], bool)], along
    yield rng.choice(["Add", "Sub", "Max"]), [ramp(*thinned, dtype=int)], {}
    if rank < 4:
        yield "Unsqueeze", [ints(axis)], {}
        yield "Expand", [ints(2, *(3 if size == 1 else 1 for size in shape))], {}
    if all(shape):
        places = ints(*(rng.randrange(-length, length) for _ in range(rng.randint(1, 3))))
        op, keep = rng.choice(["ReduceSum", "ReduceMax"]), rng.randrange(2) if rank > 1 else 1
        yield op, [ints(axis)], {"keepdims": keep}
        yield "Reshape", [ints(-1, length)], {}
        yield "Gather", [places], along
        yield "GatherND", [ints(-1, 0)[:, None]], {}
        yield "ScatterND", [ints(-1)[:, None], ramp(1, *shape[1:], dtype=int)], {"reduction": "add"}
        mode = rng.choice(["constant", "edge"])
        yield "Pad", [ints(rng.randrange(3), rng.randrange(2)), None, ints(axis)], {"mode": mode}


def described(name, shape):
    return helper.make_tensor_value_info(name, onnx.TensorProto.INT64, shape)


def chain(rng, x):
    """The last value is an output, and so are some before it."""
    dims = [rng.choice([size, size, None]) for size in x.shape]
    graph = helper.make_graph([], "chain", [described("v0", dims)], [])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    graph, shape = model.graph, x.shape
    for number in range(rng.randint(2, 5)):
        op, others, attributes = rng.choice(list(steps(rng, shape)))
        names = [f"v{number}"]
        for other in others:
            if isinstance(other, np.ndarray):
                names.append(f"c{len(graph.initializer)}")
                graph.initializer.append(numpy_helper.from_array(other, names[-1]))
            else:
                names.append(names[0] if other else "")
        graph.node.append(helper.make_node(op, names, [f"v{number + 1}"], **attributes))
        if graph.output and rng.random() < 0.7:
            graph.output.pop()
        graph.output.append(described(f"v{number + 1}", None))
        shape = reference(model)(x)[-1].shape
    return model


@pytest.mark.parametrize("seed", exhaustive_but(range(200), *range(6)))
def test_random_chain(seed):
    rng = random.Random(seed)
    x = ramp(*rng.choices([0, 1, 1, 2, 3, 3, 5, 5, 18], k=rng.randint(1, 3)), dtype=int)
    model = chain(rng, x)
    print(onnx.printer.to_text(model))
    assert_as_onnxruntime(model, [x])
