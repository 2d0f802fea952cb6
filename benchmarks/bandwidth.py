"""A vec4 copy and saxpy in WGSL, beside PyTorch's copy, which runs at the memory's speed."""

from __future__ import annotations

import numpy as np

import kernlet as kl
from harness import Report, Work, kind_of, optional, race
from overheads import small_integers

SIZE = 1 << 30
REPEATS = 20

SOURCE = """
@group(0) @binding(0) var<storage, read> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(256)
fn copy(@builtin(global_invocation_id) id: vec3u) { y[id.x] = x[id.x]; }

@compute @workgroup_size(256)
fn saxpy(@builtin(global_invocation_id) id: vec3u) { y[id.x] += 2.0 * x[id.x]; }
"""


def run(report: Report, device: kl.Device) -> None:
    if kind_of(device) not in ("cuda", "vulkan") or not (torch := optional("torch")):
        return
    data = small_integers(SIZE // 4)
    x, y = device.array(data), device.zeros(len(data))
    source = torch.from_numpy(data).cuda()
    target = torch.empty_like(source)

    def ours(entry: str) -> Work:
        kernel = device.kernel(SOURCE, entry)
        return lambda: [kernel(x, y, threads=len(data) // 4) for _ in range(REPEATS)][-1].wait()

    def theirs() -> None:
        for _ in range(REPEATS):
            target.copy_(source)
        torch.cuda.synchronize()

    rounds = 7
    for entry, passes, factor in (("copy", 2, 1), ("saxpy", 3, 1 + 2 * REPEATS * (rounds + 1))):
        seconds = race({"kernlet": ours(entry), "PyTorch copy": theirs}, rounds)
        assert np.array_equal(y.numpy(), data * np.float32(factor))
        seconds["PyTorch copy"] *= passes / 2  # For the same number of bytes.
        amount = passes * SIZE * REPEATS / 1e9
        report.add(
            f"vec4 {entry}, 1 GiB arrays",
            device,
            seconds,
            {"PyTorch copy": 0.95},
            unit="GB/s",
            amount=amount,
        )
    assert torch.equal(source, target)
