"""GLSL compute shaders."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernlet as kl
from helpers import needs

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


def test_expressions_mean_what_glsl_says(device):
    expressions = {
        "n[0] == 1 && hit() ? 9 : calls": 0,
        "n[0] == 0 || hit() ? calls : 9": 0,
        "int(hit() ^^ hit()) + calls": 2,
        "int(bitCount(uint(n[7])) - 5 < 0)": 1,
        "int(nan != nan)": 1,
        "(ivec2(n[7], n[9]) % n[4]).y": 1,
        "(2000000010 + n[1]) % n[7]": 2000000011 % 7,
        "-n[7] % n[3]": -1,
        "n[7] % -n[3]": 1,
        "n[1] | 1 << 31": 1 - 2**31,
        "int(mat2(vec4(n[1], 2, 3, 4))[1][0])": 3,
        "Pair(int[2](n[1], 2)).d[n[1]]": 2,
        "int(Pair(int[2](n[1], 2)) == Pair(int[2](1, n[2])))": 1,
        "int(not(bvec2(n[0], n[1])).x)": 1,
        "TABLE[n[2]]": 30,
    }
    stores = "".join(f"o[{i}] = {text};\n" for i, text in enumerate(expressions))
    kernel = device.kernel(f"""#version 450
        #define TABLE int[](10, 20, 30)
        layout(binding = 0) readonly buffer N {{ int n[]; }};
        layout(binding = 1) buffer O {{ int o[]; }};
        struct Pair {{ int d[2]; }};
        int calls = 0;
        bool hit() {{ calls++; return true; }}
        void main() {{ float nan = intBitsToFloat(0x7fc00000 + n[0]); {stores} }}""")
    found = np.zeros(len(expressions), np.int32)
    kernel(np.arange(16, dtype=np.int32), found, groups=1)
    assert dict(zip(expressions, found.tolist(), strict=True)) == expressions


@pytest.mark.without_debug
def test_indices_are_checked_and_shared_memory_starts_at_zero(device):
    kernel = device.kernel(
        HEAD
        + """
        layout(binding = 1) buffer N { int far; };
        shared float tile[8];
        shared uint count;
        void main() {
            uint i = gl_LocalInvocationIndex;
            float own[2] = float[](1, 2);
            own[far] = tile[far + i] = result.values[far] = 7;
            tile[i] += 10;
            atomicAdd(count, 100u);
            barrier();
            result.values[gl_GlobalInvocationID.x] =
                own[far] + own[-far] + vec2(3)[far] + tile[far] + own[1] + tile[7 - i] + count;
        }"""
    )
    result = np.zeros(64, np.float32)
    kernel(result, np.int32([1000]), groups=8)
    assert result.tolist() == [812] * 64


def test_opengl_uniforms_are_passed_by_name(device):
    kernel = device.kernel(
        HEAD
        + """
        struct Light { vec3 from; float power; };
        layout(location = 0) uniform float gain, taps[2];
        uniform highp
            ivec2 size;
        uniform mat2 turn;
        uniform bool flip;
        uniform Light light;
        layout(binding = 1) uniform uint first;
        void main() {
            float all[] = {gain, taps[1], size.y, turn[1][0], float(flip), light.power, first, 0};
            result.values[gl_LocalInvocationIndex] = all[gl_LocalInvocationIndex];
        }"""
    )
    names = ["result", "first", "gain", "taps", "size", "turn", "flip", "light"]
    assert list(kernel.bindings) == names
    result, light = np.zeros(8, np.float32), {"from": (0, 0, 0), "power": 6}
    turn = [[0, 0], [4, 0]]
    kernel(
        result, 7, gain=0.5, taps=[1, 2], size=(0, 3), turn=turn, flip=True, light=light, groups=1
    )
    assert result.tolist() == [0.5, 2, 3, 4, 1, 6, 7, 0]


def test_opengl_numbers_each_kind_of_binding_on_its_own(device):
    kernel = device.kernel("""#version 310 es
        precision highp float;
        layout(binding = 0) buffer A { float a[]; };
        layout(binding = 0) uniform U { float gain; };
        layout(binding = 0, r32f) writeonly uniform highp image2D target;
        layout(binding = 0) uniform sampler2D photo;
        layout(binding = 0) uniform atomic_uint count;
        buffer B { float b[]; };
        void main() {
            a[0] = b[0] * gain + float(atomicCounterIncrement(count));
            imageStore(target, ivec2(0), texture(photo, vec2(0.75, 0.5)));
        }""")
    assert list(kernel.bindings) == ["a", "gain", "target", "photo", "photo_sampler", "count", "b"]
    a, count = np.zeros(1, np.float32), np.uint32([100])
    target, photo = device.texture(np.float32([[0]])), device.texture(np.float32([[3, 4]]))
    kernel(a, 2, target, photo, kl.Sampler(), count, np.float32([5]), groups=1)
    assert (a[0], count[0], target.numpy()[0, 0]) == (110, 101, 4)


@pytest.mark.parametrize(
    ("version", "expected"),
    [("", 450), ("#version 330 compatibility", 330), ("#version 320 es", -320)],
)
def test_any_version_and_the_macros_of_extensions(device, version, expected):
    kernel = device.kernel(f"""{version}
        #if defined(GL_EXT_control_flow_attributes) && GL_KHR_shader_subgroup_basic
        #extension GL_EXT_control_flow_attributes : require
        #endif
        #extension GL_XYZ_unheard_of : require
        layout(binding = 0) buffer O {{ int o; }};
        void main() {{
            [[unroll]] for (int i = 0; i < 2; ++i) {{ o = __VERSION__; }}
        #ifdef GL_ES
            o = -o;
        #endif
        }}""")
    found = np.zeros(1, np.int32)
    kernel(found, groups=1)
    assert found[0] == expected


def test_constants_size_the_group_and_arrays(device):
    needs(device, "subgroups", "f16")
    kernel = device.kernel(
        """#version 450
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const uint EACH = 1;
        layout(binding = 0) buffer O { float16_t total; };
        shared float parts[gl_WorkGroupSize.x * EACH];
        void main() {
            // A lane that is no constant takes SPIR-V 1.5.
            float all = subgroupBroadcast(float(parts.length()), uint(total));
            barrier();
            total = float16_t(all);
        }""",
        constants={0: 6, "EACH": 3},
    )
    total = np.zeros(1, np.float16)
    kernel(total, groups=1)
    assert (kernel.group_size, total[0]) == ((6, 1, 1), 18)


def test_threads_compile_at_once(device):
    def names(n):
        text = HEAD + f"#define NAME u{n}\nuniform float NAME;\nvoid main() {{}}"
        return list(device.kernel(text).bindings)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(names, range(8))) == [["result", f"u{n}"] for n in range(8)]
