"""Products of tiles in GLSL against NumPy."""

import itertools

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kernlet as kl
from helpers import needs
from tile_kernels import build, product_of, tiles_in, whole_numbers

HEAD = """
readonly buffer Left { IN a[]; };
readonly buffer Right { IN b[]; };
buffer Result { OUT c[]; };
layout(push_constant) uniform Sizes { uint m, n, k; };
#define top (gl_WorkGroupID.y * BM)
#define left (gl_WorkGroupID.x * BN)
#define Sums C(SUM, BM, BN)
A(IN, BM, BK) a_at(uint at) {
    A(IN, BM, BK) tile;
    if (TA) coopMatLoadTensorNV(tile, a, 0, part(k, m, at, BK, top, BM), TURNED);
    else coopMatLoadTensorNV(tile, a, 0, part(m, k, top, BM, at, BK));
    return tile;
}
B(IN, BK, BN) b_at(uint at) {
    B(IN, BK, BN) tile;
    if (TB) coopMatLoadTensorNV(tile, b, 0, part(n, k, left, BN, at, BK), TURNED);
    else coopMatLoadTensorNV(tile, b, 0, part(k, n, at, BK, left, BN));
    return tile;
}
void finish(Sums sums) {
    if (TC) coopMatStoreTensorNV(C(OUT, BM, BN)(sums), c, 0, part(n, m, left, BN, top, BM), TURNED);
    else coopMatStoreTensorNV(C(OUT, BM, BN)(sums), c, 0, part(m, n, top, BM, left, BN));
}
#define STEP(at) sums = coopMatMulAdd(a_at(at), b_at(at), sums)
void main() {
    Sums sums = Sums(0);
"""
PLAIN = "for (uint at = 0; at < k; at += BK) STEP(at);"
TYPES = [
    (np.float16, np.float32, np.float16),
    (np.float16, np.float16, np.float32),
    (bfloat16, np.float32, bfloat16),
    (np.float32, np.float32, np.float32),
    (np.float64, np.float64, np.float64),
    (np.int8, np.int32, np.int32),
    (np.uint8, np.uint32, np.uint32),
]


def multiplier(device, tile, threads=128, types=TYPES[0], turns=(0, 0, 0), loop=PLAIN, **options):
    flags = dict(zip(("TA", "TB", "TC"), (str(bool(each)).lower() for each in turns), strict=True))
    names = dict(zip(("BM", "BN", "BK", "IN", "SUM", "OUT"), (*tile, *types), strict=True))
    kernel = build(device, f"{HEAD}{loop} finish(sums); }}", threads, **flags, **names, **options)

    def multiply(a, b):
        (m, k), n = a.shape, b.shape[1]
        arrays = a, b, np.full((m, n), 7, types[2])
        a, b, c = (
            np.ascontiguousarray(x.T if t else x) for x, t in zip(arrays, turns, strict=True)
        )
        kernel(a, b, c, (m, n, k), groups=(tiles_in(n, tile[1]), tiles_in(m, tile[0])))
        return c.T if turns[2] else c

    return multiply


def operands(m, n, k, dtype=np.float16):
    return whole_numbers((m, k), dtype, 1), whole_numbers((k, n), dtype, 2)


def check(multiply, sizes, types=TYPES[0], expected=product_of):
    for size in sizes:
        a, b = operands(*size, types[0])
        assert np.array_equal(multiply(a, b), expected(a, b, types[2])), size


@pytest.mark.parametrize("turns", [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)])
@pytest.mark.parametrize("types", TYPES)
def test_every_type_in_each_transposition(device, types, turns):
    multiply = multiplier(device, (64, 64, 32), types=types, turns=turns)
    # Whole tiles, aligned edges, edges that are not, and less than one tile.
    check(multiply, [(128, 192, 224), (80, 144, 176), (131, 67, 101), (1, 3, 2)], types)


