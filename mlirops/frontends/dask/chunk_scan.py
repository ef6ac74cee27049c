"""What the tasks of a scan do with one chunk.

A prefix is the combiner's state, unrounded, for all that comes before a chunk, or None if nothing
does. Results are `prefix, local`, and the next prefix is `prefix, total`: the same sum as the
chunk's last result, so a cumsum of non-negative values never decreases from chunk to chunk.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops import dtypes
from mlirops.api import eager
from mlirops.api.combiners import Combiner
from mlirops.api.scan_plan import ScanPlan, plan_for
from mlirops.api.symbolic import Traced
from mlirops.api.tape import Tape
from mlirops.dtypes import Array
from mlirops.errors import ArgumentError
from mlirops.frontends.dask.tasks import run
from mlirops.runtime import libraries

State = list[Array] | None


def _regrouping(combiner: Combiner) -> str:
    """As mlirops.scan infers it, but without MLIR, which building a graph does not load."""
    steps = combiner.combine.steps
    scales = {"mul", "div", "exp", "powf"} & {s.name for s in steps if dtypes.is_float(s.dtype)}
    is_product = scales == {"mul"} and len(steps) == 1
    return combiner.regroup or ("never" if is_product else "if_finite" if scales else "always")


def _play(tape: Tape, *inputs: Traced) -> list[Traced]:
    """At each place of the last input's shape."""
    trace, shape = inputs[-1].trace, inputs[-1].shape
    each = [("scan", tape._replace(results=(number,)), shape) for number in tape.results]
    return [
        trace.record("elements.broadcast", inputs, options, (dtype, shape))[0]
        for options, dtype in zip(each, tape.result_dtypes)
    ]


def _is_finite(x: Traced) -> Any:
    return np.isfinite(x).all()


def _are_finite(arrays: Sequence[Array]) -> bool:
    inexact = (x.reshape(-1) for x in arrays if x.dtype.kind not in "biu")
    return all(run(_is_finite, [x])[0] for x in inexact)


def _played(tape: Tape, inputs: Sequence[Array]) -> list[Array]:
    if tape.changes_nothing:
        return list(inputs)
    return [x.reshape(inputs[0].shape) for x in run(_play, [x.reshape(-1) for x in inputs], tape)]


class _Kernels(NamedTuple):
    """Traced. Chunks are (outer, axis) or (outer, axis, inner), and a prefix lacks the axis."""

    combiner: Combiner
    exclusive: bool
    reverse: bool

    @property
    def state(self) -> Tape:
        """The tape that leaves a state as it is."""
        held = self.combiner.write.arguments
        return Tape(held, (), tuple(range(len(held))))

    def _split(self, inputs: Sequence[Traced]) -> tuple[Sequence[Traced], Sequence[Traced]]:
        return inputs[: len(self.state.results)], inputs[len(self.state.results) :]

    def total(self, *chunk: Traced) -> list[Traced]:
        combiner = self.combiner._replace(write=self.state)
        plan = plan_for("scan", combiner, False, self.reverse, False, False, True)
        return plan.scan(*chunk)[len(self.state.results) :]

    def regrouped(self, *inputs: Traced) -> list[Traced]:
        """A 0-d prefix, as a chunk of one row has, is combined inside the scan's own loop."""
        prefix, chunk = self._split(inputs)
        combiner = self.combiner._replace(write=self.state, regroup="always")
        local = plan_for("scan", combiner, self.exclusive, self.reverse, False).scan(*chunk)
        spread = [each[:, None] if each.ndim else each for each in prefix]
        return _play(self.combiner.write, *_play(combiner.combine, *spread, *local))

    def _after_prefix(self, inputs: Sequence[Traced]) -> list[Traced]:
        """Scans the prefix and then the chunk, in order. Gives the states, then the last one."""
        prefix, chunk = self._split(inputs)
        pairs = zip(prefix, _play(self.combiner.read, *chunk))
        step = -1 if self.reverse else 1
        joined: list[Any] = [np.concatenate([a[:, None], b][::step], 1) for a, b in pairs]
        combiner = Combiner(self.state, self.combiner.combine, self.state, None, "never")
        return plan_for("scan", combiner, False, self.reverse, False, False, True).scan(*joined)

    def in_order(self, *inputs: Traced) -> list[Traced]:
        states, _ = self._split(self._after_prefix(inputs))
        kept = slice(1, None) if self.exclusive == self.reverse else slice(-1)
        return _play(self.combiner.write, *(x[:, kept] for x in states))

    def last_in_order(self, *inputs: Traced) -> Sequence[Traced]:
        return self._split(self._after_prefix(inputs))[1]


