"""The grid kernels of cpu_kernels.py in numba: plainly compiled, and at numba's best."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
f32 = np.float32  # A bare literal would make numba compute in float64.

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
OPPOSITE = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])
WEIGHT = f32([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)


def ways(step: Callable[..., None]) -> dict[str, Callable[..., None]]:
    # numba's cache does not tell the options apart, so only the slower compile may use it.
    best = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
    return {"numba": best(step), "plain numba": numba.njit(step)}


def diffuse(before: Floats, after: Floats, rate: np.float32) -> None:
    ny, nx = before.shape
    for y in numba.prange(1, ny - 1):
        above, row, below, out = before[y - 1], before[y], before[y + 1], after[y]
        for x in range(nx - 2):
            around = row[x] + row[x + 2] + above[x + 1] + below[x + 1]
            out[x + 1] = row[x + 1] + rate * (around - f32(4) * row[x + 1])


def flow(before: Floats, after: Floats, solid: NDArray[Any], omega: np.float32) -> None:
    _, ny, nx = before.shape
    for y in numba.prange(ny):
        f = np.empty(9, f32)
        for x in range(nx):
            density = ux = uy = f32(0)
            for k in range(9):
                # A negative index wraps by itself.
                from_x, from_y = x - CX[k], np.int64(y) - CY[k]
                f[k] = before[k, 0 if from_y == ny else from_y, 0 if from_x == nx else from_x]
                density += f[k]
                ux += f[k] * f32(CX[k])
                uy += f[k] * f32(CY[k])
            if solid[y, x]:
                for k in range(9):
                    after[k, y, x] = f[OPPOSITE[k]]
                continue
            vx, vy = ux / density, uy / density
            still = f32(1) - f32(1.5) * (vx * vx + vy * vy)
            for k in range(9):
                cu = f32(3) * (f32(CX[k]) * vx + f32(CY[k]) * vy)
                settled = WEIGHT[k] * density * (still + cu + f32(0.5) * cu * cu)
                after[k, y, x] = f[k] + omega * (settled - f[k])
