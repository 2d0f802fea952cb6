"""The MSL library's floating-point functions, against NumPy within the Metal spec's bounds."""

import itertools

import numpy as np
import pytest

from msl_cases import DTYPES, assert_values, evaluate

EDGES = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 3, 1e-6, 1e-30, 1e-41, 88.5, -87, -100, 1e4]
EDGES += [-1e9, 3e38, np.inf, -np.inf, np.nan]


def sinpi(x):
    whole = np.rint(x)
    return np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2))


def cospi(x):
    return sinpi(0.5 - np.fmod(x, 2))


# The spec's bounds for the precise functions, in units in the last place of a float.
FUNCTIONS = {
    "abs(x)": (0, lambda x, y, z: abs(x)),
    "acos(x)": (4, lambda x, y, z: np.arccos(x)),
    "acosh(x)": (4, lambda x, y, z: np.arccosh(x)),
    "asin(x)": (4, lambda x, y, z: np.arcsin(x)),
    "asinh(x)": (4, lambda x, y, z: np.arcsinh(x)),
    "atan(x)": (5, lambda x, y, z: np.arctan(x)),
    "atan2(x, y)": (6, lambda x, y, z: np.arctan2(x, y)),
    "atanh(x)": (5, lambda x, y, z: np.arctanh(x)),
    "ceil(x)": (0, lambda x, y, z: np.ceil(x)),
    "clamp(x, -1, 2)": (0, lambda x, y, z: np.fmin(np.fmax(x, -1), 2)),
    "copysign(x, fmax(y, -1))": (0, lambda x, y, z: np.copysign(x, np.fmax(y, -1))),
    "cos(x)": (4, lambda x, y, z: np.cos(x)),
    "cosh(x)": (4, lambda x, y, z: np.cosh(x)),
    "cospi(x)": (4, lambda x, y, z: cospi(x)),
    "divide(x, y)": (0, lambda x, y, z: x / y),
    "exp(x)": (4, lambda x, y, z: np.exp(x)),
    "exp10(x)": (4, lambda x, y, z: 10**x),
    "exp2(x)": (4, lambda x, y, z: np.exp2(x)),
    "fabs(x)": (0, lambda x, y, z: abs(x)),
    "fdim(x, y)": (0, lambda x, y, z: np.where(x <= y, 0, x - y)),
    "floor(x)": (0, lambda x, y, z: np.floor(x)),
    "fma(x, y, z)": (1, lambda x, y, z: x * y + z),
    "fmax(x, y)": (0, lambda x, y, z: np.fmax(x, y)),
    "fmax3(x, y, z)": (0, lambda x, y, z: np.fmax(np.fmax(x, y), z)),
    "fmin(x, y)": (0, lambda x, y, z: np.fmin(x, y)),
    "fmin3(x, y, z)": (0, lambda x, y, z: np.fmin(np.fmin(x, y), z)),
    "fmod(x, y)": (0, lambda x, y, z: np.fmod(x, y)),
    "fract(x)": (1, lambda x, y, z: x - np.floor(x)),
    "isfinite(x)": (0, lambda x, y, z: np.isfinite(x)),
    "isinf(x)": (0, lambda x, y, z: np.isinf(x)),
    "isnan(x)": (0, lambda x, y, z: np.isnan(x)),
    "isunordered(x, y)": (0, lambda x, y, z: np.isnan(x) | np.isnan(y)),
    "ldexp(x, 3)": (0, lambda x, y, z: x * 8),
    "log(x)": (4, lambda x, y, z: np.log(x)),
    "log10(x)": (4, lambda x, y, z: np.log10(x)),
    "log2(x)": (4, lambda x, y, z: np.log2(x)),
    "pow(x, y)": (16, lambda x, y, z: x**y),
    "rint(x)": (0, lambda x, y, z: np.rint(x)),
    "round(x)": (0, lambda x, y, z: np.trunc(x + np.copysign(0.5, x))),
    "rsqrt(x)": (2, lambda x, y, z: 1 / np.sqrt(x)),
    "saturate(x)": (0, lambda x, y, z: np.fmin(np.fmax(x, 0), 1)),
    "select(x, y, x < z)": (0, lambda x, y, z: np.where(x < z, y, x)),
    "sign(x)": (0, lambda x, y, z: np.sign(np.nan_to_num(x))),
    "signbit(x) && x == x": (0, lambda x, y, z: np.signbit(x) & (x == x)),
    "sin(x)": (4, lambda x, y, z: np.sin(x)),
    "sinh(x)": (4, lambda x, y, z: np.sinh(x)),
    "sinpi(x)": (4, lambda x, y, z: sinpi(x)),
    "sqrt(x)": (0, lambda x, y, z: np.sqrt(x)),
    "step(x, y)": (0, lambda x, y, z: np.where(y < x, 0, 1)),
    "tan(x)": (6, lambda x, y, z: np.tan(x)),
    "tanh(x)": (5, lambda x, y, z: np.tanh(x)),
    "trunc(x)": (0, lambda x, y, z: np.trunc(x)),
    "x + y": (0, lambda x, y, z: x + y),
    "x - y": (0, lambda x, y, z: x - y),
    "x * y": (0, lambda x, y, z: x * y),
    "x / y": (0, lambda x, y, z: x / y),
    "-x": (0, lambda x, y, z: -x),
    "x <= y": (0, lambda x, y, z: x <= y),
    "x != y": (0, lambda x, y, z: x != y),
}


