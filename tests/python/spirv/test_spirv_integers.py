"""SPIR-V's integer instructions at their edge values, against Python's integers.

The opcode says whether an operand is signed, so most run on a type that says the opposite.
"""

import operator
import re

import numpy as np
import pytest

from spirv_cases import (
    GROUP_SIZES,
    THREADS,
    Case,
    check,
    edge_pairs,
    exactly,
    signed,
    std,
    type_name,
    vectors,
)

every_group_size = pytest.mark.parametrize("group_size", GROUP_SIZES)

ORDERS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}


def quotient(x, y):
    return 0 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def arithmetic(a, b):
    bits, x, y = a.itemsize * 8, signed(a), signed(b)
    divisible = (b != 0) & ~((x == np.iinfo(x.dtype).min) & (y == -1))
    amounts = (b % np.uint8(bits)).astype(np.uint32)

    def case(code, given, function, meant, dtype=a.dtype, defined=True):
        return Case(code, given, exactly(function, *meant, dtype=dtype), defined=defined)

    for name, function in {
        "IAdd": operator.add,
        "ISub": operator.sub,
        "IMul": operator.mul,
        "BitwiseAnd": operator.and_,
        "BitwiseOr": operator.or_,
        "BitwiseXor": operator.xor,
    }.items():
        yield case(f"Op{name} $T $a $b", (x, b), function, (a, b), x.dtype)
    yield case("OpIMul $T $a $b", (a, b), operator.mul, (a, b))
    yield case("OpSNegate $T $a", (a,), operator.neg, (x,))
    yield case("OpNot $T $a", (x,), operator.invert, (x,))
    yield case("OpUDiv $T $a $b", (a, b), quotient, (a, b), defined=b != 0)
    yield case("OpUMod $T $a $b", (a, b), lambda p, q: q and p % q, (a, b), defined=b != 0)
    for name, function in {
        "SDiv": quotient,
        "SRem": lambda p, q: p - q * quotient(p, q),
        "SMod": lambda p, q: q and p % q,
    }.items():
        yield case(f"Op{name} $T $a $b", (a, b), function, (x, y), defined=divisible)
    yield case(f"OpSMod $T $a %i{bits}_7", (x,), lambda p: p % 7, (x,), x.dtype)
    yield case(f"OpSDiv $T $a %i{bits}_n4", (x,), lambda p: quotient(p, -4), (x,), x.dtype)
    yield case(f"OpUDiv $T $a %u{bits}_7", (a,), lambda p: p // 7, (a,))

    yield case("OpShiftLeftLogical $T $a $b", (x, amounts), operator.lshift, (x, amounts))
    yield case("OpShiftRightLogical $T $a $b", (x, amounts), operator.rshift, (a, amounts), x.dtype)
    yield case("OpShiftRightArithmetic $T $a $b", (a, amounts), operator.rshift, (x, amounts))
    code = "OpShiftLeftLogical $T $a $b"
    yield case(code, (a, b), operator.lshift, (a, amounts), defined=b < bits)

    yield Case("OpIEqual $T $a $b", (a, y), a == b)
    yield Case("OpINotEqual $T $a $b", (x, b), a != b)
    for name, function in ORDERS.items():
        yield Case(f"OpU{name} $T $a $b", (x, y), function(a, b))
        yield Case(f"OpS{name} $T $a $b", (a, b), function(x, y))
    # An overflow wraps before anything else sees it.
    code = f"$sum = OpIAdd %i{bits} $a $b; OpSLessThan $T $sum $a"
    yield Case(code, (x, y), x + y < x)

    yield case(std("SAbs"), (a,), abs, (x,))
    yield case(std("SSign"), (a,), lambda p: (p > 0) - (p < 0), (x,))
    for name, function in {"Min": min, "Max": max}.items():
        yield case(std("U" + name, "$a $b"), (x, y), function, (a, b), x.dtype)
        yield case(std("S" + name, "$a $b"), (a, b), function, (x, y))
    c = np.roll(a, 50, 0)
    code, z = "$a $b $c", signed(c)
    yield Case(std("UClamp", code), (x, y, z), signed(np.clip(a, b, c)), defined=b <= c)
    yield Case(std("SClamp", code), (a, b, c), np.clip(x, y, z).view(a.dtype), defined=y <= z)


def wide_results(a, b):
    bits, kind = a.itemsize * 8, type_name(a.dtype, a.shape[1:])
    for name, function, meant in [
        ("IAddCarry", lambda p, q: p + q, (a, b)),
        ("ISubBorrow", lambda p, q: (p - q) % 2**bits + ((p < q) << bits), (a, b)),
        ("UMulExtended", operator.mul, (a, b)),
        ("SMulExtended", operator.mul, (signed(a), signed(b))),
    ]:
        for half in 0, 1:
            yield Case(
                f"$both = Op{name} %s_{kind}_{kind} $a $b; OpCompositeExtract $T $both {half}",
                (a, b),
                exactly(
                    lambda p, q, f=function, shift=half * bits: f(p, q) >> shift,
                    *meant,
                    dtype=a.dtype,
                ),
            )


def bit_fields(a, b):
    """Vulkan has these for 32 bits only."""
    x = signed(a)
    ranges = [(0, 0), (0, 32), (31, 1), (32, 0), (0, 1), (5, 0), (4, 28), (1, 31), (7, 9), (0, 31)]
    start, count = np.resize(np.uint32([*ranges, (16, 16)]), (THREADS, 2)).T
    place = [each.reshape(-1, *[1] * (a.ndim - 1)) for each in (start, count)]

    def field(p, at, n):
        return p >> at & 2**n - 1

    def case(code, given, function, meant, dtype=np.uint32):
        return Case(code, given, exactly(function, *meant, dtype=dtype))

    yield case("OpBitFieldUExtract $T $a $b $c", (x, start, count), field, (a, *place), np.int32)
    yield case(
        "OpBitFieldSExtract $T $a $b $c",
        (a, start, count),
        lambda p, at, n: n and field(p, at, n) - (field(p, at + n - 1, 1) << n),
        (a, *place),
    )
    yield case(
        "OpBitFieldInsert $T $a $b $c $d",
        (a, b, start, count),
        lambda p, q, at, n: p - (field(p, at, n) << at) + (field(q, 0, n) << at),
        (a, b, *place),
    )
    yield case("OpBitReverse $T $a", (a,), lambda p: int(f"{p:032b}"[::-1], 2), (a,))
    yield case("OpBitCount $T $a", (x,), int.bit_count, (a,))
    yield case(std("FindILsb"), (a,), lambda p: (p & -p).bit_length() - 1, (a,))
    yield case(std("FindUMsb"), (x,), lambda p: p.bit_length() - 1, (a,), np.int32)
    yield case(std("FindSMsb"), (a,), lambda p: max(p, ~p).bit_length() - 1, (x,))


@every_group_size
@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_scalars(device, group_size, bits):
    a, b = edge_pairs(bits)
    cases = [*arithmetic(a, b), *wide_results(a, b), *(bit_fields(a, b) if bits == 32 else [])]
    check(device, cases, group_size)


@every_group_size
def test_vectors(device, group_size):
    a, b = (vectors(each, 2) for each in edge_pairs(32))
    cases = [case for case in arithmetic(a, b) if "%" not in case.code.replace("%std", "")]
    check(device, [*cases, *wide_results(a, b), *bit_fields(a, b)], group_size)


@every_group_size
def test_dot_products(device, group_size):
    a, b = edge_pairs(32)
    total = np.roll(b, 5)
    a16, b16 = (vectors(each, 3) for each in edge_pairs(16))
    packed = " PackedVectorFormat4x8Bit"
    cases = []
    for name, left, right in [("UDot", "u", "u"), ("SDot", "i", "i"), ("SUDot", "i", "u")]:
        result = np.dtype(f"{left}4")
        start, limits = total.view(result), np.iinfo(result)
        for given, size, suffix in [((a, b), 1, packed), ((a16, b16), 2, "")]:
            p, q = (
                each.view(f"{kind}{size}").reshape(THREADS, -1).astype(np.int64)
                for each, kind in zip(given, (left, right), strict=True)
            )
            dot = (p * q).sum(-1)
            cases.append(Case(f"Op{name} $T $a $b{suffix}", given, dot.astype(result)))
            cases.append(
                Case(
                    f"Op{name}AccSat $T $a $b $c{suffix}",
                    (*given, start),
                    np.clip(dot + start, limits.min, limits.max).astype(result),
                    # Only the last addition saturates. Any other overflow is undefined.
                    defined=np.abs(p * q).sum(-1) <= limits.max,
                )
            )
    check(device, cases, group_size)


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_operations_on_specialization_constants(device, bits):
    """Each case becomes a table of constants, which is worked out before the kernel runs."""
    rows = np.arange(0, THREADS, 5)
    a, b = (each[rows] for each in edge_pairs(bits))
    p, q = a % 2 == 0, b > 7
    cases = [case for case in arithmetic(a, b) if re.fullmatch(r"Op(?!Ext)[\w $]+", case.code)]
    for other in np.dtype("u2"), np.dtype("u8" if bits < 64 else "u4"):
        cases.append(Case("OpUConvert $T $a", (signed(a),), a.astype(other)))
        cases.append(Case("OpSConvert $T $a", (a,), signed(a).astype(other)))
    cases += [
        Case("OpLogicalAnd $T $a $b", (p, q), p & q),
        Case("OpLogicalOr $T $a $b", (p, q), p | q),
        Case("OpLogicalEqual $T $a $b", (p, q), p == q),
        Case("OpLogicalNotEqual $T $a $b", (p, q), p != q),
        Case("OpLogicalNot $T $a", (p,), ~p),
        Case("OpSelect $T $a $b $c", (p, a, b), np.where(p, a, b)),
    ]
    places = np.arange(THREADS, dtype=np.uint32) % len(rows)
    ids, lines, lookups = {}, [], []

    def constant(value):
        key = type_name(value.dtype), value.item()
        if key not in ids:
            ids[key] = len(ids)
            default = (
                "OpSpecConstantFalse %bool" if key[0] == "bool" else f"OpSpecConstant %{key[0]} 1"
            )
            lines.append(f"%k{ids[key]} = {default}")
        return f"%k{ids[key]}"

    for number, case in enumerate(cases):
        kind, name = type_name(case.expected.dtype), case.code.split()[0][2:]
        usable = np.resize(np.nonzero(np.broadcast_to(case.defined, len(rows)))[0], len(rows))
        for i, row in enumerate(usable):
            operands = " ".join(constant(each[row]) for each in case.arguments)
            lines.append(f"%e{number}_{i} = OpSpecConstantOp %{kind} {name} {operands}")
        table = f"a{len(rows)}_{kind}"
        elements = " ".join(f"%e{number}_{i}" for i in range(len(rows)))
        lines.append(f"%all{number} = OpSpecConstantComposite %{table} {elements}")
        lines.append(f"%{name}{number} = OpVariable %pPrivate_{table} Private %all{number}")
        code = f"$at = OpAccessChain %pPrivate_{kind} %{name}{number} $a; OpLoad $T $at"
        lookups.append(Case(code, (places,), np.resize(case.expected[usable], THREADS)))
    check(
        device,
        lookups,
        65,
        decorations="\n".join(f"OpDecorate %k{id} SpecId {id}" for id in ids.values()),
        globals="\n".join(lines),
        constants={id: value for (_, value), id in ids.items()},
    )
