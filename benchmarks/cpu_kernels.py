"""Kernels on `cpu`, as people write them, beside numba, SciPy, plain loops and software Vulkan.

Each number of cores gets a process of its own, in which the peers have the same cores.
"""

from __future__ import annotations

import argparse
import ctypes
import dataclasses
import functools
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kernlet as kl
from compute import KERNELS, Check, check_pulls, random_floats
from harness import Report, Row, Work, kind_of, race

LOOP, LAVAPIPE = "plain loop", "software Vulkan"
STEPS = 20


@dataclasses.dataclass
class Bench:
    cores: int
    device: kl.Device
    report: Report

    def add(
        self, work: str, seconds: Mapping[str, float], targets: Mapping[str, float], **scale: Any
    ) -> None:
        work += f", {self.cores} core{'s' * (self.cores > 1)}"
        self.report.add(work, self.device, seconds, targets, **scale)

    @functools.cached_property
    def loops(self) -> ctypes.CDLL:
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "loops.so"
            flags = ["-std=c++20", "-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC"]
            subprocess.run(["c++", *flags, KERNELS / "loops.cpp", "-o", library], check=True)
            return ctypes.CDLL(str(library))

    def one_launch(
        self,
        work: str,
        source: tuple[str, str],
        arguments: Sequence[Any],
        threads: int | tuple[int, int],
        check: Check,
        targets: Mapping[str, float],
        loop: Work | None = None,
    ) -> None:
        """Beside the peers that `targets` names. The last array among `arguments` is the result."""
        devices = {"kernlet": self.device}
        for name in kl.devices() if LAVAPIPE in targets else []:
            if name.startswith("vulkan") and kind_of(kl.Device(name)) == "software":
                devices[LAVAPIPE] = kl.Device(name)
        contenders, results = {}, []
        for name, on in devices.items():
            passed = [on.array(a) if isinstance(a, np.ndarray) else a for a in arguments]
            results.append([a for a in passed if isinstance(a, kl.Buffer)][-1])
            kernel = on.kernel(KERNELS / source[0], source[1])
            contenders[name] = waited(kernel, *passed, threads=threads)
        if loop:
            results.append([a for a in arguments if isinstance(a, np.ndarray)][-1])
            contenders[LOOP] = loop
        seconds = race(contenders, rounds=3)
        for result in results:
            check(np.asarray(result))
        self.add(work, seconds, targets)

    def ping_pong(
        self,
        work: str,
        kernel: kl.Kernel,
        arguments: Sequence[Any],
        peers: Mapping[str, Callable[..., None]],
        peer_arguments: Sequence[Any],
        start: NDArray[np.float32],
        target: float,
    ) -> None:
        """Steps between two copies of `start`. Every contender must end with the same numbers."""

        def stepping(step: Callable[..., Any], pair: Sequence[Any], rest: Sequence[Any]) -> Work:
            def steps() -> None:
                for index in range(STEPS):
                    step(pair[index % 2], pair[1 - index % 2], *rest)
                self.device.wait()

            return steps

        buffers = [self.device.array(start) for _ in range(2)]
        arrays = {name: [start.copy(), start.copy()] for name in peers}
        launch = functools.partial(kernel, threads=(start.shape[-1], start.shape[-2]))
        contenders = {name: stepping(peers[name], arrays[name], peer_arguments) for name in peers}
        seconds = race(
            {"kernlet": stepping(launch, buffers, arguments)} | contenders, rounds=5, rest=0.05
        )
        for result, _ in arrays.values():
            assert np.abs(result - start).max() > 0.01
            np.testing.assert_allclose(buffers[0].numpy(), result, rtol=0, atol=1e-5)
        self.add(work, seconds, dict.fromkeys(peers, target), amount=STEPS)


def waited(kernel: kl.Kernel, *arguments: Any, **grid: Any) -> Work:
    return lambda: kernel(*arguments, **grid).wait()


def mandelbrot(bench: Bench) -> None:
    side = 1024
    axis = np.arange(0, side, 8) * 3 / side
    c = (axis - 2)[None] + 1j * (axis - 1.5)[:, None]
    z, expected = np.zeros_like(c), np.zeros(c.shape, np.uint32)
    for _ in range(256):
        inside = np.abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        expected += inside

    def check(rounds: NDArray[Any]) -> None:
        # On the set's edge, rounding decides.
        assert np.mean(rounds[::8, ::8] == expected) > 0.99

    picture = np.zeros((side, side), np.uint32)
    loop = functools.partial(bench.loops.mandelbrot, bench.cores, picture.ctypes, side)
    work, source = "Mandelbrot, 1024²", ("mandelbrot.wgsl", "mandelbrot")
    targets = {LAVAPIPE: 1.2, LOOP: 0.9}
    bench.one_launch(work, source, (picture, side), (side, side), check, targets, loop)