@pytest.mark.parametrize("turns", [(0, 0, 0), (1, 1, 1)])
@pytest.mark.parametrize(
    ("tile", "threads"),
    [
        ((16, 16, 16), 32),
        ((16, 16, 16), 256),
        ((32, 32, 64), 64),
        ((48, 80, 48), 128),
        ((64, 48, 16), 128),
        ((64, 96, 96), 256),
        ((64, 16, 32), 256),
        ((96, 32, 32), 96),
        ((128, 128, 128), 128),
        ((128, 256, 64), 256),
        ((192, 64, 32), 384),
        ((256, 128, 32), 1024),
    ],
)
def test_tiles_of_many_sizes_in_groups_of_many(device, tile, threads, turns):
    multiply = multiplier(device, tile, threads, turns=turns)
    check(multiply, [(2 * tile[0], tile[1], 7 * tile[2]), (tile[0] + 9, tile[1] + 5, 83)])


@pytest.mark.parametrize("types", TYPES[3:6])
@pytest.mark.parametrize(("tile", "threads"), [((16, 48, 16), 64), ((128, 128, 48), 256)])
def test_other_types_in_other_sizes(device, tile, threads, types):
    check(
        multiplier(device, tile, threads, types, (0, 1, 0)), [(256, 144, 240), (33, 35, 37)], types
    )


@pytest.mark.parametrize("types", [TYPES[0], *TYPES[2:5]])
def test_infinities_and_nans_reach_only_their_own_sums(device, types):
    multiply = multiplier(device, (64, 64, 32), types=types)
    for size in (70, 72, 40), (67, 65, 35):
        a, b = operands(*size, types[0])
        # Each lies next to what an edge must not read.
        a[3, 0], a[9, -1], a[-1, 5] = np.inf, -np.inf, np.nan
        b[0, 0], b[-1, 7], b[4, -1] = np.nan, np.inf, -np.inf
        expected = product_of(a, b, np.float32)
        assert np.isfinite(expected).sum() > expected.size // 2
        np.testing.assert_array_equal(multiply(a, b).astype(np.float32), expected)


def test_float32_is_not_rounded_to_fewer_digits(device):
    a = (1 + np.arange(64 * 32).reshape(64, 32) * 2.0**-23).astype(np.float32)
    assert np.array_equal(
        multiplier(device, (64, 32, 32), types=TYPES[3])(a, np.eye(32, dtype="f")), a
    )


