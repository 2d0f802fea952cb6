"""SPIR-V's conversions, packing, logic and composites, against NumPy."""

import itertools

import numpy as np
import pytest

from spirv_cases import (
    GROUP_SIZES,
    THREADS,
    Case,
    check,
    edge_pairs,
    pairs,
    signed,
    std,
    type_name,
    vectors,
)

pytestmark = [
    pytest.mark.parametrize("group_size", GROUP_SIZES),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

INTEGERS = [edge_pairs(bits)[1] for bits in (8, 16, 32, 64)]
FLOATS = [np.float16, np.float32, np.float64]


def rounding(code, argument, exact, dtype):
    """Vulkan may round a conversion either way, and flush a subnormal."""
    rounded, info = exact.astype(dtype), np.finfo(dtype)
    step = np.maximum(np.abs(np.spacing(rounded)), info.tiny).astype(np.float64)
    tolerance = np.where(rounded == exact, 0, step)
    in_range = ~(np.abs(exact) > info.max) | np.isinf(exact)
    return Case(code, (argument,), exact, tolerance, in_range, np.dtype(dtype))


def test_conversions(device, group_size):
    cases = []
    for a, b in itertools.permutations(INTEGERS, 2):
        cases.append(Case("OpUConvert $T $a", (signed(a),), a.astype(b.dtype)))
        cases.append(Case("OpSConvert $T $a", (a,), signed(a).astype(b.dtype)))
    edges = [0, -0.0, 0.99, -0.99, 1.5, -1.5, 2.5, 1 / 3, np.inf, -np.inf, np.nan]
    for power in 7, 8, 15, 16, 31, 32, 63, 64:
        edges += [sign * 2.0**power * (1 - 2.0**-n) for sign in (1, -1) for n in (11, 24, 53, 99)]
    for dtype in FLOATS:
        x = np.resize(edges, THREADS).astype(dtype)
        whole = np.trunc(x.astype(np.float64))
        for other in set(FLOATS) - {dtype}:
            cases.append(rounding("OpFConvert $T $a", x, x.astype(np.float64), other))
        for a in INTEGERS:
            cases.append(rounding("OpConvertUToF $T $a", signed(a), a.astype(np.float64), dtype))
            cases.append(rounding("OpConvertSToF $T $a", a, signed(a).astype(np.float64), dtype))
            end = 256.0**a.itemsize
            for name, low, meant in [("U", 0, a.dtype), ("S", -end / 2, signed(a).dtype)]:
                inside = (whole >= low) & (whole < low + end)
                expected = np.where(inside, whole, 0).astype(meant).view(a.dtype)
                cases.append(Case(f"OpConvertFTo{name} $T $a", (x,), expected, defined=inside))
    check(device, sorted(cases, key=lambda case: str(case.result)), group_size)


def packing():
    for name, count, stored in [
        ("Snorm4x8", 4, np.int8),
        ("Unorm4x8", 4, np.uint8),
        ("Snorm2x16", 2, np.int16),
        ("Unorm2x16", 2, np.uint16),
    ]:
        limits = np.iinfo(stored)
        x = vectors(pairs([0, 1, -1, 2, -2, 0.26, -0.74, 0.999, 1e-3], np.float32)[1], count)
        steps = np.rint(np.clip(x.astype(np.float64), -1 if limits.min else 0, 1) * limits.max)
        yield Case(std("Pack" + name), (x,), steps.astype(stored).view(np.uint32)[:, 0])
        parts = INTEGERS[2].view(stored).reshape(THREADS, count)
        yield Case(
            std("Unpack" + name),
            (INTEGERS[2],),
            np.maximum(parts / limits.max, -1),
            2.5 * 2.0**-23,
            result=np.float32,
        )
    halves = vectors(pairs([0, -0.0, 1, -1.5, 65504, 2.0**-14, 0.1, np.inf], np.float16)[1], 2)
    words = halves.view(np.uint32)[:, 0]
    yield Case(std("PackHalf2x16"), (halves.astype(np.float32),), words)
    yield Case(std("UnpackHalf2x16"), (words,), halves.astype(np.float32))
    doubles = np.resize([0, 1 / 3, -1e300], THREADS)
    halves_of_doubles = doubles.view(np.uint32).reshape(THREADS, 2)
    yield Case(std("PackDouble2x32"), (halves_of_doubles,), doubles)
    yield Case(std("UnpackDouble2x32"), (doubles,), halves_of_doubles)
    x = np.resize(np.float32([0, 1, 1 + 2**-10, 65504, 1e6, -1e6, np.inf, 1e-7, np.nan]), THREADS)
    quantized = np.where(np.abs(x) < 2.0**-14, 0, x.astype(np.float16)).astype(np.float32)
    yield Case("OpQuantizeToF16 $T $a", (x,), quantized)
    third = np.full(THREADS, 1 / 3, np.float32)
    yield Case("OpQuantizeToF16 $T $a", (third,), third.astype(np.float16).astype(np.float32))


def bit_casts():
    rows = np.random.default_rng(3).integers(0x30, 0x70, (THREADS, 8), np.uint8) | np.uint8(0x84)
    for size, kinds in [(2, "u1 f2 i2"), (4, "i1 f2 u4 f4 u2"), (8, "u2 f8 f4 i8 u4 f2")]:
        views = [rows[:, :size].copy().view(kind).squeeze() for kind in kinds.split()]
        for a, b in zip(views, [*views[1:], views[0]], strict=True):
            yield Case("OpBitcast $T $a", (a,), b)


def test_packing_and_bit_casts(device, group_size):
    check(device, [*packing(), *bit_casts()], group_size)


def test_logic_and_composites(device, group_size):
    rng = np.random.default_rng(4)
    p, q, flags = (rng.random((THREADS, *shape)) < 0.5 for shape in [(), (), (3,)])
    s, u, v, m, n = (
        rng.random((THREADS, *shape), np.float32) for shape in [(), (3,), (3,), (2, 3), (2, 3)]
    )
    index, rows = rng.integers(0, 3, THREADS, np.int32), np.arange(THREADS)
    inserted, changed = u.copy(), m.copy()
    inserted[rows, index] = changed[:, 1, 2] = s
    array, pair = "a2_v3f32", f"s_{type_name(s.dtype)}_a2_v3f32"
    nested = (
        f"$list = OpCompositeConstruct %{array} $b $c; $all = OpCompositeConstruct %{pair} $a $list"
    )
    cases = [
        Case("OpLogicalAnd $T $a $b", (p, q), p & q),
        Case("OpLogicalOr $T $a $b", (p, q), p | q),
        Case("OpLogicalEqual $T $a $b", (p, q), p == q),
        Case("OpLogicalNotEqual $T $a $b", (p, q), p != q),
        Case("OpLogicalNot $T $a", (flags,), ~flags),
        Case("OpAny $T $a", (flags,), flags.any(-1)),
        Case("OpAll $T $a", (flags,), flags.all(-1)),
        Case("OpSelect $T $a $b $c", (flags, u, v), np.where(flags, u, v)),
        Case("OpSelect $T $a $b $c", (p, u, v), np.where(p[:, None], u, v)),
        Case("OpSelect $T $a $b $c", (p, m, n), np.where(p[:, None, None], m, n)),
        Case("OpSelect $T $a $b $a", (p, q), p & q),
        Case("OpVectorExtractDynamic $T $a $b", (u, index), u[rows, index]),
        Case("OpVectorExtractDynamic $T $a $b", (flags, index.astype("u1")), flags[rows, index]),
        Case("OpVectorInsertDynamic $T $a $b $c", (u, s, index), inserted),
        Case("OpVectorShuffle $T $a $b 5 0 3 0", (u, v), np.hstack([u, v])[:, [5, 0, 3, 0]]),
        Case(
            "$two = OpVectorShuffle %v2f32 $a $a 4294967295 2; OpCompositeExtract $T $two 1",
            (u,),
            u[:, 2],
        ),
        Case("OpCompositeConstruct $T $a $b", (s, u), np.hstack([s[:, None], u])),
        Case("OpCompositeInsert $T $a $b 1 2", (s, m), changed),
        Case("OpCompositeInsert $T $a %v3f32_null 1", (s,), s[:, None] * np.float32([0, 1, 0])),
        Case(
            "$any = OpUndef %v2f32; $one = OpCompositeInsert %v2f32 $a $any 0;"
            "OpCompositeInsert $T $a $one 1",
            (s,),
            np.stack([s, s], -1),
        ),
        Case(f"{nested}; OpCompositeExtract $T $all 1 1", (s, u, v), v),
        Case(
            f"{nested}; $one = OpSelect %{pair} $d $all %{pair}_null;"
            "OpCompositeExtract $T $one 1 0",
            (s, u, v, p),
            u * p[:, None],
        ),
        Case(
            f"{nested}; $copy = OpCopyLogical %Twin $all; OpCompositeExtract $T $copy 1 0 2",
            (s, u, v),
            u[:, 2],
        ),
        Case(
            f"{nested}; $from = OpVariable %pFunction_{pair} Function;"
            f"$to = OpVariable %pFunction_{pair} Function %{pair}_null;"
            "OpStore $from $all; OpCopyMemory $to $from;"
            "$at = OpInBoundsAccessChain %pFunction_f32 $to %u32_1 %u32_1 $d; OpLoad $T $at",
            (s, u, v, index.astype(np.int64)),
            v[rows, index],
        ),
    ]
    check(device, cases, group_size, globals=f"%Twin = OpTypeStruct %f32 %{array}")
