"""A saxpy and a copy of large arrays, which run at the memory's speed."""

from __future__ import annotations

import numpy as np

import kernlet as kl
from harness import Report, Work, optional, race
from overheads import MIB, small_integers, subjects_for, time_saxpy

SIZE = 1024 * MIB
REPEATS = 20

SOURCE = """
@group(0) @binding(0) var<storage, read> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(256)
fn copy(@builtin(global_invocation_id) id: vec3u) { y[id.x] = x[id.x]; }

@compute @workgroup_size(256)
fn saxpy(@builtin(global_invocation_id) id: vec3u) { y[id.x] += 2.0 * x[id.x]; }
"""


def one_float_a_thread(report: Report, device: kl.Device) -> None:
    """The same kernel in each library, but for PyTorch, which runs its own `add_`."""
    # Software Vulkan binds at most 128 MiB.
    size, repeats = (SIZE, REPEATS) if device.kind == "gpu" else (128 * MIB, 1)
    seconds = time_saxpy(subjects_for(device), size // 4, lambda job: job.repeated(repeats))
    work = f"saxpy, a float a thread, {size // MIB} MiB arrays"
    report.add(work, device, seconds, unit="GB/s", amount=3 * size * repeats / 1e9)


def four_floats_a_thread(report: Report, device: kl.Device) -> None:
    """Beside PyTorch's own `copy_` and `add_`, which also load vectors."""
    if device.kind != "gpu" or not (torch := optional("torch")):
        return
    data = small_integers(SIZE // 4)
    x, y = device.array(data), device.zeros(len(data))
    source = torch.from_numpy(data).cuda()
    target = torch.zeros_like(source)

    def repeated(work: Work, wait: Work) -> Work:
        return lambda: ([work() for _ in range(REPEATS)], wait())

    def compare(entry: str, theirs: Work, passes: int, factor: int) -> None:
        kernel = device.kernel(SOURCE, entry)
        ours = repeated(lambda: kernel(x, y, threads=len(data) // 4), device.wait)
        seconds = race({"kernlet": ours, "PyTorch": repeated(theirs, torch.cuda.synchronize)}, 7)
        expected = data * np.float32(factor)
        assert np.array_equal(y.numpy(), expected)
        assert torch.equal(target, torch.from_numpy(expected).cuda())
        work, amount = f"vec4 {entry}, 1 GiB arrays", passes * SIZE * REPEATS / 1e9
        report.add(work, device, seconds, {"PyTorch": 0.95}, unit="GB/s", amount=amount)

    compare("copy", lambda: target.copy_(source), 2, 1)
    compare("saxpy", lambda: target.add_(source, alpha=2), 3, 1 + 2 * REPEATS * (7 + 1))


def run(report: Report, device: kl.Device) -> None:
    one_float_a_thread(report, device)
    four_floats_a_thread(report, device)
