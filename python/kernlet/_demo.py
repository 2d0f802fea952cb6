"""`kernlet demo`: the gravity between a few thousand stars, beside NumPy."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import numpy as np

from ._core import Device
from ._host import Array

_STARS = 4096
_SOFTENING = 0.01
_LAUNCHES = 10_000

_GRAVITY = """
@group(0) @binding(0) var<storage, read> stars: array<vec4f>;  // x, y, z, mass
@group(0) @binding(1) var<storage, read_write> pull: array<vec4f>;
@group(0) @binding(2) var<uniform> softening: f32;

@compute @workgroup_size(64)
fn gravity(@builtin(global_invocation_id) id: vec3u) {
    let here = stars[id.x].xyz;
    var sum = vec3f();
    for (var i = 0u; i < arrayLength(&stars); i++) {
        let star = stars[i];
        let to = star.xyz - here;
        let inverse = inverseSqrt(dot(to, to) + softening);
        sum += to * (star.w * inverse * inverse * inverse);
    }
    pull[id.x] = vec4f(sum, 0.0);
}
"""

_COUNT = """
@group(0) @binding(0) var<storage, read_write> total: u32;
@compute @workgroup_size(1) fn count() { total += 1u; }
"""


def _gravity_in_numpy(stars: Array) -> Array:
    pull = np.empty((len(stars), 3), np.float32)
    for start in range(0, len(stars), 64):
        to = stars[:, :3] - stars[start : start + 64, np.newaxis, :3]
        squared = np.einsum("ijk,ijk->ij", to, to) + _SOFTENING
        weight = stars[:, 3] / (squared * np.sqrt(squared))
        pull[start : start + 64] = np.einsum("ijk,ij->ik", to, weight)
    return pull


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(device: Device) -> int:
    """Prints the timings, and returns the exit status."""
    print(f"device: {device.id} ({device.name})")
    stars = np.random.default_rng(0).uniform(0, 1, (_STARS, 4)).astype(np.float32)
    gravity, count = device.kernel(_GRAVITY), device.kernel(_COUNT)
    on_device, pull = device.array(stars), device.empty((_STARS, 4))
    total = device.zeros(1, np.uint32)

    ours = statistics.median(
        _seconds(lambda: gravity(on_device, pull, _SOFTENING, threads=_STARS).wait())
        for _ in range(5)
    )
    start = time.perf_counter()
    expected = _gravity_in_numpy(stars)
    numpy = time.perf_counter() - start
    error = np.linalg.norm(pull.numpy()[:, :3] - expected) / np.linalg.norm(expected)
    print(f"gravity between {_STARS} stars: {ours * 1e3:.2f} ms; NumPy took {numpy * 1e3:.0f} ms")
    print(f"relative difference from NumPy: {error:.1e}")

    def launch_all() -> None:
        for _ in range(_LAUNCHES):
            count(total, threads=1)
        device.wait()

    print(f"{_LAUNCHES} dependent launches: {_seconds(launch_all) / _LAUNCHES * 1e6:.2f} us each")
    right = error < 1e-4 and total.numpy()[0] == _LAUNCHES
    print("results match NumPy" if right else "RESULTS ARE WRONG")
    return 0 if right else 1
