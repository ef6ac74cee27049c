"""Draws our speed over the best peer's: a bar for each case, or a dot for each of many."""

from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks import report
from benchmarks.contestants import OURS

_MOST_BARS = 40


def draw(results: report.Results, path: Path) -> None:
    raced = [(case, found, speed) for case, found in results if (speed := report.speed(found))]
    has_bars = len(raced) <= _MOST_BARS
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mlirops"})
    figure, axes = plt.subplots(figsize=(8, 1 + len(raced) / 4 if has_bars else 4.5))
    label = "The best peer's time over ours"
    if has_bars:
        speeds = [speed for _, _, speed in raced]
        bars = axes.barh([case.name for case, _, _ in raced], speeds)
        axes.bar_label(bars, [f"{speed:.1f}x" for speed in speeds], padding=2)
        axes.axvline(1, color="black", linewidth=1)
        axes.set(xlabel=label, xmargin=0.1, ymargin=0.01)
        axes.invert_yaxis()
    else:
        for family in dict.fromkeys(case.family for case, _, _ in raced):
            dots = [(found[OURS.name].seconds, x) for c, found, x in raced if c.family == family]
            axes.scatter(*zip(*dots, strict=True), s=14, label=family.replace("_", "-"))
        axes.axhline(1, color="black", linewidth=1)
        axes.set(xscale="log", yscale="log", xlabel="Our time, in seconds", ylabel=label)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, bbox_inches="tight", metadata={"Date": None, "Creator": None})
