"""The accuracy and special values of the functions that kernlet builds for cuda and cpu."""

import numpy as np
import pytest

import kernlet as kl

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNT = 4000
ROUNDED = {
    **{f"{name}(x)": getattr(np, name) for name in ["exp", "exp2", "log", "log2"]},
    **{f"{name}(x)": getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    "asin(x)": np.arcsin,
    "acos(x)": np.arccos,
    "atan(x)": np.arctan,
    "asinh(x)": np.arcsinh,
    "acosh(x)": np.arccosh,
    "atanh(x)": np.arctanh,
    "atan2(x, y)": np.arctan2,
    "pow(x, y)": np.power,
}
EXACT = {
    "x % y": np.fmod,
    "ldexp(x, i32(max(y, -5000)))": lambda x, y: np.ldexp(
        x, np.int32(np.fmax(y, -5e3).clip(max=5e3))
    ),
    "modf(x).fract": lambda x: np.modf(x)[0],
    "frexp(x).fract": lambda x: np.frexp(x)[0],
    "T(frexp(x).exp)": lambda x: np.where(np.isfinite(x), np.frexp(x)[1], 0),
}
ULPS = dict.fromkeys(ROUNDED, 3) | {"pow(x, y)": 4} | dict.fromkeys(EXACT, 0)


def operands(dtype):
    """Every pair of special values, then pairs from the ranges that the functions find hard."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    special = [0, 0.5, 1, 2, 3, 1 + info.eps, 1 - info.epsneg, 2 / info.eps - 1, np.inf, np.nan]
    special += [info.smallest_subnormal, info.tiny, info.max]
    special += [16367173 * 2.0**72]  # Less than 2e-9 from a multiple of pi / 2.
    special = np.array([*special, *np.negative(special)], dtype)

    def spread(low, high):
        return rng.uniform(low, high, COUNT)

    sizes = [
        2 ** spread(info.minexp - info.nmant, info.maxexp),
        2 ** spread(-15, 45),
        1 + spread(-1, 1) * 2 ** spread(-info.nmant, 0),
        np.rint(2 ** spread(0, 45)) * np.pi / 2,
        spread(0, 1.2 * info.maxexp),
        spread(0, 4),
        spread(0.5, 1.5),
    ]
    x = np.concatenate([size * rng.choice([-1, 1], COUNT) for size in sizes]).astype(dtype)
    # With these, pow's results span the whole range.
    exponents = rng.uniform(-1.2, 1.1, len(x)) * info.maxexp / np.log2(np.abs(x))
    xs = [np.repeat(special, len(special)), x, np.abs(x), x]
    ys = [np.tile(special, len(special)), rng.permutation(x), exponents, np.rint(exponents)]
    return np.concatenate(xs), np.concatenate(ys).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("expression", ULPS)
def test_results_are_within_a_few_units_of_numpys(device, expression, dtype):
    if device.id.startswith("vulkan"):
        pytest.skip("Vulkan's drivers promise less")
    info = np.finfo(dtype)
    kernel = device.kernel(f"""
        alias T = f{info.bits};
        @group(0) @binding(0) var<storage, read> pairs: array<vec2<T>>;
        @group(0) @binding(1) var<storage, read_write> found: array<T>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let x = pairs[id.x].x;
            let y = pairs[id.x].y;
            found[id.x] = {expression};
        }}""")
    x, y = operands(dtype)
    found = np.zeros_like(x)
    kernel(np.stack([x, y], -1), found, threads=len(x))

    arguments = np.longdouble([x, y] if "y" in expression else [x])
    exact = (ROUNDED | EXACT)[expression](*arguments)
    rounded = exact.astype(dtype)
    unit = np.spacing(np.minimum(np.abs(rounded), info.max / 2 * 1.5).astype(dtype))
    near = (np.abs(found - exact) / unit < ULPS[expression]) & (exact != 0)
    right = (near | (found == rounded)) & (np.signbit(found) == np.signbit(rounded))
    wrong = np.where(np.isnan(exact), ~np.isnan(found), ~right)
    assert not wrong.any(), np.stack([x, y, found, rounded], -1)[wrong]


DOUBLES = """
@group(0) @binding(0) var<storage, read_write> x: array<f64>;
override scale: f64 = 2;
@compute @workgroup_size(1) fn main() { BODY }
"""


def test_f64_mixes_with_vectors_constants_and_names_of_other_functions(device):
    source = DOUBLES.replace(
        "BODY",
        """let step = x[0];
        let waves = sin(vec2(step, exp(scale)));
        x[1] = pow(step, 3) + waves.x + waves.y + f64(cos(f32(step) * 0));
        x[2] = trunc(degrees(atan2(step, 1)));""",
    )
    if device.backend == "vulkan":
        with pytest.raises(kl.CompileError, match=r"no sin of an f64|'f64', which"):
            device.kernel(source)
        return
    x = np.array([1.5, 0, 0])
    device.kernel(source)(x, threads=1)
    expected = [1.5**3 + np.sin(1.5) + np.sin(np.exp(2)) + 1, np.trunc(np.degrees(np.arctan(1.5)))]
    np.testing.assert_allclose(x[1:], expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [("x[1] = y;", "`y`|'y'"), ("let step = 1; x[1] = f64(pow(step, step));", "`pow`")],
)
def test_a_fault_after_the_sine_of_an_f64_is_found(wrong, cause):
    with pytest.raises(kl.CompileError, match=cause) as error:
        kl.Device("cpu").kernel(DOUBLES.replace("BODY", "x[0] = sin(x[0]);\n" + wrong))
    assert error.value.line == 5


@pytest.mark.parametrize(("real", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_the_product_of_two_calls_may_be_negative(device, real, dtype):
    """A kernel with this many calls does not write them all out in place."""
    if real == "f64" and device.backend == "vulkan":
        pytest.skip("Vulkan has no cos of an f64")
    pairs = 60
    body = "".join(
        f"""let p{n} = cos(x[i + {2 * n}]) * cos(x[i + {2 * n + 1}]);
        y[i + {2 * n}] = abs(p{n});
        if p{n} >= 0 {{ y[i + {2 * n + 1}] = 1; }}"""
        for n in range(pairs)
    )
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<storage, read> x: array<{real}>;
        @group(0) @binding(1) var<storage, read_write> y: array<{real}>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) l: u32) {{
            let i = l * {2 * pairs}; {body}
        }}""")
    x = np.random.default_rng(0).choice([0.5, 1, 2, 2.5], (8 * pairs, 2)).astype(dtype)
    y = np.zeros_like(x)
    kernel(x, y, threads=8)
    products = np.cos(x).prod(axis=1)
    np.testing.assert_allclose(y, np.stack([abs(products), products >= 0], axis=1), atol=1e-3)
