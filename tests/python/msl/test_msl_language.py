"""Metal's dialect of C++: types, swizzles, address spaces and what public kernels rely on."""

import numpy as np

from msl_cases import HEADER, assert_values


def test_types_have_metals_sizes_and_limits(device):
    sizes = {"bool3": (4, 4), "uchar2": (2, 2), "half3": (8, 8), "bfloat4": (8, 8)}
    sizes |= {"float3": (16, 16), "long3": (32, 32), "packed_float3": (12, 4)}
    sizes |= {"packed_half3": (6, 2), "float3x3": (48, 16), "half4x2": (16, 4), "size_t": (8, 8)}
    cases = {f"int2(sizeof({name}), alignof({name}))": sizes[name] for name in sizes}
    for name, info in [("half", np.finfo(np.float16)), ("float", np.finfo(np.float32))]:
        limit = f"numeric_limits<{name}>::"
        cases[f"float4({limit}max(), {limit}min(), {limit}epsilon(), -{limit}infinity())"] = [
            *[info.max, info.tiny, info.eps, -np.inf]
        ]
    cases |= {
        "float2(numeric_limits<bfloat>::lowest(), HALF_MAX)": [-255 * 2.0**120, 65504],
        "int3(numeric_limits<char>::min(), numeric_limits<ushort>::max(), INT_MIN)": (
            [-128, 65535, -(2**31)]
        ),
        "int4(sizeof(1.0), sizeof(1.0h), sizeof(0x1p-4), sizeof(2.5bf))": [4, 2, 4, 2],
        "float4(.5, 1e2, 0x1.8p1h, 1e39)": [0.5, 100, 3, np.inf],
        "(16777216.0 * one + 1.0) - 16777216.0": 0,
        "int3(sizeof(1.h + 1), sizeof(1.h + 1.f), sizeof(half4() * 2.f))": [2, 4, 8],
        "half h = one; bfloat b = 0x1p20 * one; float x = h * b, y = b + h + h;"
        "return float3(x, y, h * b < 2e6);": ([2**20, 2**20 + 2, 1]),
        "half h = one; bfloat b = 0x1p20 * one; b *= h; h += b / b; return float2(b, h);": [
            2**20,
            2,
        ],
        "half h = 2048; h += one; return h;": 2048,
        "as_type<uchar4>(1.0 * one)": [0, 0, 128, 63],
        "bool4(is_floating_point_v<half>, is_signed_v<uint>, "
        "is_same_v<make_unsigned_t<int2>, uint2>, is_convertible_v<float2, int2>)": [1, 0, 1, 0],
    }
    assert_values(device, cases)


def test_vectors_and_swizzles(device):
    declarations = """
        struct Pixel { float3 rgb; float a; union { int xy; uint ww; }; float bar() { return a; } };
        #define SET(target, value) (target) = (value)
        template <class V> auto flip(V v) { return v.yx; }"""
    start = "float4 v = float4(1, 2, 3, 4) * one;"
    cases = {
        f"{start} return v.wzyx + v.rrgg;": [5, 4, 4, 3],
        f"{start} v.zx = v.xz; return v;": [3, 2, 1, 4],
        f"{start} v.rgb *= 2; v.yw -= float2(1, 2); return v;": [2, 3, 6, 2],
        f"{start} v.wzy.yx = 0; v.zw.x = 7; return v;": [1, 2, 7, 0],
        f"{start} SET(v.xy, 9); return v;": [9, 9, 3, 4],
        f"{start} auto copy = v.xy; v.x = 8; return max(copy, 1.5) + flip(v);": [3.5, 10],
        f"{start} thread float4* p = &v; p->xy = p->zw = 5; return v;": [5, 5, 5, 5],
        f"{start} v[one] = v.a; v++; return float4(v.xy, v.zw[1], 0);": [2, 5, 5, 0],
        f"{start} packed_float3 p = v.xyz; p.x += 1; p *= 2; return p + v.www;": [8, 8, 10],
        "uint4 u = uint4(1, uint2(2, 3), 4); u.xz <<= 2; u.yw |= 8; return u;": [4, 10, 12, 12],
        "uchar2(200, 100) + uchar2(100)": [44, 200],
        "int3(float3(-1.9, 2.9, one))": [-1, 2, 1],
        "!(int3(1, 2, 3) == 2) && bool3(0, 1, 1)": [0, 0, 1],
        "vec<float, 8> wide = 2; wide[7] = 5; wide = wide * wide; return wide[0] + wide[7];": 29,
        "Pixel p = {}; p.rgb = 1; p.rgb.gb += 2; p.xy = 4; return float4(p.rgb.rgb, p.xy);": (
            [1, 3, 3, 4]
        ),
        "const Pixel p = {{1, 2, 3}, 4}; return float4(p.rgb.bgr, Pixel(p).bar());": [3, 2, 1, 4],
    }
    assert_values(device, cases, declarations)