def marched(side: int) -> NDArray[np.float64]:
    """Every eighth row and column of march.wgsl's picture."""

    def scene(p: NDArray[np.float64]) -> NDArray[np.float64]:
        ball = np.linalg.norm(p, axis=-1) - 1 + 0.05 * np.sin(8 * p).prod(-1)
        return np.minimum(ball, p[..., 1] + 1.2 + 0.1 * np.sin(2 * p[..., ::2]).prod(-1))

    x, y = np.meshgrid(*[(np.arange(0, side, 8) + 0.5) / side * 2 - 1] * 2)
    rays = np.dstack([x, y, np.full_like(x, 1.5)])
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    travelled, hit = np.zeros_like(x), np.zeros(x.shape, bool)
    for _ in range(96):
        p = (0, 0.3, -3) + travelled[..., None] * rays
        gap, near = scene(p), travelled < 20
        hit |= near & (gap < 0.001)
        travelled += 0.8 * gap * (near & ~hit)
    slope = scene(p[..., None, :] + 0.01 * np.eye(3)) - gap[..., None]
    lit = slope @ (0.48, 0.64, -0.6) / np.linalg.norm(slope, axis=-1)
    return hit * (0.1 + np.maximum(lit, 0))


def march(bench: Bench) -> None:
    side = 512
    expected = marched(side)

    def check(picture: NDArray[Any]) -> None:
        # Rounding decides whether a ray that grazes a surface hits it.
        assert np.mean(np.abs(picture[::8, ::8] - expected) < 0.01) > 0.99

    arguments = (np.zeros((side, side), np.float32), side)
    work, source = "ray marcher, 512²", ("march.wgsl", "march")
    bench.one_launch(work, source, arguments, (side, side), check, {LAVAPIPE: 1.2})


def stencil(bench: Bench) -> None:
    import numba_peers

    side, rate = 2048, np.float32(0.2)
    kernel = bench.device.kernel(KERNELS / "stencil.wgsl")
    plate, peers = {"nx": side, "ny": side, "rate": rate}, numba_peers.ways(numba_peers.diffuse)
    start = random_floats(side, side)
    bench.ping_pong("5-point stencil, 2048²", kernel, [plate], peers, [rate], start, 0.9)


def lattice(bench: Bench) -> None:
    import numba_peers

    nx, ny, omega = 600, 300, np.float32(1.6)
    y, x = np.mgrid[:ny, :nx]
    solid = (np.hypot(x - 150, y - 140) < 30).astype(np.uint32)
    drifting = numba_peers.WEIGHT * (1 + 0.2 * numba_peers.CX)
    start = np.float32(drifting[:, None, None] * (1 + 0.05 * random_floats(9, ny, nx)))
    kernel = bench.device.kernel(KERNELS / "lattice.wgsl")
    arguments = [bench.device.array(solid), {"nx": nx, "ny": ny, "omega": omega}]
    work, peers = "D2Q9 lattice-Boltzmann step, 600 by 300", numba_peers.ways(numba_peers.flow)
    bench.ping_pong(work, kernel, arguments, peers, [solid, omega], start, 1.5)


def gradients(bench: Bench) -> None:
    from scipy import sparse
    from scipy.linalg import blas
    from scipy.sparse import linalg

    side, device = 512, bench.device
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix, n = sparse.kronsum(line, line, format="csr"), side * side
    wanted = random_floats(n).astype(np.float64)
    solutions = {}

    def plain() -> None:
        solutions["SciPy"], _ = linalg.cg(matrix, wanted, rtol=0, maxiter=STEPS)

    def in_place() -> None:
        x, r, p, rr = np.zeros(n), wanted.copy(), wanted.copy(), wanted @ wanted
        for _ in range(STEPS):
            q = matrix @ p
            alpha = rr / (p @ q)
            blas.daxpy(p, x, a=alpha)
            blas.daxpy(q, r, a=-alpha)
            last, rr = rr, r @ r
            blas.daxpy(r, blas.dscal(rr / last, p))
        solutions["SciPy with BLAS in place"] = x

    multiply, inner, advance, turn = (
        device.kernel(KERNELS / "gradients.wgsl", entry)
        for entry in ("multiply", "inner", "advance", "turn")
    )
    rows = [device.array(part, np.uint32) for part in (matrix.indptr, matrix.indices)]
    values, given, ones = map(device.array, (matrix.data, wanted, np.ones(64)))
    zero, x, r, p, q = (device.zeros(n, np.float64) for _ in range(5))
    shares, pq, rr, last = (device.zeros(size, np.float64) for size in (64, 1, 1, 1))

    def dot(a: kl.Buffer, b: kl.Buffer, out: kl.Buffer) -> None:
        inner(a=a, b=b, out=shares, groups=len(shares))
        inner(a=shares, b=ones, out=out, groups=1)

    with device.record() as solve:
        for buffer, first in ((x, zero), (r, given), (p, given)):
            buffer.write(first)
        dot(r, r, rr)
        for _ in range(STEPS):
            multiply(*rows, values, a=p, out=q, threads=n)
            dot(p, q, pq)
            advance(a=p, b=q, out=x, residual=r, above=rr, below=pq, threads=n)
            last, rr = rr, last
            dot(r, r, rr)
            turn(a=r, out=p, above=rr, below=last, threads=n)

    peers = {"SciPy": plain, "SciPy with BLAS in place": in_place}
    seconds = race({"kernlet": lambda: solve().wait()} | peers, rounds=5)
    for name in peers:
        np.testing.assert_allclose(x.numpy(), solutions[name], rtol=1e-9)
    work = "sparse conjugate-gradient step, float64, 512² unknowns"
    bench.add(work, seconds, dict.fromkeys(peers, 1.2), amount=STEPS)


