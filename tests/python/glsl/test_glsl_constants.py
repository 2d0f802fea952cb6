"""Expressions of constants give what NumPy does, as they do on variables."""

import ml_dtypes
import numpy as np
import pytest

import kernlet as kl
from helpers import needs

f16, f32, bf16 = np.float16, np.float32, ml_dtypes.bfloat16
HEAD = """#version 450
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
"""
REALS = {
    "0.1": f32(0.1),
    "0.1hf": f16(0.1),
    "0.3hf": f16(0.3),
    "0.1lf": 0.1,
    "0.1 + 0.0lf": f32(0.1),
    "float(0.1lf)": f32(0.1),
    "float16_t(0.1)": f16(0.1),
    "float16_t(1e-7)": f16(1e-7),
    "float16_t(65520.0)": np.inf,
    "float16_t(2051)": f16(2051),
    "float(bfloat16_t(0.1))": bf16(0.1),
    "float(bf16vec2(1.0, 259.0).y)": bf16(259),
    "float(16777217)": f32(16777217),
    "float((1l << 60) + (1l << 36) + 1)": 2**60 + 2**37,
    "16777216.0 + 1.0 + 1.0": 2**24,
    "2048.0hf + 1.0hf + 1.0hf": 2048,
    "(f16vec2(0.1) * 3.0hf).y": f16(0.1) * f16(3),
    "(f16mat2(0.1) * f16mat2(3.0))[1][1]": f16(0.1) * f16(3),
    "matrixCompMult(mat2(0.1), mat2(3))[0][0]": f32(0.1) * f32(3),
    "Pair(1, float16_t(0.7)).b": f16(0.7),
    "1e30 * 1e30 / 1e30": np.inf,
    "1e-30 * 1e-30 * 1e30": 0,
    "sqrt(2.0)": np.sqrt(f32(2)),
    "1.0 / -0.0": -np.inf,
    "1.0 / sign(-0.0)": -np.inf,
    "round(2.5) + round(-0.5)": 2,
    "roundEven(0.49999999999999994lf)": 0,
    "mod(1e30, 7.0)": np.mod(f32(1e30), f32(7)),
    "min(NAN, 1.0) + max(NAN, 2.0) + clamp(NAN, 4.0, 5.0)": 7,
    "float(uintBitsToBFloat16EXT(0x4000us))": 2,
    "float(intBitsToBFloat16EXT(i16vec2(0, -16320)).y)": np.int16(-16320).view(bf16),
    "uint16BitsToFloat16(0x3e00us)": 1.5,
}
INTEGERS = {
    "bfloat16BitsToUintEXT(bfloat16_t(0.1))": bf16(0.1).view(np.uint16),
    "bfloat16BitsToIntEXT(bf16vec2(-3.0)).y": bf16(-3).view(np.int16),
    "bfloat16BitsToUintEXT(uintBitsToBFloat16EXT(0xff81us))": 0xFF81,
    "floatBitsToUint(uintBitsToFloat(0xff804020u))": 0xFF804020,
    "floatBitsToInt(float(0.1hf))": f32(f16(0.1)).view(np.int32),
    "doubleBitsToInt64(0.1)": np.float64(f32(0.1)).view(np.int64),
    "0.1 + 0.2 == 0.3": f32(0.1) + f32(0.2) == f32(0.3),
    "NAN <= 1.0 || NAN >= 1.0 || any(lessThanEqual(vec2(NAN), vec2(1)))": 0,
    "NAN != NAN && !(NAN == NAN)": 1,
    "isinf(1e39)": 1,
    "int(0.7 * 10.0)": int(f32(0.7) * f32(10)),
    "int(1e20)": 2**31 - 1,
    "int8_t(-300.0) + int(uint(-1.0)) + int(NAN)": -128,
    "abs(int8_t(-5)) + abs(-6s) + abs(-7l)": 18,
    "sign(int8_t(-5)) + sign(-6s) + sign(1l << 40) + sign(-7l)": -2,
    "int8_t(100) + int8_t(100)": -56,
    "uint8_t(200) / uint8_t(3) % uint8_t(7)": 3,
    "-7s % 3s": -1,
    "((1l << 32) + 5) % (1l << 32)": 5,
    "(1 << 33) + (-64 >> 35) + (1s << 17)": 2 - 8 + 2,
    "7 / 0 + 7 % 0": 7,
}


