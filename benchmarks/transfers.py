"""A large array up and down, in each way that a program may hold it on the host.

What a download costs depends most on its target: a new array's pages must be faulted in, unless
the library still has those of a result that was dropped.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import kernlet as kl
from harness import Report, race
from overheads import MIB, small_integers, subjects_for
from subjects import Floats, Kernlet, Subject

Move = Callable[[Subject], object]


class Transfers:
    def __init__(self, report: Report, device: kl.Device) -> None:
        self.report, self.device = report, device
        self.data = small_integers((256 if device.kind == "gpu" else 64) * MIB // 4)
        self.buffers = {subject: subject.array(self.data) for subject in subjects_for(device)}

    def compare(self, work: str, move: Move, among: Any = None, target: float = 0) -> None:
        def finished(subject: Subject) -> None:
            move(subject)
            subject.wait()

        subjects = among or self.buffers
        seconds = race({s.name: functools.partial(finished, s) for s in subjects}, 5)
        targets = {"CuPy": target} if target and self.device.backend == "cuda" else {}
        label = work.format(f"{self.data.nbytes // MIB} MiB")
        amount = self.data.nbytes / 1e9
        self.report.add(label, self.device, seconds, targets, unit="GB/s", amount=amount)

    def check(self, result: Floats) -> None:
        assert np.array_equal(result, self.data)

    def upload(self, work: str, move: Move, among: Any = None, target: float = 0) -> None:
        for subject in among or self.buffers:
            subject.write(self.buffers[subject], np.zeros_like(self.data))
        self.compare(work, move, among, target)
        for subject in among or self.buffers:
            self.check(subject.read(self.buffers[subject]))

    def ordinary(self) -> None:
        buffers = self.buffers
        self.upload("upload {} from a NumPy array", lambda s: s.write(buffers[s], self.data))

        self.device.trim()  # Or the first results would get the pages of the checks' arrays.
        kept: dict[Subject, list[Floats]] = {subject: [] for subject in buffers}
        self.compare(
            "download {} to a new array that is kept", lambda s: kept[s].append(s.read(buffers[s]))
        )
        while kept:
            self.check(kept.popitem()[1][-1])
        self.compare("the same, after the last one was dropped", lambda s: s.read(buffers[s]))

        out = {s: np.zeros_like(self.data) for s in buffers if s.has_pinned_memory}
        self.compare(
            "download {} into an existing array", lambda s: s.read_into(buffers[s], out[s]), out
        )
        for result in out.values():
            self.check(result)

    def pinned(self) -> None:
        """Each library's best way. kernlet has two: memory of its own, or the user's array."""
        buffers, length = self.buffers, len(self.data)
        held = {s: s.pinned(length) for s in buffers if s.has_pinned_memory}
        self.compare(
            "download {} into pinned memory (`shared`)",
            lambda s: s.read_pinned(buffers[s], held[s]),
            held,
            0.9,
        )
        for host in held.values():
            self.check(np.asarray(host))

        def up(subject: Subject) -> None:
            subject.write_pinned(buffers[subject], held[subject])

        self.upload("upload {} from pinned memory (`shared`)", up, held, 0.9)
        ours = next(subject for subject in held if isinstance(subject, Kernlet))
        held[ours] = self.device.wrap(self.data.copy())
        self.upload("the same, from a NumPy array under `wrap`", up, held, 0.9)


def run(report: Report, device: kl.Device) -> None:
    transfers = Transfers(report, device)
    transfers.ordinary()
    if device.kind == "gpu":
        transfers.pinned()
