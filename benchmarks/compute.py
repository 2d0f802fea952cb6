"""Whole algorithms on `cuda`, beside CUDA C++."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kernlet as kl
from harness import Report, Work, kind_of, optional, race

KERNELS = Path(__file__).parent / "kernels"
CUDA = "CUDA C++"
Check = Callable[[NDArray[Any]], None]


def run(report: Report, device: kl.Device) -> None:
    if kind_of(device) == "cuda" and (cupy := optional("cupy")):
        against_cuda(report, device, cupy)


def random_floats(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).random(shape, np.float32)


def check_pulls(bodies: NDArray[np.float32]) -> Check:
    sample = slice(None, None, len(bodies) // 16)
    gaps = bodies[None, :, :3].astype(float) - bodies[sample, None, :3]
    expected = (gaps * (bodies[:, 3] * ((gaps**2).sum(2) + 0.01) ** -1.5)[..., None]).sum(1)
    error = 1e-4 * np.abs(expected).max()
    return lambda pulls: np.testing.assert_allclose(pulls[sample, :3], expected, atol=error)


def against_cuda(report: Report, device: kl.Device, cupy: ModuleType) -> None:
    def compare(
        work: str,
        file: str,
        entry: str,
        inputs: Sequence[NDArray[np.float32]],
        groups: tuple[int, ...],
        group_size: tuple[int, ...],
        check: Check,
    ) -> None:
        n, repeats = np.uint32(len(inputs[0])), 5
        peer = cupy.RawKernel((KERNELS / f"{file}.cu").read_text(), entry)
        arrays = (*map(cupy.asarray, inputs), cupy.zeros(inputs[0].shape, np.float32))

        def theirs() -> None:
            for _ in range(repeats):
                peer(groups, group_size, (*arrays, n))
            cupy.cuda.get_current_stream().synchronize()

        def ours(kernel: kl.Kernel, buffers: Sequence[kl.Buffer]) -> Work:
            size = None if kernel.group_size else group_size
            return lambda: [
                kernel(*buffers, n, groups=groups, group_size=size) for _ in range(repeats)
            ][-1].wait()

        for language, suffix in (("WGSL", "wgsl"), ("MSL", "metal")):
            buffers = (*map(device.array, inputs), device.zeros(inputs[0].shape))
            kernel = device.kernel(KERNELS / f"{file}.{suffix}", entry)
            seconds = race({"kernlet": ours(kernel, buffers), CUDA: theirs})
            check(buffers[-1].numpy())
            report.add(f"{work}, {language}", device, seconds, {CUDA: 0.9}, amount=repeats)
        check(arrays[-1].get())

    a, b = random_floats(2, 4096, 4096)
    rows = a[::511].astype(float) @ b

    def check_product(c: NDArray[Any]) -> None:
        np.testing.assert_allclose(c[::511], rows, rtol=1e-4)

    compare("tiled matmul, 4096²", "matmul", "matmul", (a, b), (64, 64), (16, 16), check_product)
    bodies = random_floats(1 << 17, 4)
    compare(
        "n-body, 131,072 bodies", "nbody", "tiled", [bodies], (512,), (256,), check_pulls(bodies)
    )