def evaluate(device, expressions, name, dtype):
    needs(device, "i8", "i16", "i64", "f16", "f64")
    stores = "".join(f"o[{i}] = {name}({text});\n" for i, text in enumerate(expressions))
    out = np.zeros(len(expressions), dtype)
    device.kernel(f"""{HEAD}
        layout(binding = 0) buffer O {{ {name} o[]; }};
        struct Pair {{ int a; float16_t b; }};
        const float NAN = 0.0 / 0.0;
        void main() {{ {stores} }}""")(out, groups=1)
    return dict(zip(expressions, out.tolist(), strict=True))


def test_floats_round_at_each_step(device):
    expected = {text: float(value) for text, value in REALS.items()}
    assert evaluate(device, REALS, "double", np.float64) == expected


def test_integers_and_bits(device):
    expected = {text: int(value) for text, value in INTEGERS.items()}
    assert evaluate(device, INTEGERS, "int64_t", np.int64) == expected


def test_constants_keep_their_bits_in_memory(device):
    needs(device, "i16", "f16")
    halves = [0.1, 0.3, 1e-7, 6e-5, -65519]
    kernel = device.kernel(f"""{HEAD}
        layout(binding = 0) buffer H {{ float16_t h[5]; }};
        layout(binding = 1) buffer B {{ bfloat16_t b; }};
        layout(binding = 2) buffer F {{ float f; }};
        const float16_t TABLE[] = {{{", ".join(f"float16_t({each})" for each in halves)}}};
        const bfloat16_t TENTH = bfloat16_t(0.1);
        const float COLOUR = uintBitsToFloat(0xff804020u);
        void main() {{ h = TABLE; b = TENTH; f = COLOUR; }}""")
    h, b, f = np.zeros(5, f16), np.zeros(1, bf16), np.zeros(1, f32)
    kernel(h, b, f, groups=1)
    assert (h.tolist(), b[0]) == (f16(halves).tolist(), bf16(0.1))
    assert f.view(np.uint32)[0] == 0xFF804020


@pytest.mark.parametrize(
    "value",
    ["TABLE[i]", "TABLE[0]", "vec2(A, B)", "i == 0 ? vec2(A, B) : vec2(1)", "kept", "get()"],
)
def test_packed_data_may_look_like_a_signalling_nan(device, value):
    out = np.zeros(2, f32)
    device.kernel(f"""#version 450
        layout(binding = 0) buffer O {{ vec2 o; }};
        const float A = uintBitsToFloat(0xff804020u), B = uintBitsToFloat(0x7fbfffffu);
        const vec2 TABLE[] = {{vec2(A, B), vec2(1)}};
        vec2 kept = vec2(A, B);
        vec2 get() {{ return TABLE[0]; }}
        void main() {{ uint i = gl_GlobalInvocationID.x; o = {value}; }}""")(out, groups=1)
    assert out.view(np.uint32).tolist() == [0xFF804020, 0x7FBFFFFF]


def test_specialization_constants_mean_the_same(device):
    needs(device, "i16", "f16")
    out = np.zeros(3, f32)
    source = f"""{HEAD}
        layout(constant_id = 0) const int N = 1;
        layout(constant_id = 1) const float16_t H = 0.3hf;
        layout(constant_id = 2) const bfloat16_t B = bfloat16_t(1.0);
        const int REST = N % 3;
        layout(binding = 0) buffer O {{ float o[]; }};
        void main() {{ o[0] = REST; o[1] = H; o[2] = float(B); }}"""
    device.kernel(source, constants={"N": -7, "B": 0.1})(out, groups=1)
    assert out.tolist() == [-1, f16(0.3), float(bf16(0.1))]


def test_a_constant_of_an_8_bit_float_is_refused(device):
    with pytest.raises(kl.CompileError, match="fewer than 16 bits"):
        device.kernel("""#version 450
            #extension GL_EXT_float_e4m3 : require
            layout(binding = 0) buffer O { float o; };
            void main() { o = float(floate4m3_t(0.3)); }""")
