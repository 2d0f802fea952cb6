"""WGSL's floating-point operations against NumPy, within the accuracy that the spec allows.

Where the spec says that a function inherits its accuracy from a formula, the tolerance is a few
steps at the size of that formula's largest term.
"""

import itertools

import numpy as np
import pytest

from helpers import needs
from wgsl_cases import DTYPES, THREADS, Case, check, sample, ulp, wgsl_type

EDGES = (0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.25, 2.0, 100.0, -100.0)
ANY, POSITIVE, UNIT, ANGLE = (-100, 100), (0.01, 100), (-1, 1), (-3.14, 3.14)


def smoothstep(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def arithmetic(scalar):
    """Rows of expression, ranges, reference, and tolerance from the result and the arguments."""

    def steps(count):
        return lambda r, *_: count * ulp(r, scalar)

    def of_terms(count, terms):
        return lambda r, *x: count * ulp(terms(*map(np.abs, x)), scalar)

    return [
        ("-a", [ANY], np.negative, steps(0)),
        ("a + b", [ANY, ANY], np.add, steps(1)),
        ("a - b", [ANY, ANY], np.subtract, steps(1)),
        ("a * b", [ANY, ANY], np.multiply, steps(1)),
        ("a / b", [ANY, POSITIVE], np.divide, steps(2.5)),
        ("a % b", [(2.1, 2.9), (0.99, 1.01)], np.fmod, of_terms(6, np.add)),
        ("a % b", [(-2.9, -2.1), (0.99, 1.01)], np.fmod, of_terms(6, np.add)),
        ("abs(a)", [ANY], np.abs, steps(0)),
        ("ceil(a)", [ANY], np.ceil, steps(0)),
        ("floor(a)", [ANY], np.floor, steps(0)),
        ("round(a)", [ANY], np.rint, steps(0)),
        ("trunc(a)", [ANY], np.trunc, steps(0)),
        ("fract(a)", [ANY], lambda a: a - np.floor(a), steps(1)),
        ("sign(a)", [ANY], np.sign, steps(0)),
        ("saturate(a)", [(-2, 2)], lambda a: np.clip(a, 0, 1), steps(0)),
        ("min(a, b)", [ANY, ANY], np.minimum, steps(0)),
        ("max(a, b)", [ANY, ANY], np.maximum, steps(0)),
        ("clamp(a, b, c)", [ANY, (-50, 0), (0, 50)], np.clip, steps(0)),
        ("step(a, b)", [ANY, ANY], lambda a, b: (a <= b) * 1.0, steps(0)),
        (
            "fma(a, b, c)",
            [ANY] * 3,
            lambda a, b, c: a * b + c,
            of_terms(2, lambda a, b, c: a * b + c),
        ),
        (
            "mix(a, b, c)",
            [ANY, ANY, (0, 1)],
            lambda a, b, c: a + (b - a) * c,
            of_terms(4, lambda a, b, c: a + b),
        ),
        (
            "smoothstep(a, b, c)",
            [(-2, -1), (1, 2), (-3, 3)],
            smoothstep,
            lambda r, *_: 16 * ulp(1.0, scalar),
        ),
        ("sqrt(a)", [POSITIVE], np.sqrt, steps(4.5)),
        ("inverseSqrt(a)", [POSITIVE], lambda a: a**-0.5, steps(2)),
        ("modf(a).fract", [ANY], lambda a: np.modf(a)[0], steps(0)),
        ("modf(a).whole", [ANY], lambda a: np.modf(a)[1], steps(0)),
        ("frexp(a).fract", [ANY], lambda a: np.frexp(a)[0], steps(0)),
    ]


def transcendental(scalar):
    half = scalar == "f16"
    wave, near_one = (2.0**-7, 2.0**-7) if half else (2.0**-11, 2.0**-21)
    arc = 3.91e-3 if half else 6.81e-5

    def step(x):
        return ulp(x, scalar)

    def exponential(r, a):
        return ((1 if half else 3) + 2 * np.abs(a)) * step(r)

    def logarithm(r, a):
        return np.where((a >= 0.5) & (a <= 2), near_one, 3 * step(r))

    def angle(r, *_):
        return (5 if half else 4096) * step(r)

    def hyperbolic(r, a):
        return exponential(np.cosh(a), a) + step(r)

    def through_log(r, a):
        return near_one + 3 * step(r) + 8 * step(np.abs(a) + 1) * np.exp(-np.minimum(r, 0))

    def power(r, a, b):
        return exponential(r, np.log2(r)) + r * np.abs(b) * 2 * logarithm(np.log2(a), a)

    return [
        ("sin(a)", [ANGLE], np.sin, lambda *_: wave),
        ("cos(a)", [ANGLE], np.cos, lambda *_: wave),
        (
            "tan(a)",
            [(-1.4, 1.4)],
            np.tan,
            lambda r, a: wave * (1 + np.abs(r)) / np.cos(a) + 3 * step(r),
        ),
        ("asin(a)", [UNIT], np.arcsin, lambda r, a: np.maximum(arc, angle(r))),
        ("acos(a)", [UNIT], np.arccos, lambda r, a: np.maximum(arc, angle(r))),
        ("atan(a)", [ANY], np.arctan, angle),
        ("atan2(a, b)", [(0.1, 50), (-50, -0.1)], np.arctan2, angle),
        ("atan2(a, b)", [(-50, -0.1), (0.1, 50)], np.arctan2, angle),
        ("sinh(a)", [(-5, 5)], np.sinh, hyperbolic),
        ("cosh(a)", [(-5, 5)], np.cosh, hyperbolic),
        ("tanh(a)", [(-5, 5)], np.tanh, lambda r, a: np.maximum(1e-5, 3 * exponential(1.0, a))),
        ("asinh(a)", [(-2, 20)], np.arcsinh, through_log),
        ("acosh(a)", [(1.5, 20)], np.arccosh, through_log),
        ("atanh(a)", [(-0.9, 0.9)], np.arctanh, through_log),
        ("exp(a)", [(-8, 8)], np.exp, exponential),
        ("exp2(a)", [(-12, 12)], np.exp2, exponential),
        ("log(a)", [POSITIVE], np.log, logarithm),
        ("log2(a)", [POSITIVE], np.log2, logarithm),
        ("pow(a, b)", [(0.1, 10), (-3, 3)], np.power, power),
        ("degrees(a)", [ANY], np.degrees, lambda r, a: 2 * step(r)),
        ("radians(a)", [ANY], np.radians, lambda r, a: 2 * step(r)),
    ]


def wide(arrays):
    return [array.astype(np.float64) for array in arrays]


def componentwise(rows, scalar, rng):
    """Each row on scalars, and on one size of vector."""
    for (expression, ranges, reference, tolerance), size in zip(rows, itertools.cycle((2, 3, 4))):
        for shape in [(), (size,)]:
            arguments = [sample(rng, scalar, shape, *span, EDGES) for span in ranges]
            expected = reference(*wide(arguments))
            yield Case(
                expression, arguments, scalar, expected, tolerance(expected, *wide(arguments))
            )


def comparisons_and_exponents(scalar, rng):
    for shape in [(), (3,)]:
        a, b = (np.rint(sample(rng, scalar, shape, -3, 3, EDGES)) for _ in "ab")
        for symbol, compare in {
            "==": np.equal,
            "!=": np.not_equal,
            "<": np.less,
            "<=": np.less_equal,
            ">": np.greater,
            ">=": np.greater_equal,
        }.items():
            yield Case(f"a {symbol} b", (a, b), "bool", compare(a, b))
        x = sample(rng, scalar, shape, *ANY, EDGES)
        exponent = rng.integers(-4, 8, x.shape, np.int32)
        yield Case(f"{wgsl_type('i32', shape)}(frexp(a).exp)", (x,), "i32", np.frexp(x)[1])
        scaled = np.ldexp(x.astype(np.float64), exponent)
        yield Case("ldexp(a, b)", (x, exponent), scalar, scaled, ulp(scaled, scalar))
        yield Case("select(a, b, c)", (x, b, a > 0), scalar, np.where(a > 0, b, x))


def dot(a, b):
    return (a * b).sum(-1, keepdims=True)


def geometry(scalar, rng):
    near = 64 * np.finfo(DTYPES[scalar]).eps
    for size in (2, 3, 4):
        given = [sample(rng, scalar, (size,), *UNIT) for _ in "abc"]
        factor = sample(rng, scalar, (), 0.2, 0.4)
        a, b, c, s = *wide(given), factor.astype(np.float64)[:, None]
        root = np.sqrt(1 - s * s * (1 - dot(b, a) ** 2))
        rows = {
            "dot(a, b)": dot(a, b)[:, 0],
            "length(a)": np.linalg.norm(a, axis=1),
            "length(a.x)": np.abs(a[:, 0]),
            "distance(a, b)": np.linalg.norm(a - b, axis=1),
            "distance(a.x, b.y)": np.abs(a[:, 0] - b[:, 1]),
            "normalize(a)": a / np.linalg.norm(a, axis=1, keepdims=True),
            "mix(a, b, d)": a + (b - a) * s,
            "a * d + d / (2 + b) - (d - c)": a * s + s / (2 + b) - (s - c),
            "reflect(a, b)": a - 2 * dot(b, a) * b,
            "refract(a, b, d)": s * a - (s * dot(b, a) + root) * b,
            "faceForward(a, b, b * sign(c.x))": np.where(c[:, :1] < 0, a, -a),
        }
        if size == 3:
            rows["cross(a, b)"] = np.cross(a, b)
        for expression, expected in rows.items():
            yield Case(expression, (*given, factor), scalar, expected, near)


def matrices(scalar, shapes_of_matrices, rng):
    near = 64 * np.finfo(DTYPES[scalar]).eps
    pool = sample(rng, scalar, (4, 4, 4), *UNIT)
    for columns, rows in shapes_of_matrices:
        given = [
            pool[:, 0, :columns, :rows],
            pool[:, 1, :rows, :columns],
            pool[:, 2, 0, :columns],
            pool[:, 2, 1, :rows],
        ]
        a, b, c, d = wide(given)
        results = {
            "a * b": np.einsum("tkr,tck->tcr", a, b),
            "a * c": np.einsum("tcr,tc->tr", a, c),
            "d * a": np.einsum("tr,tcr->tc", d, a),
            "c.x * a + transpose(b) * d.y - a": (c[:, :1, None] - 1) * a
            + b.swapaxes(1, 2) * d[:, 1:2, None],
        }
        if columns == rows:
            results["determinant(a)"] = np.linalg.det(a)
        for expression, expected in results.items():
            used = given[: max(i for i, name in enumerate("abcd") if name in expression) + 1]
            yield Case(expression, used, scalar, expected, near)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def check_for(device, scalar, cases):
    if scalar != "f32":
        needs(device, scalar)
    check(device, list(cases), "f16" if scalar == "f16" else "")


@pytest.mark.parametrize("scalar", ["f32", "f16", "f64"])
def test_arithmetic(device, scalar, rng):
    cases = [
        *componentwise(arithmetic(scalar), scalar, rng),
        *comparisons_and_exponents(scalar, rng),
    ]
    check_for(device, scalar, cases)


@pytest.mark.parametrize("scalar", ["f32", "f16"])
def test_transcendental_functions(device, scalar, rng):
    check_for(device, scalar, componentwise(transcendental(scalar), scalar, rng))


@pytest.mark.parametrize("group", [1, 64])
def test_inverse_square_roots_of_every_size(device, group):
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @compute @workgroup_size({group}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            x[id.x] = inverseSqrt(x[id.x]);
        }}""")
    x = np.float32([*np.geomspace(1.2e-38, 3e38, 5000), 0, np.inf])
    expected = np.float32([*np.float64(x[:-2]) ** -0.5, np.inf, 0])
    kernel(x, threads=len(x))
    np.testing.assert_array_max_ulp(x, expected, 2)


@pytest.mark.parametrize("scalar", ["f32", "f16", "f64"])
def test_geometry(device, scalar, rng):
    check_for(device, scalar, geometry(scalar, rng))


@pytest.mark.parametrize("scalar", ["f32", "f16"])
def test_matrices(device, scalar, rng):
    shapes = itertools.product((2, 3, 4), repeat=2) if scalar == "f32" else [(3, 3), (2, 4)]
    check_for(device, scalar, matrices(scalar, shapes, rng))


def test_packing(device, rng):
    cases = []
    for name, dtype in [
        ("4x8snorm", np.int8),
        ("4x8unorm", np.uint8),
        ("2x16snorm", np.int16),
        ("2x16unorm", np.uint16),
    ]:
        info = np.iinfo(dtype)
        low = -1 if info.min else 0
        words = rng.integers(0, 2**32, THREADS, np.uint32)
        words[:3] = [0, 0x80008080, 0xFFFFFFFF]
        codes = words.view(dtype).reshape(THREADS, -1)
        cases.append(
            Case(
                f"unpack{name}(a)", (words,), "f32", np.maximum(codes / info.max, low), 3 * 2.0**-23
            )
        )
        # Away from the halves, where the last bit of the product would decide.
        values = ((codes + rng.uniform(-0.4, 0.4, codes.shape)) / info.max).astype(np.float32)
        values[3], values[4] = 5, -5
        packed = np.rint(np.clip(values.astype(np.float64), low, 1) * info.max).astype(dtype)
        cases.append(Case(f"pack{name}(a)", (values,), "u32", packed.view(np.uint32)[:, 0]))
    halves = sample(rng, "f16", (2,), -60000, 60000, EDGES)
    words, singles = halves.view(np.uint32)[:, 0], halves.astype(np.float32)
    between = sample(rng, "f32", (3,), *ANY, EDGES)
    cases += [
        Case("unpack2x16float(a)", (words,), "f32", singles),
        Case("pack2x16float(a)", (singles,), "u32", words),
        Case("quantizeToF16(a.x)", (singles,), "f32", singles[:, 0]),
        Case("quantizeToF16(a)", (between,), "f32", between, ulp(between, "f16")),
        Case(
            "bitcast<vec3u>(quantizeToF16(a)) & vec3(0x1fff)",
            (between,),
            "u32",
            np.zeros((THREADS, 3)),
        ),
    ]
    check(device, cases)
