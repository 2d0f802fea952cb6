"""Making textures, their formats, loads, stores and sizes, and what is refused."""

import pickle

import numpy as np
import pytest

import kernlet as kl
import texture_model as model

ENCODINGS = {8: "unorm snorm uint sint", 16: "unorm snorm uint sint float", 32: "uint sint float"}
FORMATS = [
    f"{channels}{bits}{encoding}"
    for bits, encodings in ENCODINGS.items()
    for channels in ("r", "rg", "rgba")
    for encoding in encodings.split()
] + ["rgba8unorm-srgb", "bgra8unorm", "bgra8unorm-srgb"]

# WebGPU's storage formats.
STORAGE_FORMATS = [f"rgba8{encoding}" for encoding in ENCODINGS[8].split()] + [
    prefix + encoding
    for prefix in ("rgba16", "r32", "rg32", "rgba32")
    for encoding in ("uint", "sint", "float")
]

WGSL_LOAD = """
struct Seen { f: vec4f, u: vec4u, i: vec4i }
@group(0) @binding(0) var<storage, read_write> out: array<Seen>;
@group(0) @binding(1) var f: texture_2d<f32>;
@group(0) @binding(2) var u: texture_2d<u32>;
@group(0) @binding(3) var i: texture_2d<i32>;
@compute @workgroup_size(5, 3)
fn main(@builtin(local_invocation_id) at: vec3u, @builtin(local_invocation_index) n: u32) {
    out[n] = Seen(textureLoad(f, at.xy, 0), textureLoad(u, at.xy, 0), textureLoad(i, at.xy, 0));
}
"""

MSL_COPY = """
#include <metal_stdlib>
using namespace metal;
kernel void copy(texture2d<float, access::read> f, texture2d<uint> u, texture2d<int> i,
                 texture2d<float, access::write> f2, texture2d<uint, access::write> u2,
                 texture2d<int, access::read_write> i2, ushort2 at [[thread_position_in_grid]]) {
    f2.write(f.read(at), at);
    u2.write(u.read(uint2(at)), uint2(at));
    i2.write(i.read(at), at);
}
"""


def kind_of(format):
    """Which of the kernels' three kinds of texture takes it."""
    return {"uint": "u", "sint": "i"}.get(model.parse(format)[2], "f")


def random_texels(format, shape=(3, 5)):
    channels, dtype, _ = model.parse(format)
    rng = np.random.default_rng(len(format))
    if dtype.kind == "f":
        return rng.normal(0, 100, (*shape, channels)).astype(dtype)
    info = np.iinfo(dtype)
    texels = rng.integers(info.min, info.max, (*shape, channels), dtype, endpoint=True)
    texels.flat[:2] = info.min, info.max
    return texels


def one_of_each_kind(device):
    formats = ("r32float", "r32uint", "r32sint")
    return {kind_of(format): device.texture(shape=(3, 5), format=format) for format in formats}


def test_every_format_comes_back_as_stored_and_loads_as_specified(device):
    kernel = device.kernel(WGSL_LOAD)
    out = device.zeros((3, 5), kernel.bindings["out"].dtype)
    for format in FORMATS:
        stored, kind = random_texels(format), kind_of(format)
        texture = device.texture(stored, format)
        kernel(out, **one_of_each_kind(device) | {kind: texture}, groups=1)
        np.testing.assert_array_equal(texture.numpy(), stored, strict=True, err_msg=format)
        # Hardware decodes sRGB to within half a stored step.
        tolerance = 4e-3 if "srgb" in format else 1e-6 if "norm" in format else 0
        np.testing.assert_allclose(
            out.numpy()[kind], model.decode(stored, format), rtol=0, atol=tolerance, err_msg=format
        )


def test_msl_writes_back_what_it_read_in_every_format(device):
    kernel = device.kernel(MSL_COPY)
    # Vulkan drivers write no sRGB.
    for format in (each for each in FORMATS if "srgb" not in each or device.backend != "vulkan"):
        stored, kind = random_texels(format), kind_of(format)
        sources = one_of_each_kind(device) | {kind: device.texture(stored, format)}
        target = device.texture(shape=stored.shape, format=format)
        targets = one_of_each_kind(device) | {kind: target}
        kernel(*sources.values(), *targets.values(), threads=(8, 8))
        if "snorm" in format:
            # The lowest two numbers both mean -1.
            stored = np.maximum(stored, -np.iinfo(stored.dtype).max)
        np.testing.assert_array_equal(target.numpy(), stored, err_msg=format)


