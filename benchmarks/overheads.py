"""Launches, graphs, round trips, saxpy, transfers and start-up, beside the peers."""

from __future__ import annotations

import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import kernlet as kl
from harness import Report, Work, kind_of, race
from subjects import PEERS, WGSL, A, Floats, Kernlet, Subject

LAUNCHES = 10_000
SMALL = 1024
MIB = 1 << 20
FROM_CPP = Path(__file__).resolve().parents[1] / "build/tests/launch_benchmark"

PEERS_OF = {
    "cuda": ["CuPy", "PyTorch"],
    "vulkan": ["wgpu-py", "CuPy", "SlangPy"],
    "software": ["wgpu-py", "SlangPy"],
    "cpu": ["wgpu-py"],
}

TARGETS: dict[str, dict[str, dict[str, float]]] = {
    "vulkan": {
        "launch": {"wgpu-py": 20, "CuPy": 2},
        "replay": {"wgpu-py": 3.5},
        "round trip": {"wgpu-py": 30},
        "saxpy": {"wgpu-py": 1.15, "CuPy": 0.93},  # Either will do.
        "upload": {"wgpu-py": 15},
        "download": {"wgpu-py": 15},
        "start": {"wgpu-py": 2},
    },
    "cuda": {
        "launch": {"CuPy": 1.2},
        "replay": {"CuPy": 0.95},
        "round trip": {"CuPy": 1.4},
        "saxpy": {"CuPy": 0.97},
        "upload": {"CuPy": 3},
        "download": {"CuPy": 8},
        "start": {"CuPy": 2},
    },
    "software": {
        "launch": {"wgpu-py": 4},
        "round trip": {"wgpu-py": 2},
        "saxpy": {"wgpu-py": 0.95},
        "upload": {"wgpu-py": 1.2},
        "download": {"wgpu-py": 2},
        "start": {"wgpu-py": 1.5},
    },
}


@functools.cache
def _peer(name: str) -> Subject | None:
    try:
        return PEERS[name]()
    except Exception as error:
        print(f"{name} does not run here: {error}", file=sys.stderr)
        return None


def subjects_for(device: kl.Device) -> list[Subject]:
    peers = [_peer(name) for name in PEERS_OF[kind_of(device)]]
    return [Kernlet(device.id), *filter(None, peers)]


@functools.lru_cache(maxsize=2)
def small_integers(length: int) -> Floats:
    """Random, and such that float32 adds them exactly millions of times."""
    return np.random.default_rng(length).integers(1, 3, length, np.uint8).astype(np.float32)


class Saxpy:
    """Two buffers, and a count of the launches on them, to check the result by."""

    def __init__(self, subject: Subject, length: int) -> None:
        self.subject, self.data = subject, small_integers(length)
        self.x, self.y = subject.array(self.data), subject.array(self.data)
        self.launch = subject.launcher(self.x, self.y, length)
        self.launches = 0

    def repeated(self, count: int) -> Work:
        launch = self.launch

        def work() -> None:
            for _ in range(count):
                launch()

        return self._then_wait(work, count)

    def replayed(self, count: int) -> Work | None:
        replay = self.subject.replayer(self.x, self.y, len(self.data), count)
        return replay and self._then_wait(replay, count)

    def _then_wait(self, queue: Work, count: int) -> Work:
        def work() -> None:
            queue()
            self.subject.wait()
            self.launches += count

        return work

    def check(self) -> None:
        expected = self.data * np.float32(1 + A * self.launches)
        assert np.array_equal(self.subject.read(self.y), expected), self.subject.name


def time_saxpy(
    subjects: list[Subject], length: int, make: Callable[[Saxpy], Work | None], rounds: int = 7
) -> dict[str, float]:
    jobs = {subject.name: Saxpy(subject, length) for subject in subjects}
    seconds = race({name: work for name, job in jobs.items() if (work := make(job))}, rounds)
    for job in jobs.values():
        job.check()
    return seconds


