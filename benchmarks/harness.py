"""Times kernlet beside its peers, and collects the rows.

A benchmark is a module here with `run(report, device)`. It checks every result that it times.
"""

from __future__ import annotations

import dataclasses
import importlib
import statistics
import time
from collections.abc import Callable, Mapping
from types import ModuleType

import kernlet as kl

Work = Callable[[], object]


def race(contenders: Mapping[str, Work], rounds: int = 7, rest: float = 0) -> dict[str, float]:
    """Each contender's median seconds, after a warm-up. They take turns, so noise hits all alike.

    A contender returns only when its work on the device has finished. Those that share a
    processor need a `rest` before each turn, in which the last one's idle threads stop spinning.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            if rest:
                time.sleep(rest)
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def optional(name: str) -> ModuleType | None:
    """A peer's package, if it is installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def kind_of(device: kl.Device) -> str:
    """Which column of targets applies: "cuda", "vulkan", "software" or "cpu"."""
    return "software" if device.kind == "software" else device.backend


@dataclasses.dataclass
class Row:
    work: str
    device: str
    seconds: dict[str, float]
    """By contender. Ours is "kernlet"."""
    targets: dict[str, float]
    """How many times faster than a peer kernlet should be."""
    unit: str
    amount: float

    def figure(self, name: str) -> str:
        seconds = self.seconds[name]
        scale = {"us": 1e6, "ms": 1e3}.get(self.unit)
        value = seconds * scale / self.amount if scale else self.amount / seconds
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    def __str__(self) -> str:
        peers = []
        for name, seconds in self.seconds.items():
            if name != "kernlet":
                ratio, target = seconds / self.seconds["kernlet"], self.targets.get(name)
                verdict = f", target {target:g}{', MISSED' * (ratio < target)}" if target else ""
                peers.append(f"{name} {self.figure(name)} ({ratio:.2f}x{verdict})")
        cells = [self.work, self.device, f"{self.figure('kernlet')} {self.unit}", "; ".join(peers)]
        return f"| {' | '.join(cells)} |"


@dataclasses.dataclass
class Report:
    rows: list[Row] = dataclasses.field(default_factory=list)
    curves: list[tuple[str, str, float, float]] = dataclasses.field(default_factory=list)
    """Points of the chart: panel, line, x and seconds."""

    def add(
        self,
        work: str,
        device: kl.Device,
        seconds: Mapping[str, float],
        targets: Mapping[str, float] | None = None,
        *,
        unit: str = "ms",
        amount: float = 1,
    ) -> None:
        """Adds and prints a row.

        With the unit "us" or "ms", `amount` is the number of repeats in one timing. With any
        other, such as "GB/s", it is how much of that work one timing did.
        """
        self.rows.append(Row(work, device.id, dict(seconds), dict(targets or {}), unit, amount))
        print(self.rows[-1], flush=True)
