"""Traces one call of a jitted function, in the most general way that works."""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops import abi
from mlirops.api import pytrees
from mlirops.api.arguments import NUMBERS, Arguments, Edits, item_types
from mlirops.dtypes import Array
from mlirops.errors import ArgumentTypeError
from mlirops.runtime import arrays, libraries
from mlirops.trace import operands, refusals
from mlirops.trace.capture import leaks, live
from mlirops.trace.capture.guards import Guard, Source
from mlirops.trace.capture.live_swaps import swapped
from mlirops.trace.capture.proxies import Unwatchable, behind, is_proxy
from mlirops.trace.capture.watch import DETAILS, Detail, Watch
from mlirops.trace.graph import Graph, Predicate, Size
from mlirops.trace.outcomes import CallTrace, Evaluate, Path
from mlirops.trace.policies import policies
from mlirops.trace.tracers import Dim, Tensor, Traced

_MAX_HIDDEN = abi.MAX_ARRAYS - 64  # the rest is for results


class History(NamedTuple):
    """What a trace needs of a function's earlier ones. `evaluate` shares their programs."""

    floats: Mapping[str, object]
    paths: Collection[Path]
    evaluate: Evaluate


class Call(NamedTuple):
    """A call that is to be traced."""

    function: Callable[..., object]
    arguments: Arguments
    inputs: list[Array]
    history: History


class Recording:
    """A traced call: its graph, and the conditions under which a later call may reuse it."""

    graph: Graph
    treedef: pytrees.Treedef  # of the result, and of the edits if there are any

    def __init__(self, values: list[object], inputs: list[Array]) -> None:
        self.inputs = list(inputs)  # the hidden ones follow
        self.library = operands.library_among(values)
        self.guard: Guard | None = None  # without one, no other call reuses it
        self.shown: list[Array] = []
        self.floats: Mapping[str, object] = {}
        self.specialized: dict[int, bytes] = {}
        self.specialized_dims: dict[tuple[int, int], int] = {}
        self.size_guard: Predicate | None = None
        self.path: Path = ()
        self.is_exact = self.is_speculative = False  # as in `CallTrace`
        self.checks: list[tuple[int, Callable[[object, Array], None]]] = []
        self.aliases: list[int] | None = None  # if the function may ask which arrays are one
        self.has_hidden = self.returns_text = False
        self.removed: dict[int, tuple[object, ...]] = {}


def aliases_among(given: list[object], inputs: list[Array]) -> list[int]:
    """For each array, the position where it first occurs. `inputs` end with the hidden ones."""
    values = [*given, *inputs[len(given) :]]
    ids = [id(value) if getattr(value, "shape", None) else -n for n, value in enumerate(values)]
    return list(map(ids.index, ids))


def _traits(inputs: Sequence[Array]) -> list[tuple[bool, ...]]:
    """Whether each input has values to test, and which of its dims are 1."""
    return [(getattr(x, "has_values", True), *(size == 1 for size in x.shape)) for x in inputs]


