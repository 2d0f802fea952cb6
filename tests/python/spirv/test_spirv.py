"""SPIR-V, as glslang makes it."""

import numpy as np
import pytest

import kernlet as kl
from helpers import needs

SCALE = """
layout(local_size_x = 4, local_size_x_id = 0) in;
layout(constant_id = 1) const float GAIN = 1.0;
layout(constant_id = 2) const int SHIFT = 0;
layout(constant_id = 3) const bool NEGATE = false;
struct Point { vec3 position; float mass; vec3 velocity; };
layout(binding = 1) readonly buffer Points { Point points[]; };
layout(binding = 2) buffer Unused { uint unused[]; };
layout(set = 1, binding = 0) buffer Out { float values[]; } result;
layout(std140, binding = 0) uniform Filter { float taps[2]; mat3 m; };
layout(push_constant) uniform Push { float bias; } push;
shared float tile[gl_WorkGroupSize.x * 2];
void main() {
    uint i = gl_LocalInvocationIndex;
    tile[i * 2] = points[i].velocity.z * GAIN + float(SHIFT);
    barrier();
    float value = tile[(gl_WorkGroupSize.x - 1 - i) * 2] + taps[i % 2] + m[2][1] + push.bias;
    result.values[i] = NEGATE ? -value : value;
}"""


@pytest.mark.parametrize("vulkan", ["vulkan1.0", "vulkan1.2"])
def test_reflection_and_specialization(device, spirv, vulkan):
    constants = {0: 6, "GAIN": 2, 2: -3, "NEGATE": True}
    kernel = device.kernel(spirv(SCALE, "--target-env", vulkan), constants=constants)
    assert kernel.group_size == (6, 1, 1)
    assert [(name, b.kind, b.writable, b.used) for name, b in kernel.bindings.items()] == [
        ("Filter", "uniform", False, True),
        ("points", "storage", False, True),
        ("unused", "storage", True, False),
        ("result", "storage", True, True),
        ("push", "push_constant", False, True),
    ]
    points, result = np.zeros(6, kernel.bindings["points"].dtype), np.zeros(6, np.float32)
    assert (points.itemsize, points.dtype.fields["velocity"][1]) == (32, 16)
    points["velocity"][:, 2] = i = np.arange(6)
    uniform = {"taps": [10, 20], "m": np.arange(9).reshape(3, 3).tolist()}
    kernel(uniform, points, None, result, {"bias": 0.5}, groups=1)
    np.testing.assert_array_equal(result, -((5 - i) * 2 - 3 + (i % 2 + 1) * 10 + 7.5))


def test_bytes_words_files_and_either_byte_order(spirv, tmp_path):
    code = spirv(SCALE)
    words = np.frombuffer(code, np.uint32)
    (tmp_path / "kernel.bin").write_bytes(code)
    for source in [
        code,
        words,
        words.tolist(),
        words.byteswap().tobytes(),
        tmp_path / "kernel.bin",
    ]:
        assert kl.entries(source) == ["main"]


def test_a_source_language_newer_than_the_validator(spirv):
    words = np.frombuffer(spirv(SCALE), np.uint32).copy()
    op_source, slang = 3 << 16 | 3, 11
    words[words.tolist().index(op_source) + 1] = slang
    assert kl.entries(words) == ["main"]


def test_bindings_without_names_get_some(device, spirv):
    kernel = device.kernel(spirv(SCALE, "-g0"))
    assert list(kernel.bindings) == [
        "binding0",
        "binding1",
        "binding2",
        "group1_binding0",
        "push_constants",
    ]
    assert kernel.bindings["binding1"].dtype.names == ("member0", "member1", "member2")


def test_atomics(device, spirv):
    total = np.zeros(1, np.uint32)
    device.kernel(
        spirv("""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Total { uint total; };
        void main() { atomicAdd(total, gl_GlobalInvocationID.x); }""")
    )(total, threads=640)
    assert total[0] == sum(range(640))


def test_row_major_matrices(device, spirv):
    code = spirv("""
        layout(binding = 0) buffer Out { vec4 result; };
        layout(binding = 1, row_major) uniform M { mat2x3 m; };
        void main() { result = vec4(m[1], m[0][2]); }""")
    result = np.zeros(4, np.float32)
    device.kernel(code)(result, [[1, 2, 3], [4, 5, 6]], groups=1)
    assert result.tolist() == [4, 5, 6, 3]


def test_bytes_and_aliased_blocks(device, spirv):
    needs(device, "i8")
    kernel = device.kernel(
        spirv(
            """
        #extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
        layout(binding = 0) readonly buffer Bytes { uint8_t bytes[]; };
        layout(binding = 0) buffer Words { uint words[]; };
        void main() { words[1] = uint(bytes[2]); }""",
            "--target-env",
            "vulkan1.1",
        )
    )
    data = np.uint8([1, 2, 3, 4, 9, 9, 9, 9])
    kernel(data, groups=1)
    assert data.tolist() == [1, 2, 3, 4, 3, 0, 0, 0]


def test_a_combined_image_sampler_is_two_bindings(device, spirv):
    kernel = device.kernel(
        spirv("""
        layout(binding = 0) uniform sampler2D image;
        layout(binding = 1) buffer Out { float result; };
        void main() { result = textureLod(image, vec2(0.75, 0.5), 0.0).r; }""")
    )
    assert list(kernel.bindings) == ["image", "image_sampler", "result"]
    result = np.zeros(1, np.float32)
    kernel(device.texture(np.float32([[3, 4]])), kl.Sampler(), result, groups=1)
    assert result[0] == 4


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"GIAN": 1}, r"no constant 'GIAN'.*GAIN \(id 1\)"),
        ({"SHIFT": 2**31}, "int32, which cannot hold 2147483648"),
        ({0: 0}, "with these constants"),
        ({0: 2048}, "max_group_threads"),
    ],
)
def test_bad_constants(device, spirv, constants, message):
    with pytest.raises(kl.CompileError, match=message):
        device.kernel(spirv(SCALE), constants=constants)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "shared vec4 a[1 << 24]; void main() { a[0] = vec4(1); }",
            "268435456 bytes.*max_group_memory",
        ),
    ],
)
def test_what_cannot_run_is_named(device, spirv, text, message):
    with pytest.raises(kl.CompileError, match=message):
        device.kernel(spirv(text))


def test_a_capability_needs_its_feature(device, spirv):
    if "clock" in device.features:
        pytest.skip("it has the feature")
    code = spirv("#extension GL_ARB_shader_clock : require\nvoid main() { clock2x32ARB(); }")
    with pytest.raises(kl.CompileError, match=r"ShaderClockKHR.*feature 'clock'"):
        device.kernel(code)


def test_cut_off_and_random_modules_are_refused(device, spirv):
    code, rng = spirv(SCALE), np.random.default_rng(1)
    broken = [code[:end] for end in [*range(30), *range(30, len(code), 97), len(code) - 4]]
    broken += [code[:start] + rng.bytes(400) for start in range(0, len(code), 200)]
    for module in broken:
        with pytest.raises(kl.CompileError, match="SPIR-V"):
            device.kernel(module)
