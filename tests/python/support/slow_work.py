"""Work that keeps any device busy for a chosen time, and always ends."""

import functools
import time

import numpy as np

# Xorshift never reaches 0, which no compiler knows. Mesa's software driver stops longer loops.
SOURCE = """
@group(0) @binding(0) var<storage, read_write> finished: atomic<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var x = id.x + 1u;
    for (var i = 0u; i < 50000u; i++) { x ^= x << 13u; x ^= x >> 17u; x ^= x << 5u; }
    atomicAdd(&finished, min(x, 1u));
}
"""


@functools.cache
def calibrated(device):
    """The kernel, and how many groups of it run in a second."""
    kernel, scratch, groups = device.kernel(SOURCE), device.zeros(1, np.uint32), 1

    def timed():
        start = time.perf_counter()
        kernel(scratch, groups=groups).wait()
        return time.perf_counter() - start

    def least():
        """Of three, since one delay would make all later work too short."""
        return min(timed() for _ in range(3))

    # Where other processes share the device, even one group may take long every time.
    enough = max(0.02, 3 * least())
    while (seconds := least()) < enough:
        groups *= 2
    return kernel, groups / seconds


class SlowWork:
    def __init__(self, device):
        self.kernel, self.rate = calibrated(device)
        self.finished = device.zeros(1, np.uint32)
        self.threads = 0

    def start(self, seconds):
        groups = int(self.rate * seconds) + 1
        self.threads += 64 * groups
        return self.kernel(self.finished, groups=groups)
