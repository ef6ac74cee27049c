"""Models from ONNX's text syntax, and onnxruntime's answers for them."""

import numpy as np
import onnx
import onnxruntime
from support import assert_same

from mlirops.frontends.onnx import Backend


def parse(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {text}')


def reference(model):
    """A function of the inputs. Nothing is optimized, so each node runs as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [each.name for each in session.get_inputs()]
    return lambda *inputs: tuple(session.run(None, dict(zip(names, inputs, strict=True))))


def assert_as_onnxruntime(model, *calls):
    prepared, expected = Backend.prepare(model), reference(model)
    for inputs in calls:
        inputs = list(map(np.asarray, inputs))
        print(*map(repr, inputs))
        assert_same(prepared.run(inputs), expected(*inputs))


def ramp(*shape, dtype="float32"):
    """Small whole numbers, whose sums are exact in any order."""
    return (np.arange(np.prod(shape, dtype=int)) * 7 % 23 - 5).reshape(shape).astype(dtype)


def ints(*numbers):
    return np.array(numbers, np.int64)
