"""WGSL's integer and logical operations and its conversions, at the edges, against NumPy."""

import itertools

import numpy as np
import pytest

from helpers import needs
from wgsl_cases import DTYPES, THREADS, Case, check, integers, sample, ulp, wgsl_type

FEATURES = {"i64": "i64", "u64": "i64", "i16": "i16", "u16": "i16", "f16": "f16", "f64": "f64"}


def exact(function, scalar, *arrays):
    """Applies `function` to Python's unbounded integers, and wraps the results into `scalar`."""
    bits = np.iinfo(DTYPES[scalar]).bits
    values = [function(*map(int, each)) % 2**bits for each in np.broadcast(*arrays)]
    return np.array(values, f"u{bits // 8}").view(DTYPES[scalar]).reshape(arrays[0].shape)


def operators(scalar):
    info = np.iinfo(DTYPES[scalar])

    def undefined(a, b):
        return b == 0 or (a == info.min and b == -1)

    def divide(a, b):
        return a if undefined(a, b) else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)

    rows = {
        "a + b": lambda a, b: a + b,
        "a - b": lambda a, b: a - b,
        "a * b": lambda a, b: a * b,
        "a / b": divide,
        "a % b": lambda a, b: 0 if undefined(a, b) else a - b * divide(a, b),
        "a & b": lambda a, b: a & b,
        "a | b": lambda a, b: a | b,
        "a ^ b": lambda a, b: a ^ b,
        "~a": lambda a, b: ~a,
        "abs(a)": lambda a, b: abs(a),
        "min(a, b)": min,
        "max(a, b)": max,
        "clamp(a, b, ~a)": lambda a, b: min(max(a, b), ~a if info.min else info.max - a),
        "select(a, b, a + b > a)": lambda a, b: (
            b if (a + b - info.min) % 2**info.bits + info.min > a else a
        ),
    }
    if info.min:
        rows |= {"-a": lambda a, b: -a, "sign(a)": lambda a, b: (a > 0) - (a < 0)}
    return rows


def bit_functions(signed):
    def unsigned(a):
        return a % 2**32

    def trailing(a):
        return (a & -a).bit_length() - 1

    def field(offset, count):
        offset = min(offset, 32)
        return offset, min(count, 32 - offset)

    def extract(a, b, c, d):
        offset, count = field(c, d)
        value = unsigned(a) >> offset & (2**count - 1)
        return value - 2**count if signed and count and value >> (count - 1) else value

    def insert(a, b, c, d):
        offset, count = field(c, d)
        mask = (2**count - 1) << offset
        return a & ~mask | b << offset & mask

    return {
        "countOneBits(a)": lambda a, *_: unsigned(a).bit_count(),
        "countLeadingZeros(a)": lambda a, *_: 32 - unsigned(a).bit_length(),
        "countTrailingZeros(a)": lambda a, *_: trailing(a) if a else 32,
        "firstLeadingBit(a)": lambda a, *_: (~a if a < 0 else a).bit_length() - 1,
        "firstTrailingBit(a)": lambda a, *_: trailing(a),
        "reverseBits(a)": lambda a, *_: int(f"{unsigned(a):032b}"[::-1], 2),
        "extractBits(a, c, d)": extract,
        "insertBits(a, b, c, d)": insert,
    }


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.mark.parametrize("scalars", [("i32", "u32"), ("i64", "u64"), ("i16", "u16")], ids="-".join)
def test_operators(device, scalars, rng):
    needs(device, *{FEATURES[scalar] for scalar in scalars if scalar in FEATURES})
    cases = []
    for scalar, shape in zip([*scalars, *scalars], [(), (), (3,), (4,)], strict=True):
        a, b = integers(rng, scalar, shape), integers(rng, scalar, shape, turn=1)
        for expression, function in operators(scalar).items():
            cases.append(Case(expression, (a, b), scalar, exact(function, scalar, a, b)))
        for expression, expected in {
            "a == b": a == b,
            "a != b": a != b,
            "a < b": a < b,
            "a <= b": a <= b,
            "a > b": a > b,
            "a >= b": a >= b,
        }.items():
            cases.append(Case(expression, (a, b), "bool", expected))
        by = rng.integers(0, 140, a.shape, np.uint32)
        by.flat[::5], by.flat[1::7] = a.itemsize * 8, 2**32 - 1
        within = (by % (a.itemsize * 8)).astype(a.dtype)
        cases += [
            Case("a << b", (a, by), scalar, a << within),
            Case("a >> b", (a, by), scalar, a >> within),
        ]
        if shape:
            cases.append(Case("dot(a, b)", (a, b), scalar, (a * b).sum(1, dtype=a.dtype)))
            cases.append(Case("a.x * b + a - b.y", (a, b), scalar, a[:, :1] * b + a - b[:, 1:2]))
            quotient = exact(operators(scalar)["a / b"], scalar, a, b[:, :1])
            cases.append(Case("a / b.x", (a, b), scalar, quotient))
    check(device, cases)


