"""The node cases of onnx.backend.test, for every model that has only supported nodes and dtypes."""

import functools
import importlib
import pkgutil
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases
from onnx.backend.test.runner import Runner

from mlirops.frontends.onnx import Backend, support

CORE = "CumSum CumProd GatherND ScatterND NonZero Unique Compress".split()
DTYPES = """BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE
    COMPLEX64 COMPLEX128""".split()


@functools.cache
def cases_of(op):
    """Importing a module of cases makes them, and all of the modules would take seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(node_cases.__path__):
            if module.name.replace("_", "") == op.lower():
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
    cases = node_cases._NodeTestCases
    return [case for case in cases if [node.op_type for node in case.model.graph.node] == [op]]


def has_plain_tensors(case):
    graph = case.model.graph
    codes = [info.type.tensor_type.elem_type for info in (*graph.input, *graph.output)]
    return all(onnx.TensorProto.DataType.Name(code) in DTYPES for code in codes)


def as_arrays(values):
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for x in values
    ]


def check(case, device="CPU", model=None):
    prepared = Backend.prepare(model or case.model, device)
    for inputs, expected in case.data_sets:
        results = prepared.run(as_arrays(inputs))
        Runner.assert_similar_outputs(as_arrays(expected), results, case.rtol, case.atol)


def with_dynamic_dims(model):
    """The first input's only, since the others' may decide a rank."""
    changed = onnx.ModelProto.FromString(model.SerializeToString())
    for info in changed.graph.input[:1]:
        for dim in info.type.tensor_type.shape.dim:
            dim.Clear()
    return changed


CORE_CASES = pytest.mark.parametrize(
    "case", [case for op in CORE for case in cases_of(op)], ids=lambda case: case.name
)


@pytest.mark.parametrize("op", CORE)
def test_there_are_cases(op):
    assert cases_of(op)


@CORE_CASES
def test_core_node(case):
    check(case)


@pytest.mark.exhaustive
@pytest.mark.cuda
@CORE_CASES
def test_core_node_on_a_gpu(case):
    check(case, "CUDA")


@pytest.mark.exhaustive
@pytest.mark.parametrize("op", sorted(support.CONVERTERS))
def test_every_node_with_dynamic_dims(op):
    cases = list(filter(has_plain_tensors, cases_of(op)))
    assert cases
    for case in cases:
        print(case.name)
        check(case, model=with_dynamic_dims(case.model))
