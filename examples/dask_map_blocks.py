"""Maps a kernel over a dask.array that is larger than any worker's memory.

It integrates exp(-x * x) by the midpoint rule, on two local workers, or on the cluster whose
scheduler's address you pass.
"""

from __future__ import annotations

import math
import sys
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client
from numpy.typing import NDArray

import kernlet as kl

GAUSSIAN = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn gaussian(@builtin(global_invocation_id) id: vec3u) { y[id.x] = exp(-x[id.x] * x[id.x]); }
"""

POINTS = 1 << 28
BLOCK = 1 << 21
WORKER_MEMORY = 768 << 20


def apply(block: NDArray[Any], kernel: kl.Kernel) -> NDArray[Any]:
    """Runs on a worker, where `kernel` has arrived compiled for that worker's own device."""
    result = kernel.device.empty(block.shape, block.dtype)
    kernel(block, result, threads=block.size)
    return result.numpy()


def integral(points: int) -> Any:
    """From -6 to 6, not yet computed. Only a few blocks will exist at any time."""
    step = 12 / points
    x = da.linspace(-6 + step / 2, 6 - step / 2, points, chunks=BLOCK, dtype=np.float32)
    y = x.map_blocks(apply, kl.kernel(GAUSSIAN), meta=np.empty(0, np.float32))
    return y.sum(dtype=np.float64) * step


def connect() -> Client:
    if len(sys.argv) > 1:
        return Client(sys.argv[1])
    return Client(
        n_workers=2, threads_per_worker=1, memory_limit=WORKER_MEMORY, dashboard_address=None
    )


def main() -> None:
    with connect():
        result = integral(POINTS).compute()
    print(f"{POINTS * 4 >> 20} MiB of points give {result:.6f}; it is {math.sqrt(math.pi):.6f}.")
    if not math.isclose(result, math.sqrt(math.pi), rel_tol=1e-5):
        sys.exit("The result is wrong.")


if __name__ == "__main__":
    main()
