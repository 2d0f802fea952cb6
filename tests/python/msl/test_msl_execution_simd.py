"""SIMD-group functions, quad functions and simdgroup_matrix, against a model in NumPy."""

import numpy as np
import pytest

from helpers import needs_simd_groups
from msl_cases import DTYPES

# What each call gives a lane `i` of a run, from the values `x` of the run's active lanes (a dict).
# Metal leaves a value from an inactive lane undefined. Apple's GPUs give 0, as PyTorch expects.
CALLS = {
    "P_sum(x)": lambda x, i, w: sum(x.values()),
    "P_product(x % 2 * 2 - 1)": lambda x, i, w: np.prod([v % 2 * 2 - 1 for v in x.values()]),
    "P_min(x)": lambda x, i, w: min(x.values()),
    "P_max(x)": lambda x, i, w: max(x.values()),
    "P_and(x | 64)": lambda x, i, w: np.bitwise_and.reduce(list(x.values())) | 64,
    "P_or(x)": lambda x, i, w: np.bitwise_or.reduce(list(x.values())),
    "P_xor(x)": lambda x, i, w: np.bitwise_xor.reduce(list(x.values())),
    "P_prefix_exclusive_sum(x)": lambda x, i, w: sum(v for k, v in x.items() if k < i),
    "P_prefix_inclusive_sum(x)": lambda x, i, w: sum(v for k, v in x.items() if k <= i),
    "P_prefix_exclusive_product(-1)": lambda x, i, w: (-1) ** sum(k < i for k in x),
    "P_prefix_inclusive_product(-1)": lambda x, i, w: (-1) ** sum(k <= i for k in x),
    "P_broadcast(x, 2)": lambda x, i, w: x.get(2, 0),
    "P_broadcast_first(x)": lambda x, i, w: x[min(x)],
    "P_shuffle(x, x % W)": lambda x, i, w: x.get(x[i] % w, 0),
    "P_shuffle_xor(x, 3)": lambda x, i, w: x.get(i ^ 3, 0),
    "P_shuffle_down(x, 3)": lambda x, i, w: x.get(i + 3 if i + 3 < w else i, 0),
    "P_shuffle_up(x, 2)": lambda x, i, w: x.get(i - 2 if i >= 2 else i, 0),
    "P_shuffle_rotate_down(x, 3)": lambda x, i, w: x.get((i + 3) % w, 0),
    "P_shuffle_rotate_up(x, 1)": lambda x, i, w: x.get((i - 1) % w, 0),
    "P_shuffle_and_fill_down(x, -x, 3)": lambda x, i, w: filled(x, i + 3, 0, w),
    "P_shuffle_and_fill_up(x, -x, 1, 2)": lambda x, i, w: filled(x, i - 1, i // 2 * 2, 2),
    "P_vote::vote_t(P_ballot(x > 50))": lambda x, i, w: sum(1 << k for k in x if x[k] > 50),
    "P_vote::vote_t(P_active_threads_mask())": lambda x, i, w: sum(1 << k for k in x),
    "P_ballot(true).all()": lambda x, i, w: len(x) == w,
    "P_any(x > 90)": lambda x, i, w: max(x.values()) > 90,
    "P_all(x > 5)": lambda x, i, w: min(x.values()) > 5,
    "P_is_first()": lambda x, i, w: i == min(x),
}


def filled(x, source, start, width):
    value = x.get(start + (source - start) % width, 0)
    return value if start <= source < start + width else -value


def runs(active, group_size, width):
    """The active threads of each SIMD group or quad, by lane."""
    for group in range(0, len(active), group_size):
        end = min(group + group_size, len(active))
        for start in range(group, end, width):
            yield {at - start: at for at in range(start, min(start + width, end)) if active[at]}


# On cuda a kernel that names a matrix has its lanes in another order.
@pytest.mark.parametrize("extra", ["", "simdgroup_half8x8 unused;"])
@pytest.mark.parametrize(("prefix", "width"), [("simd", 32), ("quad", 4)])
@pytest.mark.without_debug
def test_functions_take_in_just_the_active_lanes(device, prefix, width, extra):
    needs_simd_groups(device)
    body = "".join(f"out[{column}] = {call};\n" for column, call in enumerate(CALLS))
    kernel = device.kernel(f"""
        using namespace metal;
        kernel void all_calls(const device int* in, const device bool* active, device long* out,
                              uint i [[thread_position_in_grid]]) {{
            {extra}
            if (!active[i]) return;
            const int x = in[i];
            out += i * {len(CALLS)};
            {body.replace("P_", prefix + "_").replace("W", str(width))}
        }}""")
    random = np.random.default_rng(2)
    n, group_size = 200, 80  # partial SIMD groups, and a partial group
    values = random.integers(0, 100, n, np.int32)
    for active in (np.ones(n, bool), random.random(n) < 0.6):
        out = np.zeros((n, len(CALLS)), np.int64)
        kernel(values, active, out, threads=n, group_size=group_size)
        for lanes in runs(active, group_size, width):
            x = {lane: int(values[at]) for lane, at in lanes.items()}
            for lane, at in lanes.items():
                for got, (call, model) in zip(out[at], CALLS.items(), strict=True):
                    assert model(x, lane, width) == got, f"{call} in thread {at}"


def test_a_sum_adds_neighbours_first(device):
    if device.id.startswith("vulkan"):
        pytest.skip("the driver chooses the order")
    kernel = device.kernel("""
        kernel void sums(device float* x, uint i [[thread_position_in_grid]]) {
            x[i] = metal::simd_sum(x[i]);
        }""")
    x = expected = np.random.default_rng(0).standard_normal((100, 32), np.float32)
    for _ in range(5):
        expected = expected[:, ::2] + expected[:, 1::2]
    kernel(x, groups=100, group_size=32)
    np.testing.assert_array_equal(x, expected.repeat(32, 1))


def test_functions_take_vectors_and_every_width_of_number(device):
    needs_simd_groups(device)
    kernel = device.kernel("""
        using namespace metal;
        kernel void types(device float4* f, device half2* h, device float* b, device ulong* u,
                          device char3* c, uint i [[thread_position_in_grid]]) {
            f[i] = simd_sum(f[i]) + simd_max(f[i]) + simd_prefix_inclusive_sum(f[i]);
            h[i] = half2(simd_sum(h[i].x), simd_min(simd_shuffle_xor(h[i], 1)).y);
            b[i] = float(simd_max(bfloat(b[i])));
            u[i] = simd_sum(u[i]) ^ simd_shuffle(u[i], 31 - i);
            c[i] = simd_shuffle_rotate_down(c[i], 1);
        }""")
    random = np.random.default_rng(3)
    f, h, b, c = (
        random.integers(-9, 9, (32, *shape)).astype(dtype)
        for shape, dtype in [((4,), "f4"), ((2,), "f2"), ((), "f4"), ((4,), "i1")]
    )
    u = random.integers(0, 2**58, 32, np.uint64)
    out = [array.copy() for array in (f, h, b, u, c)]
    kernel(*out, threads=32, group_size=32)
    np.testing.assert_array_equal(out[0], f.sum(0) + f.max(0) + f.cumsum(0))
    assert out[1].tolist() == [[h[:, 0].sum(), h[:, 1].min()]] * 32
    assert out[2].tolist() == [b.max()] * 32
    np.testing.assert_array_equal(out[3], u.sum() ^ u[::-1])
    np.testing.assert_array_equal(out[4][:, :3], np.roll(c, -1, 0)[:, :3])


DIVERGENT = """
using namespace metal;
int count() { return simd_sum(1); }
int count_unless(bool skip) {
    if (skip) return 0;
    return count();
}
struct Counter {
    template <int scale> int scaled() const { return scale * count(); }
    int operator()(int each) const { return simd_sum(each); }
};
template <class Function> int call_if(bool wanted, Function function) {
    if (wanted) return function(1);
    return 0;
}

kernel void divergent(device int* out, constant uint& one, uint i [[thread_position_in_grid]]) {
    out += i * 17;
    if (i < 5) out[0] = simd_sum(1);
    out[1] = simd_sum(1);

    if (i % 4 == 0) out[2] = count();
    else if (i % 4 == 1) { out[2] = 100 + count(); }
    else out[2] = 200 + count();

    #pragma unroll 1
    for (uint k = 0; k < i % 4; k += one) out[3] += count();
    out[4] = count();

    for (uint k = 0; k < 4 * one; ++k) {
        if ((i + k) % 4 == 0) continue;
        if (i < 8 && k == 2) break;
        out[5] = out[5] * 100 + count();
    }

    uint rounds = 0;
    do {
        ++rounds;
        if (i >= 16) continue;
        out[6] += Counter().scaled<2>();
    } while (simd_any(rounds < i % 4));

    switch (i % 3) {
    case 0: out[7] = count(); break;
    default: out[7] = -count();
    }

    out[8] = count_unless(i >= 3) + 100 * count();
    out[9] = i < 7 ? count() : 100 + count();
    out[10] = simd_sum(i < 2 ? count() : 1);
    const bool ten = i < 10 && count() == 10;
    out[11] = simd_sum(int(ten));

    int total = 0;
    for (uint k = i; k < 100 * one; k += 32) total += 7 / one;
    out[12] = simd_sum(total);

    out[13] = call_if(i < 6, Counter()) + 100 * call_if(true, Counter());
    const auto above = [&](int each) {
        if (i <= 20) return 0;
        return simd_sum(each);
    };
    out[14] = call_if(i % 2 == 0, above) + 100 * count();
    threadgroup int shared[32];
    shared[i] = i;
    if (i < 16) simdgroup_barrier(mem_flags::mem_none);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    out[15] = shared[31 - i];

    if (i % 2 == 0) return;
    out[16] = count();
}
"""


def test_lanes_that_part_at_a_branch_meet_again_after_it(device):
    needs_simd_groups(device)
    i = np.arange(32)

    def count(active):
        return active * active.sum()

    skipping = np.zeros(32, int)
    looping = np.ones(32, bool)
    for k in range(4):
        active = looping & ((i + k) % 4 != 0)
        looping &= ~(active & (i < 8) & (k == 2))
        active &= looping
        skipping = np.where(active, skipping * 100 + active.sum(), skipping)

    expected = [
        count(i < 5),
        32,
        np.choose(i % 4, [8, 108, 216, 216]),
        sum(count(k < i % 4) for k in range(3)),
        32,
        skipping,
        3 * 2 * count(i < 16),
        count(i % 3 == 0) - count(i % 3 != 0),
        count(i < 3) + 3200,
        np.where(i < 7, 7, 125),
        2 * 2 + 30,
        10,
        700,
        count(i < 6) + 3200,
        count((i > 20) & (i % 2 == 0)) + 3200,
        31 - i,
        count(i % 2 == 1),
    ]
    out = np.zeros((32, 17), np.int32)
    device.kernel(DIVERGENT)(out, 1, threads=32, group_size=32)
    for column, values in enumerate(expected):
        np.testing.assert_array_equal(out[:, column], values, err_msg=f"out[{column}]")


def test_simdgroup_matrices_load_multiply_and_store(device):
    needs_simd_groups(device)
    kernel = device.kernel("""
        using namespace metal;
        kernel void matrices(const device half* a, const device half* b, device float* out,
                             uint simdgroup [[simdgroup_index_in_threadgroup]],
                             uint lane [[thread_index_in_simdgroup]]) {
            threadgroup float staged[2][64];
            simdgroup_float8x8 sum = make_filled_simdgroup_matrix<float, 8>(1.0);
            simdgroup_half8x8 left, right;
            for (uint k = 0; k < 24; k += 8) {
                simdgroup_load(left, a + simdgroup * 8 * 24 + k, 24);
                simdgroup_load(right, b, 24, ulong2(k, 8), true);
                simdgroup_multiply_accumulate(sum, left, right, sum);
            }
            simdgroup_multiply(sum, sum, simdgroup_float8x8(2.0));
            sum.thread_elements()[1] += 0.5;
            simdgroup_store(sum, out, 16, ulong2(8, simdgroup * 8));

            // A load or a store is one step of all lanes, so it needs no barrier.
            simdgroup_store(sum, staged[simdgroup]);
            simdgroup_load(sum, staged[simdgroup], 8, 0, true);
            staged[simdgroup][lane] = -1;
            simdgroup_store(sum, staged[simdgroup], 8, 0, true);
            simdgroup_load(sum, staged[simdgroup], 8, 0, true);
            simdgroup_store(sum, staged[simdgroup]);
            for (uint i = lane; i < 64; i += 32)
                out[(simdgroup * 8 + i / 8) * 16 + i % 8] = staged[simdgroup][i];
        }""")
    a, b = np.random.default_rng(4).integers(-9, 9, (2, 16, 24)).astype(np.float16)
    out = np.zeros((16, 16), np.float32)
    kernel(a, b, out, threads=64, group_size=64)
    expected = (a.astype(float) @ b[8:].T + 1) * 2 + np.arange(8) % 2 / 2
    np.testing.assert_array_equal(out[:, 8:], expected)
    np.testing.assert_array_equal(out[:, :8], np.vstack([expected[:8].T, expected[8:].T]))


@pytest.mark.parametrize("name", ["half", "float"])
def test_matrices_lie_at_any_element_with_any_stride(device, name):
    needs_simd_groups(device)
    source = """
        template <class T> kernel void move(const device T* x, device T* y, constant uint2& place,
                                            uint way [[simdgroup_index_in_threadgroup]]) {
            metal::simdgroup_matrix<T, 8, 8> m;
            simdgroup_load(m, x + place.x, place.y, ulong2(0, 1), way & 1);
            simdgroup_store(m, y + 100 * way, place.y, ulong2(place.x, 0), way & 2);
        }"""
    kernel = device.kernel("using namespace metal;" + source, f"move<{name}>")
    x = np.arange(100).astype(DTYPES[name])
    for start, stride in [(0, 8), (1, 10), (0, 9)]:
        y, expected = np.zeros((2, 4, 100), x.dtype)
        kernel(x, y, np.uint32([start, stride]), groups=1, group_size=128)
        places = start + stride * np.arange(8)[:, None] + np.arange(8)
        tile = x[places + stride]
        expected[:, places] = [tile, tile.T, tile.T, tile]
        np.testing.assert_array_equal(y, expected)


PRODUCTS = """
using namespace metal;
template <class A, class B>
kernel void product(const device A* a, const device B* b, device float* out, device float2* held,
                    constant uint& depth, uint lane [[thread_index_in_simdgroup]]) {
    simdgroup_float8x8 sum(0);
    for (uint k = 0; k < depth; k += 8) {
        simdgroup_matrix<A, 8, 8> left;
        simdgroup_matrix<B, 8, 8> right;
        simdgroup_load(left, a + k, depth);
        simdgroup_load(right, b + 8 * k);
        simdgroup_multiply_accumulate(sum, left, right, sum);
    }
    simdgroup_store(sum, out);
    held[lane] = sum.thread_elements();
}"""


@pytest.mark.parametrize(
    "types",
    [("float", "float"), ("half", "half"), ("bfloat", "bfloat"), ("half", "float")],
    ids="-".join,
)
def test_matrix_products_are_accurate_and_keep_infinities(device, types):
    needs_simd_groups(device)
    kernel = device.kernel(PRODUCTS, f"product<{', '.join(types)}>")

    def product(a, b):
        a, b = (
            np.ascontiguousarray(m, DTYPES[name]) for m, name in zip((a, b), types, strict=True)
        )
        out, held = np.zeros((8, 8), np.float32), np.zeros((32, 2), np.float32)
        kernel(device.array(a), device.array(b), out, held, len(b), threads=32, group_size=32)
        # Apple's order: quarters of the matrix, each with two lanes in a row.
        np.testing.assert_array_equal(held, out.reshape(2, 4, 2, 4).swapaxes(1, 2).reshape(32, 2))
        with np.errstate(invalid="ignore"):
            return out, (a.astype(float)[:, :, None] * b.astype(float)).sum(1)

    random = np.random.default_rng(5)
    np.testing.assert_array_equal(*product(*random.integers(-99, 99, (2, 8, 8))))
    # With one sign, a bias in rounding would add up, and tensor cores have one.
    long = random.random((8, 4096)), random.random((4096, 8))
    np.testing.assert_allclose(*product(*long), rtol=3e-6)

    a, b = random.random((2, 8, 8)) + 1
    a[0, 0], a[1, 1], a[2, 2], a[3, 3], a[4] = np.inf, -np.inf, np.nan, 0, 1
    b[0, 0], b[1, 1], b[3, 3], b[4, 4], b[:, 5] = 0, np.inf, np.inf, np.nan, 1
    np.testing.assert_allclose(*product(a, b), rtol=1e-6)
    if types == ("float", "float"):
        extremes = np.diag([np.finfo(np.float32).max, 1e-30, 1e30, -3e38, 1, 1, 1, 1])
        np.testing.assert_allclose(*product(extremes, np.eye(8) / 2), rtol=1e-6)