def nbody(bench: Bench, targets: Mapping[str, float] | None = None) -> None:
    bodies = random_floats(8192, 4)
    pulls, n = np.zeros_like(bodies), len(bodies)
    passed = (bench.cores, bodies.ctypes, pulls.ctypes, ctypes.c_size_t(n))
    loop = None if targets else functools.partial(bench.loops.nbody, *passed)
    work, source = "n-body, 8,192 bodies", ("nbody.wgsl", "direct")
    check = check_pulls(bodies)
    bench.one_launch(work, source, (bodies, pulls, n), n, check, targets or {LOOP: 4}, loop)


def reduce(bench: Bench) -> None:
    x = random_floats(1 << 14, 256)

    def check(sums: NDArray[Any]) -> None:
        np.testing.assert_allclose(sums, x.sum(1, dtype=float), rtol=1e-5)

    work, source = "barrier reduction, 4 Mi numbers", ("reduce.wgsl", "reduce")
    bench.one_launch(work, source, (x, np.zeros(len(x), np.float32)), x.size, check, {LAVAPIPE: 1})


def saxpy(bench: Bench) -> None:
    device, count, rounds = bench.device, 1 << 26, 7
    x = np.tile(np.arange(8, dtype=np.float32), count // 8)
    y = np.zeros_like(x)
    arguments = (bench.cores, x.ctypes, y.ctypes, ctypes.c_float(2), ctypes.c_size_t(count))
    loop = functools.partial(bench.loops.saxpy, *arguments)
    for language, suffix, target in (("MSL", "metal", 0.9), ("WGSL", "wgsl", 0.95)):
        y[:] = 0
        out = device.array(y)
        kernel = device.kernel(KERNELS / f"saxpy.{suffix}")
        ours = waited(kernel, device.array(x), out, 2, threads=count)
        seconds = race({"kernlet": ours, LOOP: loop}, rounds)
        assert np.array_equal(y, x * 2 * (rounds + 1)) and np.array_equal(out.numpy(), y)
        work = f"saxpy, 256 MiB arrays, {language}"
        bench.add(work, seconds, {LOOP: target}, unit="GB/s", amount=3 * x.nbytes / 1e9)


ROWS: dict[str, Callable[[Bench], None]] = {
    row.__name__: row
    for row in (mandelbrot, march, stencil, lattice, gradients, nbody, reduce, saxpy)
} | {"nbody_vulkan": functools.partial(nbody, targets={LAVAPIPE: 5})}


def measure(names: Sequence[str], cores: int) -> list[Row]:
    """Runs in a new process, before any device or peer has started its threads."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    os.environ |= {"LP_NUM_THREADS": str(cores), "NUMBA_NUM_THREADS": str(cores)}
    bench = Bench(cores, kl.Device("cpu"), Report())
    for name in names:
        ROWS[name](bench)
    return bench.report.rows


def counts_for(name: str) -> list[int]:
    """The numbers of cores that a row is measured on."""
    most = len(os.sched_getaffinity(0))
    if name == "gradients":
        return [1]  # SciPy's sparse product uses no more.
    fewer = [1 << power for power in range((most - 1).bit_length())]
    return [*fewer, most] if name in ("stencil", "nbody") else [most]


def run_rows(report: Report, names: Sequence[str], cores: int | None = None) -> None:
    counts = {name: [cores] if cores else counts_for(name) for name in names}
    for count in sorted(set().union(*counts.values())):
        chosen = [name for name in names if count in counts[name]]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            report.rows += process.submit(measure, chosen, count).result()


def run(report: Report, device: kl.Device) -> None:
    if kind_of(device) == "cpu":
        run_rows(report, list(ROWS))


def main() -> None:
    most = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"instead of all: {', '.join(ROWS)}")
    parser.add_argument("--cores", type=int, choices=range(1, most + 1), help="for every row")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; the rows are {', '.join(ROWS)}")
    run_rows(Report(), arguments.rows or list(ROWS), arguments.cores)


if __name__ == "__main__":
    main()
