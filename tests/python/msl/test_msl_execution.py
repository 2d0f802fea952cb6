"""How MSL kernels run: built-ins, exact grids, barriers, threadgroup memory and atomics."""

import itertools

import numpy as np
import pytest

import kernlet as kl
from helpers import needs_simd_groups

BUILT_INS = """
using namespace metal;
kernel void built_ins(device uint* out,
                      uint3 position [[thread_position_in_grid]],
                      ushort3 local [[thread_position_in_threadgroup]],
                      uint3 group [[threadgroup_position_in_grid]],
                      uint3 threads [[threads_per_grid]],
                      uint3 size [[threads_per_threadgroup]],
                      uint3 groups [[threadgroups_per_grid]],
                      uint3 whole [[dispatch_threads_per_threadgroup]],
                      uint index [[thread_index_in_threadgroup]],
                      uint lane [[thread_index_in_simdgroup]],
                      uint simdgroup [[simdgroup_index_in_threadgroup]],
                      uint simdgroups [[simdgroups_per_threadgroup]],
                      uint whole_simdgroups [[dispatch_simdgroups_per_threadgroup]],
                      uint quad_lane [[thread_index_in_quadgroup]],
                      uint quad [[quadgroup_index_in_threadgroup]],
                      uint width [[threads_per_simdgroup]]) {
    MEET;
    out += ((position.z * threads.y + position.y) * threads.x + position.x) * 24;
    const uint3 triples[] = {uint3(local), group, size, groups, whole};
    for (int i = 0; i < 15; ++i) out[i] = triples[i / 3][i % 3];
    const uint rest[] = {index, lane, simdgroup, simdgroups, whole_simdgroups, quad_lane, quad,
                         width};
    for (int i = 0; i < 8; ++i) out[15 + i] = rest[i];
    out[23] += 1;
}
"""


