"""SPIR-V's floating-point instructions and GLSL.std.450, within Vulkan's table of precision."""

import operator

import numpy as np
import pytest

from spirv_cases import GROUP_SIZES, THREADS, Case, check, pairs, std, type_name, vectors

pytestmark = [
    pytest.mark.parametrize("group_size", GROUP_SIZES),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

COMPARISONS = {
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}


def wide(array):
    return array.astype(np.float64)


def spread(dtype, low, high, *edges, shape=(), seed=0):
    values = np.random.default_rng(seed).uniform(low, high, (THREADS, *shape))
    values.flat[: len(edges) + 2] = low, high, *edges
    return values.astype(dtype)


def near(code, arguments, expected, ulps=0.0, absolute=0.0, defined=True):
    """Vulkan may flush a result that is subnormal, and need not give an infinity."""
    info = np.finfo(arguments[0].dtype)
    size = np.abs(expected)
    tolerance = size * ulps * float(info.eps) + absolute + (size < info.tiny) * float(info.tiny)
    return Case(code, arguments, expected, tolerance, defined & (size <= info.max), info.dtype)


def exact_operations(dtype):
    info, kind = np.finfo(dtype), type_name(dtype)
    whole = 2.0**info.nmant
    finite = [0, -0.0, 0.5, -0.5, 0.5 - info.eps / 4, 1, -1.5, 2.5, -2.5, 3, 1 + info.eps]
    a, b = pairs([*finite, whole - 0.5, -whole - 1, info.tiny, info.max, -info.max], dtype)
    for name, function in {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}.items():
        yield near(f"OpF{name} $T $a $b", (a, b), wide(function(a, b)))
    divisible = (b != 0) & (np.abs(b) < 1 / info.tiny)
    yield near("OpFDiv $T $a $b", (a, b), wide(a) / wide(b), 2.5, defined=divisible)
    for name, function in {
        "FAbs": np.abs,
        "FSign": np.sign,
        "Floor": np.floor,
        "Ceil": np.ceil,
        "Trunc": np.trunc,
        "RoundEven": np.rint,
        "Fract": lambda x: x - np.floor(x),
    }.items():
        yield Case(std(name), (b,), function(b))
    yield Case(std("Round"), (b,), np.rint(b), defined=np.abs(b - np.rint(b)) != 0.5)
    yield Case("OpFNegate $T $a", (b,), -b)
    yield Case(std("FMin", "$a $b"), (a, b), np.minimum(a, b))
    yield Case(std("FMax", "$a $b"), (a, b), np.maximum(a, b))
    yield Case(std("Step", "$a $b"), (a, b), (b >= a).astype(dtype))
    c = np.roll(a, 50)
    yield Case(std("FClamp", "$a $b $c"), (a, b, c), np.clip(a, b, c), defined=b <= c)

    for name, second, parts in [("Modf", kind, np.modf(b)), ("Frexp", "i32", np.frexp(b))]:
        call = f"$both = OpExtInst %s_{kind}_{second} %std {name}Struct $a"
        through = f"$out = OpVariable %pFunction_{second} Function"
        through += f"; $first = OpExtInst %{kind} %std {name} $a $out"
        for i, part in enumerate(parts):
            yield Case(f"{call}; OpCompositeExtract $T $both {i}", (b,), part)
        yield Case(f"{through}; OpCopyObject $T $first", (b,), parts[0])
        yield Case(f"{through}; OpLoad $T $out", (b,), parts[1])
    powers = np.resize(np.int32([0, 1, -1, 5, info.maxexp - 1, info.minexp, -7]), THREADS)
    yield near(std("Ldexp", "$a $b"), (b, powers), wide(np.ldexp(b, powers)))

    # Quotients that are far from whole, so that no rounding can change their floor.
    p, q = pairs([0.75, -1.25, 7, -11, 26.5], dtype)
    for name, function in {"FRem": np.fmod, "FMod": np.mod}.items():
        yield near(f"Op{name} $T $a $b", (p, q), wide(function(p, q)), defined=p != q)


def special_values(dtype):
    a, b = pairs([0, -0.0, 1, -1, 2, np.finfo(dtype).max, np.inf, -np.inf, np.nan], dtype)
    unordered = np.isnan(a) | np.isnan(b)
    for name, function in COMPARISONS.items():
        yield Case(f"OpFOrd{name} $T $a $b", (a, b), function(a, b) & ~unordered)
        yield Case(f"OpFUnord{name} $T $a $b", (a, b), function(a, b) | unordered)
    yield Case("OpIsNan $T $a", (b,), np.isnan(b))
    yield Case("OpIsInf $T $a", (b,), np.isinf(b))
    yield Case(std("NMin", "$a $b"), (a, b), np.fmin(a, b))
    yield Case(std("NMax", "$a $b"), (a, b), np.fmax(a, b))
    c = np.roll(a, 31)
    yield Case(std("NClamp", "$a $b $c"), (a, b, c), np.fmin(np.fmax(a, b), c), defined=~(b > c))


def rounded_operations(dtype):
    eps = float(np.finfo(dtype).eps)
    a, b, c = (spread(dtype, -4, 4, 0, 1, seed=seed) for seed in range(3))
    x, y, z = wide(a), wide(b), wide(c)
    t, positive = spread(dtype, 0, 1, 0.5), spread(dtype, 1e-3, 6e4, 1, 4, 0.25)
    yield near(std("Fma", "$a $b $c"), (a, b, c), x * y + z, 1, np.abs(x * y) * eps)
    yield near(std("FMix", "$a $b $c"), (a, b, t), x + (y - x) * wide(t), 0, 16 * eps)
    s = np.clip((z - x) / (y - x), 0, 1)
    smooth = s * s * (3 - 2 * s)
    yield near(std("SmoothStep", "$a $b $c"), (a, b, c), smooth, 0, 16 * eps, defined=x + 0.5 < y)
    # Vulkan asks no more of 64-bit floats than of 32-bit ones.
    ulps = 2**29 if dtype == np.float64 else 1
    yield near(std("Sqrt"), (positive,), np.sqrt(wide(positive)), 4.5 * ulps)
    yield near(std("InverseSqrt"), (positive,), wide(positive) ** -0.5, 2 * ulps)


def transcendental(dtype):
    half, eps = dtype == np.float16, float(np.finfo(dtype).eps)
    angle, unit = spread(dtype, -3.14, 3.14, 0, np.pi / 2), spread(dtype, -1, 1, 0, 0.5)
    power = spread(dtype, *((-9, 10) if half else (-80, 80)), 0, 1)
    positive = np.exp(power)
    small, base = spread(dtype, -4, 4, 0, 1, seed=1), spread(dtype, 0.25, 8, 1, 2)
    x, sine, log = wide(small), 2.0 ** (-7 if half else -11), 2.0 ** (-7 if half else -21)
    inverse = 5 if half else 4096

    def case(name, argument, function, ulps=0.0, absolute=0.0, defined=True):
        return near(std(name), (argument,), function(wide(argument)), ulps, absolute, defined)

    yield case("Radians", small, np.radians, 2)
    yield case("Degrees", small, np.degrees, 2)
    yield case("Sin", angle, np.sin, 0, sine)
    yield case("Cos", angle, np.cos, 0, sine)
    yield case("Tan", unit, np.tan, 2.5, 5 * sine)
    yield case("Asin", unit, np.arcsin, inverse, sine)
    yield case("Acos", unit, np.arccos, inverse, sine)
    yield case("Atan", power, np.arctan, inverse)
    defined = (small != 0) | (angle != 0)
    yield near(
        std("Atan2", "$a $b"), (small, angle), np.arctan2(x, wide(angle)), inverse, 0, defined
    )
    yield case("Exp", power, np.exp, 3 + 2 * np.abs(wide(power)))
    yield case("Exp2", power, np.exp2, 3 + 2 * np.abs(wide(power)))
    yield case("Log", positive, np.log, 3, log)
    yield case("Log2", positive, np.log2, 3, log)
    yield near(std("Pow", "$a $b"), (base, small), wide(base) ** x, 64, defined=True)
    # These inherit the errors of exp and log.
    yield case("Sinh", small, np.sinh, 12, 4 * eps)
    yield case("Cosh", small, np.cosh, 12)
    yield case("Tanh", small, np.tanh, 24, 4 * eps)
    yield case("Asinh", small, np.arcsinh, 24, 2 * log)
    yield case("Acosh", base, np.arccosh, 24, 2 * log, defined=(base == 1) | (base > 1.1))
    yield case("Atanh", unit, np.arctanh, 24, 2 * log, defined=np.abs(unit) < 0.95)


def geometry(dtype):
    """Small integers, so that sums of products are exact in any order."""
    rng = np.random.default_rng(2)
    rough = 8 * float(np.finfo(np.float16 if dtype == np.float16 else np.float32).eps)

    def whole(*shape):
        return rng.integers(-4, 5, (THREADS, *shape)).astype(dtype)

    s, u, v, w, pair = whole(), whole(3), whole(3), whole(3), whole(2)
    dot = (u * v).sum(-1, keepdims=True)
    length = np.linalg.norm(wide(u), axis=-1)
    yield Case("OpDot $T $a $b", (u, v), dot[:, 0])
    yield Case("OpVectorTimesScalar $T $a $b", (u, s), u * s[:, None])
    yield Case(std("Cross", "$a $b"), (u, v), np.cross(u, v))
    yield Case(std("Reflect", "$a $b"), (u, v), u - 2 * dot * v)
    yield Case(std("FaceForward", "$a $b $c"), (w, u, v), np.where(dot < 0, w, -w))
    yield near(std("Length"), (u,), length, 0, 8 * rough)
    yield near(std("Length"), (s,), np.abs(wide(s)), 0, 4 * rough)
    yield near(
        std("Distance", "$a $b"), (u, v), np.linalg.norm(wide(u - v), axis=-1), 0, 16 * rough
    )
    yield near(std("Normalize"), (u,), wide(u) / length[:, None], 0, rough)
    yield near(std("Normalize"), (s,), np.sign(wide(s)), 0, rough, defined=s != 0)
    ray, normal = u / dtype(4), np.resize(np.eye(3, dtype=dtype), u.shape)
    eta = np.resize(np.array([0.5, 1, 1.5, 2], dtype), THREADS)
    e, cosine = wide(eta)[:, None], wide((ray * normal).sum(-1, keepdims=True))
    k = 1 - e * e * (1 - cosine**2)
    bent = np.where(k < 0, 0, e * ray - (e * cosine + np.sqrt(k)) * normal)
    yield near(std("Refract", "$a $b $c"), (ray, normal, eta), bent, 0, 2 * rough)

    m, n = whole(2, 3), whole(4, 2)
    yield Case("OpMatrixTimesScalar $T $a $b", (m, s), m * s[:, None, None])
    yield Case("OpMatrixTimesVector $T $a $b", (m, pair), np.einsum("tcr,tc->tr", m, pair))
    yield Case("OpVectorTimesMatrix $T $a $b", (u, m), np.einsum("tr,tcr->tc", u, m))
    yield Case("OpMatrixTimesMatrix $T $a $b", (m, n), n @ m)
    yield Case("OpOuterProduct $T $a $b", (u, pair), pair[:, :, None] * u[:, None, :])
    yield Case("OpTranspose $T $a", (m,), m.transpose(0, 2, 1))
    for size in 2, 3, 4:
        square = np.sign(whole(size, size)) + np.eye(size, dtype=dtype) * 2
        determinant = np.rint(np.linalg.det(wide(square)))
        yield Case(std("Determinant"), (square,), determinant.astype(dtype))
        regular = (determinant != 0)[:, None, None]
        inverse = np.linalg.inv(np.where(regular, wide(square), np.eye(size)))
        tolerance = rough * (1 + np.abs(inverse))
        yield near(std("MatrixInverse"), (square,), inverse, 0, tolerance, regular)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_scalars(device, group_size, dtype):
    cases = [*exact_operations(dtype), *special_values(dtype), *rounded_operations(dtype)]
    if dtype != np.float64:  # GLSL.std.450 has none of these for 64 bits.
        cases += transcendental(dtype)
    check(device, cases, group_size)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_vectors_and_matrices(device, group_size, dtype):
    a, b = (vectors(each, 2) for each in pairs([0, 1, -1.5, 2.5, np.nan], dtype))
    kind, exponent = type_name(dtype, [2]), "v2i32"
    modf = f"$both = OpExtInst %s_{kind}_{kind} %std ModfStruct $a"
    frexp = f"$both = OpExtInst %s_{kind}_{exponent} %std FrexpStruct $a"
    cases = [
        Case("OpFOrdLessThan $T $a $b", (a, b), a < b),
        Case("OpIsNan $T $a", (a,), np.isnan(a)),
        Case(std("NMax", "$a $b"), (a, b), np.fmax(a, b)),
        Case(f"{modf}; OpCompositeExtract $T $both 1", (a,), np.modf(a)[1], defined=a == a),
        Case(f"{frexp}; OpCompositeExtract $T $both 1", (a,), np.frexp(a)[1], defined=a == a),
    ]
    check(device, [*cases, *geometry(dtype)], group_size)