def is_subnormal(x):
    return (x != 0) & (abs(x.astype(float)) < np.finfo(np.float32).tiny)


def operands(dtype):
    rng = np.random.default_rng(0)
    pairs = np.array(list(itertools.product(EDGES, EDGES))).T
    edges = np.vstack([pairs, rng.choice(EDGES, pairs.shape[1])])
    random = rng.standard_normal((3, 5516)) * rng.choice([0.01, 0.5, 3, 40], (3, 5516))
    return np.hstack([edges, random]).astype(dtype)


@pytest.mark.parametrize(
    ("scalar", "lanes"), [("float", 1), ("float", 3), ("half", 1), ("half", 4), ("bfloat", 2)]
)
@np.errstate(all="ignore")
def test_functions_stay_within_the_specs_bounds(device, scalar, lanes):
    dtype = DTYPES[scalar]
    inputs = operands(dtype)
    results = evaluate(device, FUNCTIONS, scalar, scalar, *inputs, lanes=lanes)
    failures = []
    for expression, (bound, reference) in FUNCTIONS.items():
        expected = np.asarray(reference(*inputs.astype(np.float64)), np.float64).astype(dtype)
        ulps = bound if scalar == "float" else min(bound, 1)
        got = results[expression]
        near = abs(got.astype(float) - expected.astype(float)) <= ulps * np.spacing(abs(expected))
        wrong = ~(near | (got == expected) | (np.isnan(got) & np.isnan(expected)))
        # Metal may take a subnormal float for zero. Only some Vulkan drivers do so throughout.
        if expression == "rsqrt(x)":
            wrong &= ~(np.isinf(got) & is_subnormal(inputs[0]))
        if device.backend == "vulkan" and "subnormals" not in device.features:
            wrong &= ~(is_subnormal(inputs).any(0) | is_subnormal(expected))
        if wrong.any():
            failures.append(f"{expression} of {inputs.T[wrong][0]} is {got[wrong][0]}")
    assert not failures, "\n".join(failures)


