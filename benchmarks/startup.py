"""From a new process to its first result, with warm caches, beside the peers."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from pathlib import Path

import kernlet as kl
from harness import Report
from overheads import SMALL, Saxpy, subjects_for


def seconds_to_result(name: str, device: kl.Device) -> float:
    """Until the child prints its result: how long it takes to exit does not count."""
    script = f"import subjects; subjects.first_result({name!r}, {device.id!r})"
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout and child.stdout.readline() == "right\n", name
        return time.perf_counter() - start


def run(report: Report, device: kl.Device) -> None:
    subjects = subjects_for(device)
    for subject in subjects:
        Saxpy(subject, SMALL).repeated(1)()  # Fills its cache.
    names = [subject.name for subject in subjects]
    rounds = [{name: seconds_to_result(name, device) for name in names} for _ in range(3)]
    seconds = {name: statistics.median(times[name] for times in rounds) for name in names}
    report.add("process start to first result", device, seconds)
