"""Constant expressions, against NumPy or the specification's formulas."""

import numpy as np
import pytest

import kernlet as kl
from helpers import needs

f16, f32 = np.float16, np.float32
M = np.array([[2.0, 1, 0], [0, 3, 5], [7, 0, 4]]).T
DECLARATIONS = """
    const M = mat3x3(2, 1, 0, 0, 3, 5, 7, 0, 4);
    const WIDE = mat3x2f(vec2(1, 2), vec2f(3), vec2f());
    const PARTS = modf(-2.75);
    struct Light { colour: vec3f, steps: array<i32, 2> }
    const LIGHTS = array(Light(), Light(vec3(1, 2, 3), array(4, 5)));
"""
FLOATS = {
    "mix(1.0, 3.0, 0.25)": 1.5,
    "mix(vec2(0, 2), vec2(4f, 6), 0.5).y": 4,
    "smoothstep(0, 4, 1)": 0.25**2 * 2.5,
    "bitcast<f32>(0x3fc00000u)": 1.5,
    "bitcast<vec2f>(vec2(0x40000000, 0x40400000)).y": 3,
    "determinant(M)": np.linalg.det(M),
    "determinant(mat4x4(1, 0, 2, 0, 0, 3, 0, 4, 5, 0, 6, 0, 0, 7, 0, 9))": -4 * -1,
    "transpose(M)[0].z": M.T[2, 0],
    "transpose(WIDE)[1][0]": 2,
    "(M * vec3(1, 2, 3)).y": (M @ [1, 2, 3])[1],
    "(vec3(1, 2, 3) * M).y": ([1, 2, 3] @ M)[1],
    "(M * M - 2 * M)[2][1]": (M @ M - 2 * M)[1, 2],
    "(WIDE * M)[1].y": (np.array([[1, 3, 0], [2, 3, 0]]) @ M)[1, 1],
    "ldexp(1.5, 4)": 24,
    "ldexp(vec2(1f, 3), vec2(2, -1)).y": 1.5,
    "PARTS.fract": -0.75,
    "PARTS.whole": -2,
    "frexp(vec2(8.0, -0.3)).fract.y": np.frexp(-0.3)[0],
    "frexp(-1e300).fract": np.frexp(-1e300)[0],
    "modf(1e300).whole / 1e299": 10,
    "f32(frexp(8f).exp)": np.frexp(8)[1],
    "quantizeToF16(0.1)": f16(0.1),
    "unpack4x8unorm(0xff800000u).z": 128 / 255,
    "unpack4x8snorm(0x80u).x": -1,
    "unpack2x16snorm(0x40000000u).y": 0x4000 / 32767,
    "unpack2x16unorm(0xffffu).x": 1,
    "unpack2x16float(0x3e000000u).y": 1.5,
    "length(vec2(3, 4)) + distance(1.0, -2.0)": 8,
    "normalize(vec2(3, 4)).x": 0.6,
    "cross(vec3(1, 2, 3), vec3(4, 5, 7)).y": np.cross([1, 2, 3], [4, 5, 7])[1],
    "dot(vec2(1.5, 2), vec2(2, 3))": 9,
    "reflect(vec2(0.6, -0.8), vec2(0, 1)).y": 0.8,
    "refract(vec2(0.6, -0.8), vec2(0, 1), 0.5).y": -np.sqrt(1 - 0.3**2),
    "refract(vec2(0.6, -0.8), vec2(0, 1), 2).x": 0,
    "faceForward(vec2(1, 2), vec2(1, 0), vec2(1, 0)).y": -2,
    "round(2.5) + round(3.5) + trunc(-1.5) + floor(-1.5) + ceil(0.25)": 2 + 4 - 1 - 2 + 1,
    "fract(-0.25) + saturate(7.0) + step(1.0, 1.0) + sign(-3.0) + fma(2.0, 3.0, 4.0)": 11.75,
    "atan2(1.0, -2.0)": np.arctan2(1, -2),
    "pow(2, 0.5) * inverseSqrt(8)": 0.5,
    "-7.5 % 2": -1.5,
    "0x1.8p1 + 0x.8p0f + 0xfp-1 + .5e1": 3 + 0.5 + 7.5 + 5,
    "1e-30 * 1e-30 * 1e60": 1,
    "vec4f(vec3f(), 1).w": 1,
    "LIGHTS[1].colour.g + LIGHTS[0].colour.b": 2,
    **{f"{name}(0.5)": getattr(np, name)(0.5) for name in ["sin", "cos", "tan", "sinh", "cosh"]},
    **{f"{name}(0.5f)": getattr(np, name)(0.5) for name in ["exp", "exp2", "log", "log2", "tanh"]},
    **{f"{name}(0.5)": getattr(np, name)(0.5) for name in ["sqrt", "degrees", "radians"]},
    **{f"a{name}(0.5)": getattr(np, f"arc{name}")(0.5) for name in ["sin", "cos", "tan", "tanh"]},
    **{f"a{name}(2)": getattr(np, f"arc{name}")(2) for name in ["sinh", "cosh"]},
}
INTEGERS = {
    "vec4i(vec2i(), 5, 6).y": 0,
    "vec4i(vec2i(), 5, 6).z": 5,
    "(vec4(vec3(vec2(7), 8), 9).wzyx + vec4(vec2i(), vec2(1)))[2]": 8,
    "select(vec3i(vec2i(1, 2), 3), vec3i(4, 5, 6), vec3(vec2(true), false)).z": 3,
    "select(1, 2, false && 1 / 0 == 0) + select(10, 20, true || false)": 21,
    "-7 / 2 * 10 + -7 % 2": -31,
    "2147483647i + 1": -(2**31),
    "0u - 1u": 2**32 - 1,
    "(1 << 40) >> 38": 4,
    "-16i >> 2": -4,
    "(0 << 64u) + (0 << 4000000000) + (vec2(0, 1) << vec2(70, 3)).y": 8,
    "(-8 >> 100u) + (8 >> 64) + (vec2(-1, 9) >> vec2(4000000000u)).x": -2,
    "frexp(1e300).exp": int(np.frexp(1e300)[1]),
    "frexp(vec2(1, 5e-324)).exp.y": int(np.frexp(5e-324)[1]),
    "~5 & (0xff ^ 1)": ~5 & (0xFF ^ 1),
    "i32(-2.9) + i32(true)": -1,
    "u32(-3.5f)": 0,
    "i32(1e20f)": 2**31 - 128,
    "u32(-1i)": 2**32 - 1,
    "abs(-2147483647i - 1)": -(2**31),
    "clamp(7, 1, 5) + min(-1, 2) + max(3, 4) + sign(-9) + dot(vec2(2, 3), vec2(4, 5))": 30,
    "i32(all(vec2(1, 2) < vec2(3))) + 2 * i32(any(vec2(false)))": 1,
    "countOneBits(-1) + countLeadingZeros(1) + countTrailingZeros(8)": 32 + 31 + 3,
    "reverseBits(1u)": 2**31,
    "firstLeadingBit(-5) * 10 + firstLeadingBit(0) + firstTrailingBit(12)": 20 - 1 + 2,
    "firstTrailingBit(0u)": 2**32 - 1,
    "extractBits(0xf0i, 4, 4) * 100 + i32(extractBits(0xf0u, 4, 4))": -85,
    "insertBits(0xffffu, 0x15u, 4, 4)": 0xFF5F,
    "bitcast<u32>(-2.0)": int(f32(-2).view(np.uint32)),
    "bitcast<i32>(0xffffffffu)": -1,
    "pack4x8unorm(vec4(0, 0.5, 1, 7))": 0xFFFF8000,
    "pack4x8snorm(vec4(-1, 0.5, 1, -7))": 0x817F4081,
    "pack2x16unorm(vec2(1, 0.5))": 0x8000FFFF,
    "pack2x16snorm(vec2(-1, 0.5))": 0x40008001,
    "pack2x16float(vec2(1.5, -2))": int(f16([1.5, -2]).view(np.uint32)[0]),
    "pack4xI8(vec4(-1, 256, 2, 3))": 0x030200FF,
    "pack4xI8Clamp(vec4(-200, 256, 2, 3))": 0x03027F80,
    "pack4xU8Clamp(vec4(300, 1, 2, 3))": 0x030201FF,
    "unpack4xI8(0xff00u).y + i32(unpack4xU8(0xff00u).y)": 254,
    "dot4I8Packed(0x02ffu, 0x0304u) + i32(dot4U8Packed(0x02ffu, 0x0304u))": 2 + 1026,
    "LIGHTS[1].steps[1] + array<i32, 60000>()[59999]": 5,
}
WIDE = {
    "2li * 3li - 7": -1,
    "(1lu << 40) + u64(5u)": 2**40 + 5,
    "-9223372036854775807li - 1": -(2**63),
    "(0xfffffffffffffffflu * 0xfffffffffffffffflu) | 2lu": 3,
    "i32(vec2(5li, -7li).y / 2)": -3,
    "max(3li, 1li << 33) % 1000": 2**33 % 1000,
    "bitcast<i64>(1.0lf / 3)": int(np.float64(1 / 3).view(np.int64)),
    "bitcast<i64>(sqrt(2lf) * f64(3li))": int((np.sqrt(2) * 3).view(np.int64)),
    "i32(f32(1.5lf + 2) * 2)": 7,
}
PLACES = {
    "global": ("const c{0} = {1};", "out[{0}] = {2}(c{0});"),
    "local": ("", "const c{0} = {1}; out[{0}] = {2}(c{0});"),
    "inline": ("", "out[{0}] = {2}({1});"),
}


