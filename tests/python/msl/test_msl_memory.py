"""What lies outside an argument or an array reads as zero, however loads are joined."""

import numpy as np
import pytest

import kernlet as kl
from helpers import needs_simd_groups
from msl_cases import DTYPES, HEADER


def test_a_stray_access_reaches_nothing_else(device):
    kernel = device.kernel(f"""{HEADER}
        constant int table[4] = {{1, 2, 3, 4}};
        kernel void stray(device int* x, device int* out, const device long* places,
                          uint i [[thread_position_in_grid]]) {{
            threadgroup int before[8], shared[4], after[8];
            int low = 5, own[4] = {{1, 2, 3, 4}}, high = 6;
            const long at = places[i];
            before[i] = after[i] = 1;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            x[at] = own[at] = shared[at] = 9;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            out[i] = x[at] + own[at] + shared[at] + table[at];
            out[i] += 100 * (low + high + before[i] + after[i]);
        }}""")
    places = np.int64([2, 4, -1, 2**32 + 1, -(2**32), 2**31, 2**40, 7])
    whole, out = device.zeros(192, np.int32), np.zeros(8, np.int32)
    kernel(whole[64:68], out, places, groups=1, group_size=8)
    assert out.tolist() == [1330] + [1300] * 7
    np.testing.assert_array_equal(whole.numpy(), 9 * (np.arange(192) == 66))


NEIGHBOURS = f"""{HEADER}
kernel void sums(const device T* x, device uint* out, constant long& pitch, constant int& first,
                 constant int& rounds, uint i [[thread_position_in_grid]]) {{
    const device T* own = x + first + i * STEP;
    uint sum = 0;
    for (int round = 0; round < rounds; ++round, own += pitch) {{
        uint held[COUNT];
        for (int k = 0; k < COUNT; ++k) held[k] = own[k];
        for (int k = 0; k < COUNT; ++k) sum = 3 * sum + held[k] + uint(own[0]);
    }}
    out[i] = sum;
}}"""


@pytest.mark.parametrize(
    ("name", "step", "count"),
    [("uchar", 16, 16), ("uchar", 17, 15), ("ushort", 9, 9), ("half", 8, 8), ("float", 4, 6)],
)
def test_neighbours_are_read_rightly_at_any_alignment_and_at_both_ends(device, name, step, count):
    kernel = device.kernel(NEIGHBOURS, defines={"T": name, "STEP": step, "COUNT": count})
    host = np.random.default_rng(0).integers(1, 200, 2000).astype(DTYPES[name])
    whole, out = device.array(host), np.zeros(64, np.uint32)
    for start, length, first, pitch in [
        (0, 2000, 0, 256),
        (0, 1024, -16, 480),
        (0, 997, 3, 101),
        (1, 900, 0, -16),
        (0, 2000, 0, 2**32),
    ]:
        kernel(whole[start : start + length], out, pitch, first, 3, threads=64)
        expected = np.zeros(64, np.uint32)
        for own in first + step * np.arange(64) + pitch * np.arange(3)[:, None]:
            at = own + np.arange(count)[:, None]
            held = np.where((at >= 0) & (at < length), host[start + at.clip(0, length - 1)], 0)
            for values in held.astype(np.uint32):
                expected = 3 * expected + values + held[0].astype(np.uint32)
        np.testing.assert_array_equal(out, expected, f"{start, length, first, pitch}")


@pytest.mark.parametrize(
    ("loop", "visited"),
    [
        ("uint k = i; k < 256; k += 32", lambda i: range(i, 256, 32)),
        ("ushort k = i; k < 250; k += 32", lambda i: range(i, 250, 32)),
        ("int k = 255 - i; k >= 0; k -= 32", lambda i: range(255 - i, -1, -32)),
        ("uchar k = i + 128; k >= 128; k += 32", lambda i: range(i + 128, 256, 32)),
        ("uint k = i % 4; k < 4000; k += 4", lambda i: range(i % 4, 4000, 4)),
        ("uint k = i + 1; k < 256; k *= 2", lambda i: (i + 1) << np.arange(8)),
    ],
)
def test_a_loop_that_starts_at_the_threads_own_place(device, loop, visited):
    kernel = device.kernel(f"""{HEADER}
        kernel void sums(device const int* x, device int* out,
                         uint i [[thread_index_in_threadgroup]]) {{
            int sum = 0;
            for ({loop}) {{
                if (x[k] == 0) continue;
                if (x[k] == 9) break;
                sum += x[k] + 1;
            }}
            out[i] = sum;
        }}""")
    x = np.random.default_rng(0).integers(0, 10, 230, np.int32)
    out = np.zeros(32, np.int32)
    kernel(x, out, groups=1, group_size=32)
    for i in range(32):
        seen = [x[k] for k in visited(i) if k < len(x) and x[k] != 0] + [9]
        assert out[i] == sum(value + 1 for value in seen[: seen.index(9)]), i


def test_a_load_does_not_pass_a_store_to_the_same_bytes(device):
    kernel = device.kernel("""
        kernel void shift(const device uint* from, device uint* to, constant uint& at) {
            uint own[8];
            for (int k = 0; k < 8; ++k) to[4 * at + k] = own[k] = from[4 * at + k] + 1;
            to[4 * at + 8] = to[4 * at] + to[4 * at + 1] + own[at];
        }""")
    data = device.zeros(10, np.uint32)
    kernel(data, data[1:], 0, threads=1)
    assert data.numpy().tolist() == [*range(9), 4]