class _Attempt:
    """One run of the function on tracers, watched or not. If it is exact, dims of 1 are static."""

    def __init__(self, call: Call, is_exact: bool, keeps_aliases: bool) -> None:
        function, arguments, inputs, history = call
        self._keeps_aliases = keeps_aliases
        self._tracers: dict[int, Traced] = {}
        self._pinned: dict[Size, int] = {}
        self.function, self.arguments = function, arguments
        self.recording = Recording(arguments.values, inputs)
        library, inputs = self.recording.library, self.recording.inputs
        self.trace = CallTrace(library, inputs, history.evaluate, history.paths, is_exact)
        self.recording.specialized, self.recording.is_exact = self.trace.specialized, is_exact
        for value in arguments.values:
            self._take_type_from(value)

    def _type_of(self, array: Array, is_static: bool = False) -> Tensor:
        has_ones = self.trace.is_exact or arrays.is_staged([array, *self.recording.inputs])
        dims = [n if is_static or (n == 1 and has_ones) else None for n in array.shape]
        return Tensor(dims, array.dtype)

    def _take_type_from(self, value: object) -> None:
        library = self.recording.library
        if library is not libraries.NUMPY and libraries.library_of(value) is library:
            self.trace.library, self.trace.array_type = library, type(value)

    def _describe(self, tracer: Traced, number: int, value: object) -> Traced:
        """Tells the tracer of input `number` what it stands for, and how to specialize on it."""
        recording, array = self.recording, self.recording.inputs[number]

        def specialize() -> object:
            recording.specialized[number] = array.tobytes()
            return value

        pinned = self._pinned  # a dim that led back to its tracer or to this would be a cycle

        def specialize_dim(axis: int, size: Size | None = None) -> int:
            if size is not None:
                pinned[size] = array.shape[axis]
            return recording.specialized_dims.setdefault((number, axis), array.shape[axis])

        tracer.given_as, tracer.item_types = type(value), item_types(value)
        if isinstance(value, (*NUMBERS, np.generic)):
            tracer.specialize = specialize
        if type(value) in NUMBERS:
            tracer.weak = type(value)
        for axis, dim in enumerate(tracer.shape):
            if isinstance(dim, Dim):
                dim.specialize = functools.partial(specialize_dim, axis, dim.size)
            elif dim == 1:
                specialize_dim(axis)
        if self._keeps_aliases and array.ndim:
            return self._tracers.setdefault(id(value), tracer)
        return tracer

    def add_input(self, value: object, array: Array, is_static: bool) -> Traced:
        inputs = self.recording.inputs
        if len(inputs) >= _MAX_HIDDEN:
            raise ArgumentTypeError(f"the function reads more than {_MAX_HIDDEN} arrays")
        if self.recording.library is libraries.NUMPY and not any(x.ndim for x in inputs):
            self.recording.library = libraries.library_of(value)
            self._take_type_from(value)
        inputs.append(array)
        tracer = self.trace.hidden_argument(self._type_of(array, is_static))
        return self._describe(tracer, len(inputs) - 1, value)

    def run(self, call: Callable[[list[Traced]], tuple[object, Edits]]) -> Recording:
        """`call` passes the tracers to the function, and gives its result and its edits."""
        recording, values = self.recording, self.arguments.values

        def traced(*tracers: Traced) -> object:
            described = [self._describe(x, n, values[n]) for n, x in enumerate(tracers)]
            try:
                result, edits = call(described)
            except Exception as error:  # as from `assert n > 1, n`
                error.args = tuple(map(self.trace.value_of, error.args))
                raise
            recording.checks = [(n, check) for n, x in enumerate(described) for check in x.checks]
            if arrays.is_staged(recording.inputs):
                self.trace.check_first(self._pinned)
            recording.removed = {number: removed for number, (_, removed) in edits.items()}
            return self._flattened((result, [x for x, _ in edits.values()]) if edits else result)

        traced.__name__ = str(getattr(self.function, "__name__", "traced"))
        recording.graph = self.trace.run(traced, list(map(self._type_of, recording.inputs)))
        recording.size_guard, recording.path = self.trace.size_guard(), self.trace.path
        recording.is_speculative = self.trace.is_speculative
        self._tracers.clear()
        if arrays.is_staged(recording.inputs):
            self._stage()
        return recording

    def _stage(self) -> None:
        """A framework may run the program later, when it is too late to trace again."""
        recording, holds = self.recording, self.recording.size_guard
        traits = _traits(recording.inputs)
        recording.size_guard = lambda x: _traits(x) == traits and (holds is None or holds(x))
        recording.library = libraries.AS_GIVEN

    def _flattened(self, returned: object) -> object:
        arrays.refuse_deep(returned, "what the function returns")
        results = []

        def take(value: object) -> bool:
            if is_taken := value is not None and type(value) is not str:
                results.append(value)
            self.recording.returns_text |= type(value) is str
            return is_taken

        treedef = self.recording.treedef = pytrees.split(
            returned, pytrees.is_result_nest, take, _opened
        )
        return results[0] if treedef is pytrees.LEAF else results

    def watched(self, watch: Watch) -> Recording:
        def call(tracers: list[Traced]) -> tuple[object, Edits]:
            function = watch.view(self.function, Source("function", "the function"))
            objects = [
                watch.view(each, watch.guards.read(f"objects[{n}]", type(each).__name__))
                for n, each in enumerate(self.arguments.objects)
            ]
            return self.arguments.passed_to(function, tracers, objects, watch.own)

        with watch.active(), live.refusing_blind_tests(everywhere=False):
            return self.run(call)

    def _adopt(self, value: Any) -> Traced | None:
        """An input for what the function has had a framework compute, as in `weight.exp()`."""
        library = libraries.library_of(value)
        if library.tracked(value, "a constant") is None:
            return None
        value = value.clone() if library is libraries.TORCH else value  # it may yet be changed
        return self.add_input(value, arrays.as_input(value, "a constant"), False)

    def unwatched(self) -> Recording:
        self.trace.can_repeat, self.trace.adopt = False, self._adopt
        with live.refusing_blind_tests(everywhere=True):
            arguments, function = self.arguments, swapped(self.function)
            return self.run(lambda x: arguments.passed_to(function, x, arguments.objects))


def _opened(value: object) -> object:
    return behind(value).opened() if is_proxy(value) else value


