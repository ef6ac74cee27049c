"""Run-length decoding on all threads. Each task searches for its first run, and walks on."""

from __future__ import annotations

from mlirops.dialect.repeat import Repeat, Runs
from mlirops.emit import control, machine, tensors, vectors
from mlirops.emit.scalar import Scalar, select
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import host


class TiledRepeat(Repeat):
    def _emit(self, runs: Runs) -> Value:
        tuning, last = host(), runs.last()
        lanes = tuning.lanes([runs.element])
        width = tuning.repeat_vectors * lanes
        result = tensors.buffer([runs.total], runs.element)
        # Empty runs take time too, so they make the tiles shorter.
        wanted = (runs.total + last + 1).ceil_div(tuning.elements_per_task).max(1)
        size = (runs.total.ceil_div(wanted) | machine.CACHE_LINE - 1) + 1

        def stop_of(run: Scalar, at: Scalar, limit: Scalar) -> Scalar:
            return select(run < last, runs.end(run).min(limit), limit).max(at)

        def decode(task: Scalar) -> None:
            start, length = tensors.tile_of(task, size, runs.total)
            end = start + length
            safe = end - width

            def in_vectors(run: Scalar, at: Scalar) -> list[Scalar]:
                """A short run takes no branch: it spills over, and later runs overwrite that."""
                value, stop = runs.value(run).broadcast(width), stop_of(run, at, safe)
                vectors.store(value, result, [at])
                with control.loop(at + width & -lanes, stop, width) as further:
                    vectors.store(value, result, [further])
                return [run + 1, stop]

            def in_scalars(run: Scalar, at: Scalar) -> list[Scalar]:
                value, stop = runs.value(run), stop_of(run, at, end)
                tensors.store(value, result, at)
                is_over = stop <= at + 1
                return [select(is_over, run + 1, run), stop.min(at + 1)]

            first = runs.run_at(start)
            run, at = control.repeat([first, start], lambda _, at: at < safe, in_vectors)
            control.repeat([(run - 1).max(first), at], lambda _, at: at < end, in_scalars)

        tensors.forall([runs.total.ceil_div(size)], [], decode, variant="tiles")
        return tensors.as_tensor(result)