def rounds(chosen, times=1):
    """The product over those rounds of 32 steps that are chosen."""

    def expected(a, b, dtype):
        kept = np.array([bool(chosen(step // 32)) for step in range(a.shape[1])])
        return product_of(times * a[:, kept], b[kept], dtype)

    return expected


LOOPS = {
    "tests last": ("uint at = 0; do { STEP(at); at += BK; } while (at < k);", product_of),
    "backwards": ("for (int at = int(k - 1) / BK * BK; at >= 0; at -= BK) STEP(at);", product_of),
    "two a round": (
        "for (uint at = 0; at < k; at += 2 * BK) { STEP(at); STEP(at + BK); }",
        product_of,
    ),
    "nested": (
        "for (uint i = 0; i < k; i += 3 * BK) for (uint j = 0; j < 3; ++j) STEP(i + j * BK);",
        product_of,
    ),
    "one after another": (
        f"for (uint at = 0; at < 2 * BK; at += BK) STEP(at); {PLAIN.replace('= 0', '= 2 * BK')}",
        product_of,
    ),
    "skips": (
        "for (uint at = 0; at < k; at += BK) { if (at / BK % 3 == 1) continue; STEP(at); }",
        rounds(lambda i: i % 3 != 1),
    ),
    "breaks after": (
        "for (uint at = 0; at < k; at += BK) { STEP(at); if (at == 4 * BK) break; }",
        rounds(lambda i: i <= 4),
    ),
    "keeps the sums of the round before": (
        """Sums next = sums;
           for (uint at = 0;; at += BK) {
               sums = next;
               next = coopMatMulAdd(a_at(at), b_at(at), sums);
               if (at == 3 * BK) break;
           }""",
        rounds(lambda i: i < 3),
    ),
    "returns": (
        "for (uint at = 0;; at += BK) { if (at >= k) { finish(sums); return; } STEP(at); }",
        product_of,
    ),
    "either way": (
        """for (uint at = 0; at < k; at += BK)
               if (at / BK % 2 == 0) STEP(at);
               else sums = coopMatMulAdd(a_at(at), b_at(k), sums);""",
        rounds(lambda i: i % 2 == 0),
    ),
    "two sums": (
        """Sums more = Sums(0);
           for (uint at = 0; at < k; at += BK) {
               A(IN, BM, BK) x = a_at(at);
               sums = coopMatMulAdd(x, b_at(at), sums);
               more = coopMatMulAdd(x, b_at(at), more);
           }
           sums += more;""",
        rounds(lambda i: True, 2),
    ),
    "fetches by itself": (
        """A(IN, BM, BK) x = a_at(0);
           B(IN, BK, BN) y = b_at(0);
           for (uint at = BK; at < k + BK; at += BK) {
               A(IN, BM, BK) next_x = a_at(at);
               B(IN, BK, BN) next_y = b_at(at);
               sums = coopMatMulAdd(x, y, sums);
               x = next_x;
               y = next_y;
           }""",
        product_of,
    ),
    "changes its operands": (
        """for (uint at = 0; at < k; at += BK)
               sums = coopMatMulAdd(a_at(at) * IN(2), b_at(at) + b_at(at), sums);""",
        rounds(lambda i: True, 4),
    ),
    "changes b alone": (
        "for (uint at = 0; at < k; at += BK) sums = coopMatMulAdd(a_at(at), -b_at(at), sums);",
        rounds(lambda i: True, -1),
    ),
    "sums in an array": (
        """Sums parts[2] = {Sums(0), Sums(0)};
           for (uint at = 0; at < k; at += BK)
               parts[at / BK % 2] = coopMatMulAdd(a_at(at), b_at(at), parts[at / BK % 2]);
           sums = parts[0] + parts[1];""",
        product_of,
    ),
    "uses the last tile later": (
        """B(IN, BK, BN) y = b_at(0);
           uint at = 0;
           for (;; at += BK) {
               y = b_at(at);
               if (at + BK >= k) break;
               sums = coopMatMulAdd(a_at(at), y, sums);
           }
           sums = coopMatMulAdd(a_at(at), y, sums);""",
        product_of,
    ),
}


@pytest.mark.parametrize("types", TYPES[:2])
@pytest.mark.parametrize("name", LOOPS)
def test_loops_of_every_form(device, name, types):
    loop, expected = LOOPS[name]
    multiply = multiplier(device, (64, 64, 32), types=types, loop=loop)
    check(multiply, itertools.product([128], [72], [32, 64, 100, 288]), types, expected)


def test_a_loop_of_no_rounds_leaves_zeros(device):
    loop = "for (uint at = 64; at < k; at += BK) STEP(at);"
    assert not multiplier(device, (64, 64, 32), loop=loop)(*operands(64, 64, 64)).any()


def test_a_loop_sees_what_its_last_round_stored(device):
    power = build(
        device,
        """coherent buffer Powers { float16_t x[]; };
        readonly buffer Base { float16_t base[]; };
        void main() {
            B(float16_t, 64, 64) factor;
            coopMatLoadTensorNV(factor, base, 0, part(64, 64, 0, 64, 0, 64));
            for (uint i = 0; i < 6; ++i) {
                A(float16_t, 64, 64) last;
                coopMatLoadTensorNV(last, x, 0, part(448, 64, 64 * i, 64, 0, 64));
                C(float16_t, 64, 64) next = coopMatMulAdd(last, factor, C(float16_t, 64, 64)(0));
                coopMatStoreTensorNV(next, x, 0, part(448, 64, 64 * i + 64, 64, 0, 64));
                controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer,
                               gl_SemanticsAcquireRelease);
            }
        }""",
    )
    x = np.zeros((7, 64, 64), np.float16)
    x[0] = whole_numbers((64, 64), np.float16)
    power(x, np.roll(np.eye(64, dtype=np.float16), 1, axis=1), groups=1)
    assert all(np.array_equal(x[i], np.roll(x[0], i, axis=1)) for i in range(7))


def test_the_rounds_of_a_loop_may_come_from_a_table(device):
    paged = build(
        device,
        """buffer Left { float16_t a[]; };
        buffer Right { float16_t b[]; };
        readonly buffer Pages { uint pages[]; };
        buffer Result { float c[]; };
        void main() {
            C(float, 64, 64) sums = C(float, 64, 64)(0);
            for (uint i = 0; i < pages.length(); ++i) {
                A(float16_t, 64, 32) x;
                B(float16_t, 32, 64) y;
                coopMatLoadTensorNV(x, a, 0, part(64, 256, 0, 64, 32 * pages[i], 32));
                coopMatLoadTensorNV(y, b, 2048 * i, part(32, 64, 0, 32, 0, 64));
                sums = coopMatMulAdd(x, y, sums);
            }
            coopMatStore(sums, c, 0, 64, gl_CooperativeMatrixLayoutRowMajor);
        }""",
    )
    a, b = operands(64, 64, 256)
    pages, c = np.array([5, 0, 7, 7, 2, 3], np.uint32), np.zeros((64, 64), np.float32)
    paged(a, b, pages, c, groups=1)
    chosen = a.reshape(64, 8, 32)[:, pages].reshape(64, -1)
    assert np.array_equal(c, product_of(chosen, b[:192], np.float32))


def test_tiles_pass_through_the_groups_own_memory(device):
    square = build(
        device,
        """readonly buffer Given { float16_t x[]; };
        buffer Result { float y[]; };
        shared float16_t doubled[64 * 72];
        shared float sums[64 * 64];
        void main() {
            for (uint i = gl_LocalInvocationIndex; i < 4096; i += THREADS)
                doubled[i / 64 * 72 + i % 64] = x[i] + x[i];
            barrier();
            A(float16_t, 64, 64) left;
            B(float16_t, 64, 64) right;
            coopMatLoad(left, doubled, 0, 72, gl_CooperativeMatrixLayoutRowMajor);
            coopMatLoad(right, doubled, 0, 72, gl_CooperativeMatrixLayoutColumnMajor);
            coopMatStore(coopMatMulAdd(left, right, C(float, 64, 64)(1)), sums, 0, 64,
                         gl_CooperativeMatrixLayoutColumnMajor);
            barrier();
            for (uint i = gl_LocalInvocationIndex; i < 4096; i += THREADS) y[i] = sums[4095 - i];
        }""",
    )
    x, y = whole_numbers((64, 64), np.float16), np.zeros((64, 64), np.float32)
    square(x, y, groups=1)
    assert np.array_equal(y[::-1, ::-1], product_of(2 * x, 2 * x.T, np.float32) + 1)


def test_a_grid_of_more_groups_than_cuda_has_on_an_axis(device):
    a, b = operands(16 * 66000, 16, 48)
    assert np.array_equal(multiplier(device, (16, 16, 16), 32)(a, b), a.astype("f") @ b.astype("f"))


@pytest.mark.parametrize("threads", [128, 96])
def test_the_checks_find_nothing_in_a_right_product(device, threads):
    check(multiplier(device, (32, 32, 32), threads, debug=True), [(40, 70, 50)])


@pytest.mark.parametrize(
    ("tile", "threads", "words"),
    [
        ((512, 512, 16), 128, "a tile of 512x512 is too large for a group of 128 .* 128x256 fits"),
        ((24, 16, 16), 32, "multiples of 16, unlike 24x16"),
        ((16, 16, 16), 48, "the group has 48 threads. Make that a multiple of 32"),
    ],
)
def test_a_tile_that_a_group_cannot_hold_is_refused(device, tile, threads, words):
    with pytest.raises(kl.CompileError, match=words):
        multiplier(device, tile, threads)


def test_a_product_of_types_that_no_device_has_lists_those_that_there_are(device):
    needs(device, "tiles")
    if device.backend != "vulkan":
        with pytest.raises(
            kl.CompileError, match=r"(?s)float32 into float16.*bfloat16 into float32"
        ):
            multiplier(device, (64, 64, 32), types=(np.float32, np.float16, np.float16))
