"""A matrix product that shares tiles through workgroup memory, profiled beside kl.ops.matmul."""

import numpy as np

import kernlet as kl

SOURCE = """
struct Sizes { m: u32, k: u32, n: u32 }

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
@group(0) @binding(3) var<uniform> size: Sizes;

const TILE = 16u;
var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn tiled(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) at: vec3u) {
    var total = 0.0;
    for (var k = 0u; k < size.k; k += TILE) {
        // Each thread fetches one element of each tile, or a zero beyond the matrix's edge.
        let in_a = id.y < size.m && k + at.x < size.k;
        let in_b = k + at.y < size.k && id.x < size.n;
        a_tile[at.y][at.x] = select(0.0, a[id.y * size.k + k + at.x], in_a);
        b_tile[at.y][at.x] = select(0.0, b[(k + at.y) * size.n + id.x], in_b);
        workgroupBarrier();
        for (var i = 0u; i < TILE; i++) {
            total += a_tile[at.y][i] * b_tile[i][at.x];
        }
        workgroupBarrier();
    }
    if id.x < size.n && id.y < size.m {
        c[id.y * size.n + id.x] = total;
    }
}
"""


def matmul(tiled: kl.Kernel, a: kl.Buffer, b: kl.Buffer) -> kl.Buffer:
    (m, k), (_, n) = a.shape, b.shape
    c = a.device.empty((m, n))
    tiled(a, b, c, {"m": m, "k": k, "n": n}, threads=(n, m))
    return c


def main() -> None:
    device = kl.Device()
    tiled = device.kernel(SOURCE)
    a, b = np.random.default_rng(0).standard_normal((2, 256, 256), np.float32)
    x, y = device.array(a), device.array(b)
    for _ in range(2):  # The first round warms up.
        with device.profile() as profile:
            products = matmul(tiled, x, y), kl.ops.matmul(x, y)
    print(profile)
    print(f"largest error: {max(np.abs(c.numpy() - a @ b).max() for c in products):.1e}")


if __name__ == "__main__":
    main()
