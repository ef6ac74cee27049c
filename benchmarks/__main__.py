"""Checks mlirops and its peers against NumPy, times them, and prints a Markdown report.

Exits with 1 if mlirops fails or gives a wrong result. A missed goal is only reported.
"""

import argparse
import importlib.util
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import filters, report, sweep, timing, workloads
from benchmarks.cases import EXTENDED, FRAMEWORKS, GOALS, MATH, NEARBY
from benchmarks.contestants import CONTESTANTS, OURS, PEERS, PLAIN, Contestant
from benchmarks.problem import Case

# Each is given the seed.
_SETS: dict[str, tuple[Callable[[int], list[Case]], str]] = {
    "--extended": (lambda _: EXTENDED, "run the goals of sorts, reductions and composite ops"),
    "--frameworks": (lambda _: FRAMEWORKS, "run the goals inside PyTorch and JAX"),
    "--nearby": (lambda _: NEARBY, "run the cases around those that have a goal"),
    "--math": (lambda _: MATH, "run exp, log, sin and cos beside NumPy's"),
    "--workloads": (lambda _: list(map(workloads.case, workloads.NAMES)), "run whole programs"),
    "--sweep": (sweep.cases, f"run {sweep.COUNT} random cases, and list the worst"),
}


def _contestants(text: str) -> list[Contestant]:
    names = text.split(",")
    if unknown := [name for name in names if name not in CONTESTANTS]:
        raise argparse.ArgumentTypeError(f"got {unknown[0]!r}; expected {', '.join(CONTESTANTS)}")
    return [contestant for name, contestant in CONTESTANTS.items() if name in names]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    filters.add_to(parser)
    parser.set_defaults(cases=lambda _: GOALS)
    for flag, (cases, meaning) in _SETS.items():
        parser.add_argument(flag, dest="cases", action="store_const", const=cases, help=meaning)
    parser.add_argument(
        "--only",
        type=_contestants,
        default=list(CONTESTANTS.values()),
        metavar="NAMES",
        help=f"the contestants to run (default: {','.join(CONTESTANTS)})",
    )
    parser.add_argument("--rounds", type=int, default=7, help="turns each gets (default: 7)")
    parser.add_argument("--seed", type=int, default=0, help="of the sweep (default: 0)")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="needs Matplotlib")
    parser.add_argument("--list", action="store_true", help="name the cases and run nothing")
    return parser


def _run_cases(cases: list[Case], contestants: list[Contestant], rounds: int) -> report.Results:
    """Prints the header and the race's tables."""
    descriptions: dict[str, str] = {}
    results: report.Results = []
    workers = []
    with ExitStack() as stack:
        for contestant in contestants:
            if contestant is not OURS and importlib.util.find_spec(contestant.package) is None:
                descriptions[contestant.name] = "skipped, not installed"
                continue
            worker = stack.enter_context(closing(timing.Worker(contestant)))
            try:
                descriptions[contestant.name] = worker.ask("describe")
                workers.append(worker)
            except timing.ContestantError as error:
                descriptions[contestant.name] = f"skipped, failed to start ({error})"
        print(report.header(descriptions, rounds), flush=True)
        for number, case in enumerate(cases if workers else [], 1):
            print(f"[{number}/{len(cases)}] {case.name}", file=sys.stderr)
            results.append((case, timing.race(case, workers, rounds)))

    started = [worker.contestant for worker in workers]
    if results:
        print("\n" + report.times(results, started))
        if peers := [contestant for contestant in started if contestant in PEERS]:
            print("", report.means(results, peers), "", report.spellings(results, peers), sep="\n")
            print("", report.by_family(results), "", report.shortfalls(results), sep="\n")
        if problems := report.problems(results):
            print("", *problems, sep="\n")
    return results


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    for name, least in {"rounds": 1, "seed": 0}.items():
        if (given := getattr(options, name)) < least:
            parser.error(f"argument --{name}: got {given}; expected at least {least}")

    cases = [case for case in options.cases(options.seed) if filters.admit(options, case.name)]
    if not cases:
        parser.error(f"no case matches {options.filters}; --list names them")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    # Before the race, so that a missing Matplotlib does not waste it.
    chart = options.chart and importlib.import_module("benchmarks.chart")
    racing = [each for each in options.only if each is not PLAIN]
    racing += [PLAIN] * any(case.against == PLAIN.name for case in cases)
    results = _run_cases(cases, racing, options.rounds)
    if chart:
        chart.draw(results, options.chart)
    ours = [outcomes.get(OURS.name, timing.Outcome()).seconds for _, outcomes in results]
    return 0 if OURS not in options.only or (ours and all(ours)) else 1


if __name__ == "__main__":
    sys.exit(main())