def test_stores_in_every_storage_format(device):
    lines, stores = [], []
    for n, format in enumerate(STORAGE_FORMATS):
        lines.append(f"@group(1) @binding({n}) var t{n}: texture_storage_2d<{format}, write>;")
        stores.append(f"textureStore(t{n}, at.xy, given[n].{kind_of(format)});")
    kernel = device.kernel(f"""{" ".join(lines)}
        struct Given {{ f: vec4f, u: vec4u, i: vec4i }}
        @group(0) @binding(0) var<storage> given: array<Given>;
        @compute @workgroup_size(5, 3)
        fn main(@builtin(local_invocation_id) at: vec3u, @builtin(local_invocation_index) n: u32) {{
            {" ".join(stores)}
        }}
    """)
    rng = np.random.default_rng(0)
    given = np.zeros((3, 5), kernel.bindings["given"].dtype)
    given["f"] = rng.uniform(-1.5, 1.5, (3, 5, 4))
    given["u"] = rng.integers(0, 256, (3, 5, 4))
    given["i"] = rng.integers(-128, 128, (3, 5, 4))
    textures = [device.texture(shape=(3, 5), format=format) for format in STORAGE_FORMATS]
    kernel(given, *textures, groups=1)
    for format, texture in zip(STORAGE_FORMATS, textures, strict=True):
        expected = model.encode(given[kind_of(format)], format)
        # A driver may round either way.
        slack = 1 if "norm" in format else 1e-3 if format == "rgba16float" else 0
        found = texture.numpy().reshape(expected.shape).astype(np.float64)
        np.testing.assert_allclose(found, expected, rtol=0, atol=slack, err_msg=format)


WGSL_EDGES = """
@group(0) @binding(0) var<storage, read> places: array<vec4i>;
@group(0) @binding(1) var<storage, read_write> out: array<array<vec4u, 7>>;
@group(1) @binding(0) var row: texture_1d<u32>;
@group(1) @binding(1) var plane: texture_2d<u32>;
@group(1) @binding(2) var layers: texture_2d_array<u32>;
@group(1) @binding(3) var volume: texture_3d<u32>;
@group(2) @binding(0) var row2: texture_storage_1d<r32uint, read_write>;
@group(2) @binding(1) var plane2: texture_storage_2d<r32uint, read_write>;
@group(2) @binding(2) var layers2: texture_storage_2d_array<r32uint, write>;
@group(2) @binding(3) var volume2: texture_storage_3d<r32uint, write>;
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let p = places[id.x];
    out[id.x] = array(
        textureLoad(row, p.x, 0), textureLoad(plane, p.xy, p.w),
        textureLoad(layers, p.xy, p.z, p.w), textureLoad(volume, p.xyz, p.w),
        vec4(textureDimensions(row), textureDimensions(plane, 1), textureNumLevels(plane)),
        vec4(textureDimensions(layers, 1), textureNumLayers(layers), textureDimensions(row2)),
        vec4(textureDimensions(volume, 1), textureNumLayers(layers2)));
    if p.w == 0 {
        let mark = vec4u(bitcast<u32>(p.x) + 1);
        textureStore(row2, p.x, mark);
        textureStore(plane2, p.xy, mark);
        textureStore(layers2, p.xy, p.z, mark);
        textureStore(volume2, p.xyz, mark);
    }
}
"""

MSL_EDGES = """
#include <metal_stdlib>
using namespace metal;
kernel void edges(const device uint4* places, device uint4* rows, texture1d<uint> row,
                  texture2d<uint> plane, texture2d_array<uint> layers, texture3d<uint> volume,
                  texture1d<uint, access::write> row2, texture2d<uint, access::write> plane2,
                  texture2d_array<uint, access::write> layers2,
                  texture3d<uint, access::write> volume2, uint id [[thread_position_in_grid]]) {
    uint4 p = places[id];
    device uint4* out = rows + 7 * id;
    out[0] = row.read(p.x);
    out[1] = plane.read(p.xy, p.w);
    out[2] = layers.read(p.xy, p.z, p.w);
    out[3] = volume.read(p.xyz, p.w);
    out[4] = uint4(row.get_width(), plane.get_width(1), plane.get_height(1),
                   plane.get_num_mip_levels());
    out[5] = uint4(layers.get_width(1), layers.get_height(1), layers.get_array_size(),
                   row2.get_width());
    out[6] = uint4(volume.get_width(1), volume.get_height(1), volume.get_depth(1),
                   layers2.get_array_size());
    row2.write(p.x + 1, p.x, p.w);
    plane2.write(p.x + 1, p.xy, p.w);
    layers2.write(p.x + 1, p.xy, p.z, p.w);
    volume2.write(p.x + 1, p.xyz, p.w);
}
"""


