"""GLSL compute shaders, read by naga."""

import numpy as np
import pytest

import kernlet as kl

HEAD = """#version 430
layout(local_size_x = 8) in;
layout(std430, binding = 0) writeonly buffer Out { float values[]; } result;
"""


def test_blocks_layouts_constants_and_shared_memory(device):
    kernel = device.kernel(
        HEAD
        + """
        #extension GL_GOOGLE_include_directive : require
        layout(constant_id = 3) const float GAIN = 1.0;
        layout(std140, set = 1, binding = 0) uniform Filter { float taps[3]; vec3 shift; };
        layout(push_constant) uniform Push { uint last; } push;
        shared float tile[8];
        void swap(inout float a, inout float b) { float was = a; a = b; b = was; }
        void main() {
            uint i = gl_LocalInvocationIndex;
            tile[i] = float(i) * GAIN;
            if (i % 2 == 0) { memoryBarrierShared(); }
            barrier();
            float pair[2] = float[](0.0, tile[push.last - i]);
            swap(pair[0], pair[1]);
            result.values[i] = pair[0] + taps[i % 3] + shift.z + EXTRA;
        }""",
        constants={"GAIN": 2},
        defines={"EXTRA": "0.5"},
    )
    assert list(kernel.bindings) == ["result", "Filter", "push"]
    assert (kernel.group_size, kernel.bindings["result"].dtype) == ((8, 1, 1), np.float32)
    result = np.zeros(8, np.float32)
    kernel(result, {"taps": [10, 20, 30], "shift": (0, 0, 100)}, {"last": 7}, groups=1)
    i = np.arange(8)
    np.testing.assert_array_equal(result, (7 - i) * 2 + (i % 3 + 1) * 10 + 100.5)


def test_a_named_block_with_a_header(device):
    kernel = device.kernel(
        HEAD
        + """
        layout(binding = 1) buffer List { float scale; vec2 shift; float items[]; } list;
        layout(binding = 2) buffer Bare { float first; float rest[]; };
        void main() {
            result.values[0] = list.scale * list.items[1] + list.shift.y
                + list.items.length() * rest.length() + first;
        }"""
    )
    result = np.zeros(1, np.float32)
    kernel(
        result,
        np.float32([2, 0, 10, 20, 3, 4, 5]).view(np.uint8),
        np.float32([100, 0, 0]).view(np.uint8),
        groups=1,
    )
    assert result[0] == 2 * 4 + 20 + 3 * 2 + 100


def test_functions_that_wgsl_lacks(device):
    kernel = device.kernel(
        HEAD
        + """
        layout(binding = 1) uniform M { mat3 m; };
        void main() {
            mat3 sum = inverse(m) + outerProduct(m[0], m[1]);
            for (int i = 0; i < 9; ++i) { result.values[i] = sum[i / 3][i % 3]; }
            result.values[9] = mod(-m[0][1], 3.0);
        }"""
    )
    m, result = np.float32([[0, 2, 1], [3, 1, 0], [1, 1, 4]]), np.zeros(10, np.float32)
    kernel(result, m=m.tolist(), groups=1)
    np.testing.assert_allclose(
        result, [*(np.linalg.inv(m) + np.outer(m[1], m[0])).flat, 1], atol=1e-5
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("void main() { result.values[0] = nowhere; }", "nowhere"),
        ("void main()\u00a0{}", "plain ASCII"),
        (
            "struct S { float x; }; layout(binding=1) uniform U { int a; S s; }; void main() {}",
            "multiple of 16",
        ),
        ("shared uint n; void main() { atomicAdd(n, 1u); }", "lacks atomics.*glslangValidator"),
        ("void main() { result.values[0] = subgroupAdd(1.0); }", "lacks subgroup operations"),
        ("layout(binding = 1) uniform sampler2D image; void main() {}", "combined image samplers"),
        ("layout(binding = 1, row_major) uniform M { mat4 m; }; void main() {}", "row-major"),
    ],
)
def test_errors_have_the_line_and_name_what_naga_lacks(device, line, message):
    with pytest.raises(kl.CompileError, match=message) as caught:
        device.kernel(HEAD + line)
    assert caught.value.line == 4
