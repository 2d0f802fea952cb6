"""Every dimension, filter and address mode, in each language, against a model of the specs."""

import itertools

import numpy as np
import pytest

import kernlet as kl
import texture_model as model

# Each kernel takes points (x, y, z, lod) and gives these rows for each.
ROWS = ["1d", "2d", "2d_array", "cube", "3d", "offset", "gradient"]
ROWS += ["gather 2d", "gather 2d_array", "gather cube"]

WGSL = """
@group(0) @binding(0) var<storage, read> points: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> out: array<array<vec4f, 10>>;
@group(1) @binding(0) var row: texture_1d<f32>;
@group(1) @binding(1) var plane: texture_2d<f32>;
@group(1) @binding(2) var layers: texture_2d_array<f32>;
@group(1) @binding(3) var box: texture_cube<f32>;
@group(1) @binding(4) var volume: texture_3d<f32>;
@group(1) @binding(5) var how: sampler;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let p = points[id.x];
    let step = vec2f(exp2(p.w) / f32(textureDimensions(plane).x), 0);
    out[id.x] = array(
        textureSampleLevel(row, how, p.x, 0),
        textureSampleLevel(plane, how, p.xy, p.w),
        textureSampleLevel(layers, how, p.xy, i32(p.z), p.w),
        textureSampleLevel(box, how, p.xyz, p.w),
        textureSampleLevel(volume, how, p.xyz, p.w),
        textureSampleLevel(plane, how, p.xy, 0, vec2(2, -1)),
        textureSampleGrad(plane, how, p.xy, step, vec2f(0)),
        textureGather(1, plane, how, p.xy),
        textureGather(0, layers, how, p.xy, i32(p.z)),
        textureGather(3, box, how, p.xyz));
}
"""

MSL = """
#include <metal_stdlib>
using namespace metal;

kernel void look(const device float4* points, device float4* rows, texture1d<float> row,
                 texture2d<float> plane, texture2d_array<float> layers, texturecube<float> box,
                 texture3d<float> volume, sampler how, uint id [[thread_position_in_grid]]) {
    float4 p = points[id];
    float2 step = float2(exp2(p.w) / plane.get_width(), 0);
    uint layer = max(p.z, 0.0);
    device float4* out = rows + 10 * id;
    out[0] = row.sample(how, p.x);
    out[1] = plane.sample(how, p.xy, level(p.w));
    out[2] = layers.sample(how, p.xy, layer, level(p.w));
    out[3] = box.sample(how, p.xyz, level(p.w));
    out[4] = volume.sample(how, p.xyz, level(p.w));
    out[5] = plane.sample(how, p.xy, int2(2, -1));
    out[6] = plane.sample(how, p.xy, gradient2d(step, float2(0)));
    out[7] = plane.gather(how, p.xy, int2(0), component::y);
    out[8] = layers.gather(how, p.xy, layer);
    out[9] = box.gather(how, p.xyz, component::w);
}
"""

GLSL = """
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Points { vec4 points[]; };
layout(binding = 1) buffer Out { vec4 rows[]; };
layout(binding = 2) uniform texture1D row;
layout(binding = 3) uniform texture2D plane;
layout(binding = 4) uniform texture2DArray layers;
layout(binding = 5) uniform textureCube box;
layout(binding = 6) uniform sampler3D volume;
layout(binding = 7) uniform sampler how;

void main() {
    vec4 p = points[gl_GlobalInvocationID.x];
    vec2 step = vec2(exp2(p.w) / textureSize(sampler2D(plane, how), 0).x, 0);
    vec3 layered = vec3(p.xy, trunc(p.z));
    uint at = 10 * gl_GlobalInvocationID.x;
    rows[at++] = textureLod(sampler1D(row, how), p.x, 0);
    rows[at++] = textureLod(sampler2D(plane, how), p.xy, p.w);
    rows[at++] = textureLod(sampler2DArray(layers, how), layered, p.w);
    rows[at++] = textureLod(samplerCube(box, how), p.xyz, p.w);
    rows[at++] = textureLod(volume, p.xyz, p.w);
    rows[at++] = textureLodOffset(sampler2D(plane, how), p.xy, 0, ivec2(2, -1));
    rows[at++] = textureGrad(sampler2D(plane, how), p.xy, step, vec2(0));
    rows[at++] = textureGather(sampler2D(plane, how), p.xy, 1);
    rows[at++] = textureGather(sampler2DArray(layers, how), layered, 0);
    rows[at++] = textureGather(samplerCube(box, how), p.xyz, 3);
}
"""

SHAPES = {"1d": (7,), "2d": (6, 10), "2d_array": (3, 4, 5), "cube": (6, 4, 4), "3d": (4, 3, 5)}


