"""The time to compile a kernel that no cache has seen."""

from __future__ import annotations

import random

import kernlet as kl
import subjects
from compute import KERNELS
from harness import Report, Work, kind_of, optional, race
from long_kernels import SHAPES


def novel(saxpy: str) -> str:
    assert "a * x" in saxpy
    return saxpy.replace("a * x", f"{random.random():.12f}f * a * x")


def small_kernel(report: Report, device: kl.Device) -> None:
    metal = (KERNELS / "saxpy.metal").read_text()
    contenders: dict[str, Work] = {
        "kernlet": lambda: device.kernel(novel(subjects.WGSL)),
        "the same in MSL": lambda: device.kernel(novel(metal)),
    }
    if kind_of(device) == "cuda" and (cupy := optional("cupy")):
        contenders["CuPy"] = lambda: cupy.RawKernel(novel(subjects.CUDA), "saxpy").compile()
    report.add("cold compile of a small kernel in WGSL", device, race(contenders), {"CuPy": 2.5})


def growth(report: Report, device: kl.Device, shape: str, lines: int) -> None:
    def compiling(count: int) -> Work:
        source = SHAPES[shape](count)
        return lambda: device.kernel(source.replace("SALT", str(random.getrandbits(24))))

    seconds = race({"kernlet": compiling(10 * lines), "a tenth": compiling(lines)}, rounds=1)
    work = f"cold compile of {10 * lines} lines of {shape}"
    report.add(work, device, seconds, {"a tenth": round(1 / 15, 3)})


def run(report: Report, device: kl.Device) -> None:
    if "msl" in device.languages:
        small_kernel(report, device)
    # A Vulkan driver's time is its own.
    if device.backend != "vulkan":
        for shape in SHAPES:
            growth(report, device, shape, 100)
