"""Turns outcomes into Markdown."""

import platform
import statistics
from collections.abc import Iterable
from pathlib import Path

from benchmarks.contestants import CONTESTANTS, CPUS, OURS, PEERS, Contestant
from benchmarks.problem import Case
from benchmarks.timing import Outcome

# The goal of every case that takes longer than a call's overhead.
_LEAST_SPEED, _FROM_SECONDS = 1.1, 20e-6

Results = list[tuple[Case, dict[str, Outcome]]]


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or "unknown CPU"


def _digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{_digits(seconds * 1e6)} µs"
    return f"{_digits(seconds * 1e3)} ms"


def table(titles: list[str], rows: Iterable[list[str]], *, numeric: bool = True) -> str:
    cells = [titles, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    pad = str.rjust if numeric else str.ljust
    cells.insert(1, ["---", *("-" * (w - 1) + (":" if numeric else "-") for w in widths[1:])])
    lines = ([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:])] for row in cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def header(descriptions: dict[str, str], rounds: int) -> str:
    machine = f"{_cpu()}, {CPUS} CPUs, {platform.system()} {platform.machine()}"
    return "\n".join(
        [
            f"- Machine: {machine}, Python {platform.python_version()}",
            *(f"- {CONTESTANTS[name].title}: {text}" for name, text in descriptions.items()),
            f"- Times are medians of interleaved rounds ({rounds}, or fewer for slow peers), and "
            "include allocating the result. Speed is the best peer's time over ours.",
        ]
    )


def _time(outcome: Outcome) -> str:
    if outcome.seconds is not None:
        return duration(outcome.seconds)
    return "wrong" if outcome.wrong else "failed" if outcome.failed else "n/a"


def speed(outcomes: dict[str, Outcome], peers: list[Contestant] = PEERS) -> float | None:
    """The best time among `peers`, over ours."""
    ours, *theirs = (outcomes.get(each.name, Outcome()).seconds for each in (OURS, *peers))
    return min(filter(None, theirs)) / ours if ours and any(theirs) else None


def _verdict(case: Case, outcomes: dict[str, Outcome]) -> list[str]:
    """The cells for the best peer, our speed, the goal and whether it is met."""
    rivals = [CONTESTANTS[case.against]] if case.against else PEERS
    peers = {p.title: t for p in rivals if (t := outcomes.get(p.name, Outcome()).seconds)}
    best = min(peers, key=peers.__getitem__, default="-")
    goal = "-" if case.goal is None else f"{_digits(case.goal)}x"
    if (ours := speed(outcomes, rivals)) is None:
        return [best, "-", goal, "-"]
    met = "-" if case.goal is None else "yes" if ours >= case.goal else "**no**"
    return [best, f"{_digits(ours)}x", goal, met]


def times(results: Results, contestants: list[Contestant]) -> str:
    verdict = ["Best peer", "Speed", "Goal", "Met"]
    if all(case.goal is None for case, _ in results):
        del verdict[2:]
    rows = (
        [
            case.name,
            *(_time(outcomes[contestant.name]) for contestant in contestants),
            *_verdict(case, outcomes)[: len(verdict)],
        ]
        for case, outcomes in results
    )
    return table(["Case", *(contestant.title for contestant in contestants), *verdict], rows)


def spellings(results: Results, peers: list[Contestant]) -> str:
    rows = (
        [case.name, *(found[p.name].spelling if found[p.name].samples else "-" for p in peers)]
        for case, found in results
    )
    return table(["Fastest spelling", *(peer.title for peer in peers)], rows, numeric=False)


def problems(results: Results) -> list[str]:
    return [
        f"- {CONTESTANTS[name].title} ({spelling}) {verb} on {case.name}: {why}"
        for case, outcomes in results
        for name, outcome in outcomes.items()
        for verb, reasons in (("is wrong", outcome.wrong), ("failed", outcome.failed))
        for spelling, why in reasons.items()
    ]


def means(results: Results, peers: list[Contestant]) -> str:
    """Our speed over the cases that both ran."""
    lines = []
    for title, group in [*((peer.title, [peer]) for peer in peers), ("the best peer", peers)]:
        if found := list(filter(None, (speed(outcomes, group) for _, outcomes in results))):
            mean, least = _digits(statistics.geometric_mean(found)), _digits(min(found))
            lines.append(f"- Against {title}: a geometric mean of {mean}x, and at least {least}x.")
    return "\n".join(lines)


def _long_speeds(results: Results) -> list[tuple[Case, float]]:
    """Of the cases that take longer than a call's overhead, the worst first."""
    found = (
        (case, ratio)
        for case, outcomes in results
        if (ratio := speed(outcomes)) and (outcomes[OURS.name].seconds or 0) > _FROM_SECONDS
    )
    return sorted(found, key=lambda pair: pair[1])


def by_family(results: Results) -> str:
    speeds: dict[str, list[float]] = {}
    for case, ratio in _long_speeds(results):
        speeds.setdefault(case.family, []).append(ratio)
    rows = (
        [
            family.replace("_", "-"),
            str(len(found)),
            *(str(sum(ratio >= least for ratio in found)) for least in (_LEAST_SPEED, 1)),
            *(f"{_digits(x)}x" for x in (statistics.geometric_mean(found), found[0], found[-1])),
        ]
        for family, found in sorted(speeds.items())
    )
    counts = [f"Cases over {duration(_FROM_SECONDS)}", f"At least {_LEAST_SPEED}x", "At least 1x"]
    return table(["Op", *counts, "Geometric mean", "Worst", "Best"], rows)


def shortfalls(results: Results) -> str:
    speeds = _long_speeds(results)
    lines = [f"- {case.name}: {_digits(ratio)}x" for case, ratio in speeds if ratio < _LEAST_SPEED]
    counted = f"Of {len(speeds)} cases that take us over {duration(_FROM_SECONDS)}"
    return "\n".join([f"{counted}, {len(lines)} fall short of {_LEAST_SPEED}x.", *lines])