def test_bit_functions(device, rng):
    cases = []
    for scalar, shape in [("i32", ()), ("u32", ()), ("i32", (2,)), ("u32", (3,))]:
        a, b = integers(rng, scalar, shape, turn=1), integers(rng, scalar, shape)
        a[-20:] = a[-20:] >> 9 << 4
        c, d = rng.choice(np.uint32([0, 1, 5, 16, 31, 32, 33, 2**32 - 1]), (2, THREADS))
        per_lane = [each.reshape(-1, *[1] * len(shape)) for each in (c, d)]
        for expression, function in bit_functions(scalar == "i32").items():
            cases.append(
                Case(expression, (a, b, c, d), scalar, exact(function, scalar, a, b, *per_lane))
            )
    words = [integers(rng, "u32", (), turn) for turn in (0, 1)]
    for letter, scalar, byte in [("I", "i32", np.int8), ("U", "u32", np.uint8)]:
        x, y = (word.view(byte).reshape(-1, 4).astype(DTYPES[scalar]) for word in words)
        large = integers(rng, scalar, (4,)) >> rng.integers(0, 31, (THREADS, 4)).astype(x.dtype)
        clamped = np.clip(large, np.iinfo(byte).min, np.iinfo(byte).max)
        cases += [
            Case(f"dot4{letter}8Packed(a, b)", words, scalar, (x * y).sum(1)),
            Case(f"unpack4x{letter}8(a)", words, scalar, x),
            Case(f"pack4x{letter}8(a)", (large,), "u32", large.astype(byte).view(np.uint32)[:, 0]),
            Case(
                f"pack4x{letter}8Clamp(a)",
                (large,),
                "u32",
                clamped.astype(byte).view(np.uint32)[:, 0],
            ),
        ]
    check(device, cases)


def test_logic(device, rng):
    a, b, c = rng.random((3, THREADS, 3)) < 0.5
    rows = {
        "!a": ~a,
        "a & b": a & b,
        "a | b": a | b,
        "a == b": a == b,
        "a != b": a != b,
        "all(a)": a.all(1),
        "any(a)": a.any(1),
        "all(a.x) != any(b.x)": a[:, 0] != b[:, 0],
        "(a.x && b.y) || !c.z": a[:, 0] & b[:, 1] | ~c[:, 2],
        "(a.x & b.y) | c.z": a[:, 0] & b[:, 1] | c[:, 2],
        "select(a, b, c)": np.where(c, b, a),
        "select(a, b, c.x)": np.where(c[:, :1], b, a),
    }
    check(device, [Case(text, (a, b, c), "bool", expected) for text, expected in rows.items()])


