"""Lists for arrays of bindings, and buffers for texel buffers."""

import numpy as np
import pytest

import kernlet as kl

GLSL = """#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 8) in;
#define i gl_GlobalInvocationID.x
"""
SLANG_MAIN = '[shader("compute")] [numthreads(8, 1, 1)] void main(uint i : SV_DispatchThreadID)'
WGSL_MAIN = "@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u)"
MSL = """#include <metal_stdlib>
using namespace metal;
#define ID uint i [[thread_position_in_grid]]
"""

# Thread i copies the second number of source i to the first of target i, and adds the length.
BUFFERS = {
    "wgsl": """
    struct Row { at: array<f32> }
    @group(0) @binding(0) var<storage, read> sources: binding_array<Row, COUNT>;
    @group(0) @binding(1) var<storage, read_write> targets: binding_array<Row, COUNT>;
    """
    + WGSL_MAIN
    + "{ targets[id.x].at[0] = sources[id.x].at[1] + f32(arrayLength(&sources[id.x].at)); }",
    "glsl": GLSL
    + """
    layout(binding = 0) readonly buffer A { float at[]; } sources[COUNT];
    layout(binding = 1) buffer B { float at[]; } targets[COUNT];
    void main() {
        targets[nonuniformEXT(i)].at[0] = sources[i].at[1] + sources[i].at.length();
    }""",
    "slang": "StructuredBuffer<float> sources[COUNT]; RWStructuredBuffer<float> targets[COUNT];"
    + SLANG_MAIN
    + """{ uint n, stride; sources[i].GetDimensions(n, stride);
    targets[NonUniformResourceIndex(i)][0] = sources[i][1] + n; }""",
}

# Thread i samples image i with sampler i % 2 outside its edge, in a function.
TEXTURES = {
    "wgsl": """
    @group(0) @binding(0) var<storage, read_write> y: array<f32>;
    @group(0) @binding(1) var images: binding_array<texture_2d<f32>, 4>;
    @group(0) @binding(2) var hows: binding_array<sampler, 2>;
    fn look(t: texture_2d<f32>, s: sampler) -> f32 {
        return textureSampleLevel(t, s, vec2(1.25), 0).x;
    }
    """
    + WGSL_MAIN
    + "{ y[id.x] = look(images[id.x], hows[id.x % 2]); }",
    "glsl": GLSL
    + """
    layout(binding = 0) buffer Y { float y[]; };
    layout(binding = 1) uniform texture2D images[4];
    layout(binding = 2) uniform sampler hows[2];
    float look(texture2D t, sampler s) { return textureLod(sampler2D(t, s), vec2(1.25), 0).x; }
    void main() { y[i] = look(images[i], hows[i % 2]); }""",
    "slang": """
    RWStructuredBuffer<float> y; Texture2D images[4]; SamplerState hows[2];
    float look(Texture2D t, SamplerState s) { return t.SampleLevel(s, 1.25, 0).x; }
    """
    + SLANG_MAIN
    + "{ y[i] = look(images[i], hows[i % 2]); }",
    "msl": MSL
    + """
    float look(texture2d<float> t, sampler s) { return t.sample(s, float2(1.25)).x; }
    kernel void f(device float* y, array<texture2d<float>, 4> images, array<sampler, 2> hows, ID) {
        y[i] = look(images[i], hows[i % 2]);
    }""",
}


def images_and_samplers(device):
    corners = np.array([[1, 0], [0, 2]], np.float32)
    images = [device.texture(corners + 10 * k) for k in range(4)]
    return images, [kl.Sampler(address="clamp"), kl.Sampler(address="repeat")]


@pytest.mark.parametrize("count", [4, None])
@pytest.mark.parametrize("language", BUFFERS)
def test_lists_of_buffers(device, language, count):
    source = BUFFERS[language].replace(", COUNT", f", {count}" if count else "")
    kernel = device.kernel(source.replace("COUNT", str(count or "")))
    assert [each.count for each in kernel.bindings.values()] == [count or 0] * 2
    sources = [device.array(np.arange(k + 2, dtype=np.float32) * 10) for k in range(4)]
    targets = [device.zeros(1) for _ in range(4)]
    kernel(sources, tuple(targets), threads=8)
    assert [each.item() for each in targets] == [12, 13, 14, 15]
    # What a list leaves out reads as zero, and takes no writes.
    kernel([sources[3], None], [targets[0], targets[1], targets[2]], threads=8)
    assert [each.item() for each in targets] == [15, 0, 0, 15]


@pytest.mark.parametrize("language", TEXTURES)
def test_lists_of_textures_and_samplers(device, language):
    images, hows = images_and_samplers(device)
    kernel, y = device.kernel(TEXTURES[language]), device.zeros(6)
    kernel(y, images, hows, threads=6)
    assert y.numpy().tolist() == [2, 11, 22, 31, 0, 0]
    with device.record() as graph:
        kernel(y, [images[3], None, images[0]], hows, threads=6)
    del images
    graph()
    assert y.numpy().tolist() == [32, 0, 2, 0, 0, 0]


