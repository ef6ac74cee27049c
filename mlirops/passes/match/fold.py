"""Reads a fold back into its parts, and emits those again on scalars or on vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from mlir import ir
from mlir.dialects import vector

from mlirops.emit import control, rewrite, structured, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Index, Scalar, boolean, constant, index, select
from mlirops.emit.types import Value

State: TypeAlias = list[Scalar]

# What a vector costs beside a contiguous load, if it is loaded or divided lane by lane.
_STRIDED, _GATHERED, _DIVIDED = 4, 12, 24
_DIVISIONS = "arith.divui", "arith.remui"


class _Ramp(NamedTuple):
    """An integer that grows by `step` from lane to lane, and the products that made that step."""

    first: Scalar
    step: Index
    products: int = 0


class _Lanes:
    """Emits scalar ops for a vector of iterations. A load whose index grows by 1 stays one load."""

    def __init__(self, lanes: int | None, known: Mapping[Value, Scalar | _Ramp]) -> None:
        self._lanes, self._known, self.cost = lanes, dict(known), 0

    def values(self, ops: Sequence[ir.Operation], wanted: Sequence[Value]) -> list[Scalar]:
        needed, chosen = set(wanted) - set(self._known), []
        for op in reversed(ops):
            if needed.intersection(op.results):
                chosen.append(op)
                used = rewrite.outer_values(op) if op.regions else op.operands
                needed.update(value for value in used if value not in self._known)
        for op in reversed(chosen):
            self._known.update(zip(op.results, self._emit(op)))
        return [self._plain(value).broadcast(self._lanes) for value in wanted]

    def _given(self, value: Value) -> Scalar | _Ramp:
        return self._known[value] if value in self._known else Scalar(value)

    def _plain(self, value: Value) -> Scalar:
        if not isinstance(given := self._given(value), _Ramp):
            return given
        return given.first + ramp(self._lanes).to(given.first.type) * self._step(given)

    @staticmethod
    def _step(given: _Ramp) -> Scalar:
        return index(given.step).to(given.first.type)

    def _emit(self, op: ir.Operation) -> Sequence[Scalar | _Ramp]:
        if op.name == "tensor.extract" and len(op.operands) == 2:
            return [self._load(op.operands[0], self._given(op.operands[1]))]
        if op.name == "scf.if":  # on sizes, so all lanes go one way
            arms = (region.blocks[0] for region in op.regions)
            then, otherwise = (lambda block=block: self._yielded(block) for block in arms)
            return list(control.branch(self._plain(op.operands[0]), then, otherwise))
        if (found := self._ramp(op)) is not None:
            return [found]
        operands = [self._plain(value) for value in op.operands]
        lanes = next((each.lanes for each in operands if each.lanes), None)
        self.cost += _DIVIDED * bool(lanes and op.name in _DIVISIONS)
        results = [ir.VectorType.get([lanes], r.type) if lanes else r.type for r in op.results]
        attributes = {name: op.attributes[name] for name in op.attributes}
        values = [operand.broadcast(lanes).value for operand in operands]
        copy = ir.Operation.create(op.name, results, values, attributes, loc=op.location)
        return list(map(Scalar, copy.results))

    def _yielded(self, block: ir.Block) -> list[Scalar]:
        return self.values(rewrite.ops_of(block), list(rewrite.terminator(block).operands))

    def _ramp(self, op: ir.Operation) -> _Ramp | None:
        given = [self._given(value) for value in op.operands]
        ramps = [each for each in given if isinstance(each, _Ramp)]
        others = [each for each in given if isinstance(each, Scalar)]
        if len(ramps) != 1 or len(others) != 1 or others[0].lanes:
            return None
        [(first, step, products)], [other] = ramps, others
        if op.name == "arith.addi":
            return _Ramp(first + other, step, products)
        if op.name != "arith.muli":
            return None
        factor = rewrite.produced_by(other.value, "arith.constant")
        if factor and isinstance(step, int):
            return _Ramp(first * other, step * rewrite.attribute(factor, "value"), products + 1)
        return _Ramp(first * other, other * step, products + 1)

    def _load(self, array: Value, at: Scalar | _Ramp) -> Scalar:
        if self._lanes is None or (isinstance(at, Scalar) and not at.lanes):
            return tensors.load(array, at.first if isinstance(at, _Ramp) else at)
        lanes = range(self._lanes)
        if isinstance(at, Scalar):
            self.cost += _GATHERED
            return vectors.from_lanes([tensors.load(array, vectors.lane(at, n)) for n in lanes])
        if isinstance(at.step, int) and at.step == 1:
            return vectors.load(array, [at.first], len(lanes))
        if isinstance(at.step, int) and at.step == -1:
            loaded = vectors.load(array, [at.first - lanes[-1]], len(lanes))
            return vectors.shuffle(loaded, lanes[::-1])
        self.cost += _STRIDED + at.products
        return vectors.from_lanes([tensors.load(array, at.first + at.step * n) for n in lanes])


def ramp(lanes: int | None) -> Scalar:
    """The number of each lane."""
    return Scalar(vector.step(ir.VectorType.get([lanes], types.index()))) if lanes else index(0)


class Fold:
    """Its loops are numbered: first those over the results, which are `kept`, then the `reduced`.

    The state of a "first_best" fold ends with a position among the terms. A variant may hold that
    in fewer bits, from the start of a block.
    """

    def __init__(self, op: ir.Operation) -> None:
        calls, loops = rewrite.find(op, "func.call"), rewrite.find(op, "scf.for")
        if op.name != "linalg.generic" or len(calls) != 1 or not loops:
            raise error_at(op, "is marked as a fold, but is no generic that loops over a combiner")
        self.op, self._call, self._loops = op, calls[0], loops
        blocks = [rewrite.body(each) for each in (op, *loops)]
        self._ops = [each for block in blocks for each in rewrite.ops_of(block)]
        self._combiner = rewrite.body(rewrite.callee(self._call))
        reduction = rewrite.attribute(op, "mlirops.fold")
        self.has_position, self.is_logical = reduction == "first_best", reduction == "logical"
        self.state = [result.type for result in self._call.results]
        self._count = len(self.state) - self.has_position
        self._inits = structured.operands(op)[1]
        self.sizes = list(map(index, tensors.shape(self._inits[0])))
        self.kept = list(range(len(self.sizes)))
        self.sizes += [Scalar(loop.operands[1]) for loop in loops]
        self.reduced = list(range(len(self.kept), len(self.sizes)))
        self.steps = len(self._ops)
        self.has_complex = any(types.is_complex(r.type) for x in self._ops for r in x.results)
        loads = [each for each in rewrite.find(op, "tensor.extract") if len(each.operands) == 2]
        self.loaded = [each.result.type for each in loads]

    def count(self, loops: Sequence[int]) -> Scalar:
        return tensors.product([self.sizes[n] for n in loops])

    def unravel(self, number: Scalar, loops: Sequence[int]) -> dict[int, Scalar]:
        """The coordinates in `loops` of their iteration `number`."""
        return dict(zip(loops, tensors.unravel(number, [self.sizes[n] for n in loops])))

    def _reader(self, at: Mapping[int, Scalar], along: int | None, lanes: int | None) -> _Lanes:
        loops = {
            x.result: rewrite.attribute(x, "dim") for x in self._ops if x.name == "linalg.index"
        }
        loops |= {rewrite.body(x).arguments[0]: n for x, n in zip(self._loops, self.reduced)}
        ramps = {along: _Ramp(at[along], 1)} if lanes and along is not None else {}
        return _Lanes(lanes, {value: ramps.get(n) or at[n] for value, n in loops.items()})

    def _terms(self, reader: _Lanes) -> State:
        return reader.values(self._ops, list(self._call.operands)[len(self.state) :][: self._count])

    def terms(
        self, at: Mapping[int, Scalar], along: int | None = None, lanes: int | None = None
    ) -> State:
        """The state that one term stands for, or a vector of those `along` a loop. No position."""
        return self._terms(self._reader(at, along, lanes))

    def indirect_loads(self, at: Mapping[int, Scalar]) -> list[tuple[Value, Scalar]]:
        """The array and the index of each of a term's loads whose index is itself loaded."""
        loaded: set[Value] = set()
        found = []
        for op in self._ops:
            is_load = op.name == "tensor.extract" and len(op.operands) == 2
            if is_load and op.operands[1] in loaded:
                found.append(op)
            if is_load or loaded.intersection(op.operands):
                loaded.update(op.results)
        places = self._reader(at, None, None).values(self._ops, [op.operands[1] for op in found])
        return [(op.operands[0], place) for op, place in zip(found, places)]

    def cost_along(self, loop: int) -> int:
        """How much more a vector of terms takes than if all its loads were contiguous."""
        if self.has_complex:  # no vector holds those
            return 0
        with control.when(boolean(False)):
            draft = control.enclosing_op()
            self._terms(reader := self._reader(dict(enumerate(self.sizes)), loop, 2))
        draft.erase()
        return reader.cost

    def start(self, lanes: int | None = None, position: ir.Type | None = None) -> State:
        state = _Lanes(lanes, {}).values(self._ops, list(self._loops[0].operands)[3:])
        if self.has_position and position is not None:
            state[-1] = constant(0, position).broadcast(lanes)
        return state

    def _beats(self, other: State, best: State) -> Scalar:
        no, yes = (constant(number, self.state[-1]) for number in (0, 1))
        pair = [*best[: self._count], no, *other[: self._count], yes]
        return rewrite.inline(self._combiner, pair)[-1].ne(0)

    def step(self, state: State, terms: State, position: Scalar) -> State:
        """Takes in terms that come after all of those in `state`."""
        if not self.has_position:
            return self.merge(state, terms)
        wins, position = self._beats(terms, state), position.to(types.element_of(state[-1].type))
        return [select(wins, new, old) for new, old in zip([*terms, position], state)]

    def merge(self, a: State, b: State) -> State:
        """Joins the states of any two sets of terms."""
        if not self.has_position:
            return rewrite.inline(self._combiner, [*a, *b])
        wins = self._beats(b, a) | ~self._beats(a, b) & (b[-1] < a[-1])
        return [select(wins, new, old) for new, old in zip(b, a)]

    def placed(self, state: State, origin: Scalar) -> State:
        """The state of a block whose positions count from `origin`, as the fold's own."""
        if not self.has_position:
            return state
        return [*state[:-1], state[-1].to(self.state[-1]) + origin.to(self.state[-1])]

    def finish(self, state: State) -> State:
        yielded = list(rewrite.terminator(rewrite.body(self.op)).operands)
        known = dict(zip(self._loops[0].results, state))
        return _Lanes(state[0].lanes, known).values(self._ops, yielded)

    def result_buffers(self) -> list[Value]:
        count = self.count(self.kept)
        return [tensors.buffer([count], tensors.element_type(each)) for each in self._inits]

    def replace(self, buffers: Sequence[Value]) -> None:
        sizes = [self.sizes[n] for n in self.kept]
        shaped = [tensors.unflatten(tensors.as_tensor(each), sizes) for each in buffers]
        shapes = map(tensors.static_shape, self.op.results)
        rewrite.replace(self.op, list(map(tensors.cast, shaped, shapes)))
