"""Metal 4's tensors and matmul2d against NumPy, for one SIMD group and for a whole group."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kernlet as kl
from helpers import needs
from tile_kernels import product_of, skip_what_a_driver_lacks, tiles_in, whole_numbers

HEAD = """
#include <metal_stdlib>
#include <metal_tensor>
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;
using Sizes = dextents<int, 2>;
using Team = execution_simdgroups<TEAM>;
constexpr constant auto adds = matmul2d_descriptor::mode::multiply_accumulate;
kernel void run(device A* a, device B* b, device C* c, constant int3& size,
                uint2 group [[threadgroup_position_in_grid]],
                uint own [[thread_index_in_threadgroup]]) {
    const int m = size.x, n = size.y, k = size.z, top = group.y * BM, first = group.x * BN;
    tensor left(a, TA ? Sizes(m, k) : Sizes(k, m));
    tensor right(b, TB ? Sizes(k, n) : Sizes(n, k));
    auto result = tensor<device C, Sizes, tensor_inline>(c, Sizes(n, m)).slice(first, top);
    auto left_at = [&](int at) { return TA ? left.slice(top, at) : left.slice(at, top); };
    auto right_at = [&](int at) { return TB ? right.slice(at, first) : right.slice(first, at); };
#define SUMS(op, T) op.get_destination_cooperative_tensor<decltype(left), decltype(right), T>()
#define EACH(i, held) for (int i = 0; i < held.get_capacity(); ++i) if (held.is_valid_element(i))
"""
WHOLE = """
    matmul2d<matmul2d_descriptor(BM, BN, dynamic_length_v, TA, TB), Team> op;
    auto x = left_at(0);
    auto y = right_at(0);
"""
AT_ONCE = WHOLE + "op.run(x, y, result);"
SUMS = WHOLE + "auto sums = SUMS(op, float); op.run(x, y, sums);"
IN_STEPS = """
    matmul2d<matmul2d_descriptor(BM, BN, BK, TA, TB, false, adds), Team> op;
    auto sums = SUMS(op, C);
    for (int at = 0; at < k; at += BK) {
        auto x = left_at(at);
        auto y = right_at(at);
        op.run(x, y, sums);
    }
    sums.store(result);
"""
NAMES = {
    np.float16: "half",
    bfloat16: "bfloat",
    np.float32: "float",
    np.int8: "int8_t",
    np.uint8: "uint8_t",
    np.int32: "int",
}
USUAL = (np.float16, np.float16, np.float32)
SIZES = [(64, 64, 128), (70, 45, 83), (1, 3, 5)]


@pytest.fixture(params=[1, 4])
def team(request):
    return request.param


def multiplier(device, body, team, tile=(32, 32, 32), types=USUAL, turns=(0, 0), **options):
    needs(device, "tiles")
    names = ("BM", "BN", "BK", "A", "B", "C", "TA", "TB", "TEAM")
    defines = dict(zip(names, (*tile, *map(NAMES.get, types), *turns, team), strict=True))

    def multiply(a, b, threads=32 * team):
        (m, k), n = a.shape, b.shape[1]
        a, b = (np.ascontiguousarray(x.T if t else x) for x, t in zip((a, b), turns, strict=True))
        c = np.full((m, n), 7, types[2])
        groups = tiles_in(n, tile[1]), tiles_in(m, tile[0])
        try:
            kernel = device.kernel(f"{HEAD}{body}}}", defines=defines, **options)
            kernel(a, b, c, (m, n, k), groups=groups, group_size=threads)
        except kl.Error as error:
            skip_what_a_driver_lacks(device, error)
            raise
        return c

    return multiply


def operands(m, n, k, types=USUAL):
    return whole_numbers((m, k), types[0], 1), whole_numbers((k, n), types[1], 2)


def check(multiply, expected=lambda c: c, types=USUAL, sizes=SIZES):
    for size in sizes:
        a, b = operands(*size, types)
        wanted = expected(product_of(a, b, np.float64)).astype(types[2])
        assert np.array_equal(multiply(a, b), wanted), size


@pytest.mark.parametrize("turns", [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("body", [AT_ONCE, IN_STEPS], ids=["at once", "in steps"])
def test_each_transposition(device, team, body, turns):
    check(multiplier(device, body, team, turns=turns))


@pytest.mark.parametrize(
    "types",
    [
        (np.float16, np.float16, np.float16),
        (bfloat16, bfloat16, bfloat16),
        (np.float32, np.float32, np.float32),
        (np.int8, np.int8, np.int32),
        (np.uint8, np.uint8, np.int32),
        (np.float32, np.float16, np.float32),
        (bfloat16, np.float32, np.float32),
        (np.float16, np.int8, np.float32),
    ],
    ids=lambda types: "-".join(map(NAMES.get, types)),
)
def test_each_type(device, team, types):
    check(multiplier(device, AT_ONCE, team, types=types), types=types)


@pytest.mark.parametrize(
    ("tile", "team"),
    [((8, 24, 8), 1), ((40, 8, 24), 2), ((16, 16, 16), 4), ((64, 48, 200), 4), ((128, 64, 64), 8)],
)
def test_tiles_of_any_size(device, tile, team):
    check(multiplier(device, IN_STEPS, team, tile), sizes=[(150, 70, 210)])


def test_infinities_and_nan_reach_only_their_own_sums(device, team):
    a, b = operands(40, 40, 40)
    a[3, 39], a[9, 0], b[39, 39], b[5, 7] = np.inf, np.nan, -np.inf, np.inf
    found = multiplier(device, AT_ONCE, team)(a, b)
    assert np.array_equal(found, product_of(a, b, np.float32), equal_nan=True)


@pytest.mark.parametrize(("relaxed", "error"), [("false", 0), ("true", 2**-10)])
def test_float_keeps_its_digits_unless_it_is_relaxed(device, team, relaxed, error):
    body = AT_ONCE.replace("TA, TB)", f"TA, TB, {relaxed})")
    a = (1 + np.arange(64 * 32).reshape(64, 32) * (2.0**-23 + 2.0**-11)).astype(np.float32)
    found = multiplier(device, body, team, (64, 32, 32), [np.float32] * 3)(a, np.eye(32, dtype="f"))
    np.testing.assert_allclose(found, a, rtol=error)


def test_a_product_adds_to_a_tensor_in_memory(device, team):
    body = AT_ONCE.replace("TA, TB)", "TA, TB, false, adds)")
    check(multiplier(device, body, team), lambda c: c + 7)


def test_each_element_knows_its_place(device, team):
    body = """EACH(i, sums) {
        const auto at = sums.get_multidimensional_index(i);
        sums[i] = max(sums[i], 0.0f) + 1000 * (top + at[1]) + (first + at[0]);
    }
    sums.store(result);"""

    def expected(c):
        rows, columns = np.indices(c.shape)
        return np.maximum(c, 0) + 1000 * rows + columns

    check(multiplier(device, SUMS + body, team), expected)


def test_a_simd_group_holds_its_elements_where_mlx_expects_them(device):
    body = """
    const ushort lane = __metal_get_thread_index_in_simdgroup(ushort()), quad = lane / 4;
    const int row = (quad & 4) | (lane / 2 & 3), column = ((quad & 2) | (lane & 1)) * 4;
    for (int i = 0; i < 16; ++i)
        c[(row + i / 4 % 2 * 8) * n + i / 8 * 16 + column + i % 4] = sums[i];"""
    check(multiplier(device, SUMS + body, 1, (16, 32, 0)), sizes=[(16, 32, 16)])


@pytest.mark.parametrize("how", ["sum", "max", "min"])
@pytest.mark.parametrize(("line", "axis"), [("row", 1), ("column", 0)])
def test_a_reduction_maps_back_to_its_matrix(device, team, line, axis, how):
    body = f"""
    auto all = op.get_{line}_reduction_destination_cooperative_tensor<
        decltype(x), decltype(y), float>();
    reduce_{line}s(sums, all, reduction_operation::{how});
    if (is_iterator_compatible(sums, all))
        for (auto it = sums.begin(); it != sums.end(); ++it) *it -= *all.map_iterator(it);
    sums.store(result);"""
    multiply = multiplier(device, SUMS + body, team, (40, 56, 0))
    check(multiply, lambda c: c - getattr(c, how)(axis, keepdims=True), sizes=[(40, 56, 50)])


@pytest.mark.parametrize("side", ["left", "right"])
def test_sums_are_the_next_input(device, team, side):
    operands_in_order = "held, y" if side == "left" else "x, held"
    body = f"""
    matmul2d<matmul2d_descriptor(BM, BN, BK), Team> next;
    auto held = next.get_{side}_input_cooperative_tensor<half, half, float>(sums);
    next.run({operands_in_order}, result);"""
    a, b = operands(64, 64, 64)
    c = product_of(a, b, np.float16)
    expected = product_of(c, b, np.float32) if side == "left" else product_of(a, c, np.float32)
    assert np.array_equal(multiplier(device, SUMS + body, team, (64, 64, 64))(a, b), expected)


@pytest.mark.parametrize("debug", [None, True])
def test_an_operand_in_threadgroup_memory(device, team, debug):
    body = """
    threadgroup half doubled[BN * BK];
    matmul2d<matmul2d_descriptor(BM, BN, dynamic_length_v, false, true, false, adds), Team> op;
    auto sums = SUMS(op, float);
    for (int at = 0; at < k; at += BK) {
        for (int i = own; i < BN * BK; i += 32 * TEAM) {
            const int column = first + i / BK, step = at + i % BK;
            doubled[i] = column < n && step < k ? 2 * right.get(column, step) : NAN;
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
        auto x = left_at(at);
        auto y = tensor(doubled, Sizes(min(BK, k - at), BN), array<int, 2>{1, BK});
        op.run(x, y, sums);
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    sums.store(result);"""
    check(multiplier(device, body, team, (64, 32, 32), debug=debug), lambda c: 2 * c)


def test_tensors_slice_and_index_without_a_product(device):
    kernel = device.kernel("""
        #include <metal_tensor>
        using namespace metal;
        kernel void run(device int* x, device int* out) {
            auto all = tensor(x, extents<int, 4, dynamic_extent, 2>(3));
            auto part = all.slice(1, 1, 1);
            auto fixed = all.slice<2, 1, 1>(2, 2, 0);
            part.set(-1, 0, 0, 0);
            out[0] = part.get(2, 1, 0);
            out[1] = fixed[array<int, 3>{1, 0, 0}];
            out[2] = 10 * part.get_extent(0) + fixed.get_extent(0);
            out[3] = all.get_stride(2);
        }""")
    x, out = np.arange(24, dtype=np.int32).reshape(2, 3, 4), np.zeros(4, np.int32)
    kernel(x, out, threads=1)
    assert [*out, x[1, 1, 1]] == [x[1, 2, 3], x[0, 2, 3], 32, 12, -1]


def test_a_group_of_another_size_is_refused(device):
    with pytest.raises(kl.Error, match="group_size=128"):
        multiplier(device, AT_ONCE, 4)(*operands(8, 8, 8), threads=64)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("kernel void run(tensor<device half, dextents<int, 2>> x) {}", "tensor_inline"),
        ("kernel void run() { mpp::tensor_ops::convolution2d<0, int> op; }", "only matmul2d"),
        ("kernel void run() { execution_thread scope; }", "execution_simdgroup"),
    ],
)
def test_what_is_missing_is_named(device, source, words):
    with pytest.raises(kl.CompileError, match=words):
        device.kernel(f"#include <metal_tensor>\nusing namespace metal;\n{source}")