def test_fast_and_precise_functions_work_in_float(device):
    x = np.linspace(0.25, 3, 64).astype(np.float16)
    wide = x.astype(float)
    cases = {"exp(x * 5)": np.exp((x * 5).astype(float)), "powr(x, 2.5f)": wide**2.5}
    cases |= {f"{name}(x)": getattr(np, name)(wide) for name in ["sin", "cos", "log", "tanh"]}
    cases |= {"divide(1.f, x)": 1 / wide, "rsqrt(x)": wide**-0.5, "max(x, 1.f)": np.fmax(wide, 1)}
    cases = {f"{mode}::{call}": cases[call] for mode in ["fast", "precise"] for call in cases}
    for expression, got in evaluate(device, cases, "half", "float", x).items():
        np.testing.assert_allclose(got, cases[expression], 2e-5, 2e-6, err_msg=expression)


@pytest.mark.parametrize("scalar", ["half", "bfloat"])
@np.errstate(all="ignore")
def test_every_16_bit_float_widens_and_every_tie_rounds_to_even(device, scalar):
    values = np.arange(1 << 16, dtype=np.uint16).view(DTYPES[scalar])
    wide = values.astype(np.float32)
    np.testing.assert_array_equal(evaluate(device, ["x"], scalar, "float", values)["x"], wide)

    ties = ((wide[:-1].astype(float) + wide[1:]) / 2).astype(np.float32)
    x = np.hstack([wide, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), 65520, 1e9])
    x = x.astype(np.float32)
    got = evaluate(device, ["x"], "float", scalar, x)["x"]
    np.testing.assert_array_equal(got.astype(float), x.astype(DTYPES[scalar]).astype(float))


@pytest.mark.parametrize("scalar", ["half", "bfloat"])
@np.errstate(all="ignore")
def test_16_bit_vectors_round_each_operation_and_keep_every_nan(device, scalar):
    kernel = device.kernel(f"""
        using V = {scalar}4;
        kernel void both(device V* x, device V* y, uint i [[thread_position_in_grid]]) {{
            const V a = x[i], b = y[i];
            x[i] = a * b;
            y[i] = a - b;
        }}""")
    values = np.arange(1 << 16, dtype=np.uint16).view(DTYPES[scalar])
    x = np.tile(values, 3)
    y = np.hstack([values, np.random.default_rng(0).permutation(values), np.zeros_like(values)])
    expected = x * y, x - y
    kernel(x, y, threads=len(x) // 4)
    for got, wanted in zip([x, y], expected, strict=True):
        np.testing.assert_array_equal(got.astype(float), wanted.astype(float))


def test_functions_with_several_results_and_interpolation(device):
    cases = {
        "int e; float m = frexp(12.0 * one, e); return float2(m, e);": np.frexp(12.0),
        "int2 e; half2 m = frexp(half2(1, 40), e); return float4(float2(m), float2(e));": (
            np.frexp([1, 40])
        ),
        "float2 w; float2 f = modf(float2(-2.25, INFINITY), w); return float4(f, w);": (
            np.modf([-2.25, np.inf])
        ),
        "float c; float s = sincos(0.5 * one, c); return float2(s, c);": [np.sin(0.5), np.cos(0.5)],
        "ilogb(float3(1, 0.3, 1000))": [0, -2, 9],
        "nextafter(half2(1, 0), half2(2, -1))": np.nextafter(
            np.float16([1, 0]), np.float16([2, -1])
        ),
        "(nextafter(1.0 * one, 0.0) - 1) * 0x1p24": -1,
        "fract(-1e-9 * one) < 1 && fract(half(-1e-4)) < 1": 1,
        "mix(float2(2, 4), float2(4, 0), 0.25)": [2.5, 3],
        "smoothstep(1.0, 3.0, float3(0, 1.5, 9))": [0, 0.15625, 1],
        "fmedian3(float3(1, 5, 9), 3, 7)": [3, 5, 7],
        "isnormal(half3(1, 1e-5, 0))": [1, 0, 0],
        "tanpi(float2(0.25, 1))": [1, 0],
        "int3(any(bool2(0, 1)), all(bool3(1, 1, 0)), all(int4(one) > 0))": [1, 0, 1],
        "float4(M_PI_F, M_LN2_F, M_2_SQRTPI_F, M_E_H)": [
            *[np.pi, np.log(2), 2 / np.sqrt(np.pi)],
            np.float16(np.e),
        ],
    }
    assert_values(device, cases)


def test_geometry_and_matrices(device):
    a, b = np.array([1.0, 2, 2]), np.array([0.0, -0.6, -0.8])
    m = np.array([[2.0, 1, 0], [0, 3, 1], [5, 0, 1]]).T
    n = np.array([[1.0, 2, 3], [4, 5, 6]]).T
    big = np.array([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8], [9, 7, 9, 3]])
    cosine = a / 3 @ b
    declarations = """
        constant float3 a = float3(1, 2, 2), b = {0, -0.6, -0.8};
        constant float3x3 m = float3x3(2, 1, 0, 0, 3, 1, 5, 0, 1);
        constant float2x3 n = {{1, 2, 3}, {4, 5, 6}};"""
    cases = {
        "float4(dot(a, b), length(a), length_squared(a), distance(a, b))": (
            [a @ b, 3, 9, np.linalg.norm(a - b)]
        ),
        "cross(a, b)": np.cross(a, b),
        "normalize(packed_float3(a))": a / 3,
        "length(half2(300, 400))": 500,
        "reflect(a, b)": a - 2 * (a @ b) * b,
        "refract(a / 3, b, 0.5)": a / 6 - (cosine / 2 + np.sqrt(1 - (1 - cosine**2) / 4)) * b,
        "refract(a / 3, b, 9.0)": [0, 0, 0],
        "faceforward(a, a, a)": -a,
        "m * a": m @ a,
        "a * n": a @ n,
        "(m * n)[1]": (m @ n)[:, 1],
        "transpose(n)[2]": n[2],
        "float3x3 s = m; s += float3x3(2); s *= 3; s -= m; return s.columns[1];": (
            (3 * (m + 2 * np.eye(3)) - m)[:, 1]
        ),
        "float3 v = a; v *= m; return v;": a @ m,
        "half3x3(m)[2]": m[:, 2],
        "float2(determinant(m), determinant(float2x2(1, 2, 3, 4)))": [np.linalg.det(m), -2],
        f"determinant(float4x4({', '.join(map(str, big.flat))}))": np.linalg.det(big),
    }
    assert_values(device, cases, declarations)


