"""Each OpGroupNonUniform instruction, among the threads that took a branch.

The shaders are given as GLSL, since Debian's tools are older than some of the instructions.
"""

from dataclasses import dataclass

import numpy as np
import pytest

from helpers import needs

GROUP_SIZE, THREADS = 76, 152
EXTENSIONS = "basic vote arithmetic ballot shuffle shuffle_relative quad clustered rotate"
SCALARS = {
    "int": np.int32,
    "uint": np.uint32,
    "float": np.float32,
    "int8_t": np.int8,
    "uint16_t": np.uint16,
    "float16_t": np.float16,
    "int64_t": np.int64,
    "double": np.float64,
}


@dataclass
class Thread:
    lane: int
    size: int
    values: dict  # Of the active threads in its subgroup, by lane.

    def among(self, test):
        return [value for lane, value in sorted(self.values.items()) if test(lane)]

    def mask(self, test):
        return sum(1 << lane for lane in range(min(self.size, 32)) if test(lane))


def check(device, scalar, cases, x, active="i % 5 != 3", taken=lambda i: i % 5 != 3):
    """Each case maps an expression to its value for a Thread, or to None where it is undefined."""
    stores = "".join(f"y[i][{k}] = T({expression});\n" for k, expression in enumerate(cases))
    lines = [f"GL_KHR_shader_subgroup_{name}" for name in EXTENSIONS.split()]
    lines += [
        f"GL_EXT_shader_subgroup_extended_types_{t}" for t in ["int8", "int16", "int64", "float16"]
    ]
    lines += ["GL_EXT_shader_explicit_arithmetic_types"]
    head = "".join(f"#extension {name} : require\n" for name in lines)
    kernel = device.kernel(
        f"""#version 450\n{head}
        layout(local_size_x = {GROUP_SIZE}) in;
        layout(binding = 0) buffer X {{ T x[]; }};
        layout(binding = 1) buffer Y {{ T y[][{len(cases)}]; }};
        layout(binding = 2) buffer P {{ uvec4 places[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x, lane = gl_SubgroupInvocationID;
            places[i] = uvec4(gl_WorkGroupID.x, gl_SubgroupID, lane, gl_SubgroupSize);
            T v = x[i];
            if ({active}) {{ {stores} }}
        }}""",
        defines={"T": scalar},
    )
    y, places = np.zeros((THREADS, len(cases)), x.dtype), np.zeros((THREADS, 4), np.uint32)
    kernel(x, y, places, threads=THREADS)
    subgroups, faults, judged = {}, {}, set()
    for i in filter(taken, range(THREADS)):
        subgroups.setdefault(tuple(places[i, :2]), {})[int(places[i, 2])] = x[i]
    for i in filter(taken, range(THREADS)):
        thread = Thread(*places[i, 2:].tolist(), subgroups[tuple(places[i, :2])])
        for found, (expression, model) in zip(y[i], cases.items(), strict=True):
            if (expected := model(thread)) is not None:
                judged.add(expression)
                if found != np.array(expected).astype(x.dtype):
                    faults.setdefault(expression, f"thread {i} has {found}, not {expected}")
    assert not faults, "".join(f"\n{expression}: {fault}" for expression, fault in faults.items())
    assert judged == set(cases)


def values_of(scalar):
    """Floats are powers of two near 1, whose sums and products are exact in any order."""
    dtype, rng = np.dtype(SCALARS[scalar]), np.random.default_rng(9)
    if dtype.kind == "f":
        return (np.resize([2, 0.5, 1], THREADS) * rng.choice([1, -1], THREADS)).astype(dtype)
    return rng.integers(0, 256, THREADS * dtype.itemsize, np.uint8).view(dtype) | dtype.type(1)


def reductions(dtype):
    floating = dtype.kind == "f"
    low, high = (-np.inf, np.inf) if floating else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    table = {"Add": (np.add, 0), "Mul": (np.multiply, 1)}
    table |= {"Min": (np.minimum, high), "Max": (np.maximum, low)}
    if not floating:
        table |= {"And": (np.bitwise_and, ~dtype.type(0)), "Or": (np.bitwise_or, 0)}
        table |= {"Xor": (np.bitwise_xor, 0)}
    for name, (function, identity) in table.items():

        def over(test, function=function, identity=identity):
            return lambda t: function.reduce(
                np.array([identity, *t.among(lambda lane: test(lane, t.lane))], dtype), dtype=dtype
            )

        yield name, over