def test_a_misaligned_cast_is_right_or_reported(device):
    kernel = device.kernel("""
        kernel void read(const device uchar* bytes, device uint* out, constant uint& at) {
            *out = *(const device uint*)(bytes + at);
        }""")
    data, out = np.arange(16, dtype=np.uint8), np.zeros(1, np.uint32)
    for at in [4] + [5] * (device.backend == "cpu"):
        kernel(data, out, at, threads=1)
        assert out[0] == data[at : at + 4].view(np.uint32)[0]
    if device.backend != "cpu":
        with pytest.raises(kl.KernelError, match="line 3.*multiple of 4"):
            kernel(data, out, 5, threads=1)


def test_a_simd_group_reduces_in_lockstep(device):
    needs_simd_groups(device)
    steps = "".join(f"t[l] += t[l + {distance}];" for distance in (32, 16, 8, 4, 2, 1))
    total = np.zeros(1, np.uint32)
    device.kernel(f"""{HEADER}
    kernel void run(device uint* y, uint l [[thread_index_in_threadgroup]]) {{
        threadgroup volatile uint t[64];
        t[l] = l;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (l < 32) {{ {steps} }}
        if (l == 0) *y = t[0];
    }}""")(total, groups=1, group_size=64)
    assert total[0] == sum(range(64))


@pytest.mark.without_debug
def test_two_reductions_may_share_their_scratch(device):
    needs_simd_groups(device)
    kernel = device.kernel(f"""{HEADER}
        kernel void run(device float* x, uint i [[thread_index_in_threadgroup]]) {{
            threadgroup float partial[32];
            float most = simd_max(x[i]);
            if (i % 32 == 0) partial[i / 32] = most;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            most = simd_max(partial[i % 32]);
            const float own = exp(x[i] - most), sum = simd_sum(own);
            if (i % 32 == 0) partial[i / 32] = sum;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            x[i] = own / simd_sum(partial[i % 32]);
        }}""")
    x = np.random.default_rng(0).random(1024, np.float32)
    expected = np.exp(x) / np.exp(x).sum()
    kernel(x, groups=1, group_size=1024)
    np.testing.assert_allclose(x, expected, 1e-5)


TILED = f"""{HEADER}
kernel void product(const device A* a, const device B* b, device float* c,
                    uint i [[thread_index_in_threadgroup]]) {{
    threadgroup A left[32 * 64];
    threadgroup B right[64 * 64];
    for (uint k = i; k < 32 * 64 / 4; k += 64)
        ((threadgroup vec<A, 4>*)left)[k] = ((const device vec<A, 4>*)a)[k];
    for (uint k = i; k < 64 * 64; k += 64) right[TURNED ? k % 64 * 64 + k / 64 : k] = b[k];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    simdgroup_float8x8 sums[ROWS][4];
    for (int n = 0; n < 4 * ROWS; ++n) sums[n / 4][n % 4] = simdgroup_float8x8(1);
    for (int step = 0; step < 56; step += 8 * STEPS) {{
        _Pragma("unroll") for (int k = 0; k < STEPS; ++k) for (int n = 0; n < 4 * ROWS; ++n) {{
            simdgroup_matrix<A, 8> x;
            simdgroup_matrix<B, 8> y;
            const ulong2 at(i / 32 * 32 + n % 4 * 8, step + 8 * k);
            simdgroup_load(x, left + n / 4 * 512 + step + 8 * k, 64);
            simdgroup_load(y, right, 64, TURNED ? at.yx : at, TURNED);
            simdgroup_multiply_accumulate(sums[n / 4][n % 4], x, y, sums[n / 4][n % 4]);
        }}
    }}
    for (int n = 0; n < 4 * ROWS; ++n)
        simdgroup_store(sums[n / 4][n % 4], c + n / 4 * 512 + i / 32 * 32 + n % 4 * 8, 64);
}}"""


@pytest.mark.parametrize(
    ("first", "second", "rows", "steps", "turned"),
    [
        ("half", "half", 4, 4, 0),
        ("half", "half", 3, 1, 1),
        ("bfloat", "bfloat", 2, 7, 1),
        ("float", "half", 1, 2, 0),
        ("float", "float", 2, 2, 1),
    ],
)
def test_many_products_over_tiles_in_group_memory(device, first, second, rows, steps, turned):
    needs_simd_groups(device)
    defines = {"A": first, "B": second, "ROWS": rows, "STEPS": steps, "TURNED": turned}
    random = np.random.default_rng(0)
    a, b = (
        random.random((32, 64)).astype(DTYPES[first]),
        random.random((64, 64)).astype(DTYPES[second]),
    )
    c = np.zeros((8 * rows, 64), np.float32)
    device.kernel(TILED, defines=defines)(
        device.array(a), device.array(b), c, groups=1, group_size=64
    )
    depth = len(range(0, 56, 8 * steps)) * 8 * steps
    product = a[: 8 * rows, :depth].astype(float) @ b[:depth].astype(float)
    np.testing.assert_allclose(c, product + np.tile(np.eye(8), (rows, 8)), 2e-6)
