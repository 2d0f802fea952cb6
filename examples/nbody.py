"""Two discs of stars pass each other, into nbody.png. Steps are recorded once, and replayed."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import kernlet as kl

SOURCE = """
struct Body { position: vec3f, mass: f32, velocity: vec3f }

@group(0) @binding(0) var<storage, read> before: array<Body>;
@group(0) @binding(1) var<storage, read_write> after: array<Body>;
@group(0) @binding(2) var<uniform> dt: f32;

@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    var body = before[id.x];
    var pull = vec3f();
    for (var other = 0u; other < arrayLength(&before); other++) {
        let towards = before[other].position - body.position;
        let nearness = inverseSqrt(dot(towards, towards) + 0.01);
        pull += before[other].mass * nearness * nearness * nearness * towards;
    }
    body.velocity += dt * pull;
    body.position += dt * body.velocity;
    after[id.x] = body;
}
"""

BODY = np.dtype([("position", "f4", 3), ("mass", "f4"), ("velocity", "f4", 3)])


def simulate(
    device: kl.Device, bodies: NDArray[np.void], dt: float, steps: int, frames: int
) -> list[NDArray[np.void]]:
    """The bodies after each of `frames` runs of 2 * `steps` steps."""
    advance = device.kernel(SOURCE)
    # The shader's dtype has padding. It is filled by field name.
    even = device.array(bodies, advance.bindings["before"].dtype)
    odd = device.empty(even.shape, even.dtype)
    with device.record() as graph:
        for _ in range(steps):
            advance(even, odd, dt, threads=len(bodies))
            advance(odd, even, dt, threads=len(bodies))
    snapshots = []
    for _ in range(frames):
        graph()
        snapshots.append(even.read())
    return [snapshot.wait() for snapshot in snapshots]


def two_discs(stars: int) -> NDArray[np.void]:
    """Each disc is a heavy body with light ones in circles around it."""
    rng = np.random.default_rng(0)
    radius, turn = rng.uniform(0.15, 0.8, (2, stars)), np.exp(2j * np.pi * rng.random((2, stars)))
    radius[:, 0] = 0
    side = np.array([[1], [-1]])
    position = side * (-1.3 - 0.8j) + radius * turn
    velocity = side * 0.5 + 1j * turn * radius / (radius**2 + 0.01) ** 0.75
    bodies = np.zeros((2, stars), BODY)
    for field, plane in (("position", position), ("velocity", velocity)):
        bodies[field][..., :2] = np.dstack([plane.real, plane.imag])
    bodies["mass"] = np.where(radius == 0, 1, 0.01 / stars)
    return bodies.ravel()


def main() -> None:
    panels = []
    for bodies in simulate(kl.Device(), two_discs(640), dt=0.022, steps=30, frames=3):
        picture = np.zeros((240, 240, 3), np.uint8)
        x, y = (120 + 45 * bodies["position"][:, :2].T).astype(int)
        colours = np.repeat([[255, 190, 110], [130, 190, 255]], len(bodies) // 2, axis=0)
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < 240)
        picture[y[inside], x[inside]] = colours[inside]
        panels.append(np.pad(picture, [(0, 0), (1, 1), (0, 0)], constant_values=90))
    Image.fromarray(np.hstack(panels)).save("nbody.png")
    print("wrote nbody.png")


if __name__ == "__main__":
    main()
