"""Reductions along an axis, fills and conversions, and what a call of `metal_kernel` costs."""

from __future__ import annotations

import numpy as np

import kernlet as kl
from harness import Report, Work, kind_of, race
from kernlet.compat.mlx import metal_kernel
from operations import Bench, from_peer, to_peer

BODY = "uint i = thread_position_in_grid.x; y[i] = T(2) * x[i];"
PLAIN = """
kernel void twice(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
    y[i] = 2 * x[i];
}
"""


def compare(
    bench: Bench, label: str, ours: Work, theirs: Work, moved: int, **by_backend: float
) -> None:
    peer, _, wait = bench.peer("PyTorch")
    seconds = race(
        {"kernlet": bench.repeated(ours, bench.device.wait), peer: bench.repeated(theirs, wait)}
    )
    targets = {peer: by_backend.get(kind_of(bench.device), 0)}
    amount = moved * bench.repeats / 1e9
    bench.report.add(label, bench.device, seconds, targets, unit="GB/s", amount=amount)


def whole_arrays(bench: Bench) -> None:
    size = 16384 if bench.on_gpu else 4096
    host = bench.rng.random((size, size), np.float32)
    peer, module, _ = bench.peer("PyTorch")
    x, other = bench.device.array(host), to_peer(peer, module, host)

    def reduction(name: str, axis: int) -> None:
        # amax is the faster of PyTorch's two: max also finds the positions.
        ours, theirs = getattr(kl.ops, name), getattr(module, "amax" if name == "max" else name)
        lines = host[:, ::97] if axis == 0 else host[::97]
        expected = getattr(np, name)(lines.astype(np.float64), axis)
        assert np.allclose(ours(x, axis).numpy()[::97], expected, rtol=2e-6, atol=0), name
        # NumPy adds down a column in a row, which loses more bits.
        assert np.allclose(from_peer(peer, theirs(other, axis))[::97], expected, rtol=1e-5), peer
        label = f"ops.{name}, {size}² float32, {'first' if axis == 0 else 'last'} axis"
        compare(
            bench, label, lambda: ours(x, axis), lambda: theirs(other, axis), x.nbytes, cuda=0.85
        )

    for name in ("sum", "max", "argmax"):
        reduction(name, 0)
        reduction(name, 1)

    narrow = other.half if peer == "PyTorch" else lambda: other.astype(np.float16)
    for row in (x.astype(np.float16)[-1].numpy(), from_peer(peer, narrow()[-1])):
        assert np.array_equal(row, host[-1].astype(np.float16))
    compare(
        bench,
        f"astype, {size}² float32 to float16",
        lambda: x.astype(np.float16),
        narrow,
        x.nbytes * 3 // 2,
        cuda=0.9,
        vulkan=0.9,
    )
    fill = other.fill_ if peer == "PyTorch" else other.fill
    compare(bench, f"fill, {size}² float32", lambda: x.fill(1.5), lambda: fill(1.5), x.nbytes)
    assert kl.ops.min(x) == kl.ops.max(x) == 1.5 == other.min() == other.max()


def metal_kernel_calls(report: Report, device: kl.Device) -> None:
    """The plain launch writes a buffer that it already has; `metal_kernel` allocates its own."""
    x, y = device.array(np.arange(32, dtype=np.float32)), device.empty(32)
    plain, twice = device.kernel(PLAIN), metal_kernel("twice", ["x"], ["y"], BODY)
    calls = 2000

    def call() -> kl.Buffer:
        return twice(
            inputs=[x],
            template=[("T", np.float32)],
            grid=(32, 1, 1),
            threadgroup=(32, 1, 1),
            output_shapes=[x.shape],
            output_dtypes=[x.dtype],
        )[0]

    def many(work: Work) -> Work:
        def run_all() -> None:
            for _ in range(calls):
                work()
            device.wait()

        return run_all

    assert np.array_equal(call().numpy(), 2 * np.arange(32))
    launch = many(lambda: plain(x, y, threads=32, group_size=32))
    seconds = race({"kernlet": many(call), "a plain launch": launch})
    # The target is 20 us more than the plain launch.
    target = seconds["a plain launch"] / (seconds["a plain launch"] + 20e-6 * calls)
    targets = {"a plain launch": round(target, 3)}
    report.add("a cached metal_kernel call", device, seconds, targets, unit="us", amount=calls)


def run(report: Report, device: kl.Device) -> None:
    whole_arrays(Bench(report, device))
    metal_kernel_calls(report, device)