class ChunkScan(NamedTuple):
    """It holds the combiner's recording and not its function, so it pickles whatever that is."""

    op: str
    kernels: _Kernels
    include_initial: bool
    regroup: str
    axis: int

    @classmethod
    def of(cls, plan: ScanPlan, axis: int) -> ChunkScan:
        kernels = _Kernels(plan.combiner, plan.exclusive, plan.reverse)
        return cls(plan.op, kernels, plan.include_initial, _regrouping(plan.combiner), axis)

    def _lanes(self, x: Array) -> tuple[int, ...]:
        return (*x.shape[: self.axis], *x.shape[self.axis + 1 :])

    def _check_shapes(self, chunk: Sequence[Array]) -> None:
        if len(shapes := {x.shape for x in chunk}) > 1:
            raise ArgumentError(f"{self.op}: `x` has chunks of shapes {shapes}; expected one shape")

    def _run(self, kernel: Any, prefix: Sequence[Array], chunk: Sequence[Array]) -> list[Array]:
        self._check_shapes(chunk)
        flat = eager.around_axis(chunk[0].shape, self.axis)
        lanes = () if kernel is _Kernels.regrouped and flat[::2] == (1,) else flat[::2]
        inputs = [x.reshape(lanes) for x in prefix] + [x.reshape(flat) for x in chunk]
        return run(kernel, inputs, self.kernels)

    def _plain(self, chunk: Sequence[Array], include_initial: bool, totals: bool) -> list[Array]:
        """The op itself, for a chunk that nothing comes before."""
        self._check_shapes(chunk)
        plan = plan_for(self.op, *self.kernels, include_initial, False, totals)
        return list(map(np.asarray, plan.apply(chunk, self.axis, libraries.NUMPY)))

    def seed(self, x: Array) -> State:
        parts = zip(self.kernels.combiner.identity or (), self.kernels.state.arguments)
        return [np.full(self._lanes(x), np.frombuffer(*part)[0]) for part in parts]

    def total(self, *chunk: Array) -> State:
        if not chunk[0].shape[self.axis]:
            return None
        return [x.reshape(self._lanes(chunk[0])) for x in self._run(_Kernels.total, [], chunk)]

    def continued(self, prefix: State, *chunk: Array) -> State:
        """The next prefix, with nothing regrouped."""
        if prefix is None:
            return self.total(*chunk)
        states = self._run(_Kernels.last_in_order, prefix, chunk)
        return [x.reshape(prefix[0].shape) for x in states]

    def extended(self, prefix: State, total: State, *chunk: Array) -> State:
        """The next prefix, from the chunk's total. With `chunk`, it has to be finite."""
        if prefix is None or total is None:
            return prefix or total
        both = _played(self.kernels.combiner.combine, prefix + total)
        return self.continued(prefix, *chunk) if chunk and not _are_finite(both) else both

    def scanned(self, is_first: bool, prefix: State, *chunk: Array) -> list[Array]:
        if prefix is None:
            return self._plain(chunk, self.include_initial and is_first, totals=False)
        if self.regroup != "never":
            results = self._regrouped(prefix, chunk)
            if self.regroup == "always" or _are_finite(results):
                return results
        return [x.reshape(chunk[0].shape) for x in self._run(_Kernels.in_order, prefix, chunk)]

    def _regrouped(self, prefix: list[Array], chunk: Sequence[Array]) -> list[Array]:
        results = [x.reshape(chunk[0].shape) for x in self._run(_Kernels.regrouped, prefix, chunk)]
        if self.kernels.exclusive and results[0].size:  # nothing local comes before the first
            for result, first in zip(results, _played(self.kernels.combiner.write, prefix)):
                np.moveaxis(result, self.axis, 0)[-1 if self.kernels.reverse else 0] = first
        return results

    def reduction(self, prefix: State, *last_chunk: Array) -> list[Array]:
        if prefix is None:
            return self._plain(last_chunk, False, totals=True)[len(last_chunk) :]
        return _played(self.kernels.combiner.write, prefix)