def test_shifts_take_their_count_modulo_the_width(device):
    declarations = """
        struct Wide { long n; Wide operator<<(int by) const { return {n << by}; } };
        template <int N> struct Power { enum { value = 1 << N }; };"""
    cases = {
        "int n = 33; return int4(one << n, -8 >> n, 64u >> n >> one, 1 << n - 1);": [2, -4, 16, 1],
        "int n = 65; return long2(1l << n, 1l << n - 32);": [2, 2**33],
        "int n = 34; uint a = 1, b = 64; a <<= n; b >>= one ? n : 0; return uint2(a, b);": [4, 16],
        "int n = 33; int3 v = 1; v.xy <<= n; return v << int3(n, 0, 2);": [4, 2, 4],
        "array<vec<int, 2>, 1> a = {2}; return (Wide{1} << a[0].x).n + Power<3>::value;": 12,
    }
    assert_values(device, cases, declarations)


def test_division_finds_the_operator_that_the_user_meant(device):
    declarations = """
        struct Dual {
            float v;
            template <class T> Dual operator/(T by) const { return {v / by}; }
            template <class T> Dual operator/=(T by) { return *this = *this / by; }
        };
        template <class T> Dual operator/(T top, Dual by) { return {top / by.v}; }
        struct Ratio { int n; Ratio(int n) : n(n) {} };
        Ratio operator%(Ratio a, Ratio b) { return a.n + b.n; }
        template <int A, int B> struct Tiles { int held[A / B]; enum { rest = A % B }; };"""
    cases = {
        "int zero = one - 1; return float3(1.f / zero, one / 2.f, one / half(4));": [
            np.inf,
            0.5,
            0.25,
        ],
        "Dual d{8}; d /= one + 1; return float3(d.v, (d / one).v, (one / d).v);": [4, 4, 0.25],
        "(one % Ratio(2)).n + (Ratio(3) % one).n": 7,
        "Tiles<7, 2> t; return int2(sizeof(t.held) / sizeof(t.held[0]), t.rest);": [3, 1],
        "float2x2 m(4); m /= 2 * one; half h = 3; h /= 2 * one;return float2(m[0][0], h);": [
            2,
            1.5,
        ],
        "int4(-7 / (2 * one), -7 % (2 * one), 12 / (2 * one) * 3, -8 / uint(one) > 0)": [
            -3,
            -1,
            18,
            1,
        ],
    }
    assert_values(device, cases, declarations)


def test_nan_converts_to_the_integer_zero(device):
    declarations = """
        using Index = long;
        template <class T, class U> T cast(U x) { return static_cast<T>(x); }
        int returned(float x) { return x; }
        struct Holder { int n; };"""
    start = "const float x = sqrt(-1.f * one);"
    cases = {
        f"{start} return float4(int(x), uint(x), long(x), ulong(x));": [0, 0, 0, 0],
        f"{start} return float4((int)x, (unsigned long)-x, (Index)half(x), char(x));": [
            0,
            0,
            0,
            0,
        ],
        f"{start} return float3(cast<int>(x), cast<long>(bfloat(x)), returned(x));": [0, 0, 0],
        f"{start} int a = x, b = x * 2; const Index c = x; return float3(a, b, c);": [0, 0, 0],
        f"{start} int a[2]; Holder h; thread int* p = a; a[1] = x; *p++ = h.n = x;"
        "return int3(a[0], a[1], h.n);": [0, 0, 0],
        f"{start} return int4(float4(x, 1.5, -2.5, x))"
        " + int4(long4(half4(x))) + int4(x, 0, 0, x);": ([0, 1, -2, 0]),
        f"{start} float kept; kept = x; return int3(isnan(kept), bool(x), int(NAN));": [1, 1, 0],
    }
    assert_values(device, cases, declarations)


def test_conditionals_mix_half_with_other_numbers(device):
    declarations = """
        template <class T> T relu(T x) { return x < 0 ? 0 : x; }
        template <int A, int B> struct Pair { enum { sum = A + B }; };"""
    cases = {
        "half3(relu(-1.5h), relu(1.5h), relu(2.5bf))": [0, 1.5, 2.5],
        "half h = 1.5; return int3(sizeof(one ? h : 2), sizeof(one ? 1.f : h),"
        "sizeof(one ? h : h));": ([2, 4, 2]),
        "half h = 1.5; return float3(one ? h : 2, !one ? h : 70000.5,"
        "one < 0 ? 1 : one > 0 ? h : 3);": ([1.5, 70000.5, 1.5]),
        "half2 v = one ? 0.5h : half2(1, 2); return v;": [0.5, 0.5],
        "int a = 0, b = 0; if (one) (one ? a : b) = 3; return int2(a, b);": [3, 0],
        "thread int* p = one ? &one : 0; return *p +"
        "(one ? Pair<1, 2>::sum : Pair<true ? 3 : 4, 5>::sum);": 4,
    }
    assert_values(device, cases, declarations)


