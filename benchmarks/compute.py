"""Whole algorithms: `cuda` beside CUDA C++, and `cpu` beside plain loops and software Vulkan."""

from __future__ import annotations

import ctypes
import os
import random
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kernlet as kl
import subjects
from harness import Report, Work, kind_of, optional, race

KERNELS = Path(__file__).parent / "kernels"
CUDA, LOOP, LAVAPIPE = "CUDA C++", "plain loop", "software Vulkan"
Check = Callable[[NDArray[Any]], None]


def run(report: Report, device: kl.Device) -> None:
    if kind_of(device) == "cuda" and (cupy := optional("cupy")):
        against_cuda(report, device, cupy)
        cold_compiles(report, device, cupy)
    elif kind_of(device) == "cpu":
        loops = build_loops()
        saxpy(report, device, loops)
        against_software_vulkan(report, device, loops)


def waited(kernel: kl.Kernel, *arguments: Any, **grid: Any) -> Work:
    return lambda: kernel(*arguments, **grid).wait()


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


def cold_compiles(report: Report, device: kl.Device, cupy: ModuleType) -> None:
    def novel(source: str) -> str:
        """The same kernel with a constant that no cache has seen."""
        assert "a * x" in source
        return source.replace("a * x", f"{random.random():.12f}f * a * x")

    def ours(source: str) -> Work:
        return lambda: device.kernel(novel(source))

    def theirs() -> None:
        cupy.RawKernel(novel(subjects.CUDA), "saxpy").compile()

    metal = (KERNELS / "saxpy.metal").read_text()
    for language, source in (("WGSL", subjects.WGSL), ("MSL", metal)):
        seconds = race({"kernlet": ours(source), "CuPy": theirs}, rounds=5)
        report.add(f"cold compile of a small kernel, {language}", device, seconds, {"CuPy": 0.5})


def build_loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "loops.so"
        flags = ["-std=c++20", "-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["c++", *flags, KERNELS / "loops.cpp", "-o", library], check=True)
        return ctypes.CDLL(str(library))


def cores() -> int:
    return len(os.sched_getaffinity(0))


def saxpy(report: Report, device: kl.Device, loops: ctypes.CDLL) -> None:
    count, rounds = 1 << 26, 7
    x = np.arange(count, dtype=np.float32) % 8
    y = np.zeros_like(x)
    arguments = (cores(), x.ctypes, y.ctypes, ctypes.c_float(2), ctypes.c_size_t(count))
    for language, suffix, target in (("MSL", "metal", 0.9), ("WGSL", "wgsl", 0.6)):
        y[:] = 0
        out = device.array(y)
        kernel = device.kernel(KERNELS / f"saxpy.{suffix}")
        ours = waited(kernel, device.array(x), out, 2, threads=count)
        seconds = race({"kernlet": ours, LOOP: lambda: loops.saxpy(*arguments)}, rounds)
        assert np.array_equal(y, x * 2 * (rounds + 1)) and np.array_equal(out.numpy(), y)
        work = f"saxpy, 256 MiB arrays, {language}"
        report.add(work, device, seconds, {LOOP: target}, unit="GB/s", amount=3 * x.nbytes / 1e9)


def escape_rounds(side: int) -> NDArray[np.uint32]:
    """Every eighth row and column of mandelbrot.wgsl's picture."""
    axis = np.arange(0, side, 8) * 3 / side
    c = (axis - 2)[None] + 1j * (axis - 1.5)[:, None]
    z, rounds = np.zeros_like(c), np.zeros(c.shape, np.uint32)
    for _ in range(256):
        inside = np.abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        rounds += inside
    return rounds


def against_software_vulkan(report: Report, device: kl.Device, loops: ctypes.CDLL) -> None:
    others = [kl.Device(name) for name in kl.devices() if name.startswith("vulkan")]
    software = [other for other in others if kind_of(other) == "software"]
    devices = dict(zip(("kernlet", LAVAPIPE), (device, *software), strict=False))

    def compare(
        work: str,
        source: tuple[str, str],
        arguments: Sequence[Any],
        threads: int | tuple[int, int],
        check: Check,
        targets: dict[str, float],
        peers: dict[str, Work] | None = None,
    ) -> None:
        """The last array among `arguments` is the result."""
        contenders, results = {}, []
        for name, on in devices.items():
            passed = [on.array(a) if isinstance(a, np.ndarray) else a for a in arguments]
            results.append([a for a in passed if isinstance(a, kl.Buffer)][-1])
            kernel = on.kernel(KERNELS / source[0], source[1])
            contenders[name] = waited(kernel, *passed, threads=threads)
        seconds = race(contenders | (peers or {}), rounds=3)
        for result in results:
            check(result.numpy())
        report.add(work, device, seconds, targets)

    bodies = random_floats(8192, 4)
    arguments = (bodies, np.zeros_like(bodies), len(bodies))
    source = ("nbody.wgsl", "direct")
    compare("n-body, 8,192 bodies", source, arguments, 8192, check_pulls(bodies), {LAVAPIPE: 5})

    x = random_floats(1 << 14, 256)

    def check_sums(sums: NDArray[Any]) -> None:
        np.testing.assert_allclose(sums, x.sum(1, dtype=float), rtol=1e-5)

    work, source = "barrier reduction, 4 Mi numbers", ("reduce.wgsl", "reduce")
    compare(work, source, (x, np.zeros(len(x), np.float32)), x.size, check_sums, {LAVAPIPE: 1})

    side = 1024
    picture, expected = np.zeros((side, side), np.uint32), escape_rounds(side)

    def check_picture(rounds: NDArray[Any]) -> None:
        # On the set's edge, rounding decides.
        assert np.mean(rounds[::8, ::8] == expected) > 0.99

    loop: dict[str, Work] = {LOOP: lambda: loops.mandelbrot(cores(), picture.ctypes, side)}
    work, source = "Mandelbrot, 1024²", ("mandelbrot.wgsl", "mandelbrot")
    compare(work, source, (picture, side), (side, side), check_picture, {LOOP: 0.9}, loop)
    check_picture(picture)