def evaluate(device, expressions, name, dtype, prelude=DECLARATIONS):
    """A row for each of the places where a constant expression may stand."""
    above, inside = [], []
    for place in PLACES.values():
        for expression in expressions:
            first, second = (form.format(len(inside), expression, name) for form in place)
            above.append(first)
            inside.append(second)
    out = np.zeros(len(inside), dtype)
    device.kernel(f"""{prelude} {" ".join(above)}
        @group(0) @binding(0) var<storage, read_write> out: array<{name}>;
        @compute @workgroup_size(1) fn main() {{ {" ".join(inside)} }}""")(out, groups=1)
    return [dict(zip(expressions, row.tolist(), strict=True)) for row in out.reshape(3, -1)]


def test_floats(device):
    for row in evaluate(device, FLOATS, "f32", f32):
        assert row == pytest.approx({key: float(value) for key, value in FLOATS.items()}, rel=2e-7)


def test_integers(device):
    for row in evaluate(device, INTEGERS, "i32", np.int32):
        assert row == {key: (value + 2**31) % 2**32 - 2**31 for key, value in INTEGERS.items()}


def test_64_bits(device):
    needs(device, "i64", "f64")
    assert evaluate(device, WIDE, "i64", np.int64) == [WIDE] * 3


def test_halves_round_at_each_step(device):
    needs(device, "f16")
    expected = {
        "2048h + 1h + 1h": 2048,
        "0.1h * 3": float(f16(0.1) * f16(3)),
        "bitcast<vec2h>(0x3e00c000u).x": -2,
    }
    assert evaluate(device, expected, "f32", f32, "enable f16;") == [expected] * 3


