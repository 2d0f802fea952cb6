"""Small launches, graphs and round trips, beside the peers."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable

import numpy as np

import kernlet as kl
from harness import Report, Work, kind_of, race
from subjects import PEERS, A, Floats, Kernlet, Subject

LAUNCHES = 10_000
SMALL = 1024
MIB = 1 << 20

PEERS_OF = {
    "cuda": ["CuPy", "PyTorch"],
    "vulkan": ["wgpu-py", "CuPy", "SlangPy"],
    "software": ["wgpu-py", "SlangPy"],
    "cpu": ["wgpu-py"],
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


def run(report: Report, device: kl.Device) -> None:
    """A peer's plain way is a call for each launch; its best way is one graph or one pass."""
    subjects = subjects_for(device)
    for work, make in (
        ("small launch, 10,000 in a chain, a call (wgpu-py: a submit) each", Saxpy.repeated),
        ("the same as one graph (wgpu-py: as one pass)", Saxpy.replayed),
    ):
        seconds = time_saxpy(subjects, SMALL, functools.partial(make, count=LAUNCHES), 5)
        report.add(work, device, seconds, unit="us", amount=LAUNCHES)
    seconds = time_round_trips(subjects, SMALL, 100)
    report.add("4 KiB up, launch, down", device, seconds, unit="us", amount=100)
