"""Cost against size and against launch count, for the chart."""

from __future__ import annotations

from pathlib import Path

import kernlet as kl
from harness import Report
from overheads import SMALL, subjects_for, time_round_trips, time_saxpy

BY_SIZE = "Upload, launch and download: bytes"
BY_COUNT = "Small launches in a chain: count"
# A contender drops out of a sweep once the next point would take longer than this.
MAX_SECONDS = 2


def run(report: Report, device: kl.Device) -> None:
    on_gpu = device.kind == "gpu"
    sizes = [4096 * 8**power for power in range(7 if on_gpu else 6)]
    for panel, points in ((BY_SIZE, sizes), (BY_COUNT, [10**power for power in range(3, 7)])):
        subjects = subjects_for(device)[:2]
        for point in points:
            rounds = 1 if point >= points[-2] else 3
            if panel == BY_SIZE:
                seconds = time_round_trips(subjects, point // 4, 1, rounds)
            else:
                seconds = time_saxpy(subjects, SMALL, lambda job, n=point: job.repeated(n), rounds)
            for name, value in seconds.items():
                line = f"kernlet, {device.id}" if name == "kernlet" else name
                report.curves.append((panel, line, point, value))
            subjects[1:] = [s for s in subjects[1:] if seconds[s.name] * 10 < MAX_SECONDS]


def draw(report: Report, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(title)
    lines = sorted({line for _, line, _, _ in report.curves})
    for axes, panel in zip(figure.subplots(1, 2), (BY_SIZE, BY_COUNT), strict=True):
        for line in lines:
            points = {
                x: seconds for p, name, x, seconds in report.curves if (p, name) == (panel, line)
            }
            style = "o-" if line.startswith("kernlet") else "s--"
            axes.loglog(list(points), list(points.values()), style, label=line, markersize=4)
        heading, x_label = panel.split(": ")
        axes.set(title=heading, xlabel=x_label, ylabel="seconds (lower is better)")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=90)
