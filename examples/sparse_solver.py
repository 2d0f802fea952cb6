"""Conjugate gradients inflate a membrane, into sparse_solver.png. A step is one graph."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import kernlet as kl

SOURCE = """
// The matrix, in compressed sparse rows.
@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> columns: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<f32>;
// The solution, the residual, the direction, and the matrix times the direction.
@group(1) @binding(0) var<storage, read_write> x: array<f32>;
@group(1) @binding(1) var<storage, read_write> r: array<f32>;
@group(1) @binding(2) var<storage, read_write> p: array<f32>;
@group(1) @binding(3) var<storage, read_write> q: array<f32>;
// The terms of the next dot product, and two earlier ones.
@group(2) @binding(0) var<storage, read_write> terms: array<f32>;
@group(2) @binding(1) var<storage, read> above: f32;
@group(2) @binding(2) var<storage, read> below: f32;

// Once the residual is zero, further steps change nothing.
fn ratio() -> f32 { return select(0.0, above / below, below != 0); }

@compute @workgroup_size(256)
fn multiply(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var k = starts[id.x]; k < starts[id.x + 1]; k++) {
        sum += values[k] * p[columns[k]];
    }
    q[id.x] = sum;
    terms[id.x] = p[id.x] * sum;
}

@compute @workgroup_size(256)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    x[id.x] += ratio() * p[id.x];
    r[id.x] -= ratio() * q[id.x];
    terms[id.x] = r[id.x] * r[id.x];
}

@compute @workgroup_size(256)
fn turn(@builtin(global_invocation_id) id: vec3u) { p[id.x] = r[id.x] + ratio() * p[id.x]; }
"""

Sparse = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]


def solve(
    device: kl.Device, matrix: Sparse, b: NDArray[np.float32], steps: list[int]
) -> Iterator[NDArray[np.float32]]:
    """Approaches the x for which matrix @ x = b, and yields it after each run of steps."""
    multiply, advance, turn = (device.kernel(SOURCE, e) for e in ("multiply", "advance", "turn"))
    n, rows = len(b), [device.array(part) for part in matrix]
    x, q, terms = device.zeros(n), device.empty(n), device.empty(n)
    r, p, squared = device.array(b), device.array(b), device.array(b @ b)
    # The dot products stay in buffers, so a step needs nothing from the host.
    with device.record() as step:
        multiply(*rows, p=p, q=q, terms=terms, threads=n)
        advance(x=x, r=r, p=p, q=q, terms=terms, above=squared, below=kl.ops.sum(terms), threads=n)
        now = kl.ops.sum(terms)
        turn(r=r, p=p, above=now, below=squared, threads=n)
        squared.write(now)
    for count in steps:
        for _ in range(count):
            step()
        yield x.numpy()


def laplacian(inside: NDArray[np.bool_]) -> Sparse:
    """A row for each cell inside: 4 for the cell itself, and -1 for each neighbour inside."""
    numbers = np.pad(np.cumsum(inside).reshape(inside.shape) * inside, 1) - 1
    y, x = np.nonzero(numbers >= 0)
    near = numbers[y[:, None] + [-1, 0, 0, 0, 1], x[:, None] + [0, -1, 0, 1, 0]]
    starts = np.append(0, np.cumsum((near >= 0).sum(axis=1)))
    values = np.broadcast_to([-1, -1, 4, -1, -1], near.shape)[near >= 0]
    return np.uint32(starts), np.uint32(near[near >= 0]), np.float32(values)


def flower(side: int) -> NDArray[np.bool_]:
    axis = np.linspace(-1, 1, side)
    z = axis + 1j * axis[:, None]
    return (abs(z) < 0.75 + 0.2 * np.sin(5 * np.angle(1j / z) + 1.5)) & (abs(z - 0.2) > 0.09)


def main() -> None:
    inside, panels = flower(200), []
    starts, columns, values = matrix = laplacian(inside)
    pressure = np.ones(inside.sum(), np.float32)
    for x in solve(kl.Device(), matrix, pressure, steps=[10, 30, 360]):
        height = x[:, None] // 40 * 40 / 620  # In bands, as on a map.
        picture = np.full((*inside.shape, 3), 245.0)
        picture[inside] = [25, 55, 120] + height.clip(0, 1) ** [1.6, 0.8, 1] * [230, 180, 10]
        panels.append(picture)
    error = np.abs(np.add.reduceat(values * x[columns].astype(float), starts[:-1]) - pressure).max()
    assert error < 0.02
    Image.fromarray(np.hstack(panels).astype(np.uint8)).save("sparse_solver.png")
    print(f"wrote sparse_solver.png; by NumPy, {len(x)} equations hold within {error:.1g}")


if __name__ == "__main__":
    main()
