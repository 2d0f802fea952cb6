"""Launches from C++, by launches.cpp, which `make programs` builds."""

from __future__ import annotations

import subprocess
from pathlib import Path

import kernlet as kl
from harness import Report
from subjects import WGSL

PROGRAM = Path(__file__).resolve().parents[1] / "build/tests/launch_benchmark"


def run(report: Report, device: kl.Device) -> None:
    figures = subprocess.check_output([PROGRAM, device.id, WGSL], text=True).split()
    for work, text in zip(("small launch", "replayed", "4 KiB round trip"), figures, strict=True):
        report.add(f"from C++: {work}", device, {"kernlet": float(text)}, unit="us")