def check_edges(device, source, dtype):
    shapes = {"1d": (5,), "2d": (3, 5), "2d_array": (4, 3, 5), "3d": (4, 3, 5)}
    steps = [-(2**31), -1, 0, 1, 2, 3, 4, 5, 2**16]
    places = np.array(np.meshgrid(steps, steps, steps, [-1, 0, 1, 2, 40])).reshape(4, -1).T
    sources, targets = [], []
    for name, shape in shapes.items():
        data = random_texels("rgba32uint", shape)
        sources.append(device.texture(data, dimension=name, mip_levels=min(len(shape), 2)))
        targets.append(device.texture(shape=shape, format="r32uint", dimension=name))
    out = device.zeros((len(places), 7, 4), np.uint32)
    device.kernel(source)(places.astype(dtype), out, *sources, *targets, threads=len(places))

    expected = np.zeros(out.shape, np.uint32)
    expected[:, 4:] = [[5, 2, 1, 2], [2, 1, 4, 5], [2, 1, 2, 4]]
    for row, texture in enumerate(sources):
        for level in range(texture.mip_levels):
            texels = texture.numpy(level)
            at = places[:, texels.ndim - 2 :: -1]
            inside = ((at >= 0) & (at < texels.shape[:-1])).all(axis=1)
            inside &= (places[:, 3] == level) | (texture.dimension == "1d")
            expected[inside, row] = texels[tuple(at[inside].T)]
    np.testing.assert_array_equal(out.numpy(), expected)
    for texture in targets:
        np.testing.assert_array_equal(texture.numpy(), np.indices(texture.shape)[-1] + 1)


def test_wgsl_reads_zero_and_drops_writes_outside(device):
    check_edges(device, WGSL_EDGES, np.int32)


def test_atomics_on_a_texture_count_each_thread_inside_it(device):
    texture = device.texture(np.zeros((2, 2), np.uint32))
    device.kernel("""
        @group(0) @binding(0) var sums: texture_storage_2d<r32uint, atomic>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureAtomicAdd(sums, vec2u(id.x % 3, 1), id.x);
        }""")(texture, threads=100)
    assert texture.numpy().tolist() == [[0, 0], [sum(range(0, 100, 3)), sum(range(1, 100, 3))]]


def test_msl_reads_zero_and_drops_writes_outside(device):
    check_edges(device, MSL_EDGES, np.uint32)


STEP = """
@group(0) @binding(0) var before: texture_2d_array<f32>;
@group(0) @binding(1) var after: texture_storage_2d_array<r32float, write>;
@compute @workgroup_size(2, 2, 6)
fn step(@builtin(global_invocation_id) id: vec3u) {
    textureStore(after, id.xy, id.z, textureLoad(before, id.xy, id.z, 0) * 2 + 1);
}
"""


def test_a_graph_keeps_its_textures_and_a_cube_binds_as_layers(device):
    kernel = device.kernel(STEP)
    data = np.arange(24, dtype=np.float32).reshape(6, 2, 2)
    cube = device.texture(shape=data.shape, format="r32float", dimension="cube")
    with device.record() as graph:
        between = device.texture(shape=data.shape, format="r32float", dimension="2d_array")
        kernel(cube, between, groups=1)
        kernel(between, cube, groups=1)
        with pytest.raises(kl.ArgumentError, match="while recording"):
            cube.numpy()
    del between
    cube.write(data)
    graph()
    graph()
    np.testing.assert_array_equal(cube.numpy(), 16 * data + 15)


def test_a_texture_that_does_not_fit_its_binding_is_refused(device):
    kernel = device.kernel(STEP)

    def layers(format):
        return device.texture(shape=(1, 2, 2), format=format, dimension="2d_array")

    good = layers("r32float")
    for arguments, message in [
        ((device.texture([[1.0]]), good), 'before.*is 2d.\n.*dimension="2d_array"'),
        ((layers("r8uint"), good), "r8uint, which a shader sees as unsigned"),
        ((good, layers("rgba8unorm")), 'after.*rgba8unorm.\n.*format="r32float"'),
        ((good, good), "before.*after|after.*before"),
        ((device.zeros(4), good), "(?s)before.*a buffer.*texture"),
        ((np.zeros((1, 2, 2), np.float32), good), "(?s)before.*texture"),
        ((kl.Sampler(), good), "before.*a sampler"),
    ]:
        with pytest.raises(kl.ArgumentError, match=message):
            kernel(*arguments, groups=1)