def time_round_trips(
    subjects: list[Subject], length: int, count: int, rounds: int = 7
) -> dict[str, float]:
    def trips(subject: Subject) -> Work:
        job = Saxpy(subject, length)
        results = []

        def work() -> None:
            for _ in range(count):
                subject.write(job.y, job.data)
                job.launch()
                results[:] = [subject.read(job.y)]

        checks.append(lambda: np.array_equal(results[0], job.data * np.float32(1 + A)))
        return work

    checks: list[Callable[[], bool]] = []
    seconds = race({subject.name: trips(subject) for subject in subjects}, rounds)
    assert all(check() for check in checks)
    return seconds


def time_transfers(
    subjects: list[Subject], length: int
) -> tuple[dict[str, float], dict[str, float]]:
    data = small_integers(length)
    buffers = {subject: subject.array(np.zeros_like(data)) for subject in subjects}

    def upload(subject: Subject) -> None:
        subject.write(buffers[subject], data)
        subject.wait()

    up = race({s.name: functools.partial(upload, s) for s in subjects}, 5)
    down = race({s.name: functools.partial(s.read, buffers[s]) for s in subjects}, 5)
    assert all(np.array_equal(subject.read(buffers[subject]), data) for subject in subjects)
    return up, down


def time_start(subjects: list[Subject], device: kl.Device) -> dict[str, float]:
    """Until the child prints its result: how long it takes to exit does not count."""

    def once(name: str) -> float:
        script = f"import subjects; subjects.first_result({name!r}, {device.id!r})"
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parent,
            stdout=subprocess.PIPE,
            text=True,
        ) as child:
            assert child.stdout and child.stdout.readline() == "right\n", name
            return time.perf_counter() - start

    # This process has just compiled the same kernels, so every cache is warm.
    rounds = [{subject.name: once(subject.name) for subject in subjects} for _ in range(3)]
    return {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}


def run(report: Report, device: kl.Device) -> None:
    subjects = subjects_for(device)
    on_gpu = kind_of(device) in ("cuda", "vulkan")

    def add(key: str, work: str, seconds: dict[str, float], unit: str, amount: float) -> None:
        targets = TARGETS.get(kind_of(device), {}).get(key)
        report.add(work, device, seconds, targets, unit=unit, amount=amount)

    seconds = time_saxpy(subjects, SMALL, lambda job: job.repeated(LAUNCHES), 5)
    add("launch", "small launch, 10,000 in a chain", seconds, "us", LAUNCHES)
    seconds = time_saxpy(subjects, SMALL, lambda job: job.replayed(LAUNCHES), 5)
    add("replay", "the same, replayed", seconds, "us", LAUNCHES)
    add("round trip", "4 KiB up, launch, down", time_round_trips(subjects, SMALL, 100), "us", 100)

    output = subprocess.check_output([FROM_CPP, device.id, WGSL], text=True)
    for work, text in zip(
        ("small launch", "replayed", "4 KiB round trip"), output.split(), strict=True
    ):
        report.add(f"from C++: {work}", device, {"kernlet": float(text)}, unit="us")

    # Software Vulkan binds at most 128 MiB.
    size, repeats = (1024 * MIB, 20) if on_gpu else (128 * MIB, 1)
    seconds = time_saxpy(subjects, size // 4, lambda job: job.repeated(repeats))
    add("saxpy", f"saxpy, {size // MIB} MiB arrays", seconds, "GB/s", 3 * size * repeats / 1e9)

    size = 256 * MIB if on_gpu else 128 * MIB
    up, down = time_transfers(subjects, size // 4)
    add("upload", f"upload {size // MIB} MiB", up, "GB/s", size / 1e9)
    add("download", f"download {size // MIB} MiB to a new array", down, "GB/s", size / 1e9)

    add("start", "process start to first result", time_start(subjects, device), "ms", 1)
