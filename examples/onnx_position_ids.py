"""RoBERTa's position ids as an ONNX model, compiled once for every batch size and length."""

import numpy as np
import onnx

import mlirops as mo
from mlirops.frontends.onnx import load

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
position_ids (int64[batch, length] tokens) => (int64[batch, length] ids)
<int64 padding = {1}, int64 axis = {1}> {
    is_padding = Equal(tokens, padding)
    is_word = Not(is_padding)
    ones = Cast<to = 7>(is_word)
    counts = CumSum(ones, axis)
    places = Mul(counts, ones)
    ids = Add(places, padding)
}
"""

if __name__ == "__main__":
    program = mo.compile(load(onnx.parser.parse_model(MODEL)))  # or load("model.onnx")
    for tokens in (np.array([[0, 713, 16, 2], [0, 9064, 2, 1]]), np.array([[1, 1, 0, 31414, 2]])):
        ids = program(tokens)
        assert np.array_equal(ids, np.cumsum(tokens != 1, axis=1) * (tokens != 1) + 1)
        print(ids)