@pytest.mark.parametrize(
    ("dtype", "shape", "format", "dimension"),
    [
        ("uint8", (2, 3, 4), "rgba8unorm", "2d"),
        ("uint8", (2, 3), "r8unorm", "2d"),
        ("uint8", (2, 3, 1), "r8unorm", "2d"),
        ("int8", (2, 3, 2), "rg8sint", "2d"),
        ("uint16", (7,), "r16uint", "1d"),
        ("float16", (2, 3, 4), "rgba16float", "2d"),
        (">f4", (3, 2, 4), "rgba32float", "2d"),
        ("uint32", (3, 4), "r32uint", "2d"),
    ],
)
def test_the_format_follows_from_the_array(device, dtype, shape, format, dimension):
    data = np.arange(np.prod(shape)).reshape(shape).astype(dtype)[::-1]
    texture = device.texture(data)
    assert (texture.format, texture.dimension, texture.shape) == (format, dimension, shape)
    assert texture.dtype == data.dtype.newbyteorder("=")
    np.testing.assert_array_equal(texture.numpy(), data)


def test_mip_levels_are_averaged_by_area(device):
    data = np.random.default_rng(0).random((2, 6, 5)).astype(np.float32)
    texture = device.texture(data, dimension="2d_array", mip_levels=3)
    halved = data.repeat(2, axis=2).reshape(2, 3, 2, 2, 5).mean(axis=(2, 4))
    np.testing.assert_allclose(texture.numpy(1), halved, rtol=1e-6)
    np.testing.assert_allclose(texture.numpy(2), data.mean(axis=(1, 2), keepdims=True), rtol=1e-6)
    # Half of full light is 188 in sRGB. Alpha is linear.
    srgb = device.texture([[[0, 0, 0, 0], [255, 255, 0, 254]]], "rgba8unorm-srgb", mip_levels=2)
    assert srgb.numpy(1).tolist() == [[[188, 188, 0, 127]]]


def test_a_large_image_comes_back_and_counts_as_memory_in_use(device):
    data = np.random.default_rng(0).integers(0, 256, (1025, 1031, 4), np.uint8)
    before = device.memory().in_use
    texture = device.texture(data)
    assert np.array_equal(texture.numpy(), data)
    assert device.memory().in_use - before >= data.nbytes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"array": np.zeros((2, 2, 3), np.uint8)}, "(?s)three channels.*np.insert"),
        ({"array": np.zeros((2, 2))}, "(?s)float64.*float32"),
        ({"array": np.zeros((2, 2, 8), np.uint8)}, 'dimension="3d"'),
        ({"array": np.zeros((0, 2), np.uint8)}, "empty"),
        ({"array": np.ones((2, 2, 4)), "format": "rgba8unorm"}, "stores uint8.*floats"),
        ({"array": [[300]], "format": "r8uint"}, "cannot hold 300"),
        ({"array": np.zeros((2, 2), np.uint8), "format": "rgba8unorm"}, "4 channels"),
        ({"shape": (2, 2)}, "needs a format"),
        ({"shape": (2, 2), "format": "rgba8"}, "rgba8unorm, "),
        ({"shape": (2, 2), "format": "r8unorm", "dimension": "4d"}, "2d_array"),
        ({"shape": (6, 2, 3), "format": "r8unorm", "dimension": "cube"}, "6 square faces"),
        ({"shape": (1, 2**20), "format": "r8unorm"}, "max_texture_size"),
        ({"shape": (4, 7), "format": "r8unorm", "mip_levels": 4}, "from 1 to 3"),
        ({}, "exactly one"),
    ],
)
def test_a_bad_texture_is_refused(device, arguments, message):
    with pytest.raises(kl.ArgumentError, match=message):
        device.texture(**arguments)


def test_a_bad_write_changes_nothing(device):
    texture = device.texture([[1, 2, 3], [4, 5, 6]])
    with pytest.raises(kl.ArgumentError, match=r"\(2, 3\).*\(3, 2\)"):
        texture.write(np.zeros((3, 2), np.int32))
    with pytest.raises(kl.ArgumentError, match="24 bytes.*20"):
        texture.write([0] * 5)
    with pytest.raises(kl.ArgumentError, match="from 0 to 0"):
        texture.write([0], level=1)
    assert texture.numpy().tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_sampler_can_be_pickled():
    sampler = pickle.loads(pickle.dumps(kl.Sampler(filter="linear", address="mirror")))
    assert (sampler.filter, sampler.address) == ("linear", "mirror")
