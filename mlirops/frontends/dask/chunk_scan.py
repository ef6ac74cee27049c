"""What the tasks of a scan do with one chunk.

A prefix is the combiner's state, unrounded, for all that comes before a chunk, or None if nothing
does. Results are `prefix, local`, and the next prefix is `prefix, total`: the same sum as the
chunk's last result, so a cumsum of non-negative values never decreases from chunk to chunk.

Where results could leave their range, the prefix goes in front of the chunk as one more element,
so that the op's own checks cover both.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mlirops.dtypes import Array
from mlirops.errors import ArgumentError, RangeError, overflow_message
from mlirops.frontends.dask.tasks import elementwise, run
from mlirops.ops import arranging, eager, regrouping, segments
from mlirops.ops.combiners import Combiner
from mlirops.ops.scan_plan import ScanPlan, plan_for
from mlirops.passes.match.gains import Gains
from mlirops.trace.scalar_expr import ScalarExpr
from mlirops.trace.tracers import Traced

State = list[Array] | None
Chunk = tuple[Array, ...]
Kernel = Callable[..., object]  # a method of `_Kernels`


def _play(expr: ScalarExpr, *inputs: Traced) -> list[Traced]:
    """At each place of the last input's shape."""
    trace, shape = inputs[-1].trace, inputs[-1].shape
    each = [("scan", expr._replace(results=(number,)), shape) for number in expr.results]
    return [
        trace.record("elements.broadcast", inputs, options, (dtype, shape))[0]
        for options, dtype in zip(each, expr.result_dtypes)
    ]


def _are_finite(arrays: Sequence[Array]) -> bool:
    return all(np.isfinite(x).all() for x in arrays)


def _may_have_lost(before: Sequence[Array], after: Sequence[Array]) -> bool:
    """Whether a state that could outlast a gain that underflows has shrunk as much as that gain."""
    highs, lows = ([abs(x) for x in each if x.dtype.kind == "f"] for each in (before, after))
    return any(
        ((high > 1) & (low < high * np.finfo(low.dtype).smallest_normal)).any()
        for high in highs
        for low in lows
    )


def _is_below_normal(x: Array) -> bool:
    return x.dtype.kind == "f" and bool((abs(x) < np.finfo(x.dtype).smallest_normal).any())


def _played(expr: ScalarExpr, inputs: Sequence[Array]) -> list[Array]:
    if expr.changes_nothing:
        return list(inputs)
    return [x.reshape(inputs[0].shape) for x in run(_play, [x.reshape(-1) for x in inputs], expr)]