@pytest.mark.parametrize("scalar", SCALARS)
@pytest.mark.without_debug
def test_arithmetic_and_shuffles(device, scalar):
    x = values_of(scalar)
    needs(
        device,
        "subgroups",
        *[f"{x.dtype.kind}{x.itemsize * 8}".replace("u", "i")] * (x.itemsize != 4),
    )
    cases = {
        "subgroupBroadcastFirst(v)": lambda t: t.values[min(t.values)],
        "subgroupBroadcast(v, 2)": lambda t: t.values.get(2),
        "subgroupShuffle(v, (lane * 3) % 4)": lambda t: t.values.get(t.lane * 3 % 4),
        "subgroupShuffleXor(v, 3)": lambda t: t.values.get(t.lane ^ 3),
        "subgroupShuffleUp(v, 2)": lambda t: t.values.get(t.lane - 2),
        "subgroupShuffleDown(v, 1)": lambda t: t.values.get(t.lane + 1),
        "subgroupAllEqual(v)": lambda t: len(set(t.values.values())) == 1,
        "subgroupAllEqual(x[gl_WorkGroupID.x])": lambda t: True,
    }
    for name, over in reductions(x.dtype):
        cases[f"subgroup{name}(v)"] = over(lambda lane, own: True)
        cases[f"subgroupInclusive{name}(v)"] = over(lambda lane, own: lane <= own)
        cases[f"subgroupExclusive{name}(v)"] = over(lambda lane, own: lane < own)
    check(device, scalar, cases, x)


def test_votes_ballots_and_masks(device):
    needs(device, "subgroups")

    def odd(t):
        return [lane for lane, value in sorted(t.values.items()) if value & 2]

    def count(t, test):
        return sum(map(test, odd(t)))

    vote, ballot = "(v & 2) != 0", "subgroupBallot((v & 2) != 0)"
    cases = {
        "subgroupElect()": lambda t: t.lane == min(t.values),
        f"subgroupAll({vote})": lambda t: len(odd(t)) == len(t.values),
        "subgroupAll(i % 5 != 3)": lambda t: True,
        f"subgroupAny({vote})": lambda t: bool(odd(t)),
        "subgroupAny(i % 5 == 3)": lambda t: False,
        f"subgroupXor({vote})": lambda t: len(odd(t)) % 2,
        f"subgroupExclusiveOr({vote})": lambda t: count(t, lambda lane: lane < t.lane) > 0,
        f"subgroupInclusiveAnd({vote})": lambda t: all(v & 2 for v in t.among(t.lane.__ge__)),
        f"{ballot}.x": lambda t: t.mask(odd(t).__contains__),
        f"{ballot}.w": lambda t: 0,
        "subgroupInverseBallot(uvec4(0xA6, 0, 0, 0))": lambda t: 0xA6 >> t.lane & 1,
        f"subgroupBallotBitExtract({ballot}, lane ^ 1)": lambda t: t.lane ^ 1 in odd(t),
        f"subgroupBallotBitCount({ballot})": lambda t: len(odd(t)),
        "subgroupBallotBitCount(uvec4(-1))": lambda t: t.size,
        f"subgroupBallotInclusiveBitCount({ballot})": lambda t: count(t, t.lane.__ge__),
        f"subgroupBallotExclusiveBitCount({ballot})": lambda t: count(t, t.lane.__gt__),
        f"subgroupBallotFindLSB({ballot})": lambda t: min(odd(t), default=None),
        f"subgroupBallotFindMSB({ballot})": lambda t: max(odd(t), default=None),
        "gl_SubgroupEqMask.x": lambda t: t.mask(t.lane.__eq__),
        "gl_SubgroupGeMask.x": lambda t: t.mask(t.lane.__le__),
        "gl_SubgroupGtMask.x": lambda t: t.mask(t.lane.__lt__),
        "gl_SubgroupLeMask.x": lambda t: t.mask(t.lane.__ge__),
        "gl_SubgroupLtMask.x": lambda t: t.mask(t.lane.__gt__),
        "gl_NumSubgroups": lambda t: -(-GROUP_SIZE // t.size),
        "subgroupAdd(uvec3(1, v, 2)).z": lambda t: 2 * len(t.values),
    }
    check(device, "uint", cases, values_of("uint"))


def test_quads(device):
    needs(device, "subgroups")
    cases = {
        "subgroupQuadBroadcast(v, 2)": lambda t: t.values[t.lane & ~3 | 2],
        "subgroupQuadSwapHorizontal(v)": lambda t: t.values[t.lane ^ 1],
        "subgroupQuadSwapVertical(v)": lambda t: t.values[t.lane ^ 2],
        "subgroupQuadSwapDiagonal(ivec2(0, v)).y": lambda t: t.values[t.lane ^ 3],
    }
    check(device, "int", cases, values_of("int"), "i / 4 % 3 != 1", lambda i: i // 4 % 3 != 1)


@pytest.mark.parametrize("scalar", ["int", "float"])
def test_clusters(device, scalar):
    needs(device, "subgroups")
    x = values_of(scalar)
    cases = {
        f"subgroupClustered{name}(v, {size})": over(lambda lane, own, n=size: lane // n == own // n)
        for name, over in reductions(x.dtype)
        for size in (1, 4, 8)
    }
    check(device, scalar, cases, x)


@pytest.mark.without_debug
def test_rotations(device):
    needs(device, "subgroups")
    cases = {
        "subgroupRotate(v, 3)": lambda t: t.values.get((t.lane + 3) % t.size),
        "subgroupClusteredRotate(v, 7, 4)": lambda t: t.values.get(t.lane & ~3 | (t.lane + 7) % 4),
    }
    check(device, "int", cases, values_of("int"))
