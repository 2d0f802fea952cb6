"""Texels, addressing and filtering as the WebGPU and Vulkan specifications define them.

An image here is an array of shape (depth or layers, height, width, 4).
"""

import itertools
import re

import numpy as np


def parse(format):
    """The channel count, stored dtype and encoding that a format's name spells."""
    order, bits, encoding = re.fullmatch(r"([rgba]+)(\d+)(.+)", format).groups()
    kind = {"float": "f", "snorm": "i", "sint": "i"}.get(encoding, "u")
    return len(order), np.dtype(f"{kind}{int(bits) // 8}"), encoding


def decode(stored, format):
    """What a shader sees of stored texels, whose last axis is the channels."""
    channels, dtype, encoding = parse(format)
    values = stored.astype(np.float64)
    if "norm" in encoding:
        values = np.maximum(values / np.iinfo(dtype).max, -1)
    if encoding.endswith("srgb"):
        rgb = values[..., :3]
        values[..., :3] = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    texels = np.zeros((*stored.shape[:-1], 4))
    texels[..., 3] = 1
    texels[..., :channels] = values
    return texels[..., [2, 1, 0, 3]] if format.startswith("bgra") else texels


def encode(texels, format):
    channels, dtype, encoding = parse(format)
    values = texels[..., [2, 1, 0, 3]] if format.startswith("bgra") else texels[..., :channels]
    if "norm" in encoding:
        values = np.rint(np.clip(values, -1 if dtype.kind == "i" else 0, 1) * np.iinfo(dtype).max)
    return values.astype(dtype)


def wrap(index, size, address):
    if address == "border":
        return index if 0 <= index < size else None
    if address == "repeat":
        return index % size
    if address == "mirror":
        return min(index % (2 * size), (-1 - index) % (2 * size))
    return min(max(index, 0), size - 1)


def taps(position, filter):
    """The (index, weight) pairs of a filter at a position that is given in texels."""
    if filter == "nearest":
        return [(int(np.floor(position)), 1.0)]
    first = int(np.floor(position - 0.5))
    weight = position - 0.5 - first
    return [(first, 1 - weight), (first + 1, weight)]


class Flat:
    """One level of a 1D, 2D, layered or 3D texture, with `axes` filtered axes."""

    def __init__(self, image, axes):
        self.image, self.axes = image, axes

    def project(self, point):
        """The position in texels on each filtered axis, and the layer."""
        sizes = self.image.shape[2::-1]
        layer = 0 if self.axes == 3 else wrap(int(point[2]), sizes[2], "clamp")
        return [point[axis] * sizes[axis] for axis in range(self.axes)], layer

    def texel(self, indices, layer, address):
        sizes = self.image.shape[2::-1]
        modes = [address] * 3 if isinstance(address, str) else address
        at = [0, 0, layer]
        at[: self.axes] = map(wrap, indices, sizes, modes)
        return np.zeros(4) if None in at else self.image[at[2], at[1], at[0]]


class Cube:
    # For each face, the directions of its s, t and major axes.
    AXES = np.array(
        [
            [[0, 0, -1], [0, -1, 0], [1, 0, 0]],
            [[0, 0, 1], [0, -1, 0], [-1, 0, 0]],
            [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
            [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
            [[1, 0, 0], [0, -1, 0], [0, 0, 1]],
            [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
        ]
    )

    def __init__(self, image):
        self.image, self.size = image, image.shape[1]

    def project(self, point):
        face = int(np.argmax(self.AXES[:, 2] @ point[:3]))
        s, t, major = self.AXES[face] @ point[:3]
        return [(value / major + 1) / 2 * self.size for value in (s, t)], face

    def texel(self, indices, face, address):
        x, y = indices
        inside_x, inside_y = (wrap(index, self.size, "clamp") for index in indices)
        if x != inside_x and y != inside_y:
            around = [(x, inside_y), (inside_x, y), (inside_x, inside_y)]
            return np.mean([self.texel(at, face, address) for at in around], axis=0)
        s, t = ((2 * index + 1) / self.size - 1 for index in indices)
        (x, y), face = self.project(np.array([s, t, 1]) @ self.AXES[face])
        return self.image[face, int(y), int(x)]


def sample_level(level, point, filter, address):
    positions, layer = level.project(point)
    total = 0
    for corner in itertools.product(*(taps(position, filter) for position in positions)):
        indices, weights = zip(*corner, strict=True)
        total = total + np.prod(weights) * level.texel(indices, layer, address)
    return total


def sample(levels, point, lod, filter, address):
    lod = np.clip(lod, 0, len(levels) - 1)
    return sum(
        weight * sample_level(levels[index], point, filter, address)
        for index, weight in taps(lod + 0.5, filter)
        if weight > 0
    )


def gather(level, point, channel, address):
    positions, layer = level.project(point)
    x, y = (taps(position, "linear")[0][0] for position in positions)
    square = [(x, y + 1), (x + 1, y + 1), (x + 1, y), (x, y)]
    return [level.texel(at, layer, address)[channel] for at in square]