class _Kernels(NamedTuple):
    """Traced. Chunks are (outer, axis) or (outer, axis, inner), and a prefix lacks the axis."""

    combiner: Combiner
    exclusive: bool
    reverse: bool

    @property
    def state(self) -> ScalarExpr:
        """The expression that leaves a state as it is."""
        held = self.combiner.write.arguments
        return ScalarExpr(held, (), tuple(range(len(held))))

    def _split(self, inputs: Sequence[Traced]) -> tuple[Sequence[Traced], Sequence[Traced]]:
        return inputs[: len(self.state.results)], inputs[len(self.state.results) :]

    def total(self, *chunk: Traced) -> list[Traced]:
        combiner = self.combiner._replace(write=self.state)
        plan = plan_for("scan", combiner, False, self.reverse, False, False, True)
        return plan.scan(*chunk)[len(self.state.results) :]

    def sums(self, *chunk: Traced) -> list[Traced]:
        """`total`, and faster, for integers."""
        return [terms.sum(1) for terms in _play(self.combiner.read, *chunk)]

    def sums_of_sizes(self, *chunk: Traced) -> list[Traced]:
        return [abs(terms).sum(1) for terms in _play(self.combiner.read, *chunk)]

    def hazards(self, *chunk: Traced) -> object:
        """Counts what its total cannot stand for: gains above 1, and NaNs that matter."""
        combine, terms = self.combiner.combine, _play(self.combiner.read, *chunk)
        gains = regrouping.gains_of(combine)
        found = _play(combine._replace(results=(*gains.factors, *gains.divisors)), *terms * 2)
        sizes = found[: len(gains.factors)] + [1 / x for x in found[len(gains.factors) :]]
        is_tame = sum(x * x for x in sizes) <= 1
        if self.combiner.regroup == "if_finite_input":
            for term in terms:
                is_tame &= np.isfinite(term)
        return np.count_nonzero(~is_tame)

    def regrouped(self, *inputs: Traced) -> list[Traced]:
        """A 0-d prefix, as a chunk of one row has, is combined inside the scan's own loop."""
        prefix, chunk = self._split(inputs)
        combiner = self.combiner._replace(write=self.state, checked=None)
        local = plan_for("scan", combiner, self.exclusive, self.reverse, False).scan(*chunk)
        spread = [each[:, None] if each.ndim else each for each in prefix]
        return _play(self.combiner.write, *_play(combiner.combine, *spread, *local))

    def _joined(self, inputs: Sequence[Traced]) -> list[Traced]:
        """The prefix and then the chunk, as states."""
        prefix, chunk = self._split(inputs)
        pairs = zip(prefix, _play(self.combiner.read, *chunk))
        step = -1 if self.reverse else 1
        return [arranging.concatenate([a[:, None], b][::step], 1) for a, b in pairs]

    def after_prefix(self, *inputs: Traced) -> list[Traced]:
        """With one more result, where the prefix stands."""
        combiner = self.combiner._replace(read=self.state)
        plan = plan_for("scan", combiner, self.exclusive, self.reverse, False)
        return plan.scan(*self._joined(inputs))

    def total_after_prefix(self, *inputs: Traced) -> list[Traced]:
        of_states = self._replace(combiner=self.combiner._replace(read=self.state))
        return of_states.total(*self._joined(inputs))


