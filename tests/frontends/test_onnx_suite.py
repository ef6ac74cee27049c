"""The node cases of onnx.backend.test, for every model that has only supported nodes and dtypes."""

import functools
import importlib
import pkgutil
import warnings

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")  # which .ci/gpu does not need

# ruff: noqa: E402
from onnx.backend.test.case import node as node_cases
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

from mlirops.frontends.onnx import Backend, support

CORE = "CumSum CumProd GatherND ScatterND NonZero Unique Compress".split()
DTYPES = """BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE
    COMPLEX64 COMPLEX128""".split()


def ops_of(case):
    return [node.op_type for node in case.model.graph.node]


@functools.cache
def cases_of(op):
    """Importing a module of cases makes them, and all of the modules would take seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(node_cases.__path__):
            if module.name.replace("_", "") == op.lower():
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
    cases = node_cases._NodeTestCases
    return [case for case in cases if ops_of(case) == [op]]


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


def core_cases(op):
    """Each of Unique's takes seconds to compile, so only every third runs by default."""
    for number, case in enumerate(cases_of(op)):
        is_spared = op == "Unique" and number % 3 != 0
        yield pytest.param(case, id=case.name, marks=[pytest.mark.exhaustive] * is_spared)


CORE_CASES = pytest.mark.parametrize("case", [case for op in CORE for case in core_cases(op)])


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


@functools.cache
def whole_suite():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


@pytest.mark.exhaustive
def test_no_case_with_a_core_node_is_left_out():
    with_core = {case.name for case in whole_suite() if set(ops_of(case)) & set(CORE)}
    assert with_core == {case.name for op in CORE for case in cases_of(op)}


@pytest.mark.exhaustive
@pytest.mark.parametrize("op", sorted(support.CONVERTERS))
def test_every_node_with_static_and_dynamic_dims(op):
    cases = [case for case in whole_suite() if ops_of(case) == [op] and has_plain_tensors(case)]
    assert cases
    for case in cases:
        print(case.name)
        check(case)
        check(case, model=with_dynamic_dims(case.model))


@functools.cache
def graphs():
    """Mostly ops that ONNX defines by others, written out."""
    return [
        case
        for case in whole_suite()
        if len(ops := ops_of(case)) > 1
        and set(ops) <= set(support.CONVERTERS)
        and has_plain_tensors(case)
        # Written out, these round log(1 + tiny) to 0, in ONNX's own evaluator too.
        and not case.name.startswith("test_logsoftmax_small_log_probability")
    ]


@pytest.mark.exhaustive
@pytest.mark.parametrize("part", range(8))
def test_graphs_of_supported_nodes(part):
    assert graphs()[part::8]
    for case in graphs()[part::8]:
        print(case.name)
        check(case)
