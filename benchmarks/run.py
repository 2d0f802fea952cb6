"""Runs the benchmarks on each device and prints a Markdown table."""

from __future__ import annotations

import argparse
import importlib
import sys
from pathlib import Path

import kernlet as kl
import sweeps
from harness import Report

BENCHMARKS = [
    "overheads",
    "bandwidth",
    "operations",
    "matrices",
    "compute",
    "cpu_kernels",
    "llm",
    "sweeps",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", action="append", help="instead of every device")
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="instead of all")
    parser.add_argument("--chart", type=Path, default=Path("build/sweeps.png"))
    arguments = parser.parse_args()

    devices = [kl.Device(name) for name in arguments.device or kl.devices()]
    for device in devices:
        print(f"{device.id}: {device.name}")
    print("\n| Work | Device | kernlet | Peers, and how many times faster kernlet is |")
    print("| --- | --- | --- | --- |")
    report = Report()
    for name in arguments.only or BENCHMARKS:
        for device in devices:
            importlib.import_module(name).run(report, device)
            device.trim()
    peers = [name for name in ("wgpu", "slangpy", "cupy", "torch") if name in sys.modules]
    print("\nPeers:", ", ".join(f"{name} {sys.modules[name].__version__}" for name in peers))
    if report.curves:
        arguments.chart.parent.mkdir(parents=True, exist_ok=True)
        sweeps.draw(report, ", ".join(sorted({d.name for d in devices})), arguments.chart)
        print(f"\nThe sweeps are drawn in {arguments.chart}.")


if __name__ == "__main__":
    main()