class ChunkScan(NamedTuple):
    """It holds the combiner's recording and not its function, so it pickles whatever that is."""

    op: str
    kernels: _Kernels
    carrying: _Kernels  # for totals and prefixes, which must not wrap where results may not
    include_initial: bool
    axis: int
    overflow: str | None  # the combiner's. Its kernels return the flags for it as a last result

    @classmethod
    def of(cls, plan: ScanPlan, axis: int) -> ChunkScan:
        combiner = plan.combiner._replace(regroup=plan.combiner.regrouping(), overflow=None)
        kernels = _Kernels(combiner, plan.exclusive, plan.reverse)
        wide = combiner.checked.widened() if combiner.checked else combiner
        carrying = kernels._replace(combiner=wide)
        return cls(plan.op, kernels, carrying, plan.include_initial, axis, plan.combiner.overflow)

    @property
    def regroup(self) -> str:
        return self.carrying.combiner.regrouping()

    @property
    def is_float_sum(self) -> bool:
        """It is the one named combiner that is regrouped only if finite."""
        return self.regroup == "if_finite" and self.carrying.combiner.neutral is not None

    @property
    def is_checked_sum(self) -> bool:
        checked = self.kernels.combiner.checked
        return checked is not None and checked.name == "add" and "wrap" not in checked.overflow

    def _lanes(self, x: Array) -> tuple[int, ...]:
        return (*x.shape[: self.axis], *x.shape[self.axis + 1 :])

    def _along(self, x: Array, places: slice) -> Array:
        """`places` count from where the scan starts."""
        in_order = (slice(None),) * self.axis + (slice(None, None, 1 - 2 * self.kernels.reverse),)
        return x[in_order][(*in_order[:-1], places)][in_order]

    def _check_shapes(self, chunk: Sequence[Array]) -> None:
        if len(shapes := {x.shape for x in chunk}) > 1:
            raise ArgumentError(f"{self.op}: `x` has chunks of shapes {shapes}; expected one shape")

    def _run(self, kernel: Kernel, prefix: Sequence[Array], chunk: Sequence[Array]) -> list[Array]:
        self._check_shapes(chunk)
        flat = eager.around_axis(chunk[0].shape, self.axis)
        lanes = () if kernel is _Kernels.regrouped and flat[::2] == (1,) else flat[::2]
        inputs = [x.reshape(lanes) for x in prefix] + [x.reshape(flat) for x in chunk]
        gives_results = kernel in (_Kernels.regrouped, _Kernels.after_prefix)
        return run(kernel, inputs, self.kernels if gives_results else self.carrying)

    def _plain(self, chunk: Sequence[Array], include_initial: bool, totals: bool) -> list[Array]:
        """The op itself, for a chunk that nothing comes before."""
        self._check_shapes(chunk)
        plan = plan_for(self.op, *self.kernels, include_initial, False, totals)
        return list(map(np.asarray, plan.apply(chunk, self.axis, ())))

    def _narrowed(self, prefix: list[Array]) -> list[Array]:
        """A prefix is a result too, so it has to fit."""
        if (checked := self.kernels.combiner.checked) is None:
            return prefix
        with np.errstate(invalid="ignore"):
            narrow = [x.astype(dtype) for x, dtype in zip(prefix, self.kernels.state.arguments)]
        for x, wide in zip(narrow, prefix):
            if x.dtype != wide.dtype and (x != wide).any():
                what = "sum" if checked.name == "add" else "product"
                raise RangeError(overflow_message(self.op, what, x.dtype))
        return narrow

    def _verified(self, results: list[Array]) -> list[Array]:
        if self.overflow is not None and results.pop().any():
            raise RangeError(self.overflow)
        return results

    def seed(self, x: Array, initial: Array | None = None) -> State:
        """The identity, or a recurrence's with `initial` for its state."""
        parts = zip(self.kernels.combiner.identity or (), self.kernels.state.arguments)
        held = zip(parts, self.carrying.state.arguments)
        state = [np.full(self._lanes(x), np.frombuffer(*part)[0], dtype) for part, dtype in held]
        if initial is not None:
            for part, values in zip(state[len(state) // 2 :], (initial.real, initial.imag)):
                part[...] = values
        return state

    def _last_state(
        self, kernel: Kernel, prefix: list[Array], chunk: Sequence[Array]
    ) -> list[Array]:
        """The op may drop a subnormal state if no gain is above 1. But a later chunk's could be."""
        state = [x.reshape(self._lanes(chunk[0])) for x in self._run(kernel, prefix, chunk)]
        gains = self._gains()
        if gains and any(_is_below_normal(x) for n, x in enumerate(state) if n not in gains.parts):
            serial = self.carrying._replace(
                combiner=self.carrying.combiner._replace(regroup="never")
            )
            if serial != self.carrying:
                return self._replace(carrying=serial)._last_state(kernel, prefix, chunk)
        return state

    def _gains(self) -> Gains:
        return regrouping.gains_of(self.carrying.combiner.combine)

    def total(self, *chunk: Array) -> State:
        if not chunk[0].shape[self.axis]:
            return None
        return self._last_state(_Kernels.sums if self.is_checked_sum else _Kernels.total, [], chunk)

    def summary(self, *chunk: Array) -> State | Chunk:
        """The chunk's total, or the chunk itself where that cannot stand for it."""
        has_hazards = self._gains() or self.regroup == "if_finite_input"
        if has_hazards and chunk[0].size and self._run(_Kernels.hazards, [], chunk)[0]:
            return chunk
        total = self.total(*chunk)
        return total if self.regroup == "always" or _are_finite(total or []) else chunk

    def continued(self, prefix: State, *chunk: Array) -> State:
        """The next prefix, without the chunk's total."""
        if prefix is None:
            return self.total(*chunk)
        return self._last_state(_Kernels.total_after_prefix, prefix, chunk)

    def extended(self, prefix: State, total: State | Chunk, *chunk: Array) -> State:
        """The next prefix, from the chunk's summary. With `chunk`, it is checked."""
        if isinstance(total, tuple):
            return self.continued(prefix, *total)
        if prefix is None or total is None:
            return prefix or total
        both = _played(self.carrying.combiner.combine, prefix + total)
        return both if not chunk or self._is_safe(prefix, both) else self.continued(prefix, *chunk)

    def _is_safe(self, prefix: list[Array], both: list[Array]) -> bool:
        gains = self._gains()
        groups = [gains.parts, set(range(len(prefix))) - gains.parts] if gains else []
        return _are_finite(prefix + both) and not any(
            _may_have_lost([prefix[n] for n in parts], [both[n] for n in parts]) for parts in groups
        )

    def scanned(self, is_first: bool, prefix: State, *chunk: Array) -> list[Array]:
        return self._verified(self._scanned(is_first, prefix, chunk))

    def _scanned(self, is_first: bool, prefix: State, chunk: Chunk) -> list[Array]:
        if prefix is None or not chunk[0].size:
            return self._plain(chunk, self.include_initial and is_first, totals=False)
        if self.is_checked_sum and self._has_room(prefix, chunk):
            return self._regrouped(self._narrowed(prefix), chunk)
        if self.kernels.combiner.checked is None and (
            self.regroup == "always" or self.is_float_sum
        ):
            results = self._regrouped(prefix, chunk)
            if self.regroup == "always" or not self._has_local_overflow(results, chunk):
                return results
        grown = [size + (axis == self.axis) for axis, size in enumerate(chunk[0].shape)]
        results = self._run(_Kernels.after_prefix, self._narrowed(prefix), chunk)
        return [self._along(x.reshape(grown), slice(1, None)) for x in results]

    def _has_room(self, prefix: Sequence[Array], chunk: Sequence[Array]) -> bool:
        """Whether the sums would fit even if all terms had one sign. That spares them a copy."""
        sizes = self._run(_Kernels.sums_of_sizes, [], chunk)
        return all(
            (abs(start) + size.reshape(start.shape) <= np.iinfo(dtype).max).all()
            for start, size, dtype in zip(prefix, sizes, self.kernels.state.arguments)
        )

    def _has_local_overflow(self, sums: Sequence[Array], chunk: Sequence[Array]) -> bool:
        """The op adds large terms in order, so what overflows stays infinite up to the end."""
        lasts = [self._along(x, slice(-1, None)) for x in sums]
        return not (_are_finite(lasts) or _are_finite(self.total(*chunk) or []))

    def _regrouped(self, prefix: list[Array], chunk: Sequence[Array]) -> list[Array]:
        results = [x.reshape(chunk[0].shape) for x in self._run(_Kernels.regrouped, prefix, chunk)]
        if self.kernels.exclusive:  # nothing local comes before the first
            for result, first in zip(results, _played(self.kernels.combiner.write, prefix)):
                self._along(result, slice(1))[...] = np.expand_dims(first, self.axis)
        return results

    def reduction(self, prefix: State, *last_chunk: Array) -> list[Array]:
        if prefix is None:
            results = self._plain(last_chunk, False, totals=True)
            return self._verified(results[len(results) // 2 :])
        return self._verified(_played(self.kernels.combiner.write, self._narrowed(prefix)))


def _flags(looks_ahead: bool, ids: Traced) -> Traced:
    return segments.flags(ids, 1, looks_ahead)


class ChunkFlags(NamedTuple):
    """Finds where the segments change in one chunk of their ids."""

    axis: int
    looks_ahead: bool

    def _end(self, is_last: bool) -> tuple[slice, ...]:
        return (*[slice(None)] * self.axis, slice(-1, None) if is_last else slice(1))

    def edge(self, earlier: Array | None, ids: Array) -> Array | None:
        """The ids that the next chunk compares its own with. An empty chunk passes them on."""
        return ids[self._end(not self.looks_ahead)].copy() if ids.shape[self.axis] else earlier

    def flags(self, edge: Array | None, ids: Array) -> Array:
        [flags] = run(
            _flags, [ids.reshape(eager.around_axis(ids.shape, self.axis))], self.looks_ahead
        )
        flags, end = flags.reshape(ids.shape), self._end(self.looks_ahead)
        if edge is not None and ids.size:
            flags[end] = elementwise(np.not_equal, edge, ids[end])
        return flags