def test_constants_serve_wherever_one_is_needed(device):
    out = np.zeros(4, f32)
    kernel = device.kernel("""
        const N = u32(mix(2.0, 6.0, 0.5));
        const_assert bitcast<u32>(1f) == 0x3f800000 && N == 4;
        @group(0) @binding(pack4xU8(vec4(0u))) var<storage, read_write> out: array<f32, N>;
        var<private> first = ldexp(1.0, 3);
        @compute @workgroup_size(u32(determinant(mat2x2(1, 0, 0, 1)))) fn main() {
            const size = 2u;
            let copy = size;
            var pair: array<f32, size>;
            switch copy { case u32(smoothstep(0.0, 1.0, 2.0)) * 2 { pair[1] = 5; } default {} }
            let parts = modf(1.5);
            out = array(first, pair[1], parts.fract, f32(N));
        }""")
    kernel(out, groups=1)
    assert out.tolist() == [8, 5, 0.5, 4]


def test_names_hide_constants_and_built_in_functions(device):
    out = np.zeros(6, f32)
    device.kernel("""
        @group(0) @binding(0) var<storage, read_write> out: array<f32>;
        alias vec3 = vec3f;
        const n = 1.0;
        fn mix(a: f32, b: f32, n: f32) -> f32 { return a + b + n * 2; }
        @compute @workgroup_size(1) fn main() {
            out[0] = mix(1.0, 2.0, 3.0);
            for (var n = 5.0; n < 6; n += 1) { out[1] = n + 1; }
            out[2] = n + 1;
            { const n = n + 6; { let n = out[0]; out[3] = -n; } out[4] = -n; }
            let whole = vec3i(7) / 2;
            out[5] = f32(whole.x % 2) + vec3(7).x / 2;
        }""")(out, groups=1)
    assert out.tolist() == [9, 6, 2, -9, -7, 4.5]


