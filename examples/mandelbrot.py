"""Draws part of the Mandelbrot set into mandelbrot.png. One thread follows each pixel."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import kernlet as kl

SOURCE = """
struct View { corner: vec2f, step: f32, width: u32, limit: u32 }

@group(0) @binding(0) var<storage, read_write> rounds: array<u32>;
@group(0) @binding(1) var<uniform> view: View;

@compute @workgroup_size(8, 8)
fn mandelbrot(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= view.width { return; }
    let c = view.corner + view.step * vec2f(id.xy);
    var z = vec2f();
    var n = 0u;
    for (; n < view.limit && dot(z, z) <= 4.0; n++) {
        z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
    }
    rounds[id.y * view.width + id.x] = n;
}
"""


def escape_times(
    device: kl.Device, corner: complex, step: float, shape: tuple[int, int], limit: int
) -> NDArray[np.uint32]:
    """For each pixel, how many rounds of z² + c take z out of the circle of radius 2."""
    height, width = shape
    rounds = device.empty(shape, np.uint32)
    view = {"corner": (corner.real, corner.imag), "step": step, "width": width, "limit": limit}
    device.kernel(SOURCE)(rounds, view, threads=(width, height))
    return rounds.numpy()


def main() -> None:
    limit = 255
    rounds = escape_times(kl.Device(), -2.3 - 1.125j, 0.00625, (360, 540), limit)
    shade = np.sqrt(np.arange(limit + 1) / limit)[:, None]
    palette = 255 * np.sin(np.pi * shade ** np.array([1.1, 0.9, 0.55])) ** 2
    picture = Image.fromarray(rounds.astype(np.uint8))
    picture.putpalette(palette.astype(np.uint8).tobytes())
    picture.save("mandelbrot.png")
    print("wrote mandelbrot.png")


if __name__ == "__main__":
    main()
