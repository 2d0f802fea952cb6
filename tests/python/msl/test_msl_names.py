"""What a user calls things changes neither what a kernel means nor how it is run."""

import numpy as np
import pytest
import test_msl_execution_simd as simd_tests
import test_msl_language as language_tests

import kernlet as kl
from msl_cases import HEADER, assert_values
from renaming import MISLEADING, declared_names, renamed


class Renaming:
    """A device that renames what each source declares before it compiles it."""

    def __init__(self, device, seed):
        self.device, self.id, self.limits = device, device.id, device.limits
        self.random = np.random.default_rng(seed)

    def __getattr__(self, name):
        return getattr(self.device, name)

    def kernel(self, source, **options):
        changed = renamed(source, declared_names(source), self.random)
        assert any(name in changed for name in MISLEADING)
        return self.device.kernel(changed, **options)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "test",
    [
        language_tests.test_vectors_and_swizzles,
        language_tests.test_shifts_take_their_count_modulo_the_width,
        language_tests.test_conditionals_mix_half_with_other_numbers,
        language_tests.test_habits_of_public_kernels,
        language_tests.test_built_ins_at_program_scope_reach_every_function,
        simd_tests.test_lanes_that_part_at_a_branch_meet_again_after_it,
    ],
)
def test_the_suites_kernels_hold_under_other_names(device, test, seed):
    test(Renaming(device, seed))


PLAIN = (
    HEADER
    + """
struct Box { float width, height; float area() const { return width * height; } };
constant uint limit = 4;
float helper(float side, float other) { return side < limit ? side : other; }
kernel void run(device float* out, uint index [[thread_position_in_grid]]) {
    const Box box = {out[index], 2};
    out[index] = helper(box.area(), index < limit ? 8u >> index : 0);
}"""
)


def test_names_do_not_change_the_code_around_them(device):
    names = {"Box", "area", "limit", "helper", "side", "other", "index", "box"}
    sources = [renamed(PLAIN, names, np.random.default_rng(seed)) for seed in range(3)]
    exact = PLAIN.replace("helper", "quad_sum").replace("side", "array")
    sources.append(exact.replace("area", "simd_max").replace("other", "fast"))
    assert {device.kernel(source).code for source in sources} == {device.kernel(PLAIN).code}


def test_a_name_means_what_is_declared_nearest(device):
    declarations = """
        template <int N> int scaled(int n) { return N * n; }
        constant int unset [[function_constant(0)]];
        float broken() { return no_such_name; }
        float end() { return no_such_name; }
        struct Base { int matrix = 1; };
        struct Late : Base {
            int get(int n) { return (scaled < 4 ? 8 >> n : 0) + (matrix < 4 ? 8 >> n : 0); }
            int scaled = 1;
        };
        namespace outer { namespace metal { constant int most = 1; } }
        auto trailing() -> Base { return {}; }
        int first(const device int* from) { int got = from[0]; return got; }
        int first(constant int* table) { int found = table[0]; return found; }
        constant int seven[] = {7};
        constant int small_t(1);"""
    cases = {
        f"int {name} = one, n = 33; return {name} < 4 ? 8 >> n : 0;": 4
        for name in ["idx_t", "is_a", "array", "vec", "scaled", "tensor", "unset", "broken", "end"]
    }
    cases |= {
        "int n = 33; for (int vec = 0; vec < 8 >> n; ++vec) ++one; return vec<int, 2>(one);": [
            5,
            5,
        ],
        "{ int array = 0; one += array; } array<int, 2> a = {1, 2}; return scaled<2>(a[one]);": 4,
        "Late().get(33) + trailing().matrix + first(seven)": 16,
        "int n = 33; return int2(outer::metal::most < 4 ? 8 >> n : 0, small_t < 8 >> n);": [4, 1],
        "auto intersector = [](int is_same) { return is_same < 2; }; return intersector(one);": 1,
    }
    assert_values(device, cases, declarations)


def test_fields_may_be_named_like_swizzles(device):
    declarations = """
        struct Bits { uint rgb : 4, c : 24; long wide : 40; int xy : 8; };
        struct Base { float zw[2]; };
        struct Derived : Base { int2 xy; thread int* ww; static constant int rr = 3; };
        struct Methods {
            template <int N> int yx() { union { int zz; uint other; }; zz = N; return zz; }
        };"""
    cases = {
        "Bits b = {}; b.rgb = 17; b.rgb += 2; b.rgb++; ++b.rgb;"
        "b.rgb <<= 32 + one; return b.rgb;": 10,
        "Bits b = {}; b.xy = -128; b.xy /= -one; return int2(b.xy, b.rgb = 18);": [-128, 2],
        "Bits b = {0, 1, 1}; (b.c) <<= 32 + one; b.wide <<= 32 + one; b.c /= one;"
        "b.wide %= 7 * one; return float2(b.c, b.wide);": [2, 2**33 % 7],
        "Derived d = {}; d.zw[1] = 2; d.xy.yx = int2(3, 4); d.xy[0]++; d.ww = &one; *d.ww += d.rr;"
        "return float4(d.zw[1], float2(d.xy), one);": [2, 5, 3, 4],
        "const Derived d = {}; decltype(d.xy) copy = 1; copy += 1; return copy + d.xy;": [2, 2],
        "int4 v = 0; v.xy.y = 1; v.zw[0] = 2; v.zw.xy += 3; v.xy++; --v.yz; return v;": [
            1,
            1,
            4,
            3,
        ],
        "float4 v = 1; decltype(v.xy) u = v.zw; return u + Methods().yx<2>();": [3, 3],
    }
    assert_values(device, cases, declarations)


def test_a_name_may_start_at_the_global_scope(device):
    source = """
        namespace c { namespace metal {
        template <class T> using only = ::metal::enable_if_t<::metal::is_integral_v<T>, T>;
        template <class T> ::c::metal::only<T> twice(T x) { return (T)::metal::max(x, T(0)) * 2; }
        static inline ::metal::array<int, 1> boxed(int x) { return {x}; }
        template <class T> kernel void run(device ::c::metal::only<T>* x) {
            if (*x>::metal::numeric_limits<T>::min())
                ::metal::threadgroup_barrier(::metal::mem_flags::mem_none);
            *x = twice(static_cast<::c::metal::only<T>>(boxed(*x)[0]));
        }
        } }
        #define TYPE int
        template [[host_name("run")]] kernel void
        ::c::metal::run<TYPE>(device ::c::metal::only<int>*);"""
    x = np.int32([21])
    assert kl.entries(source) == ["run"]
    device.kernel(source)(x, threads=1)
    assert x[0] == 42
