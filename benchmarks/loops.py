"""What it costs to rewrite the loops that NVIDIA miscounts, beside the same loops in CUDA C++."""

from __future__ import annotations

from types import ModuleType

import numpy as np

import kernlet as kl
from harness import Report, optional, race

THREADS, RADIUS, REPEATS = 1 << 22, 32, 50

WGSL = """
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> r: i32;

@compute @workgroup_size(256) fn window(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0f;
    for (var k = START; REST) { sum += x[i32(id.x) + i32(k)]; }
    y[id.x] = sum;
}
"""
CUDA = """
typedef unsigned u32;
extern "C" __global__ void window(const float* __restrict__ x, float* y, int r) {
    const int id = blockIdx.x * 256 + threadIdx.x;
    float sum = 0;
    for (auto k = START; REST) { const u32 i = id + k; sum += i < THREADS ? x[i] : 0; }
    y[id] = sum;
}
"""
LOOPS = {
    "left alone": ("0", "k <= 2 * r; k++", range(2 * RADIUS + 1)),
    "ended at its last value": ("-r", "k <= r; k++", range(-RADIUS, RADIUS + 1)),
    "with a hidden step": ("0u", "k < u32(6 * r + 3); k += 3", range(0, 6 * RADIUS + 3, 3)),
}


def compare(report: Report, device: kl.Device, cupy: ModuleType, name: str) -> None:
    start, rest, offsets = LOOPS[name]
    wgsl, cuda = (text.replace("START", start).replace("REST", rest) for text in (WGSL, CUDA))
    kernel = device.kernel(wgsl)
    peer = cupy.RawKernel(cuda.replace("THREADS", str(THREADS)), "window")
    data = np.random.default_rng(0).integers(0, 100, THREADS).astype(np.float32)
    x, y = device.array(data), device.zeros(THREADS)
    arguments = (cupy.asarray(data), cupy.zeros(THREADS, np.float32), np.int32(RADIUS))

    def ours() -> None:
        for _ in range(REPEATS):
            kernel(x, y, RADIUS, threads=THREADS)
        device.wait()

    def theirs() -> None:
        for _ in range(REPEATS):
            peer((THREADS // 256,), (256,), arguments)
        cupy.cuda.get_current_stream().synchronize()

    seconds = race({"kernlet": ours, "CUDA C++": theirs})
    margin = 6 * RADIUS
    padded = np.pad(data, margin)
    expected = sum(padded[margin + k : margin + k + THREADS] for k in offsets)
    assert np.array_equal(y.numpy(), expected) and np.array_equal(arguments[1].get(), expected)
    report.add(f"a window of 65, in a loop {name}", device, seconds, unit="us", amount=REPEATS)


def run(report: Report, device: kl.Device) -> None:
    if device.kind == "gpu" and (cupy := optional("cupy")):
        for name in LOOPS:
            compare(report, device, cupy, name)
