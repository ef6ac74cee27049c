"""Checks and times each case, and prints its rows. All work is on the default stream."""

import importlib.metadata
import statistics
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.utils.deterministic

import mlirops as mo
from benchmarks.gpu.cases import BEST_PEER, COPY, CUPY, PYTORCH, Case, Problem

OURS = "mlirops"

_ROUNDS, _MOST_CALLS, _TURN_MS = 9, 10, 30.0
_SLOW_MS = 200
_RIVALS = PYTORCH, CUPY, COPY
_COLUMNS = "Case", "Bounds", OURS, *_RIVALS, "Goal", "Met"
_METHOD = f"""\
Times are milliseconds per call, between CUDA events: the median of {_ROUNDS} interleaved rounds,
each of up to {_MOST_CALLS} calls, after a warm-up. A call of over {_SLOW_MS} ms is timed once.
Every call allocates its result. The copy does not, and moves as many bytes as the case must.
A peer's time is that of its fastest spelling, and is followed by the speed of mlirops as
a multiple of the peer's. Arrays hold float32 unless a case says otherwise, and indices int64.
Beside an ordered scatter, PyTorch uses its deterministic algorithms."""

Call = Callable[[], Any]
Entrant = tuple[str, str]  # a library, and one of its spellings


def _brief(error: Exception) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 300)


def _find_cupy() -> tuple[Any, str]:
    try:
        import cupy
    except ModuleNotFoundError:
        return None, "skipped, not installed"
    except ImportError as error:
        return None, f"skipped, failed to start ({_brief(error)})"
    return cupy, cupy.__version__


def _version_of_ours() -> str:
    try:
        return importlib.metadata.version("mlirops")
    except importlib.metadata.PackageNotFoundError:
        return "not installed, run from its sources"


def _entrants(problem: Problem, cupy: Any) -> dict[Entrant, Call]:
    def with_cupy(spelling: Callable[..., Any]) -> Any:
        if not views:
            views.extend(map(cupy.from_dlpack, problem.inputs))
        return spelling(cupy, *views)

    views: list[Any] = []
    calls: dict[Entrant, Call] = {
        (library, name): partial(spelling, *problem.inputs)
        for library, spellings in {OURS: problem.ours, PYTORCH: problem.pytorch}.items()
        for name, spelling in spellings.items()
    }
    if cupy is not None:
        calls |= {(CUPY, name): partial(with_cupy, each) for name, each in problem.cupy.items()}
    return calls


def _is_right(result: torch.Tensor, problem: Problem) -> bool:
    expected = problem.expected
    if (result.dtype, result.shape) != (expected.dtype, expected.shape):
        return False
    if not expected.is_floating_point():
        return torch.equal(result, expected)
    return torch.allclose(result, expected, problem.tolerance, problem.tolerance, equal_nan=True)


def _fault(call: Call, problem: Problem) -> str | None:
    try:
        result = call()
        result = result if isinstance(result, torch.Tensor) else torch.from_dlpack(result)
        is_right = _is_right(result, problem)
    except Exception as error:
        return f"failed with {_brief(error)}"
    return None if is_right else "gave a wrong result"


def _milliseconds(call: Call, count: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()  # keeps the device busy while the host prepares the first call that counts
    start.record()
    for _ in range(count):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / count


def _medians(calls: dict[Entrant, Call]) -> dict[Entrant, float]:
    first = {entrant: _milliseconds(call, 1) for entrant, call in calls.items()}
    counts = {
        entrant: max(1, min(_MOST_CALLS, int(_TURN_MS / time)))
        for entrant, time in first.items()
        if time <= _SLOW_MS
    }
    rounds = [
        {entrant: _milliseconds(calls[entrant], count) for entrant, count in counts.items()}
        for _ in range(_ROUNDS)
    ]
    return first | {entrant: statistics.median(x[entrant] for x in rounds) for entrant in counts}


def _race(case: Case, cupy: Any) -> tuple[dict[Entrant, float], dict[Entrant, str]]:
    """The times of those whose answer is right, and the faults of the others."""
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(case.deterministic)
    problem = case.make()
    calls = _entrants(problem, cupy)
    faults = {entrant: fault for entrant, call in calls.items() if (fault := _fault(call, problem))}
    calls = {entrant: call for entrant, call in calls.items() if entrant not in faults}
    if COPY in case.goals:
        moved = sum(each.nbytes for each in (*problem.inputs, problem.expected))
        source = torch.ones(moved // 8, dtype=torch.float32, device=problem.expected.device)
        calls[COPY, ""] = partial(torch.empty_like(source).copy_, source)
    return _medians(calls), faults


def _release_memory(cupy: Any) -> None:
    """Each library has a pool of its own."""
    torch.cuda.empty_cache()
    mo.release_memory()
    if cupy is not None:
        cupy.get_default_memory_pool().free_all_blocks()


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _print_rows(case: Case, times: dict[Entrant, float], faults: dict[Entrant, str]) -> None:
    best: dict[str, float] = {}
    for (library, _), time in times.items():
        for rival in [library, BEST_PEER] if library in (PYTORCH, CUPY) else [library]:
            best[rival] = min(time, best.get(rival, time))
    goal = ", ".join(f"{least}x {rival}" for rival, least in case.goals.items())
    for library, bounds in [*times, *faults]:
        if library != OURS:
            continue
        if (ours := times.get((OURS, bounds))) is None:
            _print_row(case.name, bounds, "failed", *[""] * len(_RIVALS), goal, "no")
            continue
        cells = (f"{best[r]:.3f} ({best[r] / ours:.2f}x)" if r in best else "" for r in _RIVALS)
        met = "unknown"
        if case.goals.keys() <= best.keys():
            met = "yes" if all(best[r] / ours >= n for r, n in case.goals.items()) else "no"
        _print_row(case.name, bounds, f"{ours:.3f}", *cells, goal, met)


def run(cases: list[Case]) -> bool:
    """Prints the report, and says whether mlirops was sound."""
    # Else the deterministic mode would have PyTorch fill every new tensor, which costs it time.
    torch.utils.deterministic.fill_uninitialized_memory = False
    cupy, cupy_version = _find_cupy()
    print(f"- GPU: {torch.cuda.get_device_name()}")
    print(f"- {OURS}: {_version_of_ours()}")
    print(f"- {PYTORCH}: {torch.__version__}, for CUDA {torch.version.cuda}")
    print(f"- {CUPY}: {cupy_version}\n\n{_METHOD}\n")
    _print_row(*_COLUMNS)
    _print_row(*["---"] * len(_COLUMNS))
    notes, is_sound = [], True
    try:
        for case in cases:
            times, faults = _race(case, cupy)
            _print_rows(case, times, faults)
            for (library, spelling), fault in faults.items():
                notes.append(f"- {case.name}: {f'{library} {spelling}'.strip()} {fault}")
                is_sound &= library != OURS
            _release_memory(cupy)
    finally:  # a fault on the device fails every later call, and the first note says why
        if notes:
            print("", *notes, sep="\n")
    return is_sound
