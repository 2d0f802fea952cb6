"""Levels and layers as views, writes to a part, fills, and the packed formats."""

import gc

import numpy as np
import pytest

import kernlet as kl

HALVE = {
    "wgsl": """
    @group(0) @binding(0) var large: texture_2d<f32>;
    @group(0) @binding(1) var small: texture_storage_2d<r32float, write>;
    @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {
        var sum = 0.0;
        for (var k = 0u; k < 4; k++) {
            sum += textureLoad(large, 2 * id.xy + vec2(k % 2, k / 2), 0).x;
        }
        textureStore(small, id.xy, vec4(sum / 4));
    }""",
    "glsl": """#version 450
    layout(local_size_x = 4, local_size_y = 4) in;
    layout(binding = 0, r32f) uniform readonly image2D large;
    layout(binding = 1, r32f) uniform writeonly image2D small;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        float sum = 0;
        for (int k = 0; k < 4; k++) { sum += imageLoad(large, 2 * at + ivec2(k % 2, k / 2)).x; }
        imageStore(small, at, vec4(sum / 4));
    }""",
    "msl": """#include <metal_stdlib>
    using namespace metal;
    kernel void halve(texture2d<float> large, texture2d<float, access::write> small,
                      uint2 at [[thread_position_in_grid]]) {
        float sum = 0;
        for (uint k = 0; k < 4; k++) { sum += large.read(2 * at + uint2(k % 2, k / 2)).x; }
        small.write(float4(sum / 4), at);
    }""",
    "slang": """Texture2D<float> large; RWTexture2D<float> small;
    [numthreads(4, 4, 1)] void main(uint2 at : SV_DispatchThreadID) {
        float sum = 0;
        for (uint k = 0; k < 4; k++) { sum += large[2 * at + uint2(k % 2, k / 2)]; }
        small[at] = sum / 4;
    }""",
}


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(0).integers(0, 200, shape).astype(dtype)


