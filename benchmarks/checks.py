"""What `debug=True` costs: a tiled matrix product with every check, beside the same with none."""

from __future__ import annotations

import functools

import numpy as np

import kernlet as kl
from compute import KERNELS, random_floats
from harness import Report, race

SIDE = 512


def multiply(kernel: kl.Kernel, *buffers: kl.Buffer) -> None:
    size = None if kernel.group_size else (16, 16)
    kernel(*buffers, SIDE, groups=(SIDE // 64, SIDE // 64), group_size=size).wait()


def run(report: Report, device: kl.Device) -> None:
    a, b = random_floats(2, SIDE, SIDE)
    inputs = device.array(a), device.array(b)
    for language, suffix in (("wgsl", "wgsl"), ("msl", "metal")):
        contenders, results = {}, []
        for name, debug in (("kernlet", True), ("without debug", False)):
            kernel = device.kernel(KERNELS / f"matmul.{suffix}", debug=debug)
            results.append(device.zeros((SIDE, SIDE)))
            contenders[name] = functools.partial(multiply, kernel, *inputs, results[-1])
        seconds = race(contenders, rounds=1)
        for result in results:
            np.testing.assert_allclose(result.numpy(), a @ b, rtol=1e-5)
        report.add(f"tiled matmul, {SIDE}², {language.upper()}, with debug", device, seconds)