def test_packing(device):
    def word(value):
        return [value & 0xFFFF, value >> 16]

    def packed(call):
        return f"as_type<ushort2>(uint({call}))"

    cases = {
        packed("pack_float_to_unorm4x8(float4(0.2, -1, 7, NAN))"): word(51 | 255 << 16),
        packed("pack_float_to_snorm4x8(float4(-1, 1, -9, 0.25))"): word(0x20817F81),
        packed("pack_half_to_unorm2x16(half2(0.25, 1))"): [16384, 65535],
        packed("pack_float_to_snorm2x16(float2(-0.25, 1))"): [65536 - 8192, 32767],
        packed("pack_float_to_unorm10a2(float4(1, 0, 1, 1))"): word(0xFFF003FF),
        packed("pack_float_to_unorm565(float3(0, 1, 0))"): word(0x07E0),
        packed("pack_float_to_srgb_unorm4x8(float4(0.5, 0, 1, 0.2))"): word(0x33FF00BC),
        "unpack_unorm4x8_to_float(0xff003380)": np.array([128, 51, 0, 255]) / 255,
        "unpack_snorm4x8_to_float(0x7f8081ff)": [-1 / 127, -1, -1, 1],
        "unpack_snorm2x16_to_half(0x7fff8000)": [-1, 1],
        "unpack_unorm10a2_to_float(0x400003ff)": [1, 0, 0, 1 / 3],
        "unpack_unorm4x8_srgb_to_float(0x33ff0005)": [5 / 255 / 12.92, 0, 1, 0.2],
    }
    assert_values(device, cases)