def test_overrides_take_part_in_the_same_expressions(device):
    source = """
        override t: f32;
        override blend = mix(10.0, 20.0, t);
        override bits = bitcast<u32>(t);
        override count = 2u;
        override unused: i32;
        @group(0) @binding(0) var<storage, read_write> out: array<f32>;
        var<workgroup> tile: array<f32, count>;
        fn never_called() -> u32 { return 1u / (count - 2); }
        @compute @workgroup_size(1) fn main() {
            let zero = 0;
            if count > 2 { tile[2] = 1; }
            out[0] = blend + f32(7 / zero);
            out[1] = f32(bits >> 24);
        }"""
    out = np.zeros(2, f32)
    device.kernel(source, constants={"t": 0.5})(out, groups=1)
    assert out.tolist() == [22, 0x3F]


def run(device, above, body, count):
    out = np.zeros(count, f32)
    device.kernel(f"""{above}
        @group(0) @binding(0) var<storage, read_write> out: array<f32, {count}>;
        @compute @workgroup_size(1) fn main() {{ {body} }}""")(out, groups=1)
    return out.tolist()


def test_abstract_floats_are_split_before_they_are_rounded(device):
    above = "const HUGE = frexp(vec2(1e300, 1e-50)); fn other(HUGE: f32) {}"
    body = """
        let huge = HUGE;
        var near = modf(16777217.25);
        let before = near;
        near = modf(out[0] + 2.5);
        out = array(huge.fract.x, f32(huge.exp.x), f32(huge.exp.y), before.fract, near.whole);"""
    fract, exponent = np.frexp([1e300, 1e-50])
    assert run(device, above, body, 5) == [f32(fract[0]), *exponent, 0.25, 2]


def test_what_depends_on_an_override_is_not_abstract(device):
    above = "override n = 1; override yes = true; const T = array(array(1e-50), array(1e-50));"
    tiny = ["vec2(1e-50)[n]", "T[n][0]", "mat2x2(0, 0, 1e-50, 0)[n].x", "select(1, 1e-50, yes)"]
    large = ["vec2(1 << 30)[n]", "select(0, 1 << 30, yes)", "((1 << 29) << u32(n))"]
    values = [f"{each} * 1e30 * 1e30" for each in tiny] + [f"f32({each} * 4)" for each in large]
    body = f"out = array({', '.join(values)}, 0); {{ const n = 1; out[7] = {values[0]}; }}"
    assert run(device, above, body, 8) == [0] * 7 + [f32(1e10)]


@pytest.mark.parametrize(
    "expression",
    ["1 << 64u", "-1 << 64u", "-8i >> 100u", "-8 >> far", "0 << far", "1 << (far - 69)"],
)
def test_a_shift_without_a_result_is_refused(device, expression):
    with pytest.raises(kl.CompileError, match=r"shift|overflow"):
        run(device, "override far = 100u;", f"out[0] = f32({expression});", 1)


@pytest.mark.parametrize("length", ["n", "n + 1", "max(n, 5)"])
def test_an_alias_of_an_array_with_an_override_for_a_length_is_one_type(device, length):
    above = f"""override n = 4;
        alias Row = array<f32, {length}>;
        alias Same = Row;
        alias Pointer = ptr<workgroup, Same>;
        var<workgroup> row: Row;
        fn last(p: Pointer) -> f32 {{ return p[3]; }}"""
    body = "let p: ptr<workgroup, Row> = &row; p[3] = 9; out[0] = last(&row);"
    assert run(device, above, body, 1) == [9]