def test_habits_of_public_kernels(device):
    declarations = """
        float first(const device float* p) { return p[0]; }
        float first(constant float* values) { return values[0]; }
        struct Counter {
            int n;
            Counter(int n) thread : n(n) {}
            Counter(int n) threadgroup : n(n) {}
            int get() const thread { return n; }
            int get() const device { return n; }
            static constant constexpr const int step = 2;
            static constant float scale = 0.5;
        };
        template <class T> struct Pointee;
        template <class T> struct Pointee<device T*> { using type = T; };
        template <class T> struct Pointee<thread T*> { using type = T; };
        typedef struct { half d; uchar q[2]; } Block;
        __extension__ typedef struct { int i; } Extended, *ExtendedPointer;
        template <class T> struct Tagged { T value; constexpr Tagged() threadgroup = default; };
        template <class T> struct _numeric_limits_impl<Tagged<T>> { static T max() { return 9; } };
        struct Flag { operator bool() const thread { return true; } };
        extern "C" struct Linked { int i; };
        extern "C" { int linked() { return 4; } }
        constant int forward = 2;
        struct Span { int from, to; int2 step; };
        constant Span whole = {.to = 9};
        constant const float table[] = {3, 4};
        template <class T> T exp(T x) { return T(exp(float(x))); }
        float dot(float a, float b) { return a * b; }
        namespace metal {
        bfloat cos(bfloat x) { return bfloat(__metal_cos(float(x), __METAL_FAST_MATH__)); }
        }
        namespace inner { constant int table = 5; int both() { return table + ::table[1]; } }
        template <class T> struct Sizes { using type = T; static constant int count = 4; };
        template <class T> T shared(T x) {
            threadgroup typename Sizes<T>::type slots[Sizes<T>::count], other[2];
            threadgroup T start = 2;
            threadgroup T* p = slots;
            *p = other[0] = x;
            return slots[0] + start;
        }
        vertex float4 draw(uint id [[vertex_id]]) { return dfdx(double(id)); }"""
    cases = {
        "first(table) + inner::both()": 12,
        "Counter(3).get() * Counter::scale": 1.5,
        "Pointee<device int*>::type(2.5)": 2,
        "Block b = {1.5, {2, 3}}; return b.d * b.q[1] + Extended{1}.i;": 5.5,
        "numeric_limits<Tagged<int>>::max() + Tagged<int>{1}.value": 10,
        "float3(exp(0.f), exp(0), dot(2.f, 3.f) + dot(float2(1), float2(2)))": [1, 1, 10],
        "cos(0.bf)": 1,
        "float2 v = (float2){1, 2}; return v;": [1, 2],
        "shared(one)": 3,
        "int a[4] = {[1 ... 3 - 1] = -one}; return int4(a[0], a[1], a[2], a[3]);": [0, -1, -1, 0],
        "uint4 v = {1, 2, 3}; return v + uint4{uint2(1), one} + uint4{uint3(0), 9};": [2, 3, 4, 9],
        "half h; h = Flag(); return h + forward + Linked{1}.i + linked();": 8,
        "_disjunction<false_type, is_same<int, int>>::value": 1,
        "float zeros[3] = {[0 ... 2] = 0.f}; return zeros[2] + Counter::step;": 2,
        "Span s = {.from = one, .step = {2, 3},}; return int4(s.from, s.to, s.step);": [1, 0, 2, 3],
        "Span{.to = 4}.to + ((Span){.from = 1}).from + whole.to": 14,
        "const uniform<int> u = make_uniform(one); return u << __builtin_ctz(8);": 8,
        "array<int, 3> a = {1, 2, 3}; int s = a.size(); for (int x : a) s += x; return s;": 9,
        'int s = 0; _Pragma("clang loop unroll(full)")'
        "for (int i = 0; i < 4; ++i) s += i; return s;": 6,
    }
    assert_values(device, cases, declarations)


def test_pointer_casts_read_the_same_bytes_from_any_offset(device):
    kernel = device.kernel(
        HEADER
        + """kernel void swap(device const void* in, device float* out,
                              uint i [[thread_position_in_grid]]) {
            reinterpret_cast<device float4*>(out)[i] = ((device const float4*)in)[i].wzyx;
        }"""
    )
    x = np.arange(17, dtype=np.float32)
    out = device.zeros(19)
    kernel(device.array(x)[1:], out[3:], threads=4)
    np.testing.assert_array_equal(out.numpy()[3:], x[1:].reshape(4, 4)[:, ::-1].ravel())


def test_built_ins_at_program_scope_reach_every_function(device):
    kernel = device.kernel(
        """uint2 position [[thread_position_in_grid]];
        ushort local [[thread_index_in_threadgroup]];
        uint twice(uint position) { return 2 * position; }
        struct Tag { uint get() { return twice(position.x) * 10 + local; } };
        kernel void tag(device uint* out) { out[position.x] = Tag().get(); }"""
    )
    out = device.zeros(10, np.uint32)
    kernel(out, threads=10, group_size=4)
    np.testing.assert_array_equal(out.numpy(), np.arange(10) * 20 + np.arange(10) % 4)


def test_the_librarys_macros_leave_names_in_wgsl_alone(device):
    kernel = device.kernel(
        """@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(1) fn main() {
            var UINT32_MAX = out[0] + 2; var SIZE_MAX = UINT32_MAX * 3; out[0] = SIZE_MAX;
        }"""
    )
    out = np.uint32([1])
    kernel(out, threads=1)
    assert out[0] == 9