def test_an_array_of_combined_samplers_takes_one_sampler_or_a_list(device):
    source = """
    layout(binding = 0) buffer Y { float y[]; };
    layout(binding = 1) uniform sampler2D images[4];
    void main() { y[i] = textureLod(images[i], vec2(1.25), 0).x; }"""
    images, hows = images_and_samplers(device)
    kernel, y = device.kernel(GLSL + source), device.zeros(4)
    kernel(y, images, hows[1], threads=4)
    assert y.numpy().tolist() == [1, 11, 21, 31]
    kernel(y, images, hows * 2, threads=4)
    assert y.numpy().tolist() == [2, 11, 22, 31]
    with pytest.raises(kl.ArgumentError, match="4 textures, but .* 2 samplers"):
        kernel(y, images, hows, threads=4)


def test_a_list_of_values_for_uniform_blocks(device):
    source = """
    layout(binding = 0) buffer Y { float y[]; };
    layout(binding = 1) uniform U { float a, b; } lines[5];
    void main() { y[i] = lines[i].a * lines[0].b; }"""
    y = device.zeros(5)
    device.kernel(GLSL + source)(y, [{"a": k, "b": 3} for k in range(5)], threads=5)
    assert y.numpy().tolist() == [0, 3, 6, 9, 12]


def test_what_an_array_of_bindings_refuses(device):
    kernel = device.kernel(BUFFERS["glsl"].replace("COUNT", "2"))
    a, b, c = (device.zeros(2) for _ in range(3))
    for arguments, text in [
        ((a, [b]), "array of 2 bindings, but the argument is a buffer"),
        (([a, a, a], [b]), "a list of 3"),
        (([a], [b, b]), "overlap"),
        (([a], [c, device.zeros(2, np.int32)]), "holds int32"),
        (([a], [np.zeros(2, np.float32)]), "pass a buffer"),
    ]:
        with pytest.raises(kl.ArgumentError, match=text):
            kernel(*arguments, threads=1)


@pytest.mark.parametrize("language", ["wgsl", "glsl", "slang"])
def test_debug_reports_an_index_past_the_list(device, language):
    images, hows = images_and_samplers(device)
    kernel = device.kernel(TEXTURES[language], debug={"bounds"})
    with pytest.raises(kl.KernelError, match="index 3 is outside 'images', whose length is 3"):
        kernel(device.zeros(8), images[:3], hows, threads=4).wait()


# Swaps two channels of each texel, and adds the number of texels.
TEXELS = {
    "glsl": GLSL
    + """
    layout(binding = 0) uniform samplerBuffer x;
    layout(binding = 1, rgba16f) uniform writeonly imageBuffer y;
    void main() { imageStore(y, int(i), texelFetch(x, int(i)).yxzw + textureSize(x)); }""",
    "slang": 'Buffer<float4> x; [format("rgba16f")] RWBuffer<float4> y;'
    + SLANG_MAIN
    + "{ uint n; x.GetDimensions(n); y[i] = x[i].yxzw + n; }",
    "msl": MSL
    + """kernel void f(texture_buffer<float> x, texture_buffer<float, access::write> y, ID) {
        y.write(x.read(i).yxzw + x.get_width(), i);
    }""",
}


@pytest.mark.parametrize("language", TEXELS)
def test_a_buffer_binds_to_a_texel_buffer(device, language):
    kernel = device.kernel(TEXELS[language])
    assert [each.kind for each in kernel.bindings.values()] == ["texel_buffer"] * 2
    numbers = np.arange(24).reshape(6, 4)
    for stored, seen in [
        (numbers.astype(np.float32), numbers),
        ((numbers % 3 == 0).astype(np.uint8) * 255, numbers % 3 == 0),
        (numbers[:, :2].astype(np.float16), np.insert(numbers[:, :2], 2, [[0], [1]], axis=1)),
    ]:
        y = device.zeros((8, 4), np.float16)
        kernel(device.array(stored)[1:], y[1:7], threads=7)
        expected = np.zeros((8, 4))
        expected[1:6] = seen[1:, [1, 0, 2, 3]]
        expected[1:7] += 5
        np.testing.assert_array_equal(y.numpy(), expected)
    y = np.zeros((6, 4), np.float16)
    kernel(numbers.astype(np.float32), y, threads=6)
    np.testing.assert_array_equal(y, numbers[:, [1, 0, 2, 3]] + 6)
    for x, text in [
        (device.zeros((2, 3)), r"shape \(2, 3\)"),
        (device.zeros(4, np.int32), "is int32"),
        (device.zeros(0), "from 1 to"),
        (device.texture(np.zeros(4, np.float32)), "Pass a buffer"),
    ]:
        with pytest.raises(kl.ArgumentError, match=text):
            kernel(x, y, threads=1)


def test_atomic_operations_on_a_texel_buffer(device):
    source = """layout(binding = 0, r32ui) uniform uimageBuffer counts;
    void main() { imageAtomicAdd(counts, int(i % 4), i); }"""
    counts = device.zeros(3, np.uint32)
    device.kernel(GLSL + source)(counts, threads=64)
    assert counts.numpy().tolist() == np.arange(64).reshape(16, 4).sum(0)[:3].tolist()
