"""Warm smoke rises and curls, into fluid.png. Each pass reads one buffer and writes its twin."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import kernlet as kl

SOURCE = """
override width: i32;
override height: i32;
override lift: f32;

// A cell is its velocity, in cells a step, then its smoke and its pressure.
@group(0) @binding(0) var<storage, read> before: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> after: array<vec4f>;

// The grid's opposite edges are joined.
fn at(x: i32, y: i32) -> vec4f {
    return before[(y + height) % height * width + (x + width) % width];
}

// Takes what the flow brings to this cell, and lets the smoke rise.
fn carry(x: i32, y: i32) -> vec4f {
    let origin = vec2f(f32(x), f32(y)) - at(x, y).xy;
    let i = vec2i(floor(origin));
    let part = fract(origin);
    let came = mix(mix(at(i.x, i.y), at(i.x + 1, i.y), part.x),
                   mix(at(i.x, i.y + 1), at(i.x + 1, i.y + 1), part.x), part.y);
    return vec4f(came.x, came.y - lift * came.z, came.z, at(x, y).w);
}

// One round of Jacobi's method, towards the pressure that stops the fluid from piling up.
fn relax(x: i32, y: i32) -> vec4f {
    let outflow = (at(x + 1, y).x - at(x - 1, y).x + at(x, y + 1).y - at(x, y - 1).y) / 2;
    let around = at(x + 1, y).w + at(x - 1, y).w + at(x, y + 1).w + at(x, y - 1).w;
    return vec4f(at(x, y).xyz, (around - outflow) / 4);
}

fn push(x: i32, y: i32) -> vec4f {
    let slope = vec2f(at(x + 1, y).w - at(x - 1, y).w, at(x, y + 1).w - at(x, y - 1).w) / 2;
    return at(x, y) - vec4f(slope, 0, 0);
}

@compute @workgroup_size(32, 4)
fn sweep(@builtin(global_invocation_id) id: vec3u) {
    let cell = vec2i(id.xy);
    if cell.x < width && cell.y < height {
        after[cell.y * width + cell.x] = PASS(cell.x, cell.y);
    }
}
"""

LIFT, ROUNDS = 0.012, 18


def simulate(device: kl.Device, cells: NDArray[np.float32], steps: int) -> NDArray[np.float32]:
    height, width, _ = cells.shape
    constants = {"width": width, "height": height, "lift": LIFT}
    carry, relax, push = (
        device.kernel(SOURCE, constants=constants, defines={"PASS": name}, label=name)
        for name in ("carry", "relax", "push")
    )
    before, after = device.array(cells), device.empty(cells.shape)
    for _ in range(steps):
        for sweep in (carry, *[relax] * ROUNDS, push):
            sweep(before, after, threads=(width, height))
            before, after = after, before
    return before.numpy()


def step_in_numpy(cells: NDArray[np.floating]) -> NDArray[np.float64]:
    height, width, _ = cells.shape
    y, x = np.mgrid[:height, :width] - cells[..., 1::-1].transpose(2, 0, 1)
    came = sum(
        cells[row.astype(int) % height, column.astype(int) % width]
        * ((1 - abs(y - row)) * (1 - abs(x - column)))[..., None]
        for row in (np.floor(y), np.floor(y) + 1)
        for column in (np.floor(x), np.floor(x) + 1)
    )
    u, v, smoke, pressure = *np.moveaxis(came[..., :3], 2, 0), cells[..., 3]
    v = v - LIFT * smoke

    def slope(field: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
        return (np.roll(field, -1, axis) - np.roll(field, 1, axis)) / 2

    for _ in range(ROUNDS):
        around = sum(np.roll(pressure, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        pressure = (around - slope(u, 1) - slope(v, 0)) / 4
    return np.dstack([u - slope(pressure, 1), v - slope(pressure, 0), smoke, pressure])


def two_puffs(height: int, width: int) -> NDArray[np.float32]:
    y, x = np.mgrid[:height, :width] / height
    edge = np.minimum(np.hypot(x - 0.27, y - 0.8) - 0.11, np.hypot(x - 0.5, y - 0.86) - 0.07)
    cells = np.zeros((height, width, 4), np.float32)
    cells[..., 2] = (1 - np.tanh(100 * edge)) / 2
    return cells


def main() -> None:
    device, cells, panels = kl.Device(), two_puffs(200, 144), []
    for _ in range(4):
        cells = simulate(device, cells, steps=60)
        glow = cells[..., 2:3].clip(0) ** [0.5, 1, 2] * [243, 220, 160] + [12, 14, 36]
        panels.append(np.pad(glow, [(0, 0), (1, 1), (0, 0)], constant_values=90))
    np.testing.assert_allclose(simulate(device, cells, steps=1), step_in_numpy(cells), atol=1e-4)
    Image.fromarray(np.hstack(panels).astype(np.uint8)).save("fluid.png")
    print("wrote fluid.png; one more step matches NumPy")


if __name__ == "__main__":
    main()