def halved(image):
    *layers, height, width = image.shape
    return image.reshape(*layers, height // 2, 2, width // 2, 2).mean((-3, -1))


@pytest.mark.parametrize("language", HALVE)
def test_a_mip_chain_made_in_place(device, language):
    halve, image = device.kernel(HALVE[language]), numbers(3, 16, 32)
    stack = device.texture(shape=image.shape, format="r32float", dimension="2d_array", mip_levels=5)
    with device.record() as graph:
        stack.write(image)
        for layer in map(stack.layer, range(3)):
            for level in range(1, 5):
                small = layer.level(level)
                halve(layer.level(level - 1), small, threads=small.shape[::-1])
    graph()
    for level in range(1, 5):
        image = halved(image)
        np.testing.assert_array_equal(stack.numpy(level), image)


def test_a_layer_keeps_its_levels(device):
    look = device.kernel("""
    @group(0) @binding(0) var<storage, read_write> y: array<vec4f>;
    @group(0) @binding(1) var t: texture_2d<f32>;
    @group(0) @binding(2) var how: sampler;
    @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
        y[id.x] = vec4(textureLoad(t, vec2(1, 0), id.x).x,
                       textureSampleLevel(t, how, vec2(0.99), f32(id.x)).x,
                       f32(textureDimensions(t).x), f32(textureNumLevels(t)));
    }""")
    faces = [numbers(6, 8, 8)]
    faces += [halved(faces[0]), halved(halved(faces[0]))]
    cube, y = device.texture(faces[0], dimension="cube", mip_levels=3), device.zeros((3, 4))
    for face in (0, 4):
        look(y, cube.layer(face), kl.Sampler(), threads=3)
        assert y.numpy().tolist() == [[f[face, 0, 1], f[face, -1, -1], 8, 3] for f in faces]
    look(y, cube.level(1).layer(5), kl.Sampler(), threads=1)
    assert y.numpy()[0].tolist() == [faces[1][5, 0, 1], faces[1][5, -1, -1], 4, 1]


def test_a_view_describes_its_part_and_keeps_the_image(device):
    image = numbers(3, 4, 8, 2)
    view = device.texture(image, dimension="2d_array", mip_levels=2).layer(1)
    gc.collect()
    assert (view.shape, view.dimension, view.mip_levels) == ((4, 8, 2), "2d", 2)
    assert (view.level(1).shape, view.level(1).mip_levels) == ((2, 4, 2), 1)
    np.testing.assert_array_equal(view.numpy(), image[1])
    volume = device.texture(shape=(4, 4, 8), format="r8uint", dimension="3d", mip_levels=2)
    assert volume.level(1).shape == (2, 2, 4)


def test_what_views_refuse(device):
    stack = device.texture(shape=(2, 4, 4), format="r32float", dimension="2d_array", mip_levels=2)
    halve, layer = device.kernel(HALVE["wgsl"]), stack.layer(0)
    for call, text in [
        (lambda: stack.level(2), "level must be from 0 to 1"),
        (lambda: stack.level(1).level(1), "level must be from 0 to 0"),
        (lambda: stack.layer(2), "layer must be from 0 to 1"),
        (lambda: stack.layer(-1), "layer"),
        (lambda: layer.layer(0), "Only a 2d_array or a cube has layers"),
        (lambda: halve(stack, layer, threads=1), r"pass one layer\(\)"),
        (lambda: halve(layer, layer.level(1), threads=1), r"(?s)overlap.*another level\(\)"),
    ]:
        with pytest.raises(kl.ArgumentError, match=text):
            call()
    halve(stack.layer(1), layer, threads=1).wait()


@pytest.mark.parametrize("source", ["array", "buffer", "texture"])
@pytest.mark.parametrize(
    ("dimension", "shape", "part", "origin"),
    [
        ("1d", (9,), (4,), (3,)),
        ("2d", (5, 7), (2, 3), (3, 1)),
        ("2d", (5, 7), (2, 7), (1, 0)),
        ("2d_array", (4, 5, 7), (2, 3, 4), (1, 2, 3)),
        ("2d_array", (4, 5, 7), (5, 7), (2, 0, 0)),
        ("3d", (4, 5, 7), (3, 2, 7), (1, 1, 0)),
    ],
)
def test_a_write_to_a_part(device, source, dimension, shape, part, origin):
    image, data = numbers(*shape, 2, dtype=np.uint8), 255 - numbers(*part, 2, dtype=np.uint8)
    texture = device.texture(image, dimension=dimension)
    given = {
        "array": lambda: data,
        "buffer": lambda: device.array(data),
        "texture": lambda: device.texture(data, dimension=f"{len(part)}d"),
    }[source]()
    with device.record() as graph:
        texture.write(given, origin=origin)
    np.testing.assert_array_equal(texture.numpy(), image)
    expected, lengths = image.copy(), (1,) * (len(shape) - len(part)) + part
    expected[tuple(slice(at, at + n) for at, n in zip(origin, lengths, strict=True))] = data
    for write in (graph, lambda: texture.write(given, origin=origin)):
        texture.write(image)
        write()
        np.testing.assert_array_equal(texture.numpy(), expected)


def test_a_texture_is_copied_within_itself(device):
    image = numbers(2, 8, 8)
    stack = device.texture(image, dimension="2d_array", mip_levels=2)
    stack.layer(0).write(stack.layer(1))
    stack.layer(1).write(stack.layer(1).level(1), origin=(4, 2))
    expected = image[[1, 1]]
    expected[1, 4:, 2:6] = halved(image[1])
    np.testing.assert_array_equal(stack.numpy(), expected)


def test_a_write_that_does_not_fit_changes_nothing(device):
    image = numbers(4, 6, 2)
    texture = device.texture(image)
    for data, origin, text in [
        (image[:2, :2], (3, 0), r"does not fit at \(3, 0\)"),
        (image[:2, :2], (1,), "2 numbers"),
        (image[:2, :2], (-1, 0), "origin"),
        (image[:2, :2], 1.5, "origin"),
        (image[:2, :3, 0], (0, 0), r"shape \(2, 3\)"),
        (image[:2, :2], None, "give its origin"),
        (device.texture(image[:2]), None, "without an origin"),
        (device.texture(image.astype(np.int32)), None, "formats must match"),
    ]:
        with pytest.raises(kl.ArgumentError, match=text):
            texture.write(data, origin=origin)
    texture.write(image[:0], origin=(4, 0))
    np.testing.assert_array_equal(texture.numpy(), image)


@pytest.mark.parametrize(
    ("format", "value"),
    [
        ("r8unorm", 7),
        ("rgba8unorm", (1, 2, 3, 255)),
        ("rg16float", 0.5),
        ("rgba32sint", [-1, 2, 3, 4]),
    ],
)
def test_fill_sets_every_level_of_a_view(device, format, value):
    stack = device.texture(shape=(2, 3, 5), format=format, dimension="2d_array", mip_levels=2)
    with device.record() as graph:
        stack.layer(1).fill(value)
    graph()
    for level in range(2):
        assert not stack.numpy(level)[0].any()
        assert (stack.numpy(level)[1] == value).all()
    stack.fill(0)
    assert not stack.numpy(1).any()


@pytest.mark.parametrize("value", [1.0, 256, (1, 2), "red", None])
def test_fill_takes_only_stored_numbers(device, value):
    with pytest.raises(kl.ArgumentError, match="fill"):
        device.texture(shape=(2, 2), format="rgba8unorm").fill(value)


def unpacked(format, words):
    """By Vulkan's specification of the two formats."""
    if format == "rgb10a2unorm":
        return np.stack(
            [(words >> 10 * k & most) / most for k, most in enumerate([1023] * 3 + [3])], -1
        )
    colours = []
    for shift, digits in [(0, 6), (11, 6), (22, 5)]:
        exponent = (words >> shift + digits & 31).astype(int)
        fraction = (words >> shift & 2**digits - 1) / 2**digits
        colours.append(np.where(exponent == 0, fraction * 2, 1 + fraction) * 2.0 ** (exponent - 15))
    return np.stack([*colours, np.ones(words.shape)], -1)


def finite_words(*shape):
    """No exponent of rg11b10ufloat has all its bits set."""
    return np.random.default_rng(2).integers(0, 2**32, shape, np.uint32) & ~np.uint32(
        1 << 6 | 1 << 18 | 1 << 29
    )


@pytest.mark.parametrize("format", ["rgb10a2unorm", "rg11b10ufloat"])
def test_packed_formats(device, format):
    layout = {"rgb10a2unorm": "rgb10_a2", "rg11b10ufloat": "r11f_g11f_b10f"}[format]
    kernel = device.kernel(f"""#version 450
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Y {{ vec4 seen[]; }};
    layout(binding = 1) uniform sampler2D from;
    layout(binding = 2, {layout}) uniform writeonly image2D to;
    void main() {{
        int x = int(gl_LocalInvocationIndex);
        seen[x] = textureLod(from, vec2((x + 0.5) / 64, 0.25), 0);
        imageStore(to, ivec2(x, 0), seen[x]);
        imageStore(to, ivec2(x, 1), x == 0 ? vec4(-2) : vec4(1, 1, 1, 7));
    }}""")
    words = finite_words(2, 64)
    source = device.texture(words, format, mip_levels=2)
    target, seen = device.texture(shape=(2, 64), format=format), device.zeros((64, 4))
    assert (target.shape, target.dtype) == ((2, 64), np.uint32)
    kernel(seen, source, kl.Sampler(), target, threads=64)
    np.testing.assert_allclose(seen.numpy(), unpacked(format, words[0]), rtol=1e-6)
    np.testing.assert_array_equal(target.numpy()[0], words[0])
    assert target.numpy()[1, 0] == 0
    assert (unpacked(format, target.numpy()[1, 1:]) == 1).all()
    means = unpacked(format, words).reshape(2, 32, 2, 4).mean((0, 2))
    steps = {"atol": 0.51 / np.array([1023] * 3 + [3])} if "unorm" in format else {"rtol": 1 / 60}
    assert np.allclose(unpacked(format, source.numpy(1))[0], means, **steps)
    with pytest.raises(kl.ArgumentError, match="Pack each texel"):
        device.texture(np.ones((2, 2)), format)
