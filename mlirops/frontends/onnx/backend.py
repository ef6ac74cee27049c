"""ONNX's interface for runtimes."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx.backend import base

import mlirops as mo
from mlirops.errors import ArgumentError, BoundsError
from mlirops.frontends.onnx import graph, reading
from mlirops.runtime import arrays
from mlirops.runtime.cuda import devices
from mlirops.trace import options

_TARGETS = {"CPU": "cpu", "CPU:0": "cpu", "CUDA": "cuda", "CUDA:0": "cuda"}


class Prepared(base.BackendRep):
    """The program of `load`, and others that are compiled when a call needs them.

    They are for inputs that override initializers, and for those that the first program refuses
    because a dynamic dim is 1.
    """

    def __init__(self, model: reading.Source, target: str, schedule: str | None = None) -> None:
        self._model, self._target = copy.deepcopy(graph.supported(model)), target
        self._schedule, self._required = schedule, reading.inputs(self._model.graph)
        self._names = [info.name for info in self._model.graph.input]
        self._programs: dict[object, mo.Program] = {}
        self._first = self._program(self._required, dynamic_ones=False)
        names = [info.name for info in self._model.graph.output]
        self._outputs: Any = base.namedtupledict("Outputs", names)

    def _program(self, types: Mapping[str, mo.Tensor], dynamic_ones: bool) -> mo.Program:
        if (key := (dynamic_ones, *types.items())) not in self._programs:
            module = graph.module_of(self._model, types, dynamic_ones)
            self._programs[key] = mo.compile(module, self._target, schedule=self._schedule)
        return self._programs[key]

    def _by_name(self, inputs: object) -> Mapping[str, object]:
        required, names = list(self._required), self._names
        optional = [name for name in names if name not in required]
        if isinstance(inputs, Mapping):
            if not set(required) <= set(inputs) <= set(names):
                more = f", and any of {optional}" if optional else ""
                raise ArgumentError(
                    f"run: the inputs are {list(inputs)}; expected {required}{more}"
                )
            return inputs
        given = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(given) not in (len(required), len(names)):
            more = f", or {len(names)}: {names}" if optional else ""
            expected = f"{len(required)}: {required}{more}"
            raise ArgumentError(f"run: got {len(given)} inputs; expected {expected}")
        return dict(zip(required if len(given) == len(required) else names, given))

    def _program_for_ones(
        self, types: Mapping[str, mo.Tensor], given: Sequence[object]
    ) -> mo.Program:
        """A program specialized on the inputs' dynamic dims of 1, in which others may broadcast."""
        narrowed = {}
        for (name, declared), value in zip(types.items(), given):
            sizes = dict(enumerate(arrays.as_array(value, f"run: input {name!r}").shape))
            dims = enumerate(declared.shape)
            shape = [1 if sizes.get(n) == 1 and type(dim) is not int else dim for n, dim in dims]
            narrowed[name] = mo.Tensor(shape, declared.dtype)
        return self._program(narrowed, dynamic_ones=True)

    def run(self, inputs: object, **kwargs: object) -> tuple[Any, ...]:
        """Takes a list, a dict by name or a lone array. The results have positions and names.

        An input that has an initializer may be left out. A list has all of those, or none.
        """
        named, types, program = self._by_name(inputs), self._required, self._first
        if len(named) > len(types):
            types = reading.inputs(self._model.graph, overridden=named)
            program = self._program(types, dynamic_ones=False)
        given = [named[name] for name in types]
        try:
            results = program(*given)
        except (ArgumentError, BoundsError):
            if self._schedule is not None:  # which does not fit the other program
                raise
            results = None
        if results is None:  # outside the handler, so that an error is not shown twice
            results = self._program_for_ones(types, given)(*given)
        outputs: tuple[Any, ...] = self._outputs(*results if type(results) is tuple else [results])
        return outputs


class Backend(base.Backend):
    """Compiles models for the device "CPU" or "CUDA"."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            if _TARGETS.get(device) == "cuda":
                devices.default_stream()
        except mo.Error:
            return False
        return device in _TARGETS

    @classmethod
    def is_compatible(cls, model: reading.Source, device: str = "CPU", **kwargs: object) -> bool:
        try:
            graph.load(model)
        except mo.Error:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: reading.Source, device: str = "CPU", **kwargs: object) -> Prepared:
        return Prepared(model, _TARGETS[options.choice("prepare", "device", device, (*_TARGETS,))])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` are NumPy's arrays. `opset_version` is the newest by default."""
        helper, names = onnx.helper, [name for name in node.input if name]
        with reading.blamed_on("run_node"):
            pairs = inputs if isinstance(inputs, Mapping) else zip(names, inputs, strict=True)
            given = {name: arrays.as_array(x, f"input {name!r}") for name, x in dict(pairs).items()}
            taken = [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in given.items()
            ]
            results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
            opset = helper.make_opsetid(
                "", kwargs.get("opset_version", onnx.defs.onnx_opset_version())
            )
        model = helper.make_model(
            helper.make_graph([node], "node", taken, results), opset_imports=[opset]
        )
        return cls.prepare(model, device).run(given)