def conversion(rng, source, target, shape):
    if source == "bool":
        a = rng.random((THREADS, *shape)) < 0.5
    elif source.startswith("f"):
        top = 6e4 if "f16" in (source, target) else 1e30
        edges = [0, -0.0, 0.9, -0.9, -1.5, 2**15, 2**31, -(2**31), 2**32, 2**63, 2**64, top, -top]
        a = sample(rng, source, shape, -top, top, edges)
        a[THREADS // 2 :] = sample(rng, source, shape, -300, 300)[THREADS // 2 :]
    else:
        a = integers(rng, source, shape, turn=1)
        a = a % 2000 if target == "f16" else a
    expression = f"{wgsl_type(target, shape)}(a)"
    if target.startswith("f"):
        return Case(
            expression, (a,), target, a.astype(np.float64), ulp(a.astype(np.float64), target)
        )
    if source.startswith("f") and target != "bool":
        # The nearest value that both types hold.
        info = np.iinfo(DTYPES[target])
        spare = max(info.max.bit_length() - np.finfo(a.dtype).nmant - 1, 0)
        highest = info.max >> spare << spare
        return Case(
            expression, (a,), target, exact(lambda x: min(max(x, info.min), highest), target, a)
        )
    return Case(expression, (a,), target, a.astype(DTYPES[target]))


@pytest.mark.parametrize("extra", [(), ("f16",), ("f64",), ("i64", "u64"), ("i16", "u16")], ids=str)
def test_conversions(device, extra, rng):
    needs(device, *{FEATURES[scalar] for scalar in extra})
    pairs = itertools.permutations(["bool", "i32", "u32", "f32", *extra], 2)
    pairs = [pair for pair in pairs if not extra or set(pair) & set(extra)]
    cases = [conversion(rng, *pair, shape) for pair in pairs for shape in [(), (3,)]]
    check(device, cases, "f16" if "f16" in extra else "")


def test_bitcasts(device, rng):
    floats = sample(rng, "f32", (4,), -1e30, 1e30, [0, -0.0, 1])
    cases = []
    for source, target in itertools.permutations(["f32", "i32", "u32"], 2):
        a, expected = floats.view(DTYPES[source]), floats.view(DTYPES[target])
        cases.append(Case(f"bitcast<vec4<{target}>>(a)", (a,), target, expected))
        cases.append(Case(f"bitcast<{target}>(a.y)", (a,), target, expected[:, 1]))
    if "f16" in device.features:
        halves = sample(rng, "f16", (4,), -100, 100)
        cases.append(Case("bitcast<vec2u>(a)", (halves,), "u32", halves.view(np.uint32)))
        cases.append(Case("bitcast<vec2h>(a.x)", (halves.view(np.uint32),), "f16", halves[:, :2]))
    check(device, cases, "f16" if "f16" in device.features else "")


def test_random_logic_on_a_few_bools_matches_numpy(device):
    """NVIDIA's assembler gets some of these wrong unless they are reduced first."""
    rng, count = np.random.default_rng(0), 400
    forms = {
        "!A": lambda a, b, c: ~a,
        "A & B": lambda a, b, c: a & b,
        "A | B": lambda a, b, c: a | b,
        "A != B": lambda a, b, c: a ^ b,
        "select(A, B, C)": lambda a, b, c: np.where(c, b, a),
    }
    x = rng.integers(0, 16, (count, 64), np.uint32)
    text, expected = "", []
    for row in range(count):
        values = [x[row] >> bit & 1 == 0 for bit in range(3)]
        text += f"{{ let w = x[{row}][i];"
        text += "".join(f"let p{bit} = (w & {1 << bit}) == 0;" for bit in range(3))
        for form in rng.choice(list(forms), 5, p=[0.1, 0.3, 0.3, 0.1, 0.2]):
            picks = rng.integers(0, len(values), 3)
            text += f"let p{len(values)} = "
            text += (
                form.translate({ord(old): f"p{new}" for old, new in zip("ABC", picks, strict=True)})
                + ";"
            )
            values.append(forms[form](*(values[pick] for pick in picks)))
        text += f"x[{row}][i] = dot(vec4u(vec4(p4, p5, p6, p7)), vec4u(3, 5, 9, 19)); }}\n"
        expected.append(np.array([3, 5, 9, 19]) @ values[4:])
    device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> x: array<array<u32, 64>, {count}>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{ {text} }}
    """)(x, groups=1)
    np.testing.assert_array_equal(x, expected)
