"""The MSL library's integer functions, against Python's own integers."""

import itertools

import numpy as np
import pytest

from msl_cases import DTYPES, evaluate


def references(info):
    width = info.bits
    mask = (1 << width) - 1

    def saturate(value):
        return min(max(value, info.min), info.max)

    def digits(x):
        return f"{x & mask:0{width}b}"

    def field(x):
        value = x >> 2 & 31
        return value - 32 if info.min and value >= 16 else value

    return {
        "abs(x)": lambda x, y, z: abs(x),
        "absdiff(x, y)": lambda x, y, z: abs(x - y),
        "addsat(x, y)": lambda x, y, z: saturate(x + y),
        "clamp(x, min(y, z), max(y, z))": lambda x, y, z: sorted([x, y, z])[1],
        "clz(x)": lambda x, y, z: width - (x & mask).bit_length(),
        "ctz(x)": lambda x, y, z: width - len(digits(x).rstrip("0")),
        "extract_bits(x, 2, 5)": lambda x, y, z: field(x),
        f"extract_bits(x, 0, {width})": lambda x, y, z: x,
        "extract_bits(x, 3, 0)": lambda x, y, z: 0,
        "hadd(x, y)": lambda x, y, z: (x + y) >> 1,
        "insert_bits(x, y, 3, 4)": lambda x, y, z: x & ~0x78 | (y & 15) << 3,
        f"insert_bits(x, y, 0, {width})": lambda x, y, z: y,
        "madhi(x, y, z)": lambda x, y, z: (x * y >> width) + z,
        "madsat(x, y, z)": lambda x, y, z: saturate(x * y + z),
        "max3(x, y, z)": max,
        "median3(x, y, z)": lambda x, y, z: sorted([x, y, z])[1],
        "min3(x, y, z)": min,
        "mulhi(x, y)": lambda x, y, z: x * y >> width,
        "popcount(x)": lambda x, y, z: digits(x).count("1"),
        "reverse_bits(x)": lambda x, y, z: int(digits(x)[::-1], 2),
        "rhadd(x, y)": lambda x, y, z: (x + y + 1) >> 1,
        "rotate(x, y)": lambda x, y, z: int((2 * digits(x))[y % width :][:width], 2),
        "subsat(x, y)": lambda x, y, z: saturate(x - y),
        "select(x, y, z > 3)": lambda x, y, z: y if z > 3 else x,
        "(x & y) ^ (~x | z)": lambda x, y, z: (x & y) ^ (~x | z),
        "x >> (y & 7)": lambda x, y, z: x >> (y & 7),
        "x << (y & 7)": lambda x, y, z: x << (y & 7),
        "x % 7": lambda x, y, z: abs(x) % 7 * (-1 if x < 0 else 1),
    }


@pytest.mark.parametrize(
    ("scalar", "lanes"),
    [("char", 4), ("ushort", 1), ("int", 1), ("uint", 3), ("long", 2), ("ulong", 1)],
)
def test_integer_functions(device, scalar, lanes):
    dtype = DTYPES[scalar]
    info = np.iinfo(dtype)
    edges = np.array([0, 1, 2, 37, info.max // 2, info.max - 1, info.max, info.min], dtype)
    rows = np.array(list(itertools.product(np.append(edges, ~edges[:4]), repeat=3)))
    random = np.random.default_rng(0).integers(info.min, info.max, (120, 3), dtype)
    rows = np.vstack([rows, random])
    cases = references(info)
    results = evaluate(device, cases, scalar, scalar, *rows.T, lanes=lanes)
    for expression, reference in cases.items():
        wrapped = [reference(*row) % (1 << info.bits) for row in rows.tolist()]
        expected = np.array(wrapped, np.uint64).astype(dtype)
        np.testing.assert_array_equal(results[expression], expected, err_msg=expression)


@pytest.mark.parametrize("scalar", ["int", "uint", "long"])
def test_division_by_constants(device, scalar):
    info = np.iinfo(DTYPES[scalar])
    random = np.random.default_rng(0).integers(info.min, info.max, 500, DTYPES[scalar])
    x = np.hstack([random, random >> 20, np.array([0, 1, info.min, info.max], random.dtype)])
    divisors = [1, 2, 3, 7, 32, 641, 1000, 2**30, 2**31 - 1]
    results = evaluate(device, [f"x {op} {d}" for d in divisors for op in "/%"], scalar, scalar, x)
    for divisor in divisors:
        rest = np.fmod(x, divisor)
        np.testing.assert_array_equal(results[f"x % {divisor}"], rest)
        np.testing.assert_array_equal(results[f"x / {divisor}"], (x - rest) // divisor)


def test_a_saturating_sum_beside_a_division(device):
    edges = np.uint64([0, 1, 37, 5 << 32, 2**63, 2**64 - 1])
    x, y = (each.ravel() for each in np.meshgrid(edges, edges))
    sums = ["x + y < x ? ~0ul : x + y", "x + min(y, ~x)", "x + y | -ulong(x + y < y)"]
    results = evaluate(device, [*sums, "x / 7"], "ulong", "ulong", x, y)
    for each in sums:
        np.testing.assert_array_equal(results[each], x + np.minimum(y, ~x), each)