def make_textures(device, rng):
    """For each dimension, a texture with random levels, and the model of each level."""
    textures, levels = [], {}
    for dimension, shape in SHAPES.items():
        count = 1 if dimension == "1d" else 3
        texture = device.texture(
            shape=shape, format="rgba16float", dimension=dimension, mip_levels=count
        )
        levels[dimension] = []
        for level in range(count):
            sizes = [max(size >> level, 1) for size in shape]
            if dimension in ("2d_array", "cube"):
                sizes[0] = shape[0]
            data = rng.random((*sizes, 4)).astype(np.float16)
            texture.write(data, level=level)
            image = np.array(data, np.float64, ndmin=4)
            levels[dimension].append(
                model.Cube(image) if dimension == "cube" else model.Flat(image, int(dimension[0]))
            )
        textures.append(texture)
    return textures, levels


def is_clear_cut(point, levels):
    """Whether rounding could not move the point to another texel."""
    positions = [
        position
        for level in itertools.chain(*levels.values())
        for position in level.project(point)[0]
    ]
    return all(0.02 < 2 * position % 1 < 0.98 for position in positions)


def make_points(rng, levels):
    points = rng.uniform(-1.5, 2.5, (600, 4)).astype(np.float32)
    # Some towards the cube's corners.
    points[::4, :3] = rng.choice([-1, 1], (150, 3)) * rng.uniform(0.85, 1, (150, 3))
    points[:, 3] = rng.choice([-1, 0, 0.25, 1, 1.75, 5], 600)
    return np.array([point for point in points if is_clear_cut(point, levels)][:60])


def expected_rows(levels, point, filter, address):
    height, width = SHAPES["2d"]
    moved = np.add(point, [2 / width, -1 / height, 0, 0])
    sampled = [model.sample(levels[name], point, point[3], filter, address) for name in SHAPES]
    return [
        *sampled,
        model.sample(levels["2d"], moved, 0, filter, address),
        sampled[1],
        model.gather(levels["2d"][0], point, 1, address),
        model.gather(levels["2d_array"][0], point, 0, address),
        model.gather(levels["cube"][0], point, 3, address),
    ]


def check_sampling(device, source):
    rng = np.random.default_rng(0)
    kernel = device.kernel(source)
    textures, levels = make_textures(device, rng)
    points = make_points(rng, levels)
    out = device.zeros((len(points), len(ROWS), 4))
    addresses = ["clamp", "repeat", "mirror", "border", ("repeat", "border", "mirror")]
    for filter, address in itertools.product(["nearest", "linear"], addresses):
        samplers = [kl.Sampler(filter=filter, address=address)] * (len(kernel.bindings) - 7)
        kernel(points, out, *textures, *samplers, threads=len(points))
        found = out.numpy()
        expected = np.array([expected_rows(levels, point, filter, address) for point in points])
        for row, name in enumerate(ROWS):
            # Hardware keeps 8 bits of each weight, and only estimates a gradient's level.
            np.testing.assert_allclose(
                found[:, row],
                expected[:, row],
                atol=0.05 if name == "gradient" else 0.01,
                err_msg=f"{name}, {filter}, {address}",
            )


def test_wgsl(device):
    check_sampling(device, WGSL)


def test_msl(device):
    check_sampling(device, MSL)


def test_spirv(vulkan_device, spirv):
    check_sampling(vulkan_device, spirv(GLSL))


def test_msl_constexpr_samplers(device):
    kernel = device.kernel("""
        #include <metal_stdlib>
        using namespace metal;
        constexpr sampler in_pixels(coord::pixel, filter::linear, address::clamp_to_zero);

        kernel void look(device float4* out, texture2d<float> image, texture2d<half> halves) {
            constexpr sampler plain;
            constexpr sampler white(address::clamp_to_border, border_color::opaque_white);
            constexpr sampler mixed(s_address::repeat, t_address::mirrored_repeat);
            constexpr sampler sharp_up(min_filter::linear, mag_filter::nearest);
            constexpr sampler coarse(mip_filter::nearest, lod_clamp(1, 2));
            out[0] = image.sample(in_pixels, float2(1, 0.5));
            out[1] = image.sample(in_pixels, float2(0, 1.5));
            out[2] = image.sample(plain, float2(9, -9), level(1));
            out[3] = image.sample(white, float2(9, 0.25));
            out[4] = image.sample(mixed, float2(1.25, 1.25));
            out[5] = image.sample(sharp_up, float2(0.4));
            out[6] = image.sample(sharp_up, float2(0.5), bias(1));
            out[7] = image.sample(coarse, float2(0));
            out[8] = float4(halves.sample(plain, float2(NAN, INFINITY)));
        }
    """)
    data = np.arange(16, dtype=np.float32).reshape(2, 2, 4) ** 2
    image, out = device.texture(data, mip_levels=2), device.zeros((9, 4))
    kernel(out, image, image, threads=1)
    mean = data.mean(axis=(0, 1))
    expected = [data[0].mean(axis=0), data[1, 0] / 2, data[0, 1], np.ones(4), data[1, 0]]
    np.testing.assert_allclose(out.numpy(), [*expected, data[0, 0], mean, mean, data[1, 0]])


def test_unknown_sampler_settings_list_the_real_ones():
    with pytest.raises(kl.ArgumentError, match="nearest.*linear"):
        kl.Sampler(filter="cubic")
    with pytest.raises(kl.ArgumentError, match="clamp.*repeat.*mirror"):
        kl.Sampler(address="wrap")