def expected_built_ins(threads, whole):
    groups = [-(-count // size) for count, size in zip(threads, whole, strict=True)]
    rows = []
    for position in itertools.product(*map(range, reversed(threads))):
        group, local = np.divmod(position[::-1], whole)
        size = np.minimum(whole, np.subtract(threads, group * whole))
        index = local[0] + size[0] * (local[1] + size[1] * local[2])
        simdgroups = [-(-np.prod(extent) // 32) for extent in (size, whole)]
        lanes = [index % 32, index // 32, *simdgroups, index % 4, index // 4, 32]
        rows.append([*local, *group, *size, *groups, *whole, index, *lanes, 1])
    return np.array(rows)


@pytest.mark.parametrize(
    "meet", ["", "threadgroup_barrier(mem_flags::mem_none)", "simdgroup_half8x8 renumbers_lanes"]
)
def test_built_ins_describe_exact_grids_with_partial_groups(device, meet):
    kernel = device.kernel(BUILT_INS.replace("MEET", meet))
    for threads, whole in [
        ((1, 1, 1), (1, 1, 1)),
        ((100, 1, 1), (48, 1, 1)),
        ((16, 12, 1), (8, 4, 1)),
        ((13, 7, 5), (5, 4, 3)),
        ((3, 2, 1), (32, 8, 1)),
    ]:
        expected = expected_built_ins(threads, whole)
        out = device.zeros((len(expected) + 64, 24), np.uint32)
        kernel(out, threads=threads, group_size=whole)
        padded = np.pad(expected, [(0, 64), (0, 0)])
        np.testing.assert_array_equal(out.numpy(), padded, err_msg=f"{threads} in {whole}")


def test_each_position_of_an_exact_grid_runs_once(device):
    kernel = device.kernel("""
        kernel void count(device uint* out, uint3 at [[thread_position_in_grid]],
                          uint3 size [[threads_per_grid]]) {
            out[(at.z * size.y + at.y) * size.x + at.x] += 1;
        }""")
    for threads, whole in [
        ((100_003, 1, 1), (256, 1, 1)),
        ((301, 203, 3), (16, 8, 2)),
        ((3, 140_001, 1), (2, 2, 1)),  # more groups than CUDA launches on y
        ((1, 2, 70_000), (1, 1, 1)),
    ]:
        count = int(np.prod(threads))
        out = device.zeros(count + 4096, np.uint32)
        kernel(out, threads=threads, group_size=whole)
        np.testing.assert_array_equal(out.numpy(), np.arange(count + 4096) < count)


REVERSE_AND_SUM = """
using namespace metal;
kernel void reverse_and_sum(const device int* x, device int* reversed, device int* sums,
                            constant uint& live,
                            threadgroup char* odd [[threadgroup(0)]],
                            threadgroup int* partial [[threadgroup(1)]],
                            uint3 group [[threadgroup_position_in_grid]],
                            uint3 groups [[threadgroups_per_grid]],
                            uint i [[thread_index_in_threadgroup]],
                            uint3 size [[threads_per_threadgroup]]) {
    threadgroup int tile[1024];
    if (i >= live) return;
    const uint number = group.y * groups.x + group.x, at = number * size.x + i;
    tile[i] = partial[i] = x[at];
    if (i < 3) odd[i] = i;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    reversed[at] = tile[live - 1 - i];
    for (uint step = 1; step < live; step *= 2) {
        if (i % (2 * step) == 0 && i + step < live) partial[i] += partial[i + step];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    threadgroup_barrier(mem_flags::mem_device);
    if (i == 0) sums[number] = partial[0] + odd[0] + reversed[at + live - 1];
}
"""


@pytest.mark.parametrize(
    ("groups", "size", "live", "indirect"),
    [
        ((1, 1, 1), 1, 1, False),
        ((37, 1, 1), 1024, 1024, False),
        ((9, 3, 1), 100, 45, False),
        ((1, 66_000, 1), 4, 3, False),
        ((3000, 2, 1), 96, 45, True),
    ],
)
def test_barriers_order_memory_and_ignore_threads_that_have_returned(
    device, groups, size, live, indirect
):
    needs_simd_groups(device)
    kernel = device.kernel(REVERSE_AND_SUM)
    x = np.random.default_rng(0).integers(-999, 999, (np.prod(groups), size), np.int32)
    reversed_, sums = device.zeros(x.shape, np.int32), device.zeros(len(x), np.int32)
    grid = device.array(groups, np.uint32) if indirect else groups
    kernel(x, reversed_, sums, live, odd=3, partial=4 * size, groups=grid, group_size=size)
    np.testing.assert_array_equal(reversed_.numpy()[:, :live], x[:, live - 1 :: -1])
    np.testing.assert_array_equal(sums.numpy(), x[:, :live].sum(1) + x[:, 0])


def test_a_small_constant_is_the_same_as_a_value_or_a_buffer(device):
    kernel = device.kernel("""
        struct Large { float values[100]; };
        kernel void pick(device float* out, constant float4& small, constant Large& large,
                         uint i [[thread_position_in_grid]]) {
            out[i] = small[i % 4] + large.values[i];
        }""")
    small, large = np.float32([1, 2, 3, 4]), np.arange(100, dtype=np.float32) * 10
    for wrap in (np.ndarray.tobytes, device.array):
        out = device.zeros(100)
        kernel(out, wrap(small), wrap(large), threads=100)
        np.testing.assert_array_equal(out.numpy(), np.tile(small, 25) + large)


def test_threadgroup_variables_past_the_limit_are_refused(device):
    with pytest.raises(kl.CompileError, match=r"(?i)limit|max"):
        device.kernel("""
            kernel void huge(device int* data, uint i [[thread_position_in_grid]]) {
                threadgroup int tile[100000];
                tile[data[i]] = i;
                data[i] = tile[i];
            }""")


def test_threadgroup_arguments_may_take_all_of_the_devices_group_memory(device):
    kernel = device.kernel("""
        kernel void reverse(device uint* x, constant uint& n, threadgroup uint* tile,
                            uint i [[thread_index_in_threadgroup]]) {
            for (uint k = i; k < n; k += 64) tile[k] = x[k];
            metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
            for (uint k = i; k < n; k += 64) x[k] = tile[n - 1 - k];
        }""")
    n = device.limits["max_group_memory"] // 4
    x = np.arange(n, dtype=np.uint32)
    kernel(x, n, tile=4 * n, groups=1, group_size=64)
    np.testing.assert_array_equal(x, np.arange(n)[::-1])


def test_threadgroup_variables_may_pass_48_kib_where_the_device_allows(device):
    needs_simd_groups(device)
    source = """
        kernel void reverse(device uint* x, uint i [[thread_index_in_threadgroup]]) {
            threadgroup uint tile[15000];
            for (uint k = i; k < 15000; k += 64) tile[k] = x[k];
            metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
            for (uint k = i; k < 15000; k += 64) x[k] = tile[14999 - k];
        }"""
    if device.limits["max_group_memory"] < 60000:
        pytest.skip(f"{device.id} has less group memory")
    kernel = device.kernel(source)
    x = np.arange(15000, dtype=np.uint32)
    kernel(x, groups=1, group_size=64)
    np.testing.assert_array_equal(x, np.arange(15000)[::-1])


def test_copies_through_cast_pointers_work_at_any_alignment(device):
    kernel = device.kernel("""
        struct Bytes { uchar all[16]; };
        kernel void shift(const device uchar* x, device uchar* y, device int* converted,
                          uint2 at [[thread_position_in_grid]]) {
            threadgroup uchar tile[17 * 17 * 32];
            const uint row = (at.y * 17 + at.x) * 32;
            *(threadgroup Bytes*)(tile + row + at.y) = *((const device Bytes*)(x + at.x));
            if (at.x < 17) *reinterpret_cast<device Bytes*>(y + row + at.x) =
                *(threadgroup Bytes*)(&tile[row + at.y]);
            *(device int*)converted = *(const device uchar*)x;
        }""")
    x, y, converted = (
        np.arange(1, 33, dtype=np.uint8),
        np.zeros((17, 17, 32), np.uint8),
        np.int32([0]),
    )
    kernel(x, y, converted, threads=(17, 17), group_size=(17, 17))
    expected = np.array([np.where((start < x) & (x <= start + 16), x, 0) for start in range(17)])
    np.testing.assert_array_equal(y, np.broadcast_to(expected, y.shape))
    assert converted[0] == 1


def test_a_kernel_that_wants_many_registers_runs_in_the_largest_group(device):
    kernel = device.kernel("""
        kernel void mix(device uint* x, constant uint& rounds, uint i [[thread_position_in_grid]]) {
            uint held[120];
            #pragma unroll
            for (uint k = 0; k < 120; ++k) held[k] = x[k * 1024 + i];
            for (uint round = 0; round < rounds; ++round) {
                #pragma unroll
                for (uint k = 0; k < 120; ++k) held[k] = held[k] * 3 + held[(k + 1) % 120];
            }
            #pragma unroll
            for (uint k = 0; k < 120; ++k) x[k * 1024 + i] = held[k];
        }""")
    start = np.arange(120 * 1024, dtype=np.uint32).reshape(120, 1024)
    expected = start.copy()
    for k in list(range(120)) * 2:
        expected[k] = expected[k] * 3 + expected[(k + 1) % 120]
    for size in (1024, 700, 32):
        x = start.copy()
        kernel(x, 2, threads=1024, group_size=size)
        np.testing.assert_array_equal(x, expected)


def test_large_local_arrays_stay_apart_across_a_barrier(device):
    if device.backend == "vulkan" and device.kind == "gpu":
        pytest.skip("NVIDIA's Vulkan driver refuses so much")
    kernel = device.kernel("""
        using namespace metal;
        kernel void keep(device uint* out, constant uint& step,
                         uint i [[thread_position_in_grid]]) {
            uint own[20000];
            for (uint k = 0; k < 20000; ++k) own[k * step % 20000] = i + k;
            threadgroup_barrier(mem_flags::mem_none);
            for (uint k = 0; k < 20000; ++k) out[i] += own[k];
        }""")
    out = device.zeros(8, np.uint32)
    kernel(out, 7, threads=8, group_size=8)
    np.testing.assert_array_equal(out.numpy(), np.arange(8) * 20000 + sum(range(20000)))


ATOMICS = """
using namespace metal;
#define RELAXED memory_order_relaxed
kernel void atomics(const device int* x, device atomic_int* ints,
                    volatile device atomic_uint* uints,
                    device atomic_float* floats, device atomic_ulong* longs,
                    device atomic_bool* flags, device uint* tickets,
                    uint i [[thread_position_in_grid]],
                    uint local [[thread_index_in_threadgroup]]) {
    threadgroup atomic_int total;
    if (local == 0) atomic_store_explicit(&total, 0, RELAXED);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    atomic_fetch_add_explicit(&total, x[i], RELAXED);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (local == 0) atomic_fetch_add_explicit(ints, atomic_load_explicit(&total, RELAXED), RELAXED);

    atomic_fetch_sub_explicit(ints + 1, x[i], RELAXED);
    atomic_fetch_min_explicit(ints + 2, x[i], RELAXED);
    atomic_fetch_max_explicit(ints + 3, x[i], RELAXED);
    atomic_fetch_xor_explicit(ints + 4, x[i], RELAXED);
    atomic_fetch_or_explicit(ints + 5, 1 << i % 9, RELAXED);
    atomic_fetch_and_explicit(ints + 6, ~(1 << i % 9), RELAXED);
    int seen = 0;
    while (!atomic_compare_exchange_weak_explicit(ints + 7, &seen, seen + 3, RELAXED, RELAXED)) {}

    tickets[atomic_fetch_add_explicit(uints, 1, RELAXED)] = i;
    atomic_fetch_max_explicit(uints + 1, x[i], RELAXED);
    atomic_fetch_add_explicit(uints + 3, atomic_exchange_explicit(uints + 2, i, RELAXED), RELAXED);

    atomic_fetch_add_explicit(floats, x[i] * 0.5, RELAXED);
    atomic_fetch_sub_explicit(floats + 1, 0.25, RELAXED);
    float old = 0;
    while (!atomic_compare_exchange_weak_explicit(floats + 2, &old, max(old, float(x[i])), RELAXED,
                                                  RELAXED)) {}

#if LONGS
    atomic_max_explicit(longs, ulong(i) << 50 | 5, RELAXED);
    atomic_min_explicit(longs + 1, ulong(i + 1) << 50, RELAXED);
#endif

    if (!atomic_exchange_explicit(flags + i % 3 * 2, true, RELAXED))
        atomic_fetch_add_explicit(uints + 4, 1, RELAXED);
    bool expected = true;
    if (atomic_compare_exchange_weak_explicit(flags + 5, &expected, false, RELAXED, RELAXED))
        atomic_fetch_add_explicit(uints + 5, 1, RELAXED);
}
"""


def test_atomics_lose_no_update(device):
    n = 3000
    x = np.random.default_rng(1).integers(-999, 999, n, np.int32)
    ints, uints = np.int32([0, 0, 0, 0, 0, 0, -1, 0]), np.zeros(6, np.uint32)
    floats, longs = np.zeros(3, np.float32), np.uint64([0, 2**64 - 1])
    flags, tickets = np.arange(8) == 5, np.zeros(n, np.uint32)
    has_longs = "atomic_i64" in device.features
    kernel = device.kernel(ATOMICS, defines={"LONGS": int(has_longs)})
    kernel(x, ints, uints, floats, longs, flags, tickets, threads=n, group_size=64)

    xor = np.bitwise_xor.reduce(x)
    assert ints.tolist() == [x.sum(), -x.sum(), x.min(), x.max(), xor, 511, ~511, 3 * n]
    assert sorted(tickets) == list(range(n))
    assert uints[[0, 1, 4, 5]].tolist() == [n, x.view(np.uint32).max(), 3, 1]
    assert uints[2] + uints[3] == sum(range(n))
    assert floats.tolist() == [x.sum() / 2, -n / 4, x.max()]
    assert not has_longs or longs.tolist() == [(n - 1) << 50 | 5, 1 << 50]
    assert np.flatnonzero(flags).tolist() == [0, 2, 4]


def test_integer_division_by_zero_leaves_the_other_results_right(device):
    kernel = device.kernel("""
        template <class T> T rest(T a, T b) { a %= b; return a; }
        kernel void divide(const device int2* in, device long* out,
                           uint i [[thread_position_in_grid]]) {
            const int a = in[i].x, b = in[i].y;
            out += i * 12;
            out[0] = a / b;
            out[1] = a % in[i].y;
            out[2] = uint(a) / uint(b);
            out[3] = (long(a) << 32) / b;
            out[4] = uchar(a) / uchar(b);
            out[5] = ushort(a) % ushort(b);
            out[6] = a + b;
            out[7] = (int2(a) / b).y + (a % in[i]).y;
            out[8] = rest(a, b);
            int4 v = a;
            v.zw /= b;
            v.x /= b;
            out[9] = v.x + v.w;
            out[10] = (int)-a * 1 / -b;
            out[11] = b == 0 ? a / 0 : 1;
        }""")
    pairs = np.int32([[7, 0], [-(2**31), -1], [0, 0], [100, 7]])
    out = np.zeros((4, 12), np.int64)
    kernel(pairs, out, threads=4)
    assert out[3].tolist() == [14, 2, 14, (100 << 32) // 7, 14, 2, 107, 16, 2, 28, 14, 1]
    assert out[[0, 2], 6].tolist() == [7, 0]
