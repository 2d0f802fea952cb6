"""Blurs a noisy image, and counts its grey levels before and after, into blur_histogram.png."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import kernlet as kl

SOURCE = """
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var edges: sampler;
@group(0) @binding(2) var blurred: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(3) var<uniform> along: vec2f;
@group(0) @binding(4) var<storage, read_write> counts: array<atomic<u32>, 256>;

override sigma = 2.0;

@compute @workgroup_size(16, 16)
fn blur(@builtin(global_invocation_id) id: vec3u) {
    var total = vec4f();
    var weights = 0.0;
    for (var i = -ceil(3.0 * sigma); i <= ceil(3.0 * sigma); i += 1.0) {
        let weight = exp(-0.5 * i * i / (sigma * sigma));
        let uv = (vec2f(id.xy) + 0.5 + i * along) / vec2f(textureDimensions(image));
        total += weight * textureSampleLevel(image, edges, uv, 0.0);
        weights += weight;
    }
    textureStore(blurred, id.xy, total / weights);
}

// Each group counts by itself first, so that few atomic additions reach the buffer.
var<workgroup> seen: array<atomic<u32>, 256>;

@compute @workgroup_size(16, 16)
fn histogram(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32) {
    if all(id.xy < textureDimensions(image)) {
        let rgb = vec3u(round(255.0 * textureLoad(image, id.xy, 0).rgb));
        atomicAdd(&seen[(rgb.r + rgb.g + rgb.b) / 3u], 1u);
    }
    workgroupBarrier();
    atomicAdd(&counts[i], atomicLoad(&seen[i]));
}
"""


def blur(image: kl.Texture, sigma: float) -> kl.Texture:
    """A Gaussian blur, along the rows and then along the columns."""
    device, (height, width, _) = image.device, image.shape
    kernel = device.kernel(SOURCE, "blur", constants={"sigma": sigma})
    for along in [(1, 0), (0, 1)]:
        blurred = device.texture(shape=image.shape, format="rgba8unorm")
        kernel(image, kl.Sampler(address="clamp"), blurred, along, threads=(width, height))
        image = blurred
    return image


def histogram(image: kl.Texture) -> NDArray[np.uint32]:
    """How many pixels have each of the 256 grey levels."""
    device, (height, width, _) = image.device, image.shape
    counts = device.zeros(256, np.uint32)
    device.kernel(SOURCE, "histogram")(image, counts=counts, threads=(width, height))
    return counts.numpy()


def noisy_shapes(height: int, width: int) -> NDArray[np.uint8]:
    y, x = np.mgrid[:height, :width] / height
    grey = np.where((np.abs(x - 1.1) < 0.35) & (np.abs(y - 0.6) < 0.25), 130.0, 70.0)
    grey[np.hypot(x - 0.55, y - 0.42) < 0.3] = 190
    grey += np.random.default_rng(0).normal(0, 28, grey.shape)
    return np.dstack([grey, grey, grey, np.full_like(grey, 255)]).clip(0, 255).astype(np.uint8)


def main() -> None:
    noisy = kl.texture(noisy_shapes(150, 256))
    panels = []
    for image in (noisy, blur(noisy, sigma=2.0)):
        counts = histogram(image)
        bars = np.linspace(1.1, 0, 80)[:, None] * counts.max() < counts
        panels.append(np.vstack([image.numpy()[..., 0], np.where(bars, 40, 245)]))
    gap = np.full((len(panels[0]), 8), 255)
    picture = np.hstack([panels[0], gap, panels[1]]).astype(np.uint8)
    Image.fromarray(picture).save("blur_histogram.png")
    print("wrote blur_histogram.png")


if __name__ == "__main__":
    main()