def _watched(attempt: _Attempt, watch: Watch, failures: list[Exception]) -> Recording | None:
    try:
        recording = attempt.watched(watch)
    except Unwatchable:
        return None
    except Exception as error:
        failures.append(error)
        return None
    if watch.changes or watch.has_given_up:
        return None
    recording.guard = None if attempt.trace.has_values else watch.guard()
    recording.floats = watch.floats
    recording.has_hidden = bool(watch.hidden)
    if watch.functions.compare_identities():
        recording.aliases = aliases_among(attempt.arguments.values, recording.inputs)
    recording.shown = [array for array, *_ in watch.shown]
    return recording


def _refuse_texts(attempt: _Attempt, is_pure: bool) -> None:
    """Raises if a tracer's text may be in the result, or a pure function has used it as a key."""
    for is_number, location in attempt.trace.texts.items():
        if attempt.recording.returns_text or (is_pure and is_number):
            problem = "a traced value has no text until the program runs; return it, and format it"
            refusals.raise_at(location, f"{problem} outside the function")


def _unwatched(attempt: _Attempt, shared: list[Array], failures: list[Exception]) -> Recording:
    """Traces the function as it is, and raises if it changes an argument or leaks a tracer.

    `shared` are the arguments that it can also reach as real arrays.
    """
    before = [array.tobytes() for array in shared]
    try:
        recording, trace = attempt.unwatched(), weakref.ref(attempt.trace)
    except ArgumentTypeError as error:  # it may be one that a watched function gets past
        raise max([*reversed(failures), error], key=refusals.progress) from None
    _refuse_texts(attempt, False)
    code = getattr(attempt.function, "__code__", None)
    location = code and (code, code.co_firstlineno)
    if before != [array.tobytes() for array in shared]:
        refusals.raise_at(location, "the function changes an argument by another name; pass a copy")
    del attempt.trace
    for generation in range(3):  # the trace lives on only if a tracer was left somewhere
        if trace() is not None:
            gc.collect(generation)
    if trace() is not None:
        leaks.refuse("outside itself", location)
    return recording


class _Search:
    """Retries a watched function, under each policy, and showing it more of what it captures.

    That is safe because a watched function has no effects.
    """

    def __init__(self, call: Call) -> None:
        self.start = functools.partial(_Attempt, call)
        self._floats = call.history.floats
        self._inputs, self._has_hidden = call.inputs, False
        self.failures: list[Exception] = []
        self.shared: list[Array] = []

    def watched(
        self, details: Sequence[Detail], is_exact: bool, keeps_aliases: bool = False
    ) -> Recording | None:
        for detail, policy in ((x, policy) for x in details for policy in policies()):
            if detail is not details[0] and not self._has_hidden:
                break
            attempt = self.start(is_exact, keeps_aliases)
            attempt.trace.policy = policy
            with contextlib.closing(Watch(detail, attempt.add_input, self._floats)) as watch:
                recording = _watched(attempt, watch, self.failures)
                if recording is not None and not (attempt.trace.texts and watch.hidden):
                    _refuse_texts(attempt, True)
                    aliases = recording.aliases or []
                    if not keeps_aliases and len(set(aliases)) < len(aliases):
                        return self.watched(details, is_exact, True)
                    return recording
                self._note_shared(attempt.recording.inputs[len(self._inputs) :])
                # A tracer that comes from captured arrays is gone once their values are shown.
                changes = watch.changes.values()
                leak = next((x for x in changes if leaks.holds_tracer(x.value)), None)
                if leak and not watch.hidden:
                    leaks.refuse(f"in `{leak.label}`", leak.location)
                if not leak and (changes or watch.has_given_up):
                    self.failures.clear()
                    break
                self._has_hidden |= bool(watch.hidden)
        return None

    def _note_shared(self, captured: list[Array]) -> None:
        on_host = [[x for x in each if type(x) is np.ndarray] for each in (self._inputs, captured)]
        self.shared += [a for a, b in itertools.product(*on_host) if np.may_share_memory(a, b)]


def record(call: Call, details: Sequence[Detail] = DETAILS, is_exact: bool = False) -> Recording:
    """Traces a call, watched if possible, so that it has a guard.

    A function that cannot be watched runs as it is, with its effects, for this call alone. It
    cannot run again if a guess turns out wrong, so its trace is exact.
    """
    search = _Search(call)
    try:
        recording = search.watched(details, is_exact)
        if recording is None and search.failures and not is_exact:
            search.failures.clear()  # they may come from wrong guesses
            recording = search.watched(details, True)
        return recording or _unwatched(search.start(True, True), search.shared, search.failures)
    finally:
        search.failures.clear()  # their frames hold the arguments
